"""Finds each session's owner, becomes it when there is none, and keeps this replica's leases."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from time import monotonic
from weakref import WeakValueDictionary

from followspot_protocol import CloseCode, CreateSession, ErrorCode, ProtocolError
from followspot_service.budget import Budget, Priority, memory_full, message_claim
from followspot_service.metrics import Metrics
from followspot_service.ownership.calls import Call, Outcome
from followspot_service.ownership.held import Facilities, HeldSession, Moved, abandon_lease
from followspot_service.ownership.histories import Histories
from followspot_service.ownership.suspects import Suspects
from followspot_service.refusals import refuse
from followspot_service.sessions.reports import Revisions, session_bytes
from followspot_service.settings import ServerSettings
from followspot_service.stores.base import Grant, Lease, Renewal, Store, StoreAway, full
from followspot_service.watching.events import Question
from followspot_service.watching.outlets import Outlets
from followspot_service.workers import messages
from followspot_service.workers.pool import Pool
from followspot_service.workers.process import WorkerLost
from followspot_service.workers.remote import RemoteSession

log = logging.getLogger(__name__)

_HANDOVER_S = 0.75
"""An owner that takes longer to give up a stream is taken for dead."""
_RETRY_PAUSE_S = 0.1
_OWNER_PATIENCE_S = 30.0
_PARK_AFTER_S = 30.0
"""An idle session then goes back to the store, which frees its frames and scratch memory."""
_EVICT_AFTER_S = 1.0
"""And after this long if memory is short. A caller that posts frames is back sooner."""
_SMALL_SESSION_BYTES = 8 * 2**20
_DRAIN_S = 5.0
_NOT_MINE = b""


class Replica:
    def __init__(
        self, settings: ServerSettings, store: Store, pool: Pool, budget: Budget, metrics: Metrics
    ) -> None:
        self.name = secrets.token_hex(8)
        self.store = store
        self.held: dict[str, HeldSession] = {}
        self.histories = Histories(budget, settings.history_bytes)
        self.outlets = Outlets(budget)
        self.draining = False
        self._settings, self._pool, self._budget, self._metrics = settings, pool, budget, metrics
        self._around = Facilities(
            settings, store, budget, self.histories, self.outlets, Suspects(), metrics, self._forget
        )
        self._keep_s = settings.idle_timeout_s + settings.lease_s
        self._claims: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        budget.reclaim = self._evict

    async def check_vacancy(self) -> None:
        """Raises what a small new session would be refused with."""
        self._check_not_busy()
        if self._budget.free_bytes(Priority.NEW) < _SMALL_SESSION_BYTES and not self._evictable():
            raise memory_full()
        if await self.store.count() >= self._settings.max_sessions:
            raise full(self._settings.max_sessions)

    async def create(self, source: CreateSession | bytes) -> str:
        """The id of a new session, from a request or from an export."""
        self._check_not_busy()
        order: messages.Order
        if isinstance(source, bytes):
            order = messages.Import(memoryview(source))
        else:
            image = None if source.image is None else memoryview(source.image)
            request = source.model_copy(update={"image": None})
            order = messages.Open(request, image, self.histories.allowance())
        session_id, limit = secrets.token_urlsafe(24), self._settings.max_sessions
        async with self._new_remote() as remote:
            await remote.call(order)
            with self._budget.scratch() as scratch:
                saved, revisions = await remote.call(messages.Save({}), scratch)
                lease = await self.store.create(session_id, self.name, saved, self._keep_s, limit)
            held = self._hold(remote, lease, revisions)
        self._metrics.events["sessions_created"] += 1
        log.info("session created", extra=held.tag)
        return session_id

    async def perform(self, call: Call, check_caller: Callable[[], None] = lambda: None) -> Outcome:
        """Run a call here, or on the replica that owns its session.

        `check_caller` follows every wait, and raises if nobody awaits the answer any more. Such a
        caller may have made the call again elsewhere, and then others, which this one would undo.
        """
        deadline, lost_a_worker = monotonic() + _OWNER_PATIENCE_S, False
        while monotonic() < deadline:
            try:
                owner = await self._claim(call.session_id, to_delete=call.kind == "delete")
                if owner is None:
                    return Outcome()
                if isinstance(owner, HeldSession):
                    return await owner.perform(call, check_caller)
                check_caller()
                if answer := await self._forward(call, owner, deadline):
                    return Outcome.unpack(answer)
                await asyncio.sleep(_RETRY_PAUSE_S)
            except Moved:
                pass
            except WorkerLost:
                if lost_a_worker:  # the call itself may be the cause
                    raise
                lost_a_worker = True
        raise ProtocolError(ErrorCode.OWNER_UNAVAILABLE, "the session's replica does not answer")

    async def is_contested(self, session_id: str) -> bool:
        """Whether a new stream could end another one."""
        with suppress(Moved):
            owner = await self._claim(session_id, verify=True)
            return not isinstance(owner, HeldSession) or owner.stream is not None
        return True

    async def take_over(self, session_id: str) -> HeldSession:
        """Own a session, for its stream. A living owner is first asked to save it.

        Raises `Moved` if it is taken meanwhile, as that may be by this stream's successor.
        """
        owner = await self._claim(session_id)
        if isinstance(owner, HeldSession) and owner.releasing:
            async with owner.turn:
                pass
            return await self.take_over(session_id)
        if isinstance(owner, str):
            with suppress(TimeoutError):
                async with asyncio.timeout(_HANDOVER_S):
                    await self.store.ask(owner, Call("hand_over", session_id).pack())
            owner = await self._claim(session_id, force=True)
        assert isinstance(owner, HeldSession)
        self._check_open()
        return owner

    async def answer(self, question: bytes) -> bytes:
        """Serve a call that another replica passed on.

        Only that one knows if the caller is still there. So the call keeps its place among the
        session's others, or else goes back to be asked again.
        """
        call = Call.unpack(question)
        if call.kind == "watch":
            news = await self.outlets.answer(call.session_id, Question.unpack(call.body))
            return news.pack() if news else _NOT_MINE
        try:
            with self._budget.loan() as loan:
                if not (held := self.held.get(call.session_id)):
                    return _NOT_MINE
                if not loan.try_set(*(claim := message_claim(len(question)))):
                    await self._budget.admit(loan, *claim)
                    return _NOT_MINE
                async with self._claim_lock(call.session_id):
                    await self._still_held(call.session_id, verify=False)
                return (await held.perform(call)).pack()
        except (Moved, WorkerLost):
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
            for held in list(self.held.values()):
                if held.idle_s > park_after_s:
                    await self._release(held)
                elif not held.gone:
                    held.checkpoint_if_due()
                    await held.trim_history()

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
        self, session_id: str, *, verify: bool = False, force: bool = False, to_delete: bool = False
    ) -> HeldSession | str | None:
        """The session, loaded if nobody else holds it, or the name of the replica that does.

        None if it was deleted instead of loaded, which takes no memory. Raises `Moved` if another
        replica takes it before either is done.
        """
        async with self._claim_lock(session_id):
            self._check_open()
            if held := await self._still_held(session_id, verify):
                return held
            grant = await self.store.acquire(session_id, self.name, force=force)
            if isinstance(grant, str):
                return grant
            if not to_delete:
                return await self._load(grant)
            if not await self.store.delete(grant.lease):
                raise Moved
            return None

    def _claim_lock(self, session_id: str) -> asyncio.Lock:
        return self._claims.setdefault(session_id, asyncio.Lock())

    async def _load(self, grant: Grant) -> HeldSession:
        try:
            async with self._new_remote() as remote:
                with self._budget.scratch() as scratch:
                    # Asked first, so that a session which cannot be held is not even read.
                    await remote.reserve(session_bytes([grant.size_bytes]))
                    await self._budget.borrow(scratch, 2 * grant.size_bytes, essential=True)
                    if not (saved := await self.store.read(grant)):
                        raise Moved
                    order = messages.Load(saved, grant.numbered_until, grant.orphaned)
                    return self._hold(remote, grant.lease, await remote.call(order))
        except Exception:
            await abandon_lease(self.store, grant.lease)
            raise

    @asynccontextmanager
    async def _new_remote(self) -> AsyncIterator[RemoteSession]:
        remote = await self._pool.new_session()
        try:
            yield remote
        except BaseException:
            remote.close()
            raise

    async def _still_held(self, session_id: str, verify: bool) -> HeldSession | None:
        """While the store is away nobody can take a session, so its owner carries on."""
        held = self.held.get(session_id)
        if held and (verify or monotonic() - held.renewed_at > self._settings.lease_s):
            with suppress(StoreAway, TimeoutError):
                async with asyncio.timeout(_HANDOVER_S):
                    await self._renew([held])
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
            if renewal is Renewal.NEEDS_SAVE and not held.gone:
                held.store_again()
            elif renewal is Renewal.LOST:
                held.lose_lease()

    def _evictable(self) -> HeldSession | None:
        idlest = max(self.held.values(), key=lambda held: held.idle_s, default=None)
        return idlest if idlest and idlest.idle_s > _EVICT_AFTER_S else None

    async def _evict(self) -> bool:
        if self.store.away or not (held := self._evictable()):
            return False
        await self._release(held, evicted=True)
        self._metrics.events["sessions_evicted"] += held.gone
        return held.gone

    async def _release(self, held: HeldSession, *, evicted: bool = False) -> None:
        async with held.turn:
            try:
                if not held.gone:
                    await held.release(CloseCode.RECONNECT, evicted=evicted)
            except (StoreAway, Moved, WorkerLost):
                pass  # it stays here until the store is back, or it is gone already
            except Exception:  # one session must not stop the parking or saving of the others
                log.exception("the session cannot be saved", extra=held.tag)
                held.abandon()

    def _hold(self, remote: RemoteSession, lease: Lease, revisions: Revisions) -> HeldSession:
        held = self.held[lease.session_id] = HeldSession(remote, lease, revisions, self._around)
        if remote.closed:  # its worker died while the store was being asked
            held.abandon()
        return held

    def _forget(self, held: HeldSession) -> None:
        if self.held.get(held.lease.session_id) is held:
            del self.held[held.lease.session_id]

    def _check_not_busy(self) -> None:
        self._check_open()
        if 1000 * self._pool.recent_wait_s() > self._settings.max_wait_ms:
            raise ProtocolError(ErrorCode.OVER_CAPACITY, "the server is too busy for a new session")

    def _check_open(self) -> None:
        if self.draining:
            raise ProtocolError(ErrorCode.NOT_READY, "the server is stopping")
