"""The Python client of a followspot server, and the sources that feed it."""

from followspot_client.async_session import AsyncSession
from followspot_client.errors import (
    BadBoxError,
    BadFrameError,
    BusyError,
    ConnectionFailedError,
    FollowspotError,
    ServiceError,
    SessionGoneError,
    SourceError,
    TakenOverError,
    TruncatedSourceError,
    UnauthorizedError,
)
from followspot_client.results import Result
from followspot_client.session import Session, connect
from followspot_client.sources import Source, SourceFrame, open_source
from followspot_client.watching import Update, watch, watch_async

__all__ = [
    "AsyncSession",
    "BadBoxError",
    "BadFrameError",
    "BusyError",
    "ConnectionFailedError",
    "FollowspotError",
    "Result",
    "ServiceError",
    "Session",
    "SessionGoneError",
    "Source",
    "SourceError",
    "SourceFrame",
    "TakenOverError",
    "TruncatedSourceError",
    "UnauthorizedError",
    "Update",
    "connect",
    "open_source",
    "watch",
    "watch_async",
]
