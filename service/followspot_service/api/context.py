"""What a route needs to know of its connection."""

from starlette.requests import HTTPConnection

from followspot_service.service import Service


async def ready_service(connection: HTTPConnection) -> Service:
    """A call that comes early waits, which is simpler for its caller than a retry."""
    service: Service = connection.app.state.service
    await service.compiled.wait()
    return service


def stream_url(connection: HTTPConnection, session_id: str) -> str:
    base = connection.base_url
    scheme = "wss" if base.is_secure else "ws"
    return f"{base.replace(scheme=scheme)}sessions/{session_id}/stream"
