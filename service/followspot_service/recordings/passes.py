"""Tracks stretches a little at a time, and keeps the passes that a correction can use again."""

from bisect import bisect_right
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from followspot import Frame
from followspot.keyframes import Keyframe, Leg, Pass, Point, Stretch, join
from followspot_service.recordings.footage import Footage
from followspot_service.sessions.reports import session_bytes
from followspot_service.sessions.steps import Steps
from followspot_service.sessions.target import Recipe

_ALWAYS_KEPT = 32
"""The passes of the latest stretches. A caller may take turns among half as many."""
_MAX_POINTS = 200_000
_POINT_BYTES = 500


@dataclass
class _Progress:
    """`running` is None once the pass has reached its leg's end, which frees its tracker."""

    points: list[Point]
    running: Pass | None
    tracker_bytes: int


class Passes:
    def __init__(self, footage: Footage, weights: Path | None) -> None:
        self._footage, self._weights = footage, weights
        self._kept: OrderedDict[tuple[str, Keyframe, bool], _Progress] = OrderedDict()

    @property
    def size_bytes(self) -> int:
        return sum(
            _POINT_BYTES * len(one.points) + one.tracker_bytes * bool(one.running)
            for one in self._kept.values()
        )

    def advance(
        self, tracker: str, stretch: Stretch, received: int, until: float
    ) -> Steps[tuple[list[Point], bool]]:
        """The stretch's final points and True; or False, with its passes' after `received`."""
        passes: list[list[Point]] = []
        newest: list[Point] = []
        for leg in (stretch.forward, stretch.backward):
            if not leg:
                passes.append([])
                continue
            progress = self._progress_on(tracker, leg)
            yield from self._run(progress, leg, until)
            count = _count_on(leg, progress.points)
            newest += progress.points[received:count]
            received = max(received - count, 0)
            if not self._has_arrived(progress, leg):
                return newest, False
            passes.append(progress.points)
        return join(stretch, self._footage.timestamps_s, *passes), True

    def _progress_on(self, tracker: str, leg: Leg) -> _Progress:
        key = tracker, leg.keyframe, leg.backward
        progress = self._kept.pop(key, None)
        if not progress or not (progress.running or self._has_arrived(progress, leg)):
            recipe = Recipe(tracker, 0, {})
            running = Pass(recipe.build(self._weights), leg)
            tracker_bytes = session_bytes([recipe.snapshot_bytes(self._weights)])
            progress = _Progress(running.points, running, tracker_bytes)
        self._kept[key] = progress
        self._trim()
        return progress

    def _has_arrived(self, progress: _Progress, leg: Leg) -> bool:
        footage = self._footage
        if not progress.points:
            return False
        reached = progress.points[-1].frame
        if leg.last_frame is None:
            return footage.is_scanned and reached == footage.last_frame
        if leg.backward:
            return reached <= max(leg.last_frame, footage.first_frame)
        return reached >= leg.last_frame

    def _run(self, progress: _Progress, leg: Leg, until: float) -> Steps[None]:
        """Takes one step at least, if there is one to take."""
        points, step = progress.points, -1 if leg.backward else 1
        while progress.running and not self._has_arrived(progress, leg):
            reached = points[-1].frame if points else leg.keyframe.frame - step
            if not leg.backward and reached == self._footage.last_frame:
                return  # it has caught up with the scan
            frame = yield from self._footage.first_between(reached + step, leg.last_frame)
            progress.running.step(frame.index, Frame(frame.pixels, frame.timestamp_s))
            if self._has_arrived(progress, leg):
                progress.running = None
            yield None
            if perf_counter() > until:
                return

    def _trim(self) -> None:
        older = list(self._kept)[:-_ALWAYS_KEPT]
        point_count = sum(len(one.points) for one in self._kept.values())
        for key in older:
            self._kept[key].running = None
            if point_count > _MAX_POINTS or not self._kept[key].points:
                point_count -= len(self._kept.pop(key).points)


def _count_on(leg: Leg, points: list[Point]) -> int:
    """A pass that was made for a longer leg goes on beyond this one."""
    if leg.last_frame is None:
        return len(points)
    step = -1 if leg.backward else 1
    return bisect_right(points, step * leg.last_frame, key=lambda point: step * point.frame)
