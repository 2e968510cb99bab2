"""Uvicorn's WebSocket protocol, with the changes that only this layer can make."""

from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame, Opcode

_LINGER_S = 10.0


class SocketProtocol(WebSocketsSansIOProtocol):
    """On an oversized message uvicorn closes at once. Earlier messages then lose their replies,
    and a client that is still writing gets a reset in place of its 1009. Here the earlier
    messages are answered, then the close code goes out, and what still comes is discarded.
    """

    _farewell = b""

    def handle_parser_exception(self) -> None:
        if self._farewell or self.close_sent or self.conn.close_sent is None:
            return
        self._farewell = b"".join(self.conn.data_to_send())
        self.stop_keepalive()
        self.handle_events()
        self.queue.put_nowait({"type": "websocket.disconnect", "code": self.conn.close_sent.code})
        self.close_timer = self.loop.call_later(_LINGER_S, self.transport.close)

    async def send(self, message: Any) -> None:
        if not self.writable.is_set():
            await self.writable.wait()
        if self._farewell and message["type"] == "websocket.send":
            self.transport.write(Frame(Opcode.TEXT, message["text"].encode()).serialize(mask=False))
        else:
            await super().send(message)

    async def run_asgi(self) -> None:
        await super().run_asgi()
        if self._farewell and not self.transport.is_closing():
            self.close_sent = True
            self.transport.write(self._farewell)
            self.transport.write_eof()

    def shutdown(self) -> None:
        self.close_sent |= bool(self._farewell)
        super().shutdown()

    def handle_ping(self) -> None:
        """Pongs must not pile up for a client that does not read."""
        if self.writable.is_set():
            super().handle_ping()
        else:
            self.conn.data_to_send()
