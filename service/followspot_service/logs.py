"""One line for each event: JSON for machines, text on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime
from hashlib import sha256

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message", "websocket"}


def session_tag(session_id: str) -> str:
    """Ties a session's lines together. The id itself grants access, so it is never logged."""
    return sha256(session_id.encode()).hexdigest()[:10]


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        level, event = record.levelname.lower(), record.getMessage()
        if self._as_json:
            line = {"time": time.isoformat(timespec="milliseconds"), "level": level, "event": event}
            return json.dumps(line | fields | ({"trace": trace} if trace else {}), default=str)
        details = "".join(f" {key}={value}" for key, value in fields.items())
        ending = f"\n{trace}" if trace else ""
        return f"{time.astimezone():%H:%M:%S} {level:<7} {event}{details}{ending}"


def configure_logging(log_level: str, log_format: str | None) -> None:
    log_format = log_format or ("text" if sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    # Below warnings, uvicorn logs paths and handshakes, which hold session ids and keys.
    levels = {"followspot_service": log_level.upper(), "uvicorn.error": "WARNING"}
    for name, level in levels.items():
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
