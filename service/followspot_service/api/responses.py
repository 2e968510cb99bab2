"""Outcomes and exceptions as HTTP responses."""

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response
from starlette.types import Scope

from followspot_protocol import ErrorCode, ProtocolError
from followspot_protocol.requests import refusal_of
from followspot_service.ownership.calls import Outcome
from followspot_service.refusals import refuse

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}
_ROUTING_CODES = {404: ErrorCode.NOT_FOUND, 405: ErrorCode.METHOD_NOT_ALLOWED}


def respond(
    scope: Scope, outcome: Outcome, status: int = 200, media_type: str = "application/json"
) -> Response:
    """`status` and `media_type` are those of success."""
    if outcome.code:
        scope["app"].state.service.metrics.errors[outcome.code] += 1
        status, media_type = outcome.code.http_status, "application/json"
    headers = {"Cache-Control": "no-store", **_HEADERS.get(status, {})}
    return Response(outcome.body, status, headers, None if status == 204 else media_type)


async def respond_to_error(connection: HTTPConnection, error: Exception) -> Response:
    headers = error.headers if isinstance(error, HTTPException) else None
    if isinstance(error, HTTPException):
        code = _ROUTING_CODES.get(error.status_code, ErrorCode.BAD_REQUEST)
        error = ProtocolError(code, error.detail)
    elif isinstance(error, RequestValidationError):
        error = refusal_of(error.errors())
    elif isinstance(error, ClientDisconnect):
        error = ProtocolError(ErrorCode.BAD_REQUEST, "the request broke off")
    response = respond(connection.scope, Outcome.of(refuse(error)))
    response.headers.update(headers or {})
    return response
