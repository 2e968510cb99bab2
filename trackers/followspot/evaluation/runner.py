"""One pass of a tracker over frames. It is told the first box and nothing more."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from followspot.evaluation.trajectory import Trajectory
from followspot.frame import Frame
from followspot.result import Result
from followspot.tracker import Tracker


class Run:
    """Takes frames one at a time, so that several runs can share one decoding.

    With `real_time_fps`, frames arrive at that rate on a simulated clock that only `update`
    spends. A tracker that comes free takes the newest frame, as in the service's live mode, and
    the frames that it missed keep its previous answer.
    """

    def __init__(
        self,
        tracker: Tracker,
        first_box: Iterable[float],
        real_time_fps: float | None = None,
        timer_s: Callable[[], float] = time.perf_counter,
    ) -> None:
        if real_time_fps is not None and not 0 < real_time_fps < math.inf:
            raise ValueError("real_time_fps must be a positive number")
        self._tracker = tracker
        self._first_box = first_box
        self._fps = real_time_fps
        self._timer_s = timer_s
        self._busy_until_s = 0.0
        self._answers: list[tuple[Result, float]] = []

    def feed(self, frame: np.ndarray | Frame) -> None:
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        if self._fps is None:
            self._answers.append(self._track(frame))
            return
        index = len(self._answers)
        arrival_s, next_arrival_s = index / self._fps, (index + 1) / self._fps
        if next_arrival_s <= self._busy_until_s:
            self.skip()
            return
        if frame.timestamp_s is None:  # the tracker must be able to tell that frames were dropped
            frame = replace(frame, timestamp_s=arrival_s)
        result, spent_s = self._track(frame)
        self._answers.append((result, spent_s))
        if index:
            self._busy_until_s = max(self._busy_until_s, arrival_s) + spent_s

    def skip(self) -> None:
        """Pass over a frame after the first, keeping the previous answer for it."""
        self._answers.append((self._answers[-1][0], math.nan))

    def trajectory(self) -> Trajectory:
        """The answers so far."""
        results = [result for result, _ in self._answers]
        return Trajectory(
            np.array([result.box for result in results], float).reshape(-1, 4),
            np.array([result.score for result in results], float),
            np.array([result.status.value for result in results], str),
            np.array([spent_s for _, spent_s in self._answers], float),
        )

    def _track(self, frame: Frame) -> tuple[Result, float]:
        if not self._answers:
            return self._tracker.init(frame, self._first_box), math.nan
        started_s = self._timer_s()
        result = self._tracker.update(frame)
        return result, self._timer_s() - started_s


def run(
    tracker: Tracker,
    frames: Iterable[np.ndarray | Frame],
    first_box: Iterable[float],
    real_time_fps: float | None = None,
) -> Trajectory:
    """Start on the first frame and follow the target through the rest."""
    one_pass = Run(tracker, first_box, real_time_fps)
    for frame in frames:
        one_pass.feed(frame)
    return one_pass.trajectory()
