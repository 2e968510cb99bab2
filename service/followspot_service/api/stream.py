"""One WebSocket, attached to a session that this replica owns."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from time import perf_counter

from starlette.types import Receive, Send

from followspot_protocol import CloseCode, Mode
from followspot_service.ownership.held import HeldSession, Moved
from followspot_service.refusals import Answer
from followspot_service.sessions.backlog import Backlog

log = logging.getLogger(__name__)

_CLOSE_TIMEOUT_S = 1.0
_INTERNAL_ERROR = 1011


class _Ended(Exception):
    """The client went away, or the session did."""


class Stream:
    """Speaks ASGI directly: this is the path that every frame takes."""

    def __init__(self, held: HeldSession, url: str, receive: Receive, send: Send) -> None:
        self._held, self._url, self._receive, self._send = held, url, receive, send
        self._around = held.session.around
        self._ended = held.attach()

    async def run(self, mode: Mode, subprotocol: str | None) -> None:
        self._held.share.live = mode == "live"
        log.info("stream opened", extra=self._held.tag | {"mode": mode})
        tasks = []
        try:
            await self._send({"type": "websocket.accept", "subprotocol": subprotocol})
            loops = self._live_loops() if mode == "live" else [self._answer_each()]
            tasks = [asyncio.create_task(loop) for loop in loops]
            await asyncio.wait([self._ended, *tasks], return_when=asyncio.FIRST_COMPLETED)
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
            reason = code.name.lower() if isinstance(code, CloseCode) else ""
            closing = self._send({"type": "websocket.close", "code": int(code), "reason": reason})
            with suppress(OSError, RuntimeError, TimeoutError):  # already closed, or not reading
                await asyncio.wait_for(closing, _CLOSE_TIMEOUT_S)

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

        async def read() -> None:
            while True:
                has_room = backlog.add(await self._next_message())
                filled.set()
                if not has_room:
                    emptied.clear()
                    await emptied.wait()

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
        event = await self._receive()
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
        except RuntimeError:  # uvicorn has closed the socket: a message was too large
            raise _Ended from None
