"""Sessions in this process."""

from collections import OrderedDict
from dataclasses import dataclass
from time import monotonic
from weakref import WeakValueDictionary

from followspot_protocol.watching import watch_id_of
from followspot_service.sessions.reports import Saved
from followspot_service.stores.base import (
    REMEMBERED_S,
    Grant,
    Handler,
    Lease,
    Renewal,
    Store,
    expired,
    full,
    not_found,
)

_MAX_REMEMBERED = 20_000
_SWEEP_INTERVAL_S = 1.0


@dataclass(slots=True, weakref_slot=True)
class _Entry:
    session_id: str
    saved: Saved | None
    owner: str | None
    token: int = 1
    version: int = 0
    numbered_until: int = 0
    leased_until: float = 0.0
    expires_at: float = 0.0
    unloaded_bytes: int = 0


class MemoryStore(Store):
    shared = False

    def __init__(self, lease_s: float) -> None:
        super().__init__(lease_s)
        self._entries: dict[str, _Entry] = {}
        self._expired: OrderedDict[str, _Entry] = OrderedDict()
        self._watched: WeakValueDictionary[str, _Entry] = WeakValueDictionary()
        self._handlers: dict[str, Handler] = {}
        self._swept_at = 0.0

    async def create(
        self, session_id: str, replica: str, saved: Saved, keep_s: float, max_sessions: int
    ) -> Lease:
        if len(self._entries) >= max_sessions and await self.count() >= max_sessions:
            raise full(max_sessions)
        entry = self._watched[watch_id_of(session_id)] = _Entry(session_id, saved, replica)
        self._extend(session_id, entry, keep_s)
        return Lease(session_id, 1, replica)

    async def count(self) -> int:
        return len(await self.session_ids())

    async def acquire(self, session_id: str, replica: str, *, force: bool = False) -> Grant | str:
        owner, entry = await self.owner(session_id), self._entries[session_id]
        if owner and owner != replica and not force:
            return owner
        assert entry.saved
        orphaned = entry.owner is not None
        entry.owner, entry.token, entry.version = replica, entry.token + 1, 0
        self._extend(session_id, entry, max(entry.expires_at - monotonic(), self.lease_s))
        self._count(entry, unloaded=False)
        lease = Lease(session_id, entry.token, replica)
        return Grant(lease, entry.saved.size_bytes, orphaned, entry.numbered_until)

    async def owner(self, session_id: str) -> str | None:
        entry = self._find(session_id)
        if entry is None:
            raise not_found()
        if entry.saved is None:
            raise expired()
        return entry.owner if entry.leased_until > monotonic() else None

    async def watched_session(self, watch_id: str) -> str:
        if entry := self._watched.get(watch_id):
            return entry.session_id
        raise not_found()

    async def read(self, grant: Grant) -> Saved | None:
        entry = self._held(grant.lease)
        return entry.saved if entry else None

    async def abandon(self, lease: Lease) -> None:
        if entry := self._held(lease):
            entry.leased_until = 0.0
            self._count(entry, unloaded=True)

    async def renew(self, leases: list[Lease], keep_s: float) -> list[Renewal]:
        renewals = [self._renew(lease, keep_s) for lease in leases]
        if monotonic() - self._swept_at > _SWEEP_INTERVAL_S:
            self._sweep()
        return renewals

    async def save(
        self,
        lease: Lease,
        version: int,
        saved: Saved,
        keep_s: float,
        *,
        base_version: int = 0,
        release: bool = False,
    ) -> Renewal:
        entry = self._held(lease)
        if entry is None:
            return Renewal.LOST
        if version > entry.version:
            before = entry.saved.parts if entry.saved else {}
            parts = {name: part or before.get(name) for name, part in saved.parts.items()}
            if None in parts.values():
                return Renewal.NEEDS_SAVE
            entry.saved, entry.version = Saved(saved.record, parts), version
            entry.owner = None if release else entry.owner
            self._extend(lease.session_id, entry, keep_s)
            self._count(entry, unloaded=release)
        return Renewal.KEPT

    async def note_numbering(self, lease: Lease, next_frame: int) -> bool:
        if entry := self._held(lease):
            entry.numbered_until = next_frame
        return entry is not None

    async def delete(self, lease: Lease) -> bool:
        if not (entry := self._held(lease)):
            return False
        self._count(entry, unloaded=False)
        self._entries.pop(lease.session_id, None)
        self._expired.pop(lease.session_id, None)
        return True

    async def session_ids(self) -> list[str]:
        self._sweep()
        return list(self._entries)

    async def listen(self, replica: str, handler: Handler) -> None:
        self._handlers[replica] = handler

    async def ask(self, replica: str, question: bytes) -> bytes | None:
        handler = self._handlers.get(replica)
        return await handler(question) if handler else None

    async def close(self) -> None:
        self._handlers.clear()

    def _renew(self, lease: Lease, keep_s: float) -> Renewal:
        entry = self._held(lease)
        if entry is None:
            return Renewal.LOST
        self._extend(lease.session_id, entry, keep_s)
        return Renewal.NEEDS_SAVE if entry.saved is None else Renewal.KEPT

    def _count(self, entry: _Entry, *, unloaded: bool) -> None:
        """A loaded session's checkpoint is part of that session's own loan."""
        size = entry.saved.size_bytes if entry.saved and unloaded else 0
        self.unloaded_bytes += size - entry.unloaded_bytes
        entry.unloaded_bytes = size

    def _held(self, lease: Lease) -> _Entry | None:
        entry = self._find(lease.session_id)
        return entry if entry and (entry.token, entry.owner) == lease[1:] else None

    def _extend(self, session_id: str, entry: _Entry, keep_s: float) -> None:
        entry.leased_until, entry.expires_at = monotonic() + self.lease_s, monotonic() + keep_s
        self._expired.pop(session_id, None)
        self._entries[session_id] = entry

    def _find(self, session_id: str) -> _Entry | None:
        entry = self._entries.get(session_id)
        if entry and entry.expires_at <= monotonic():
            entry.saved = None
            self._count(entry, unloaded=False)
            self._expired[session_id] = self._entries.pop(session_id)
        return entry or self._expired.get(session_id)

    def _sweep(self) -> None:
        self._swept_at = monotonic()
        for session_id in list(self._entries):
            self._find(session_id)
        while self._expired and (
            len(self._expired) > _MAX_REMEMBERED
            or next(iter(self._expired.values())).expires_at < monotonic() - REMEMBERED_S
        ):
            self._expired.popitem(last=False)
