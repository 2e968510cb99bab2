"""Turns timestamps into the time that a tracker reasons with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followspot.state import within

NOMINAL_INTERVAL_S = 1 / 30
_MAX_STEPS = 30.0


class Tick(NamedTuple):
    """The time since the previous frame.

    Attributes:
        elapsed_s: in seconds, for time-outs.
        steps: in the stream's usual frame intervals, for motion. Evenly spaced frames give
            exactly 1 at any rate, so their boxes are the same with and without timestamps.
    """

    elapsed_s: float
    steps: float


@dataclass
class Clock:
    frames_seen: int = within(0, 2**62, default=0)
    has_timestamp: bool = False
    timestamp_s: float = 0.0
    recent_intervals_s: np.ndarray = within(0, 2e15, default_factory=lambda: np.zeros(9))
    interval_count: int = within(0, 2**62, default=0)

    def advance(self, timestamp_s: float | None, skipped_before: int = 0) -> Tick:
        """A missing timestamp, or one that is not later, counts as a usual interval a frame."""
        self.frames_seen += 1
        known = self.has_timestamp and timestamp_s is not None
        previous_s = self.timestamp_s
        self.has_timestamp, self.timestamp_s = timestamp_s is not None, float(timestamp_s or 0)
        elapsed_s = self.timestamp_s - previous_s
        if not known or elapsed_s < 1e-6:
            steps = 1.0 + skipped_before
            return Tick(steps * self._usual_interval_s(), min(steps, _MAX_STEPS))
        self.recent_intervals_s[self.interval_count % len(self.recent_intervals_s)] = elapsed_s
        self.interval_count += 1
        # Quarter steps, so that a container's rounding (33, 34, 33 ms) is not taken for motion.
        steps = round(4 * elapsed_s / self._usual_interval_s()) / 4
        return Tick(elapsed_s, min(max(steps, 0.25), _MAX_STEPS))

    def _usual_interval_s(self) -> float:
        intervals_s = sorted(filter(None, self.recent_intervals_s.tolist()))
        if not intervals_s:
            return NOMINAL_INTERVAL_S
        return max(intervals_s[(len(intervals_s) - 1) // 2], 1e-6)
