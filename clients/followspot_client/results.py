"""What the client gives back for each frame."""

from dataclasses import dataclass, field
from typing import Self

from followspot_client.errors import BadFrameError, FollowspotError
from followspot_client.refusals import error_for
from followspot_client.sources import SourceFrame
from followspot_protocol import (
    ErrorCode,
    ErrorReply,
    FrameReply,
    ResultReply,
    SkippedReply,
    Status,
    TargetResult,
)


@dataclass(frozen=True, slots=True)
class Result:
    """One frame's answer. `box`, `score` and `status` are the first target's, or None.

    Attributes:
        frame: its number in the session.
        source: what was sent, with its `index` in the source and its `pixels`.
        targets: empty if the frame was skipped or refused.
        error: why the frame, or a box that waited for it, was refused.
        reply: the server's message, with its timings and the region that it needs next.
    """

    frame: int
    source: SourceFrame
    targets: list[TargetResult]
    error: FollowspotError | None
    reply: FrameReply = field(repr=False)

    @classmethod
    def of(cls, frame: int, source: SourceFrame, reply: FrameReply) -> Self:
        targets = reply.targets if isinstance(reply, ResultReply) else []
        return cls(frame, source, targets, _error_in(reply), reply)

    @property
    def skipped(self) -> bool:
        """Only in live mode, when a newer frame was tracked instead."""
        return isinstance(self.reply, SkippedReply)

    @property
    def box(self) -> tuple[float, float, float, float] | None:
        return self.targets[0].box if self.targets else None

    @property
    def score(self) -> float | None:
        return self.targets[0].score if self.targets else None

    @property
    def status(self) -> Status | None:
        return self.targets[0].status if self.targets else None

    def checked(self) -> Self:
        """Raises any error that spoils more than this one frame."""
        if self.error and not isinstance(self.error, BadFrameError):
            raise self.error
        return self


def _error_in(reply: FrameReply) -> FollowspotError | None:
    if isinstance(reply, ErrorReply):
        if reply.code in (ErrorCode.BAD_FRAME, ErrorCode.NEEDS_KEY_FRAME, ErrorCode.TOO_LARGE):
            return BadFrameError(reply.message)
        return error_for(reply.code, reply.message)
    if isinstance(reply, ResultReply) and reply.faults:
        fault = reply.faults[0]
        return error_for(fault.code, f"target {fault.target}: {fault.message}")
    return None
