"""Frames and commands in, futures out."""

import asyncio
from collections.abc import AsyncIterable, Callable, Iterable
from typing import Any, NamedTuple

from followspot_client.errors import FollowspotError
from followspot_client.ledger import Ledger
from followspot_client.link import Link
from followspot_client.packing import FrameLike, Packer, as_source_frame, pack_unit
from followspot_client.results import Result
from followspot_client.sources import Source
from followspot_client.sources.units import AccessUnit
from followspot_protocol import Command, MatchDetections, Mode, Reply

_LIVE_UNITS_IN_FLIGHT = 64
"""A camera's units must all go out, however many of them the server skips."""
_FRESH_FRAMES = 2


class Pace(NamedTuple):
    """How `track` reads: from what, how far ahead, and which results it gives."""

    frames: Any
    depth: int
    gives: Callable[[Result], bool] = lambda _: True


class Channel:
    """Keeps messages in the order of their calls, and bounds how many are in flight.

    It connects on the first message, by when the mode is known.
    """

    def __init__(self, ledger: Ledger, link: Link, packer: Packer, in_flight: int | None) -> None:
        self.link = link
        self._ledger, self._packer, self._in_flight = ledger, packer, in_flight
        self._pending: set[asyncio.Future[Any]] = set()
        self._in_turn = asyncio.Lock()
        self._has_room = asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._last_unit: AccessUnit | None = None

    def pace_for(self, frames: Iterable[FrameLike] | AsyncIterable[FrameLike]) -> Pace:
        if not (isinstance(frames, Source) and frames.may_have_units and self._packer.passes_video):
            return Pace(frames, self._in_flight_limit(False))
        if self._ledger.mode == "lossless":
            return Pace(frames.unbroken_frames(), self._in_flight_limit(True))
        return Pace(frames.unbroken_frames(), _LIVE_UNITS_IN_FLIGHT, self._is_fresh)

    def _is_fresh(self, result: Result) -> bool:
        """The camera no longer waits for a slow reader, who gets the newest results instead."""
        age = self._ledger.tracked_frame - result.frame
        is_first = result.source.index == 0
        return is_first or bool(result.error) or age <= (0 if result.skipped else _FRESH_FRAMES)

    def _in_flight_limit(self, for_units: bool) -> int:
        if for_units and self._ledger.mode == "live":
            return self._in_flight or _LIVE_UNITS_IN_FLIGHT
        needs_fresh_replies = self._packer.windows or self._ledger.mode == "live"
        return self._in_flight or (2 if needs_fresh_replies else 8)

    def use_mode(self, mode: Mode) -> None:
        if mode != self._ledger.mode:
            self._ledger.mode = mode
            self.link.restart()

    async def send_frame(
        self, frame: FrameLike, timestamp_s: float | None, detections: MatchDetections | None
    ) -> asyncio.Future[Result]:
        """`detections` go right behind the frame, and the result waits for their reply too."""
        ledger = self._ledger
        async with self._in_turn:
            unit = self._unit_to_send(frame)
            while self._failure is None and ledger.unanswered >= self._in_flight_limit(bool(unit)):
                self._has_room.clear()
                await self._has_room.wait()
            self._check_usable()
            number, guide = ledger.next_frame, ledger.guide if self._packer.windows else None
            source = as_source_frame(frame, number, timestamp_s)
            arguments = source, number, ledger.mode == "live", guide
            self._last_unit = unit
            if unit:
                header, message = pack_unit(unit, source.timestamp_s)
            elif guide is None and self._packer.is_ready(source):
                header, message = self._packer.pack(*arguments)
            else:
                header, message = await asyncio.to_thread(self._packer.pack, *arguments)

            replies: list[Any] = []

            def deliver(reply: Reply) -> None:
                replies.append(reply)
                if not detections or len(replies) == 2 or reply.type != "result":
                    self._settle(answer, Result.of(number, source, *replies))

            answer = self._expect()
            ledger.add_frame(header, message, deliver)
            if detections and not answer.done():  # as it is if the frame was too large to send
                ledger.add_command(detections.model_copy(update={"frame": number}), deliver)
            self.link.wake()
        return answer

    async def send_command(self, command: Command) -> Reply:
        async with self._in_turn:
            answer = self._expect()
            self._ledger.add_command(command, lambda reply: self._settle(answer, reply))
            self.link.wake()
        return await answer

    async def close(self) -> bool:
        """Whether the channel was working until now."""
        was_usable = self._failure is None
        self._fail(FollowspotError("the session is closed"))
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
        return was_usable

    def _unit_to_send(self, frame: FrameLike) -> AccessUnit | None:
        """A frame whose forerunners were not sent goes as a picture, until the next key frame."""
        unit = getattr(frame, "unit", None) if self._packer.passes_video else None
        if unit is None or unit.follows(self._last_unit):
            return unit
        may_start = unit.is_key if self._ledger.mode == "live" else unit.is_entry
        return unit if may_start else None

    def _check_usable(self) -> None:
        if self._failure:
            raise self._failure

    def _expect(self) -> asyncio.Future[Any]:
        self._check_usable()
        self._running = self._running or asyncio.create_task(self._run())
        answer = asyncio.get_running_loop().create_future()
        self._pending.add(answer)
        return answer

    def _settle(self, answer: asyncio.Future[Any], value: object) -> None:
        self._pending.discard(answer)
        self._has_room.set()
        if not answer.done():  # its caller may have cancelled it
            answer.set_result(value)

    async def _run(self) -> None:
        try:
            await self.link.run()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._has_room.set()
        for answer in self._pending:
            if not answer.done():
                answer.set_exception(self._failure)
                answer.exception()  # only the first is likely to be awaited
