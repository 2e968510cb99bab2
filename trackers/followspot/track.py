"""What is known of a target whichever tracker follows it: a snapshot's envelope.

Its keys and shapes are those of `snapshot.FORMAT_VERSION`, and outlive any tracker's design.
"""

import math
from dataclasses import dataclass

import numpy as np

from followspot.box import Box
from followspot.clock import Clock
from followspot.frame import MAX_SIDE_PX
from followspot.gallery import Gallery
from followspot.picture import Levels
from followspot.presence import Presence
from followspot.state import stored, within
from followspot.velocity import Velocity


def _one_pixel() -> np.ndarray:
    return np.ones(2, np.int64)


@dataclass
class Track:
    """Boxes are in the first frame's pixels.

    Attributes:
        has_model: False after a snapshot that held nothing which this release can learn from.
    """

    box: Box = stored("box", default=Box(0.0, 0.0, 1.0, 1.0))
    first_size_wh: np.ndarray = within("first_size_wh", 1, MAX_SIDE_PX, default_factory=_one_pixel)
    last_size_wh: np.ndarray = within("last_size_wh", 1, MAX_SIDE_PX, default_factory=_one_pixel)
    velocity: Velocity = stored("velocity", default_factory=Velocity)
    clock: Clock = stored("clock", default_factory=Clock)
    presence: Presence = stored("presence", default_factory=Presence)
    levels: Levels = stored("levels", default_factory=Levels)
    gallery: Gallery = stored("gallery", default_factory=Gallery)
    has_model: bool = stored("has_model", default=True)

    @classmethod
    def starting(cls, box: Box, size_wh: tuple[int, int]) -> "Track":
        return cls(box, np.array(size_wh, np.int64), np.array(size_wh, np.int64))

    @property
    def size_wh(self) -> tuple[int, int]:
        """The size of the picture that boxes refer to."""
        width, height = self.first_size_wh.tolist()
        return width, height

    def inherit_motion(self, old: "Track") -> None:
        """A box within its own size of the old one is taken for the same object."""
        factors_xy = self.first_size_wh / old.first_size_wh
        old_box = old.box.rescaled(*factors_xy)
        if math.dist(old_box.center_xy, self.box.center_xy) <= self.box.mean_side:
            self.clock = old.clock.at_same_pace()
            self.velocity.set(old.velocity.per_step_xy * factors_xy)
