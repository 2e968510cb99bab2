"""What a tracker answers for each frame."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from followspot.box import Box


class Status(StrEnum):
    TRACKING = "tracking"
    OCCLUDED = "occluded"
    """The box is a prediction."""
    LOST = "lost"
    """The box is only the last known place."""


class Region(NamedTuple):
    """A part of the full picture, in its pixels, and the least resolution that it is needed at."""

    x: int
    y: int
    w: int
    h: int
    scale: float

    @classmethod
    def covering(cls, area: Box, scale: float, size_wh: tuple[int, int]) -> "Region":
        """The whole pixels under `area`, at a scale of 1/2, 1/3, ... that is no coarser."""
        width, height = size_wh
        left, top, right, bottom = area.xyxy
        x = min(max(math.floor(left), 0), width - 1)
        y = min(max(math.floor(top), 0), height - 1)
        w = max(min(math.ceil(right), width) - x, 1)
        h = max(min(math.ceil(bottom), height) - y, 1)
        return cls(x, y, w, h, 1 / min(max(math.floor(1 / scale), 1), 64))


@dataclass(frozen=True, slots=True)
class Result:
    """One frame's answer, in that frame's pixels.

    Attributes:
        box: where the target is; `status` says how far to trust it.
        score: the chance that the box is on the target, 0 to 1.
        status: tracking, occluded or lost.
        velocity_xy: of the box's centre, in pixels a second.
        region: what the tracker needs of the next frame; all of it while not tracking.
    """

    box: Box
    score: float
    status: Status
    velocity_xy: tuple[float, float]
    region: Region
