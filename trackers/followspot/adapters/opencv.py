"""A stand-in for `cv2.TrackerCSRT` and its relatives."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from followspot import DEFAULT_TRACKER, Status, create


class TrackerFollowspot:
    """Takes the arguments of `followspot.create`.

    Attributes:
        tracker: the library's tracker, whose `result` has the fractional box and the status.
    """

    def __init__(self, name: str = DEFAULT_TRACKER, **arguments: Any) -> None:
        self.tracker = create(name, **arguments)

    @classmethod
    def create(cls, name: str = DEFAULT_TRACKER, **arguments: Any) -> Self:
        return cls(name, **arguments)

    def init(self, image: np.ndarray, boundingBox: Iterable[float]) -> None:
        self.tracker.init(image, boundingBox)

    def update(self, image: np.ndarray) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the target is seen, and its box in whole pixels, as drawing calls need.

        Keep calling after False: the target may be found again.
        """
        result = self.tracker.update(image)
        x, y, w, h = (round(value) for value in result.box)
        return result.status is Status.TRACKING, (x, y, w, h)

    def getTrackingScore(self) -> float:
        return self.tracker.result.score
