"""Following a session that somebody else streams to."""

import re
from collections.abc import AsyncGenerator, Callable, Generator
from dataclasses import dataclass, field
from functools import wraps
from typing import ParamSpec, TypeVar
from urllib.parse import quote

import numpy as np
from websockets.asyncio.client import connect

from followspot_client.endpoint import STARTUP_PATIENCE_S, Endpoint
from followspot_client.loop_thread import LoopThread
from followspot_client.retries import SOCKET_FAULTS, Retries, close_code
from followspot_client.sources import SourceFrame
from followspot_client.sources.units import UnitChain
from followspot_protocol import (
    AckReply,
    CloseCode,
    Encoding,
    MatchesReply,
    ResultReply,
    SessionState,
    SkippedReply,
    TargetResult,
    Window,
    parse_reply,
    split_frame,
)

P = ParamSpec("P")
T = TypeVar("T")

_LINK = re.compile(r"(.*?)(?:/?#(?:session|watch)=([\w-]+).*|/sessions/([\w-]+)/watch)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Update:
    """One message to a watcher.

    Attributes:
        reply: a frame's result, the answer to a change, the state, or that frames were skipped.
        picture: of a result, if pictures were asked for and this one came.
        window: where that picture lies, if its sender streams windows.
    """

    reply: ResultReply | AckReply | MatchesReply | SessionState | SkippedReply
    picture: SourceFrame | None = field(default=None, repr=False)
    window: Window | None = None

    @property
    def frame(self) -> int | None:
        """Of a result, or the last of those that were skipped."""
        return self.reply.frame if isinstance(self.reply, ResultReply | SkippedReply) else None

    @property
    def targets(self) -> list[TargetResult]:
        """Of a result; otherwise none."""
        return self.reply.targets if isinstance(self.reply, ResultReply) else []

    @property
    def skipped(self) -> bool:
        return isinstance(self.reply, SkippedReply)


async def watch_async(
    url: str,
    session_id: str | None = None,
    *,
    frames: bool = False,
    api_key: str | None = None,
    reconnect_timeout_s: float = 60.0,
) -> AsyncGenerator[Update, None]:
    """The session's state, then each result and change, until the session ends.

    Args:
        url: a link to the session, or the server's address.
        session_id: with an address, the session's id or its watch id.
        frames: get each result's picture too.
        api_key: a key or a watch key; by default, the variable FOLLOWSPOT_API_KEY.
        reconnect_timeout_s: how long to keep trying after the connection drops.
    """
    if session_id is None:
        if not (link := _LINK.fullmatch(url)):
            raise ValueError("give a session's link, or a server's address and a session's id")
        url, session_id = link[1], link[2] or link[3]
    endpoint, path = Endpoint(url, api_key), f"/sessions/{quote(session_id, safe='')}/watch"
    await endpoint.call("GET", path, STARTUP_PATIENCE_S)  # so that a mistake is told at once
    retries, reader = Retries(endpoint.name, reconnect_timeout_s), _Reader(endpoint.name)
    while True:
        try:
            async with connect(
                endpoint.socket_url(f"{path}?frames={str(frames).lower()}"),
                additional_headers=endpoint.headers,
                ssl=endpoint.tls,
                compression=None,
                max_size=None,
                close_timeout=1.0,
            ) as socket:
                reader.reconnected()
                while True:
                    for update in reader.read(await socket.recv()):
                        retries.succeed()
                        yield update
        except SOCKET_FAULTS as fault:
            if close_code(fault) == CloseCode.SESSION_ENDED:
                return
            await retries.pause_after(fault)


class _Reader:
    """Pairs pictures with results, and tells no frame twice and every gap, across connections."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._chain: UnitChain | None = None
        self._picture: tuple[SourceFrame, Window | None] | None = None
        self._last_frame: int | None = None
        self._told_before: int | None = None

    def reconnected(self) -> None:
        self._told_before, self._chain, self._picture = self._last_frame, None, None

    def read(self, message: str | bytes) -> list[Update]:
        if isinstance(message, bytes):
            self._picture = self._picture_in(message)
            return []
        reply = parse_reply(message)
        if isinstance(reply, SessionState):
            newest = reply.next_frame - 1
            missed = self._told_before is not None and self._told_before < newest
            if missed or self._last_frame is None:
                self._last_frame, self._told_before = newest, None
            return [Update(SkippedReply(frame=newest))] * missed + [Update(reply)]
        if isinstance(reply, AckReply | MatchesReply):
            return [Update(reply)]
        assert isinstance(reply, ResultReply | SkippedReply)
        if self._told_before is not None and reply.frame <= self._told_before:
            return []
        self._last_frame, self._told_before = reply.frame, None
        if reply.type == "result" and self._picture and self._picture[0].index == reply.frame:
            return [Update(reply, *self._picture)]
        return [Update(reply)]

    def _picture_in(self, message: bytes) -> tuple[SourceFrame, Window | None]:
        header, payload = split_frame(message)
        stamp, encoding = (header.frame or 0, header.timestamp_s), header.encoding
        if encoding is Encoding.IMAGE:
            return SourceFrame.of_image(*stamp, bytes(payload)), header.window
        if encoding.is_video:
            if not self._chain or self._chain.encoding is not encoding:
                self._chain = UnitChain(encoding, self._name)
            unit = self._chain.add(bytes(payload))
            return SourceFrame(*stamp, unit.pixels, unit=unit), header.window
        pixels = np.frombuffer(bytearray(payload), f"<u{encoding.bytes_per_channel}")
        shape = *header.size_wh[::-1], *[encoding.channels] * (encoding.channels > 1)
        return SourceFrame.of_pixels(*stamp, pixels.reshape(shape)), header.window


def _blocking(
    iterate: Callable[P, AsyncGenerator[T, None]],
) -> Callable[P, Generator[T, None, None]]:
    @wraps(iterate, assigned=(), updated=())
    def watch(*args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        """As `watch_async`, for plain code."""
        items, loop = iterate(*args, **kwargs), LoopThread()

        async def advance() -> T | None:
            return await anext(items, None)

        try:
            while (item := loop.wait(advance())) is not None:
                yield item
        finally:
            loop.stop()

    return watch


watch = _blocking(watch_async)
