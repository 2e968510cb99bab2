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
    MatchesReply,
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
        matches: the answer to detections that went with the frame; `targets` are then its.
    """

    frame: int
    source: SourceFrame
    targets: list[TargetResult]
    error: FollowspotError | None
    reply: FrameReply = field(repr=False)
    matches: MatchesReply | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        frame: int,
        source: SourceFrame,
        reply: FrameReply,
        to_detections: MatchesReply | ErrorReply | None = None,
    ) -> Self:
        error = _error_in(reply)
        if isinstance(to_detections, MatchesReply):
            return cls(frame, source, to_detections.targets, error, reply, to_detections)
        # A live stream may lose a frame with its server, and goes on with the next detections.
        if to_detections and to_detections.code is not ErrorCode.FRAME_UNAVAILABLE:
            error = error_for(to_detections.code, to_detections.message)
        targets = reply.targets if isinstance(reply, ResultReply) else []
        return cls(frame, source, targets, error, reply)

    @property
    def ended(self) -> list[int]:
        """The targets that have ended on this frame, or by its detections."""
        return [key for one in (self.reply, self.matches) for key in getattr(one, "ended", ())]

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
