"""Finds each session's owner, becomes it when there is none, and keeps this replica's leases."""

import asyncio
import logging
import secrets
from contextlib import suppress
from time import monotonic
from weakref import WeakValueDictionary

from followspot_protocol import CloseCode, CreateSession, ErrorCode, ProtocolError
from followspot_service.metrics import Metrics
from followspot_service.ownership.calls import Call, Outcome
from followspot_service.ownership.held import HeldSession, Moved
from followspot_service.refusals import refuse
from followspot_service.sessions import archive
from followspot_service.sessions.changes import open_session
from followspot_service.sessions.session import Session, Surroundings
from followspot_service.settings import ServerSettings
from followspot_service.stores.base import Lease, Renewal, Store, StoreAway
from followspot_service.workers import Steps, Workers, in_one_step

log = logging.getLogger(__name__)

_HANDOVER_S = 0.75
"""An owner that takes longer to give up a stream is taken for dead."""
_RETRY_PAUSE_S = 0.1
_OWNER_PATIENCE_S = 30.0
_PARK_AFTER_S = 30.0
"""An idle session then goes back to the store, which frees its frames and scratch memory."""
_DRAIN_S = 5.0
_NOT_MINE = b""


class Replica:
    def __init__(
        self, settings: ServerSettings, store: Store, workers: Workers, metrics: Metrics
    ) -> None:
        self.name = secrets.token_hex(8)
        self.store = store
        self.held: dict[str, HeldSession] = {}
        self.draining = False
        self._settings, self._workers = settings, workers
        self._around = Surroundings(settings, metrics, store.shared, self._history_bytes)
        self._keep_s = settings.idle_timeout_s + settings.lease_s
        self._history_users = 1
        self._claims: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def create(self, source: CreateSession | bytes) -> HeldSession:
        """A new session, from a request or from an export."""
        self._check_open()
        if 1000 * self._workers.recent_wait_s() > self._settings.max_wait_ms:
            raise ProtocolError(ErrorCode.OVER_CAPACITY, "the server is too busy for a new session")
        steps: Steps[Session] = (
            archive.load(source, self._around, imported=True)
            if isinstance(source, bytes)
            else open_session(source, self._around)
        )
        session = await self._workers.run(steps)
        data = b""
        if self.store.shared:
            data = await self._workers.run(in_one_step(archive.dump, session))
        session_id, limit = secrets.token_urlsafe(24), self._settings.max_sessions
        lease = await self.store.create(session_id, self.name, data, self._keep_s, limit)
        session.saved_frame = session.last_frame
        held = self._hold(session, lease)
        self._around.metrics.events["sessions_created"] += 1
        log.info("session created", extra=held.tag | {"tracker": session.recipe.tracker})
        return held

    async def perform(self, call: Call) -> Outcome:
        """Run a call here, or on the replica that owns its session."""
        deadline = monotonic() + _OWNER_PATIENCE_S
        while monotonic() < deadline:
            owner = await self._claim(call.session_id)
            if isinstance(owner, HeldSession):
                with suppress(Moved):
                    return await owner.perform(call)
            elif answer := await self._forward(call, owner, deadline):
                return Outcome.unpack(answer)
            else:
                await asyncio.sleep(_RETRY_PAUSE_S)
        raise ProtocolError(ErrorCode.OWNER_UNAVAILABLE, "the session's replica does not answer")

    async def is_contested(self, session_id: str) -> bool:
        """Whether a new stream could end another one."""
        owner = await self._claim(session_id, verify=True)
        return isinstance(owner, str) or owner.stream is not None

    async def take_over(self, session_id: str) -> HeldSession:
        """Own a session, for its stream. A living owner is first asked to save it."""
        owner = await self._claim(session_id)
        if isinstance(owner, HeldSession) and owner.releasing:
            async with owner.turn:
                pass
            return await self.take_over(session_id)
        if isinstance(owner, str):
            with suppress(TimeoutError):
                asking = self.store.ask(owner, Call("hand_over", session_id).pack())
                await asyncio.wait_for(asking, _HANDOVER_S)
            owner = await self._claim(session_id, force=True)
        assert isinstance(owner, HeldSession)
        self._check_open()
        return owner

    async def answer(self, question: bytes) -> bytes:
        """Serve a call that another replica passed on."""
        call = Call.unpack(question)
        try:
            held = await self._still_held(call.session_id, verify=False)
            return (await held.perform(call)).pack() if held else _NOT_MINE
        except Moved:
            return _NOT_MINE
        except Exception as error:
            return Outcome.of(refuse(error)).pack()

    async def keep_leases(self) -> None:
        while True:
            await asyncio.sleep(self._settings.lease_s / 3)
            with suppress(StoreAway):
                await self._renew(list(self.held.values()))

    async def tidy(self) -> None:
        """Checkpoint sessions that have gone quiet, and park those that stay so."""
        settings = self._settings
        park_after_s = min(_PARK_AFTER_S, settings.idle_timeout_s / 2)
        while True:
            await asyncio.sleep(min(park_after_s, settings.checkpoint_interval_s, 2) / 4)
            sessions = list(self.held.values())
            self._history_users = sum(bool(held.session.history.size_bytes) for held in sessions)
            for held in sessions:
                if not held.turn.locked():
                    held.session.history.trim(self._history_bytes())
                if held.idle_s > park_after_s:
                    await self._release(held)
                elif self.store.shared:
                    held.checkpoint_if_due()

    async def drain(self) -> None:
        """Take no more work, save every session, and only then tell its client to reconnect."""
        self.draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_S):
                while self.store.shared and self.held:
                    await asyncio.gather(*map(self._release, list(self.held.values())))
                    await asyncio.sleep(_RETRY_PAUSE_S if self.held else 0)
        for held in list(self.held.values()):
            if self.store.shared:
                log.error("stopping without having saved the session", extra=held.tag)
            held.let_go(CloseCode.RECONNECT)

    async def _claim(
        self, session_id: str, *, verify: bool = False, force: bool = False
    ) -> HeldSession | str:
        """The session, loaded if nobody else holds it, or the name of the replica that does."""
        async with self._claims.setdefault(session_id, asyncio.Lock()):
            self._check_open()
            if held := await self._still_held(session_id, verify):
                return held
            grant = await self.store.acquire(session_id, self.name, force=force)
            if isinstance(grant, str):
                return grant
            session = await self._workers.run(archive.load(grant.data, self._around))
            session.resume(grant.numbered_until, orphaned=grant.orphaned)
            return self._hold(session, grant.lease)

    async def _still_held(self, session_id: str, verify: bool) -> HeldSession | None:
        """While the store is away nobody can take a session, so its owner carries on."""
        held = self.held.get(session_id)
        if held and (verify or monotonic() - held.renewed_at > self._settings.lease_s):
            with suppress(StoreAway, TimeoutError):
                await asyncio.wait_for(self._renew([held]), _HANDOVER_S)
        return self.held.get(session_id)

    async def _forward(self, call: Call, owner: str, deadline: float) -> bytes | None:
        """Wait for the owner's answer for as long as it keeps its lease."""
        asking = asyncio.ensure_future(self.store.ask(owner, call.pack()))
        try:
            while not (await asyncio.wait([asking], timeout=_HANDOVER_S))[0]:
                if monotonic() > deadline or await self._claim(call.session_id) != owner:
                    return None
            return asking.result()
        finally:
            asking.cancel()

    async def _renew(self, sessions: list[HeldSession]) -> None:
        asked_at = monotonic()
        renewals = await self.store.renew([held.lease for held in sessions], self._keep_s)
        for held, renewal in zip(sessions, renewals, strict=True):
            held.renewed_at = asked_at
            if renewal is Renewal.NEEDS_SAVE and self.store.shared:
                held.checkpoint_if_due(unsaved=True)
            elif renewal is Renewal.LOST:
                held.lose_lease()

    async def _release(self, held: HeldSession) -> None:
        async with held.turn:
            try:
                if not held.gone:
                    await held.release(CloseCode.RECONNECT)
            except StoreAway:
                pass  # the session stays here until the store is back
            except Exception:  # one session must not stop the parking or saving of the others
                log.exception("the session cannot be saved", extra=held.tag)
                await self._abandon(held)

    async def _abandon(self, held: HeldSession) -> None:
        """A shared store still has its last checkpoint; the memory store has nothing to go on."""
        if not self.store.shared:
            await self.store.delete(held.lease)
        held.let_go(CloseCode.RECONNECT)

    def _hold(self, session: Session, lease: Lease) -> HeldSession:
        held = HeldSession(session, lease, self.store, self._workers, self._forget)
        self.held[lease.session_id] = held
        return held

    def _forget(self, held: HeldSession) -> None:
        if self.held.get(held.lease.session_id) is held:
            del self.held[held.lease.session_id]

    def _history_bytes(self) -> int:
        even_share = self._settings.total_history_bytes // max(self._history_users, 1)
        return min(self._settings.history_bytes, even_share)

    def _check_open(self) -> None:
        if self.draining:
            raise ProtocolError(ErrorCode.NOT_READY, "the server is stopping")
