"""From a WebSocket's handshake to a stream on a session that this replica owns."""

import asyncio
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from followspot_protocol import CloseCode, ErrorCode, ProtocolError
from followspot_service.api.context import ready_service, stream_url
from followspot_service.api.responses import respond_to_error
from followspot_service.api.stream import Stream, close_socket
from followspot_service.refusals import as_refusal

_SUBPROTOCOL = "followspot"
_SIGN_OF_LIFE_S = 1.0
_ENDED = (ErrorCode.SESSION_NOT_FOUND, ErrorCode.SESSION_EXPIRED)


class Handshake:
    """An ASGI application, so that frames pass through no wrapper."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(OSError):  # the client left first
            await receive()
            await self._open(HTTPConnection(scope), receive, send)

    async def _open(self, connection: HTTPConnection, receive: Receive, send: Send) -> None:
        session_id = connection.path_params["session_id"]
        mode = connection.query_params.get("mode", "lossless")
        try:
            if mode not in ("lossless", "live"):
                raise ProtocolError(ErrorCode.BAD_REQUEST, "mode is 'lossless' or 'live'")
            replica = (await ready_service(connection)).replica
            contested = await replica.is_contested(session_id)
        except Exception as error:
            denial = await respond_to_error(connection, error)
            return await denial(connection.scope, receive, send)
        offered = _SUBPROTOCOL in connection.scope["subprotocols"]
        await send({"type": "websocket.accept", "subprotocol": _SUBPROTOCOL if offered else None})
        first = asyncio.ensure_future(receive())
        try:
            # A replica that wakes from a pause finds handshakes whose clients have long since
            # connected elsewhere. Those hang up at once, and must not end the living stream.
            if contested:
                await asyncio.wait([first], timeout=_SIGN_OF_LIFE_S)
            if first.done() and first.result()["type"] != "websocket.receive":
                return None
            try:
                held = await replica.take_over(session_id)
            except Exception as error:
                ended = as_refusal(error).code in _ENDED
                code = CloseCode.SESSION_ENDED if ended else CloseCode.RECONNECT
                return await close_socket(send, code)
            url = stream_url(connection, session_id)
            return await Stream(held, url, mode == "live", first, receive, send).run()
        finally:
            first.cancel()
