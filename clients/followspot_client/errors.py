"""Everything that the client raises on purpose."""


class FollowspotError(Exception):
    """The base of the client's errors. The message is one line, fit to show to a person."""


class SourceError(FollowspotError):
    """A video, folder or camera cannot be read."""


class TruncatedSourceError(SourceError):
    """A video broke off. The frames that came before this error are good."""


class BadFrameError(FollowspotError):
    """One frame is not a picture. The frames after it can still be used."""
