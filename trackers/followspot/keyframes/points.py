"""Where one target is on one frame, and how that is known."""

from enum import StrEnum
from typing import NamedTuple

from followspot.box import Box
from followspot.presence import REGAIN_SCORE
from followspot.result import Result, Status


class Origin(StrEnum):
    KEYFRAME = "keyframe"
    TRACKED = "tracked"
    INTERPOLATED = "interpolated"
    """The box fills a short gap between two that are trusted."""
    ABSENT = "absent"
    """A keyframe says that the target is not in view, so there is no box."""


class Point(NamedTuple):
    """As a `Result`, for a numbered frame."""

    frame: int
    box: Box | None
    score: float
    status: Status
    origin: Origin = Origin.TRACKED
    velocity_xy: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, frame: int, result: Result) -> "Point":
        return cls(frame, result.box, result.score, result.status, velocity_xy=result.velocity_xy)

    @classmethod
    def absent(cls, frame: int) -> "Point":
        return cls(frame, None, 0.0, Status.LOST, Origin.ABSENT)

    @property
    def doubtful(self) -> bool:
        """Whether a person should look at it."""
        is_sure = self.status == Status.TRACKING and self.score >= REGAIN_SCORE
        return not is_sure and self.origin != Origin.ABSENT
