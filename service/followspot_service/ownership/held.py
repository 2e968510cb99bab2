"""A session that this replica owns."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, perf_counter
from typing import TypeVar

from followspot_protocol import CloseCode, GetState, InspectTarget, parse_command
from followspot_service.logs import session_tag
from followspot_service.ownership.calls import Call, Outcome
from followspot_service.refusals import Answer, refuse
from followspot_service.sessions import archive
from followspot_service.sessions.changes import apply_change, find_target
from followspot_service.sessions.session import Session
from followspot_service.stores.base import Lease, Store, StoreAway
from followspot_service.workers import Share, Steps, Workers, in_one_step

log = logging.getLogger(__name__)

T = TypeVar("T")

_CHECKPOINT_BYTES = 64 * 2**20
"""Clients keep every frame since the last checkpoint, and raw frames are large."""


class Moved(Exception):
    """This replica no longer owns the session."""


class HeldSession:
    """Attributes:
    turn: the session's ordered queue. Whoever reads or changes the session holds it.
    releasing: while its last save is under way, a void lease is no surprise.
    stream: set to a close code to end the attached socket.
    """

    def __init__(
        self,
        session: Session,
        lease: Lease,
        store: Store,
        workers: Workers,
        on_gone: Callable[["HeldSession"], None],
    ) -> None:
        self.session = session
        self.lease = lease
        self.turn = asyncio.Lock()
        self.share = Share()
        self.stream: asyncio.Future[CloseCode] | None = None
        self.gone = self.releasing = False
        self.used_at = self.renewed_at = monotonic()
        self.tag = {"session": session_tag(lease.session_id)}
        self._store, self._workers, self._on_gone = store, workers, on_gone
        self._settings, self._metrics = session.around.settings, session.around.metrics
        self._version = 0
        self._note_dump(session)
        self._checkpoint: asyncio.Task[None] | None = None

    @property
    def idle_s(self) -> float:
        return 0.0 if self.stream or self.turn.locked() else monotonic() - self.used_at

    def attach(self) -> asyncio.Future[CloseCode]:
        self._end_stream(CloseCode.TAKEN_OVER)
        self.stream = asyncio.get_running_loop().create_future()
        return self.stream

    def detach(self, stream: asyncio.Future[CloseCode]) -> None:
        if self.stream is stream:
            self.stream, self.used_at, self.share.live = None, monotonic(), False

    async def perform(self, call: Call) -> Outcome:
        arrived_at = perf_counter()
        async with self.turn:
            if self.gone:
                raise Moved
            try:
                return await self._perform(call, arrived_at)
            finally:
                self.used_at = monotonic()

    async def take_frames(self, steps: Steps[T]) -> T:
        """Run work that answers frames. The caller has the turn."""
        waiting = self.session.waiting_boxes
        answers = await self._work(steps)
        if self._store.shared:
            if self.session.waiting_boxes != waiting and not self._store.away:
                # Left in the store, a box that has had its frame would go on another after a crash.
                with suppress(StoreAway):
                    await self._save(self.session)
            self.checkpoint_if_due()
        return answers

    async def take_command(self, text: str | bytes, stream_url: str) -> Answer:
        """The caller has the turn. A change takes effect only once it is stored."""
        request_id = None
        try:
            command = await self._work(in_one_step(parse_command, text))
            request_id = command.request_id
            if isinstance(command, GetState | InspectTarget):
                return await self._work(in_one_step(self._look, command, stream_url))
            if request_id in self.session.acks:
                return Answer(self.session.acks[request_id])
            changed, ack = await self._work(apply_change(self.session, command))
            if self._store.shared:
                await self._save(changed)
        except Moved:
            raise
        except Exception as error:
            return refuse(error, request_id=request_id or _request_id_in(text))
        self.session = changed
        return Answer(ack)

    def checkpoint_if_due(self, *, unsaved: bool = False) -> None:
        self._unsaved |= unsaved
        frames = self.session.next_frame - self._dumped_frames
        late = monotonic() - self._dumped_at >= self._settings.checkpoint_interval_s
        bulky = self.session.received_bytes - self._dumped_bytes >= _CHECKPOINT_BYTES
        many = frames >= self._settings.checkpoint_frames
        due = many or bulky or (late and (frames or self._unsaved))
        if due and not self._checkpoint:
            self._checkpoint = asyncio.create_task(self._take_checkpoint())

    async def release(self, code: CloseCode) -> None:
        """Save, and only then close the socket. The caller has the turn."""
        keep_s = self._settings.idle_timeout_s - (0 if self.stream else monotonic() - self.used_at)
        self.releasing = True
        try:
            version, data = await self._dump(self.session)
            await self._store.save(self.lease, version, data, max(keep_s, 0.001), release=True)
            self.let_go(code)
        except StoreAway:
            self._unsaved = True
            raise
        finally:
            self.releasing = False

    def let_go(self, code: CloseCode) -> None:
        self.gone = True
        self._end_stream(code)
        self._on_gone(self)

    def lose_lease(self) -> None:
        if not self.gone and not self.releasing:
            log.warning("another replica took the session", extra=self.tag)
            self._metrics.events["leases_lost"] += 1
            self.let_go(CloseCode.RECONNECT)

    async def _perform(self, call: Call, arrived_at: float) -> Outcome:
        match call.kind:
            case "frame":
                return Outcome.of(await self._take_posted_frame(call.body, arrived_at))
            case "command":
                return Outcome.of(await self.take_command(call.body, call.stream_url))
            case "export":
                export = in_one_step(lambda: archive.dump(self.session, with_answers=False))
                return Outcome(await self._work(export))
            case "delete":
                self._keep_if(await self._store.delete(self.lease))
                self.let_go(CloseCode.SESSION_ENDED)
                log.info("session deleted", extra=self.tag)
            case "hand_over":
                await self.release(CloseCode.TAKEN_OVER)
        return Outcome()

    async def _take_posted_frame(self, message: bytes, arrived_at: float) -> Answer:
        """A REST caller never learns of a crash, so no number that we choose for it may return."""
        numbered_until = self.session.numbered_until
        answer = await self.take_frames(self.session.take_frame(message, arrived_at))
        if self.session.numbered_until > numbered_until and not self._store.away:
            with suppress(StoreAway):
                self._keep_if(await self._store.note_numbering(self.lease, self.session.next_frame))
        return answer

    def _look(self, command: GetState | InspectTarget, stream_url: str) -> Answer:
        reply = (
            self.session.state(self.lease.session_id, stream_url, bool(self.stream))
            if isinstance(command, GetState)
            else find_target(self.session, command.target).insight()
        )
        return Answer(reply.model_copy(update={"request_id": command.request_id}).model_dump_json())

    def _work(self, steps: Steps[T]) -> asyncio.Future[T]:
        return self._workers.run(steps, self.share)

    async def _take_checkpoint(self) -> None:
        """Frames wait while the state is copied, but not while it is written."""
        try:
            with suppress(StoreAway, Moved):
                async with self.turn:
                    if self.gone:
                        return
                    last_frame, dumped = self.session.last_frame, await self._dump(self.session)
                await self._write(*dumped)
                self.session.saved_frame = max(
                    last_frame, self.session.saved_frame, key=lambda n: -1 if n is None else n
                )
        finally:
            self._checkpoint = None

    async def _save(self, session: Session) -> None:
        await self._write(*await self._dump(session))
        session.saved_frame = session.last_frame

    async def _dump(self, session: Session) -> tuple[int, bytes]:
        self._note_dump(session)
        self._version += 1
        return self._version, await self._work(in_one_step(archive.dump, session))

    def _note_dump(self, session: Session) -> None:
        self._dumped_at, self._unsaved = monotonic(), False
        self._dumped_frames, self._dumped_bytes = session.next_frame, session.received_bytes

    async def _write(self, version: int, data: bytes) -> None:
        keep_s = self._settings.idle_timeout_s + self._settings.lease_s
        try:
            self._keep_if(await self._store.save(self.lease, version, data, keep_s))
        except StoreAway:
            self._unsaved = True
            self._metrics.events["checkpoint_failures"] += 1
            raise
        self._metrics.events["checkpoints"] += 1

    def _keep_if(self, still_ours: bool) -> None:
        if not still_ours:
            self.lose_lease()
            raise Moved

    def _end_stream(self, code: CloseCode) -> None:
        if self.stream and not self.stream.done():
            self.stream.set_result(code)


def _request_id_in(text: str | bytes) -> str | None:
    """The id of a command that may be malformed otherwise."""
    with suppress(ValueError, AttributeError, RecursionError):
        request_id = json.loads(text).get("request_id") if len(text) < 2**20 else None
        return request_id[:64].encode().decode() if isinstance(request_id, str) else None
    return None
