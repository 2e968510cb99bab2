"""Turns timestamps into the time that a tracker reasons with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followspot.state import stored, within

NOMINAL_INTERVAL_S = 1 / 30
MAX_STEPS = 30.0
_SHORTEST_INTERVAL_S = 1e-6
# Frames this close probably came in one burst; up to the second limit, only if it recurs.
_BURST_S, _RECURRING_BURST_S = 0.0025, 0.012
_BURST_RATIO = 4
_MAX_EQUAL_TIMESTAMPS = 3


class Tick(NamedTuple):
    """The time since the previous frame.

    Attributes:
        elapsed_s: in seconds, for time-outs.
        steps: in the stream's usual frame intervals, for motion. Evenly spaced frames give
            exactly 1 at any rate, so their boxes are the same with and without timestamps.
        step_growth: how many times longer a step is than it was; 1 unless the rate has changed.
    """

    elapsed_s: float
    steps: float
    step_growth: float = 1.0


class _Pace(NamedTuple):
    """`timed` is False where frames must be counted: timestamps are absent or bunched."""

    step_s: float
    timed: bool


@dataclass
class Clock:
    frames_seen: int = within("frames_seen", 0, 2**62, default=0)
    has_timestamp: bool = stored("has_timestamp", default=False)
    timestamp_s: float = stored("timestamp_s", default=0.0)
    recent_intervals_s: np.ndarray = within(
        "recent_intervals_s", 0, 2e15, default_factory=lambda: np.zeros(9)
    )
    interval_count: int = within("interval_count", 0, 2**62, default=0)

    @property
    def step_s(self) -> float:
        """The stream's usual frame interval."""
        return _pace(self._intervals_s()).step_s

    def at_same_pace(self) -> "Clock":
        """A new clock that already knows this one's frame rate."""
        return Clock(
            recent_intervals_s=self.recent_intervals_s.copy(), interval_count=self.interval_count
        )

    def advance(self, timestamp_s: float | None, skipped_before: int = 0) -> Tick:
        """A missing timestamp, or one that is not later, counts as a usual interval a frame."""
        self.frames_seen += 1
        known = self.has_timestamp and timestamp_s is not None
        previous_s = self.timestamp_s
        self.has_timestamp, self.timestamp_s = timestamp_s is not None, float(timestamp_s or 0)
        elapsed_s = self.timestamp_s - previous_s
        before = pace = _pace(self._intervals_s())
        later = known and elapsed_s >= _SHORTEST_INTERVAL_S
        if later or (known and elapsed_s >= 0 and self._was_running()):
            slot = self.interval_count % len(self.recent_intervals_s)
            self.recent_intervals_s[slot] = max(elapsed_s, _SHORTEST_INTERVAL_S)
            self.interval_count += 1
            pace = _pace(self._intervals_s())
        if not (later and pace.timed):
            steps = 1.0 + skipped_before
            return Tick(elapsed_s if later else steps * pace.step_s, min(steps, MAX_STEPS))
        # Quarters, so that a container's rounding (33, 34, 33 ms) is not taken for motion.
        steps = round(4 * elapsed_s / pace.step_s) / 4
        growth = pace.step_s / before.step_s
        changed = before.timed and round(4 * growth) != 4
        return Tick(elapsed_s, min(max(steps, 0.25), MAX_STEPS), growth if changed else 1.0)

    def _intervals_s(self) -> list[float]:
        """Oldest first."""
        ring = self.recent_intervals_s.tolist()
        oldest = self.interval_count % len(ring)
        return [max(s, _SHORTEST_INTERVAL_S) for s in ring[oldest:] + ring[:oldest] if s]

    def _was_running(self) -> bool:
        """A few equal timestamps are a burst; more are a clock that has stopped."""
        latest_s = self._intervals_s()[-_MAX_EQUAL_TIMESTAMPS:]
        return max(latest_s, default=0) > _SHORTEST_INTERVAL_S


def _pace(intervals_s: list[float]) -> _Pace:
    """Frames stamped on arrival come in bursts, although they were captured evenly."""
    ranked_s = sorted(intervals_s)
    if not ranked_s or (len(ranked_s) == 1 and ranked_s[0] < _RECURRING_BURST_S):
        return _Pace(NOMINAL_INTERVAL_S, timed=False)
    shortest_s, longest_s = ranked_s[0], ranked_s[-1]
    if shortest_s < _RECURRING_BURST_S:
        wait_s = longest_s if shortest_s < _BURST_S else ranked_s[-2]
        if wait_s > _BURST_RATIO * shortest_s:
            return _Pace(_mean_over_whole_bursts(intervals_s, wait_s), timed=False)
    return _Pace(ranked_s[(len(ranked_s) - 1) // 2], timed=True)


def _mean_over_whole_bursts(intervals_s: list[float], wait_s: float) -> float:
    starts = [index for index, interval_s in enumerate(intervals_s) if interval_s > wait_s / 2]
    whole_s = intervals_s[starts[0] : starts[-1]] or intervals_s
    return sum(whole_s) / len(whole_s)
