"""One WebSocket, attached to a session that this replica owns."""

import asyncio
import logging
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from time import perf_counter
from typing import Any

from starlette.types import Message, Receive, Send

from followspot_protocol import CloseCode
from followspot_service.api.backlog import Backlog
from followspot_service.budget import Priority
from followspot_service.ownership.held import HeldSession, Moved
from followspot_service.refusals import Answer
from followspot_service.workers.messages import Arrival
from followspot_service.workers.process import WorkerLost

log = logging.getLogger(__name__)

_INTERNAL_ERROR = 1011


class _Ended(Exception):
    """The client went away, or the session did."""


async def close_socket(send: Send, code: int) -> None:
    reason = code.name.lower() if isinstance(code, CloseCode) else ""
    await send({"type": "websocket.close", "code": int(code), "reason": reason})


class Stream:
    """`first` is the socket's first event, which the handshake has begun to wait for."""

    def __init__(
        self,
        held: HeldSession,
        url: str,
        live: bool,
        first: Awaitable[Message],
        receive: Receive,
        send: Send,
    ) -> None:
        self._held, self._url, self._receive, self._send = held, url, receive, send
        self._first: Awaitable[Message] | None = first
        self._around, self._live = held.around, live
        self._backlog_loan = held.around.budget.loan()
        self._ended = held.attach(live)

    async def run(self) -> None:
        log.info("stream opened", extra=self._held.tag | {"live": self._live})
        loops = self._live_loops() if self._live else [self._answer_each()]
        tasks = [*map(asyncio.create_task, loops)]
        try:
            endings: list[asyncio.Future[Any]] = [self._ended, *tasks]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            # With the turn in hand no task is in the middle of work on the session.
            async with self._held.turn:
                for task in tasks:
                    task.cancel()
            self._held.detach(self._ended)
            self._backlog_loan.set(0)
        await self._close(await asyncio.gather(*tasks, return_exceptions=True))

    async def _close(self, endings: list[BaseException | None]) -> None:
        code: int | None = self._ended.result() if self._ended.done() else None
        for ending in endings:
            if not isinstance(
                ending, _Ended | Moved | WorkerLost | OSError | asyncio.CancelledError
            ):
                log.error("the stream failed", exc_info=ending, extra=self._held.tag)
                code = code or _INTERNAL_ERROR
        log.info("stream closed", extra=self._held.tag | {"code": code})
        if code:
            await close_socket(self._send, code)

    async def _answer_each(self) -> None:
        """Lossless mode. Not reading on is what holds a sender back."""
        while True:
            await self._reply(await self._answer(await self._next_message()))

    async def _answer(self, message: bytes | str) -> Answer:
        arrived_at, held = perf_counter(), self._held
        async with held.turn:
            self._check_attached()
            if isinstance(message, str):
                return await held.take_command(message.encode(), self._url)
            return (await held.take_frames([Arrival(memoryview(message), arrived_at)]))[0]

    def _live_loops(self) -> list[Coroutine[None, None, None]]:
        backlog = Backlog(self._around.settings.max_message_bytes)
        filled, emptied = asyncio.Event(), asyncio.Event()

        async def until_answered() -> None:
            emptied.clear()
            filled.set()
            await emptied.wait()

        async def read() -> None:
            with suppress(_Ended):
                while True:
                    for arrival in backlog.add(await self._next_message()):
                        self._held.append(arrival)
                    if backlog.is_full or not self._has_room_for(backlog):
                        await until_answered()
                    filled.set()
            await until_answered()
            raise _Ended

        async def answer() -> None:
            while await filled.wait():
                filled.clear()
                while backlog:
                    for reply in await self._answer_from(backlog):
                        await self._reply(reply)
                    self._has_room_for(backlog)
                emptied.set()

        return [read(), answer()]

    async def _answer_from(self, backlog: Backlog) -> list[Answer]:
        held = self._held
        async with held.turn:
            self._check_attached()
            if (command := backlog.take_command()) is not None:
                return [await held.take_command(command.encode(), self._url)]
            answers = await held.take_frames(backlog.begin_batch())
            backlog.end_batch(len(answers))
            return answers

    def _has_room_for(self, backlog: Backlog) -> bool:
        """Frames that wait are here and in the worker."""
        return self._backlog_loan.try_set(2 * backlog.size_bytes, Priority.RESUMING)

    def _check_attached(self) -> None:
        if self._ended.done():
            raise _Ended

    async def _next_message(self) -> bytes | str:
        event = await (self._first or self._receive())
        self._first = None
        if event["type"] != "websocket.receive":
            raise _Ended
        frame = event.get("bytes")
        return event["text"] if frame is None else frame

    async def _reply(self, answer: Answer) -> None:
        """Waits while the client is not reading, so that replies never pile up."""
        if answer.code:
            self._around.metrics.errors[answer.code] += 1
        await self._send({"type": "websocket.send", "text": answer.text})
