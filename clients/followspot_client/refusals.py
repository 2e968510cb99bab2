"""Turns the server's refusals into exceptions, and sorts the passing ones from the final."""

from collections.abc import Mapping

from pydantic import ValidationError

from followspot_client import errors
from followspot_protocol import ErrorCode, ErrorReply

_RETRIED_STATUSES = (502, 503, 504)
_CLASSES: dict[ErrorCode, type[errors.ServiceError]] = {
    ErrorCode.BAD_BOX: errors.BadBoxError,
    ErrorCode.UNAUTHORIZED: errors.UnauthorizedError,
    ErrorCode.SESSION_NOT_FOUND: errors.SessionGoneError,
    ErrorCode.SESSION_EXPIRED: errors.SessionGoneError,
} | {code: errors.BusyError for code in ErrorCode if code.http_status == 503}


def error_for(
    code: ErrorCode, message: str, retry_after_s: float | None = None
) -> errors.ServiceError:
    return _CLASSES.get(code, errors.ServiceError)(message, code, retry_after_s)


def error_for_response(status: int, headers: Mapping[str, str], body: bytes) -> errors.ServiceError:
    """For an HTTP call or a WebSocket handshake. A proxy's answer is not in our shape."""
    retry_after = headers.get("Retry-After", "")
    retry_after_s = float(retry_after) if retry_after.isdecimal() else None
    try:
        refusal = ErrorReply.model_validate_json(body)
    except ValidationError:
        if status in _RETRIED_STATUSES:
            message = f"no server is ready behind this address (HTTP {status})"
            return errors.BusyError(message, ErrorCode.NOT_READY, retry_after_s)
        return errors.ServiceError(f"HTTP {status}: check that this is a followspot server")
    if refusal.code in (ErrorCode.NOT_FOUND, ErrorCode.METHOD_NOT_ALLOWED):
        message = f"HTTP {status}: give the server's own address, such as http://127.0.0.1:8000"
        return error_for(refusal.code, message)
    return error_for(refusal.code, refusal.message, retry_after_s)
