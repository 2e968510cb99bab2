"""Frames and commands in, futures out."""

import asyncio
from typing import Any

from followspot_client.errors import FollowspotError
from followspot_client.ledger import Ledger
from followspot_client.link import Link
from followspot_client.packing import FrameLike, Packer, as_source_frame
from followspot_client.results import Result
from followspot_protocol import Command, Mode, Reply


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

    @property
    def in_flight_limit(self) -> int:
        needs_fresh_replies = self._packer.windows or self._ledger.mode == "live"
        return self._in_flight or (2 if needs_fresh_replies else 8)

    def use_mode(self, mode: Mode) -> None:
        if mode != self._ledger.mode:
            self._ledger.mode = mode
            self.link.restart()

    async def send_frame(
        self, frame: FrameLike, timestamp_s: float | None
    ) -> asyncio.Future[Result]:
        ledger = self._ledger
        async with self._in_turn:
            while self._failure is None and ledger.unanswered >= self.in_flight_limit:
                self._has_room.clear()
                await self._has_room.wait()
            self._check_usable()
            number, guide = ledger.next_frame, ledger.guide if self._packer.windows else None
            source = as_source_frame(frame, number, timestamp_s)
            arguments = source, number, ledger.mode == "live", guide
            if guide is None and self._packer.is_ready(source):
                header, message = self._packer.pack(*arguments)
            else:
                header, message = await asyncio.to_thread(self._packer.pack, *arguments)

            def deliver(reply: Any) -> None:
                self._settle(answer, Result.of(number, source, reply))

            answer = self._expect()
            ledger.add_frame(header, message, deliver)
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
