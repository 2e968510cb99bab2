"""The ASGI application, and the routes that concern the server as a whole."""

import mimetypes
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import WebSocketRoute

from followspot_protocol import ErrorCode, ErrorReply, ProtocolError, TargetSpec, TrackerList
from followspot_service.api import sessions
from followspot_service.api.context import ready_service
from followspot_service.api.guard import Guard, allowed_origins
from followspot_service.api.handshake import Handshake, open_recording, open_stream, open_watcher
from followspot_service.api.intake import Intake
from followspot_service.api.responses import respond_to_error
from followspot_service.service import Service
from followspot_web import STATIC_DIR

_DESCRIPTION = """Mark an object in one frame, stream frames, and get its box back for each.

Create a session, then send JPEG, PNG or WebP files as binary messages to the WebSocket at its
`stream_url`. Each message gets one JSON reply, the same as from `POST /sessions/{id}/frames`.
"""
_PAGE_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' blob: data:; "
        "media-src 'self' blob: data:; worker-src 'self' blob:; connect-src 'self' blob: data:; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
}
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}
"""Browsers insist on these, and a system's own table may differ."""
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "Refused: `code` says why"},
    503: {"model": ErrorReply, "description": "Try again after `Retry-After` seconds"},
}
_SOCKETS: dict[str, Any] = {
    "/sessions/{session_id}/stream": open_stream,
    "/sessions/{session_id}/watch": open_watcher,
    "/recordings": partial(open_recording, takes_video=True),
    "/exports": partial(open_recording, takes_video=False),
}

router = APIRouter(tags=["server"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@router.get("/readyz")
async def readiness(request: Request) -> dict[str, str]:
    """The server has a worker, and is not stopping."""
    service: Service = request.app.state.service
    if service.replica.draining:
        raise ProtocolError(ErrorCode.NOT_READY, "the server is stopping")
    if not (service.compiled.is_set() and service.pool.workers):
        raise ProtocolError(ErrorCode.NOT_READY, "the server is starting its workers")
    return {"status": "ready"}


@router.get("/vacancy")
async def vacancy(request: Request) -> dict[str, str]:
    """The server is ready, and has room for a new session. For a proxy's health check."""
    await readiness(request)
    await request.app.state.service.replica.check_vacancy()
    return {"status": "vacant"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(request.app.state.service.metrics.render(), media_type=CONTENT_TYPE_LATEST)


@router.get("/trackers")
async def trackers(request: Request) -> TrackerList:
    """The trackers, the schemas of their settings, and this server's limits."""
    return await (await ready_service(request)).catalogue()


@router.get("/", include_in_schema=False)
async def page() -> FileResponse:
    return FileResponse(STATIC_DIR / "index.html", headers=_PAGE_HEADERS)


def _complete_openapi(app: FastAPI) -> dict[str, Any]:
    """Add what FastAPI cannot see: the key, and a model that only request bodies refer to."""
    document = FastAPI.openapi(app)
    document["components"]["schemas"]["TargetSpec"] = TargetSpec.model_json_schema()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"key": []}]
    return document


def create_app(service: Service) -> FastAPI:
    for extension, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)
    app = FastAPIOffline(
        static_url="/static/docs",
        title="followspot",
        version=version("followspot"),
        description=_DESCRIPTION,
        responses=_REFUSALS,
        redoc_url=None,
        redirect_slashes=False,
        # FastAPI's own spans and logs would carry paths, which hold session ids.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.openapi = partial(_complete_openapi, app)  # type: ignore[method-assign]
    app.state.service = service
    app.include_router(sessions.router)
    app.include_router(router)
    for path, serve in _SOCKETS.items():
        app.router.routes.append(WebSocketRoute(path, Handshake(serve)))
    app.mount("/static", StaticFiles(directory=STATIC_DIR))
    for kind in (ValueError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, respond_to_error)
    app.add_middleware(Intake, settings=service.settings, budget=service.budget)
    app.add_middleware(Guard, settings=service.settings)
    if origins := allowed_origins(service.settings):
        app.add_middleware(
            CORSMiddleware,
            allow_origins=sorted(origins),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    return app
