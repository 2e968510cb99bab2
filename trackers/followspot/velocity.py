"""The one place where a target's velocity is smoothed."""

from dataclasses import dataclass

import numpy as np

from followspot.box import Box
from followspot.clock import MAX_STEPS, Tick
from followspot.state import zeros

_RETAINED_PER_STEP = 0.5
_MAX_PX_PER_STEP = 1e6


@dataclass
class Velocity:
    """Of the box's centre, in the first frame's pixels.

    It is kept per step, so that a prediction from it is the same at any even frame rate.
    """

    per_step_xy: np.ndarray = zeros(
        "per_step_xy", 2, dtype=np.float64, low=-_MAX_PX_PER_STEP, high=_MAX_PX_PER_STEP
    )

    def per_second_xy(self, step_s: float) -> np.ndarray:
        return self.per_step_xy / step_s

    def predict(self, box: Box, steps: float) -> Box:
        """Where `box` will be after that many steps."""
        return box.moved(*(self.per_step_xy * steps).tolist())

    def observe(self, before: Box, after: Box, tick: Tick) -> None:
        """A move counts by the time that it took, so that a short interval adds little noise."""
        if tick.steps >= MAX_STEPS:  # a pause of unknown length
            self.scale(0)
            return
        measured_xy = np.subtract(after.center_xy, before.center_xy) / tick.steps
        retained = _RETAINED_PER_STEP**tick.steps
        self.set(retained * self.per_step_xy + (1 - retained) * measured_xy)

    def scale(self, factor: float) -> None:
        if factor != 1:
            self.set(self.per_step_xy * factor)

    def set(self, per_step_xy: np.ndarray) -> None:
        self.per_step_xy[:] = [
            min(max(px, -_MAX_PX_PER_STEP), _MAX_PX_PER_STEP) for px in per_step_xy.tolist()
        ]
