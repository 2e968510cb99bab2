"""Everything that the client raises on purpose."""


class FollowspotError(Exception):
    """The base of the client's errors. The message is one line, fit to show to a person."""


class SourceError(FollowspotError):
    """A video, folder or camera cannot be read."""


class TruncatedSourceError(SourceError):
    """A video broke off. The frames that came before this error are good."""


class BadFrameError(FollowspotError):
    """One frame is not a picture. The frames after it can still be used."""


class ConnectionFailedError(FollowspotError):
    """The server cannot be reached, or did not come back in time."""


class TakenOverError(FollowspotError):
    """A newer connection has the session's stream."""


class ServiceError(FollowspotError):
    """The server refused.

    Attributes:
        code: one of the protocol's stable error codes.
        retry_after_s: how long the server asks to be left alone, if it said.
    """

    def __init__(self, message: str, code: str = "", retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after_s = retry_after_s


class BadBoxError(ServiceError):
    """The box cannot be tracked. The session goes on, and `correct` gives it another."""


class UnauthorizedError(ServiceError):
    """The API key is missing or wrong."""


class SessionGoneError(ServiceError):
    """The session was deleted, has expired, or ended with a server that kept it in memory."""


class BusyError(ServiceError):
    """The server cannot take this now. The same call may succeed later."""
