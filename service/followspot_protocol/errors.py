"""The stable codes of errors and of closed sockets."""

from enum import IntEnum, StrEnum


class ErrorCode(StrEnum):
    BAD_REQUEST = "bad_request"
    BAD_BOX = "bad_box"
    BAD_FRAME = "bad_frame"
    BAD_VIDEO = "bad_video"
    BAD_SETTINGS = "bad_settings"
    BAD_SNAPSHOT = "bad_snapshot"
    WEIGHTS_MISMATCH = "weights_mismatch"
    TOO_LARGE = "too_large"
    STALLED = "stalled"
    TOO_MANY_TARGETS = "too_many_targets"
    STALE_FRAME = "stale_frame"
    NEEDS_KEY_FRAME = "needs_key_frame"
    FRAME_UNAVAILABLE = "frame_unavailable"
    TARGET_NOT_FOUND = "target_not_found"
    SESSION_NOT_FOUND = "session_not_found"
    SESSION_EXPIRED = "session_expired"
    NOT_FOUND = "not_found"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    NOT_READY = "not_ready"
    OVER_CAPACITY = "over_capacity"
    STORE_UNAVAILABLE = "store_unavailable"
    OWNER_UNAVAILABLE = "owner_unavailable"
    INTERNAL = "internal"

    @property
    def http_status(self) -> int:
        """503 means that the same call may succeed after `Retry-After` seconds."""
        return _HTTP_STATUS.get(self, 422)


_HTTP_STATUS = {
    ErrorCode.UNAUTHORIZED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.SESSION_NOT_FOUND: 404,
    ErrorCode.TARGET_NOT_FOUND: 404,
    ErrorCode.METHOD_NOT_ALLOWED: 405,
    ErrorCode.STALLED: 408,
    ErrorCode.STALE_FRAME: 409,
    ErrorCode.NEEDS_KEY_FRAME: 409,
    ErrorCode.FRAME_UNAVAILABLE: 409,
    ErrorCode.TOO_MANY_TARGETS: 409,
    ErrorCode.SESSION_EXPIRED: 410,
    ErrorCode.TOO_LARGE: 413,
    ErrorCode.INTERNAL: 500,
    ErrorCode.NOT_READY: 503,
    ErrorCode.OVER_CAPACITY: 503,
    ErrorCode.STORE_UNAVAILABLE: 503,
    ErrorCode.OWNER_UNAVAILABLE: 503,
}


class CloseCode(IntEnum):
    TOO_LARGE = 1009
    """A message passed the size limit. The session is kept."""
    RECONNECT = 1012
    """This server no longer holds the session: connect again, and resend."""
    SESSION_ENDED = 4404
    TAKEN_OVER = 4409
    """A newer connection has the stream: do not reconnect."""


class ProtocolError(ValueError):
    """A refusal that travels as an `error` reply."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
