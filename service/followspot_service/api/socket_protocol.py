"""Uvicorn's WebSocket protocol, with two changes that only this layer can make."""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_LINGER_S = 5.0


class SocketProtocol(WebSocketsSansIOProtocol):
    def handle_parser_exception(self) -> None:
        """Send the close code, then discard what still comes.

        Closing under a client that is writing an oversized message would reset the connection,
        and it would never see its 1009.
        """
        if self.close_sent or self.conn.close_sent is None:
            return
        self.close_sent = True
        self.stop_keepalive()
        self.queue.put_nowait({"type": "websocket.disconnect", "code": self.conn.close_sent.code})
        self.transport.write(b"".join(self.conn.data_to_send()))
        self.transport.write_eof()
        self.close_timer = self.loop.call_later(_LINGER_S, self.transport.close)

    def handle_ping(self) -> None:
        """Pongs must not pile up for a client that does not read."""
        if self.writable.is_set():
            super().handle_ping()
        else:
            self.conn.data_to_send()
