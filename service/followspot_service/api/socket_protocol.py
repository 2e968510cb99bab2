"""A WebSocket as an ASGI connection, on the `websockets` state machine. Uvicorn's `ws` setting
takes it in place of its own, which cannot do what this one is for:

- Messages before an oversized one are still answered, and its sender gets 1009, not a reset.
- A message counts against the memory budget as it arrives, and one that stalls is given up.
"""

import asyncio
import logging
import socket
from collections import deque
from typing import Any, cast
from urllib.parse import unquote

from starlette.types import ASGIApp, Message, Scope
from websockets.datastructures import Headers
from websockets.frames import CloseCode as StandardCode
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from followspot_protocol import CloseCode
from followspot_service.api.intake import PROGRESS_BYTES
from followspot_service.budget import Budget, message_claim
from followspot_service.settings import ServerSettings

log = logging.getLogger(__name__)

_PROTOCOL_LOG = logging.getLogger("uvicorn.error")
"""Kept to warnings, as handshakes hold session ids and keys."""
_LINGER_S = 10.0
_UNSENT_BYTES = 2**14
_MEMORY_POLL_S, _MEMORY_POLLS = 0.02, 100
"""Unfinished messages could wait for each other's memory for ever."""


class SocketProtocol(asyncio.Protocol):
    """It reads one message ahead of the application and no more, which holds a sender back."""

    def __init__(
        self,
        settings: ServerSettings,
        budget: Budget,
        open_sockets: set["SocketProtocol"],
        *,
        config: Any,
        **_: object,
    ) -> None:
        self._app: ASGIApp = config.loaded_app
        self._stall_timeout_s, self._open_sockets = settings.stall_timeout_s, open_sockets
        self._machine = ServerProtocol(max_size=settings.max_message_bytes, logger=_PROTOCOL_LOG)
        self._loop = asyncio.get_running_loop()
        self._loan = budget.loan()
        self._events: deque[tuple[Message, int]] = deque()
        self._has_event, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()
        self._fragments: list[Frame] = []
        # Of the frame that is arriving, the unfinished message's earlier frames, whole messages
        # that wait, and the one that the application has.
        self._unparsed_bytes = self._fragment_bytes = self._queued_bytes = self._taken_bytes = 0
        self._progress_bytes: int | None = None
        self._accepted = self._ending = self._paused = self._short_of_memory = False
        self._awaited = False
        self._task: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open_sockets.add(self)
        self._timer = self._loop.call_later(self._stall_timeout_s, self._check_life)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_sockets.discard(self)
        self._timer.cancel()
        self._writable.set()
        self._end_input()
        self._machine.receive_eof()  # which frees an unfinished message

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def abort(self) -> None:
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        machine = self._machine
        machine.receive_data(data)
        self._unparsed_bytes += len(data)
        if self._progress_bytes is not None:
            self._progress_bytes += len(data)
        for event in machine.events_received():
            self._unparsed_bytes = 0
            if isinstance(event, Request):
                self._open(event)
            elif isinstance(event, Frame) and not self._ending:
                self._take(event)
        if machine.handshake_exc and not self._task:
            self._flush()
            self._transport.close()
        elif machine.parser_exc:
            self._end_input()  # the close frame follows the replies that are still to come
        elif machine.close_rcvd:
            self._end_input()
            self._flush()
            self._transport.close()
        elif not self._ending:
            self._flush(only_if_writable=True)
            self._regulate()

    def _open(self, request: Request) -> None:
        self._response = self._machine.accept(request)
        if self._response.status_code != 101:
            self._machine.send_response(self._response)
            return
        path, _, query = request.path.partition("?")
        offers = ",".join(request.headers.get_all("Sec-WebSocket-Protocol")).split(",")
        scope = {
            "type": "websocket",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "scheme": "ws",
            "server": self._transport.get_extra_info("sockname")[:2],
            "client": (self._transport.get_extra_info("peername") or ("", 0))[:2],
            "root_path": "",
            "path": unquote(path),
            "raw_path": path.encode(),
            "query_string": query.encode(),
            "headers": [
                (name.lower().encode(), value.encode("latin-1", "replace"))
                for name, value in request.headers.raw_items()
            ],
            "subprotocols": [offer.strip() for offer in offers if offer],
            "extensions": {"websocket.http.response": {}},
        }
        self._deliver({"type": "websocket.connect"})
        self._task = self._loop.create_task(self._run(scope))

    async def _run(self, scope: Scope) -> None:
        try:
            await self._app(scope, self._receive, self._send)
        except ConnectionError:
            pass
        except Exception:
            log.exception("the socket failed")
        finally:
            self._close(StandardCode.NORMAL_CLOSURE)
            self._events.clear()
            self._queued_bytes = self._taken_bytes = 0
            self._loan.set(0)

    def _take(self, frame: Frame) -> None:
        if frame.opcode not in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
            return
        self._fragments.append(frame)
        self._fragment_bytes += len(frame.data) + 200  # empty fragments take memory too
        if not frame.fin:
            return
        first, *others = fragments = self._fragments
        data = b"".join(fragment.data for fragment in fragments) if others else first.data
        self._fragments, self._fragment_bytes, self._progress_bytes = [], 0, None
        try:
            content = (
                {"text": str(data, "utf-8")} if first.opcode is Opcode.TEXT else {"bytes": data}
            )
        except UnicodeDecodeError:
            self._fail(StandardCode.INVALID_DATA, "a text message is not UTF-8")
        else:
            self._deliver({"type": "websocket.receive", **content}, len(data))

    def _deliver(self, event: Message, size_bytes: int = 0) -> None:
        self._events.append((event, size_bytes))
        self._queued_bytes += size_bytes
        self._has_event.set()

    def _regulate(self, polls: int = 0) -> None:
        """Read on only while no whole message waits, and the budget has room."""
        if self._ending or (self._short_of_memory and not polls):
            return
        arriving, priority = message_claim(self._unparsed_bytes + self._fragment_bytes)
        whole, _ = message_claim(self._queued_bytes + self._taken_bytes)
        self._short_of_memory = not self._loan.try_set(arriving + whole, priority)
        if self._short_of_memory and not arriving:  # too late to hold back
            self._loan.set(whole)
            self._short_of_memory = False
        if self._short_of_memory and polls >= _MEMORY_POLLS:
            self._fail(CloseCode.RECONNECT, "the server's memory is in use")
            return
        if self._short_of_memory:
            self._loop.call_later(_MEMORY_POLL_S, self._regulate, polls + 1)
        # A message that the application already waits for is not worth two system calls.
        is_ahead = (self._queued_bytes > 0 and not self._awaited) or len(self._events) > 1
        self._set_paused(self._short_of_memory or is_ahead)

    def _set_paused(self, paused: bool) -> None:
        if paused != self._paused and not self._transport.is_closing():
            self._paused, self._progress_bytes = paused, None
            self._transport.pause_reading() if paused else self._transport.resume_reading()

    def _check_life(self) -> None:
        """Pings keep a proxy's tunnel open. No pong is awaited: it may be behind many frames."""
        self._timer = self._loop.call_later(self._stall_timeout_s, self._check_life)
        if self._progress_bytes is not None and self._progress_bytes < PROGRESS_BYTES:
            self._fail(CloseCode.RECONNECT, "a message stalled")
        is_arriving = self._unparsed_bytes + self._fragment_bytes > 0 and not self._paused
        self._progress_bytes = 0 if is_arriving else None
        if self._machine.state is State.OPEN and not self._ending:
            self._machine.send_ping(b"")
            self._flush(only_if_writable=True)

    def _fail(self, code: int, reason: str) -> None:
        if not self._ending:
            self._machine.fail(code, reason)
            self._end_input()

    def _end_input(self) -> None:
        """What still comes is read and discarded, or the client would get a reset."""
        if self._ending:
            return
        self._ending, self._fragments = True, []
        self._loan.set(message_claim(self._queued_bytes + self._taken_bytes)[0])
        self._deliver({"type": "websocket.disconnect", "code": StandardCode.NO_STATUS_RCVD})
        self._set_paused(False)
        self._timer.cancel()
        if self in self._open_sockets:
            self._timer = self._loop.call_later(_LINGER_S, self._transport.abort)

    def _close(self, code: int, reason: str = "") -> None:
        if self._machine.state is State.OPEN:
            self._machine.fail(code, reason)  # unlike `send_close`, it discards all that follows
        self._end_input()
        self._flush()
        if not self._accepted:
            self._transport.close()

    def _flush(self, only_if_writable: bool = False) -> None:
        """Pongs must not pile up for a client that does not read."""
        pieces = self._machine.data_to_send()
        if self._transport.is_closing() or (only_if_writable and not self._writable.is_set()):
            return
        for piece in pieces:
            self._transport.write(piece) if piece else self._transport.write_eof()

    async def _receive(self) -> Message:
        self._taken_bytes = 0
        self._regulate()
        while not self._events:
            self._has_event.clear()
            self._awaited = True
            try:
                await self._has_event.wait()
            finally:
                self._awaited = False
        event, self._taken_bytes = self._events.popleft()
        self._queued_bytes -= self._taken_bytes
        self._regulate()
        return event

    async def _send(self, message: Message) -> None:
        kind = message["type"]
        if kind == "websocket.close":
            return self._close(message["code"], message["reason"])
        if not self._writable.is_set():
            await self._writable.wait()
        if self._transport.is_closing():
            raise ConnectionResetError
        if kind == "websocket.send":
            # Past the state machine, which has stopped sending if a later message was too large.
            frame = (
                Frame(Opcode.TEXT, message["text"].encode())
                if "text" in message
                else Frame(Opcode.BINARY, message["bytes"])
            )
            self._transport.write(frame.serialize(mask=False))
        elif kind == "websocket.http.response.start":
            pairs = [(name.decode(), value.decode()) for name, value in message["headers"]]
            self._response = self._machine.reject(message["status"], "")
            self._response.headers = Headers([*pairs, ("Connection", "close")])
        else:
            self._accepted = kind == "websocket.accept"
            if message.get("short_queue") and hasattr(socket, "TCP_NOTSENT_LOWAT"):
                # Otherwise the system takes megabytes, and hides that the reader is behind.
                connection = self._transport.get_extra_info("socket")
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
            if subprotocol := message.get("subprotocol"):
                self._response.headers["Sec-WebSocket-Protocol"] = subprotocol
            self._response.body = message.get("body", b"")
            self._machine.send_response(self._response)
            self._flush()
        return None
