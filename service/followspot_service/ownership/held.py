"""A session that this replica owns: the order of its work, and its saves."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic, perf_counter
from typing import Any, NamedTuple

from followspot_protocol import CloseCode, ErrorCode, ProtocolError
from followspot_service.budget import Budget, Loan, Priority
from followspot_service.logs import session_tag
from followspot_service.metrics import Metrics
from followspot_service.ownership.calls import Call, Outcome
from followspot_service.ownership.checkpoints import Checkpoints
from followspot_service.ownership.histories import Histories
from followspot_service.ownership.suspects import Suspects
from followspot_service.refusals import Answer, refuse
from followspot_service.sessions.reports import Revisions, Saved, Taken
from followspot_service.settings import ServerSettings
from followspot_service.stores.base import Lease, Renewal, Store, StoreAway
from followspot_service.watching.events import Event, Kind
from followspot_service.watching.outlets import Outlets
from followspot_service.workers import messages
from followspot_service.workers.messages import Arrival
from followspot_service.workers.process import WorkerLost
from followspot_service.workers.remote import RemoteSession

log = logging.getLogger(__name__)


class Moved(ProtocolError):
    """This replica no longer owns the session."""

    def __init__(self) -> None:
        super().__init__(ErrorCode.OWNER_UNAVAILABLE, "another replica took the session")


@dataclass(frozen=True)
class Facilities:
    """What all of a replica's sessions share."""

    settings: ServerSettings
    store: Store
    budget: Budget
    histories: Histories
    outlets: Outlets
    suspects: Suspects
    metrics: Metrics
    on_gone: Callable[["HeldSession"], None]


class _Dump(NamedTuple):
    version: int
    base_version: int
    saved: Saved
    revisions: Revisions
    next_frame: int


class HeldSession:
    """Work on it may raise `Moved` or `WorkerLost`; either way it is then `gone`.

    Attributes:
        turn: the session's ordered queue. Whoever gives its worker an order holds it.
        releasing: while its last save is under way, a void lease is no surprise.
        stream: set to a close code to end the attached socket.
    """

    def __init__(
        self, remote: RemoteSession, lease: Lease, revisions: Revisions, around: Facilities
    ) -> None:
        self.remote, self.lease, self.around = remote, lease, around
        self.turn = asyncio.Lock()
        self.stream: asyncio.Future[CloseCode] | None = None
        self.gone = self.releasing = False
        self.used_at = self.renewed_at = monotonic()
        self.tag = {"session": session_tag(lease.session_id)}
        self._store = around.store
        self._checkpoints = Checkpoints(around.settings, revisions, remote.summary.next_frame)
        self._checkpoint: asyncio.Task[None] | None = None
        self._abandoning: asyncio.Task[None] | None = None
        self._outlet = around.outlets.open(lease.session_id, remote.summary.next_frame)
        self._batch: list[Arrival] = []
        remote.on_lost = self.abandon
        if remote.summary.history_bytes:
            self._note_history()

    @property
    def idle_s(self) -> float:
        return 0.0 if self.stream or self.turn.locked() else monotonic() - self.used_at

    def attach(self, live: bool) -> asyncio.Future[CloseCode]:
        self._end_stream(CloseCode.TAKEN_OVER)
        self.stream, self.remote.live = asyncio.get_running_loop().create_future(), live
        if self.gone:
            self._end_stream(CloseCode.RECONNECT)
        return self.stream

    def detach(self, stream: asyncio.Future[CloseCode]) -> None:
        if self.stream is stream:
            self.stream, self.used_at, self.remote.live = None, monotonic(), False

    async def perform(self, call: Call, check_caller: Callable[[], None] = lambda: None) -> Outcome:
        arrived_at = perf_counter()
        async with self.turn:
            if self.gone:
                raise Moved
            check_caller()
            try:
                return await self._perform(call, arrived_at)
            finally:
                self.used_at = monotonic()

    async def take_frames(self, arrivals: list[Arrival | None]) -> list[Answer]:
        """The caller has the turn. Frames given to `append` meanwhile may be answered too."""
        before, allowance = self.remote.summary, self.around.histories.allowance(self)
        batch = self._batch = []
        arrivals = list(map(self._join_batch, arrivals))
        order = messages.TakeFrames(arrivals, self._checkpoints.stored_frame, allowance)
        answers = list(map(Taken._make, await self._call(order, (one.message for one in batch))))
        self._batch = []
        self._note_history()
        if self.remote.summary.waiting_boxes != before.waiting_boxes and not self._store.away:
            # Left in the store, a box that has had its frame would go on another after a crash.
            with suppress(StoreAway):
                await self._save()
        self.checkpoint_if_due()
        for taken, arrival in zip(answers, batch, strict=False):
            self._outlet.add_frame(taken, arrival.message)
        return [Answer(taken.text, taken.code) for taken in answers]

    def append(self, arrival: Arrival | None) -> None:
        self.remote.append(self._join_batch(arrival))

    async def take_command(self, text: bytes | memoryview, stream_url: str) -> Answer:
        """The caller has the turn. A change takes effect only once it is stored."""
        about = self.lease.session_id, stream_url, bool(self.stream), self._checkpoints.stored_frame
        fatal = self.around.suspects.is_fatal(self.lease.session_id, text)
        order = messages.RunCommand(memoryview(text), *about, fatal)
        answer, request_id, changed = await self._call(order, [text])
        if changed:
            try:
                await self._save()
            except (Moved, WorkerLost):
                raise
            except Exception as error:
                answer = refuse(error, request_id=request_id)
            else:
                self._outlet.add(Event(Kind.CHANGE, text=answer.text))
            await self.remote.call(messages.Settle(keep_change=not answer.code))
        return answer

    def checkpoint_if_due(self) -> None:
        if self._checkpoints.is_due(self.remote.summary.next_frame):
            self._start_checkpoint()

    def store_again(self) -> None:
        """The store has lost the session's data."""
        self._checkpoints.forget_parts()
        self._checkpoints.fail()
        self._start_checkpoint()

    async def trim_history(self) -> None:
        """For a session that sends no frames, while others want their share."""
        allowance = self.around.histories.allowance(self)
        if self.remote.summary.history_bytes > allowance and not self.turn.locked():
            async with self.turn:
                with suppress(WorkerLost):
                    await self.remote.call(messages.Trim(allowance))
                    self._note_history()

    async def move_to(self, destination: RemoteSession) -> None:
        """Go on at another worker, recent frames and all. If that fails, stay."""
        budget = self.around.budget
        try:
            async with self.turn:
                with budget.scratch() as scratch, budget.loan() as frames:
                    size = 2 * self.remote.summary.history_bytes
                    if self.gone or not frames.try_set(size, Priority.RESUMING):
                        return
                    await destination.call(await self.remote.call(messages.Extract(), scratch))
                if not (self.gone or destination.closed):
                    destination.live, destination.on_lost = self.remote.live, self.abandon
                    self.remote, destination = destination, self.remote
                    self._checkpoints.forget_parts()
                    self.around.metrics.events["sessions_moved"] += 1
        finally:
            destination.on_lost = lambda: None
            destination.close()

    async def release(self, code: CloseCode, *, evicted: bool = False) -> None:
        """Save, and only then close the socket. The caller has the turn."""
        idle_s = 0 if self.stream else monotonic() - self.used_at
        self.releasing = True
        try:
            with self.around.budget.scratch() as scratch:
                # An eviction cannot wait for memory: whoever has that may be waiting for it.
                scratch.set(self.remote.summary.size_bytes if evicted else 0)
                keep_s = max(self.around.settings.idle_timeout_s - idle_s, 0.001)
                await self._save_with(scratch, release_for_s=keep_s)
            self.let_go(code)
        finally:
            self.releasing = False

    def abandon(self) -> None:
        """Give up what is not stored. The next call for the session resumes from its checkpoint."""
        if not self.gone:
            self.let_go(CloseCode.RECONNECT)
            self._abandoning = asyncio.create_task(abandon_lease(self._store, self.lease))

    def let_go(self, code: CloseCode) -> None:
        self.gone = True
        self._end_stream(code)
        self.remote.close()
        self._note_history()
        self.around.outlets.close(self.lease.session_id, self._outlet)
        self.around.on_gone(self)

    def lose_lease(self) -> None:
        if not self.gone and not self.releasing:
            log.warning("another replica took the session", extra=self.tag)
            self.around.metrics.events["leases_lost"] += 1
            self.let_go(CloseCode.RECONNECT)

    def _join_batch(self, arrival: Arrival | None) -> Arrival | None:
        if arrival is None:
            return None
        self._batch.append(arrival)
        self._checkpoints.received_bytes += len(arrival.message)
        fatal = self.around.suspects.is_fatal(self.lease.session_id, arrival.message)
        return arrival._replace(fatal=True) if fatal else arrival

    async def _call(self, order: messages.Order, sent: Iterable[bytes | memoryview]) -> Any:
        """For an order that carries a caller's messages."""
        answer = self.remote.call(order)
        try:
            return await answer
        except WorkerLost:
            self.around.suspects.blame(self.lease.session_id, sent)
            raise

    async def _perform(self, call: Call, arrived_at: float) -> Outcome:
        match call.kind:
            case "frame":
                return Outcome.of(await self._take_posted_frame(call.body, arrived_at))
            case "command":
                return Outcome.of(await self.take_command(call.body, call.stream_url))
            case "export":
                return Outcome(await self.remote.call(messages.Export()))
            case "delete":
                self._keep_if(await self._store.delete(self.lease))
                self.let_go(CloseCode.SESSION_ENDED)
                log.info("session deleted", extra=self.tag)
            case "hand_over":
                await self.release(CloseCode.TAKEN_OVER)
        return Outcome()

    async def _take_posted_frame(self, message: bytes, arrived_at: float) -> Answer:
        """A REST caller never learns of a crash, so no number that we choose for it may return."""
        before = self.remote.summary.numbered_until
        (answer,) = await self.take_frames([Arrival(memoryview(message), arrived_at)])
        if (until := self.remote.summary.numbered_until) > before and not self._store.away:
            with suppress(StoreAway):
                self._keep_if(await self._store.note_numbering(self.lease, until))
        return answer

    def _start_checkpoint(self) -> None:
        self._checkpoint = self._checkpoint or asyncio.create_task(self._take_checkpoint())

    async def _take_checkpoint(self) -> None:
        """Frames wait while the state is copied, but not while it is written."""
        try:
            with suppress(StoreAway, Moved, WorkerLost), self.around.budget.scratch() as scratch:
                async with self.turn:
                    dump = await self._dump(scratch)
                await self._write(dump)
        finally:
            self._checkpoint = None

    async def _save(self) -> None:
        """The caller has the turn."""
        with self.around.budget.scratch() as scratch:
            await self._save_with(scratch)

    async def _save_with(self, scratch: Loan, release_for_s: float | None = None) -> None:
        while not await self._write(await self._dump(scratch), release_for_s):
            pass  # the next has every part, and cannot be incomplete

    async def _dump(self, scratch: Loan) -> _Dump:
        checkpoints = self._checkpoints
        base_version, order = checkpoints.base_version, messages.Save(checkpoints.revisions)
        saved, revisions = await self.remote.call(order, scratch)
        next_frame = self.remote.summary.next_frame
        version = checkpoints.begin(revisions, next_frame)
        return _Dump(version, base_version, saved, revisions, next_frame)

    async def _write(self, dump: _Dump, release_for_s: float | None = None) -> bool:
        """False if the store has lost parts that the dump left out."""
        settings, events = self.around.settings, self.around.metrics.events
        try:
            outcome = await self._store.save(
                self.lease,
                dump.version,
                dump.saved,
                release_for_s or settings.idle_timeout_s + settings.lease_s,
                base_version=dump.base_version,
                release=release_for_s is not None,
            )
        except StoreAway:
            self._checkpoints.fail()
            events["checkpoint_failures"] += 1
            raise
        self._keep_if(outcome is not Renewal.LOST)
        if outcome is Renewal.NEEDS_SAVE:
            self._checkpoints.forget_parts()
            self._checkpoints.fail()
            return False
        self._checkpoints.confirm(dump.version, dump.revisions, dump.next_frame)
        events["checkpoints"] += 1
        return True

    def _keep_if(self, still_ours: bool) -> None:
        if not still_ours:
            self.releasing = False
            self.lose_lease()
            raise Moved

    def _note_history(self) -> None:
        self.around.histories.note(self, None if self.gone else self.remote.summary.history_bytes)

    def _end_stream(self, code: CloseCode) -> None:
        if self.stream and not self.stream.done():
            self.stream.set_result(code)


async def abandon_lease(store: Store, lease: Lease) -> None:
    with suppress(StoreAway):  # it lapses by itself
        await store.abandon(lease)
