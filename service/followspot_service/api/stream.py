"""One WebSocket, attached to a session that this replica owns."""

import asyncio
import logging
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from time import perf_counter
from typing import Any

from starlette.types import Message, Receive, Send

from followspot_protocol import CloseCode
from followspot_service.ownership.held import HeldSession, Moved
from followspot_service.refusals import Answer
from followspot_service.sessions.backlog import Backlog

log = logging.getLogger(__name__)

_CLOSE_TIMEOUT_S = 1.0
_INTERNAL_ERROR = 1011


class _Ended(Exception):
    """The client went away, or the session did."""


async def close_socket(send: Send, code: int) -> None:
    reason = code.name.lower() if isinstance(code, CloseCode) else ""
    closing = send({"type": "websocket.close", "code": int(code), "reason": reason})
    with suppress(OSError, RuntimeError, TimeoutError):  # already closed, or not reading
        await asyncio.wait_for(closing, _CLOSE_TIMEOUT_S)


class Stream:
    """`first` is the socket's first event, which the handshake has begun to wait for."""

    def __init__(
        self, held: HeldSession, url: str, first: Awaitable[Message], receive: Receive, send: Send
    ) -> None:
        self._held, self._url, self._receive, self._send = held, url, receive, send
        self._first: Awaitable[Message] | None = first
        self._around = held.session.around
        self._ended = held.attach()

    async def run(self, live: bool) -> None:
        self._held.share.live = live
        log.info("stream opened", extra=self._held.tag | {"live": live})
        tasks = [*map(asyncio.create_task, self._live_loops() if live else [self._answer_each()])]
        try:
            endings: list[asyncio.Future[Any]] = [self._ended, *tasks]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            # With the turn in hand no task is in the middle of work on the session.
            async with self._held.turn:
                for task in tasks:
                    task.cancel()
            self._held.detach(self._ended)
        await self._close(await asyncio.gather(*tasks, return_exceptions=True))

    async def _close(self, endings: list[BaseException | None]) -> None:
        code: int | None = self._ended.result() if self._ended.done() else None
        for ending in endings:
            if not isinstance(ending, _Ended | Moved | OSError | asyncio.CancelledError):
                log.error("the stream failed", exc_info=ending, extra=self._held.tag)
                code = code or _INTERNAL_ERROR
        log.info("stream closed", extra=self._held.tag | {"code": code})
        if code:
            await close_socket(self._send, code)

    async def _answer_each(self) -> None:
        """Lossless mode. Uvicorn reads one message ahead and no more, which holds a sender back."""
        held = self._held
        while True:
            message = await self._next_message()
            arrived_at = perf_counter()
            async with held.turn:
                self._check_attached()
                if isinstance(message, str):
                    answer = await held.take_command(message, self._url)
                else:
                    answer = await held.take_frames(held.session.take_frame(message, arrived_at))
            await self._reply(answer)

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
                    if not backlog.add(await self._next_message()):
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
                emptied.set()

        return [read(), answer()]

    async def _answer_from(self, backlog: Backlog) -> list[Answer]:
        held = self._held
        async with held.turn:
            self._check_attached()
            if (command := backlog.take_command()) is not None:
                return [await held.take_command(command, self._url)]
            return await held.take_frames(backlog.take_frames(held.session))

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
        try:
            await self._send({"type": "websocket.send", "text": answer.text})
        except RuntimeError:  # uvicorn has already closed the socket
            raise _Ended from None
