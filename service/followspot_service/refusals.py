"""Every exception becomes the one error shape here."""

import logging
from typing import NamedTuple

from followspot import BoxError, FrameError, SettingsError, SnapshotError, WeightsError
from followspot_protocol import CloseCode, ErrorCode, ErrorReply, ProtocolError

log = logging.getLogger(__name__)

_LIBRARY_CODES = {
    BoxError: ErrorCode.BAD_BOX,
    FrameError: ErrorCode.BAD_FRAME,
    SettingsError: ErrorCode.BAD_SETTINGS,
    SnapshotError: ErrorCode.BAD_SNAPSHOT,
    WeightsError: ErrorCode.WEIGHTS_MISMATCH,
}
_MAX_MESSAGE_CHARS = 1000


class Answer(NamedTuple):
    """A reply's JSON, and its code if it is an error."""

    text: str
    code: ErrorCode | None = None


def as_refusal(error: Exception) -> ProtocolError:
    """An exception that nobody foresaw is logged, and its text stays on the server."""
    if isinstance(error, ProtocolError):
        return error
    for kind, code in _LIBRARY_CODES.items():
        if isinstance(error, kind):
            return ProtocolError(code, str(error))
    log.error("unexpected fault", exc_info=error)
    return ProtocolError(ErrorCode.INTERNAL, "the server failed; its log has the cause")


def close_code_for(error: Exception) -> CloseCode:
    """For a socket that has been accepted, and cannot reach its session."""
    ended = as_refusal(error).code in (ErrorCode.SESSION_NOT_FOUND, ErrorCode.SESSION_EXPIRED)
    return CloseCode.SESSION_ENDED if ended else CloseCode.RECONNECT


def refuse(error: Exception, **context: object) -> Answer:
    refusal = as_refusal(error)
    fields = {"code": refusal.code, "message": refusal.message[:_MAX_MESSAGE_CHARS], **context}
    return Answer(
        ErrorReply.model_validate(fields).model_dump_json(exclude_none=True), refusal.code
    )
