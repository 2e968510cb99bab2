"""From a WebSocket's handshake to a stream on a session, to a watcher, or to a recording."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from followspot_protocol import ErrorCode, ProtocolError
from followspot_service.api.context import ready_service, stream_url
from followspot_service.api.recording import RecordingSocket
from followspot_service.api.responses import respond_to_error
from followspot_service.api.stream import Stream, close_socket
from followspot_service.api.watch import SOCKET_BYTES, Watcher, watched_session, watched_state
from followspot_service.budget import Priority
from followspot_service.refusals import close_code_for

_SUBPROTOCOL = "followspot"
_SIGN_OF_LIFE_S = 1.0


class Handshake:
    """An ASGI application, so that frames pass through no wrapper."""

    def __init__(self, serve: Callable[[HTTPConnection, Receive, Send], Awaitable[None]]) -> None:
        self._serve = serve

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(OSError):  # the client left first
            await receive()
            await self._serve(HTTPConnection(scope), receive, send)


async def open_stream(connection: HTTPConnection, receive: Receive, send: Send) -> None:
    session_id = connection.path_params["session_id"]
    try:
        live = _choice(connection, "mode", "lossless", "live")
        replica = (await ready_service(connection)).replica
        contested = await replica.is_contested(session_id)
    except Exception as error:
        return await _deny(connection, error, receive, send)
    await _accept(connection, send)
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
            return await close_socket(send, close_code_for(error))
        url = stream_url(connection, session_id)
        return await Stream(held, url, live, first, receive, send).run()
    finally:
        first.cancel()


async def open_watcher(connection: HTTPConnection, receive: Receive, send: Send) -> None:
    async with AsyncExitStack() as stack:
        try:
            pictures = _choice(connection, "frames", "false", "true")
            service, session_id = await ready_service(connection), await watched_session(connection)
            loan = stack.enter_context(service.budget.loan())
            await service.budget.admit(loan, SOCKET_BYTES, Priority.NEW)
            audience = await stack.enter_async_context(service.audiences.join(session_id, pictures))
            # Before the state is read, so that no change falls between the two.
            watcher = Watcher(connection, session_id, audience, loan, send)
            state = await watched_state(connection, session_id)
        except Exception as error:
            return await _deny(connection, error, receive, send)
        await _accept(connection, send, short_queue=True)
        return await watcher.run(state, receive, service.settings.stall_timeout_s)


async def open_recording(
    connection: HTTPConnection, receive: Receive, send: Send, *, takes_video: bool
) -> None:
    service = await ready_service(connection)
    await _accept(connection, send)
    await RecordingSocket(service, takes_video, receive, send).run()


def _choice(connection: HTTPConnection, name: str, default: str, other: str) -> bool:
    """Whether the query asks for the other value."""
    if (value := connection.query_params.get(name, default)) not in (default, other):
        raise ProtocolError(ErrorCode.BAD_REQUEST, f"{name} is '{default}' or '{other}'")
    return value == other


async def _accept(connection: HTTPConnection, send: Send, **options: Any) -> None:
    subprotocol = _SUBPROTOCOL if _SUBPROTOCOL in connection.scope["subprotocols"] else None
    await send({"type": "websocket.accept", "subprotocol": subprotocol, **options})


async def _deny(connection: HTTPConnection, error: Exception, receive: Receive, send: Send) -> None:
    await (await respond_to_error(connection, error))(connection.scope, receive, send)
