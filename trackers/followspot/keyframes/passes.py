"""One tracker's run from a keyframe, in either direction."""

from dataclasses import replace

from followspot.frame import Frame
from followspot.keyframes.points import Point
from followspot.keyframes.stretches import Leg
from followspot.tracker import Tracker


class Pass:
    """Give it the leg's frames in the leg's order, the keyframe's first."""

    def __init__(self, tracker: Tracker, leg: Leg) -> None:
        self.leg = leg
        self.points: list[Point] = []
        self._tracker = tracker

    def step(self, number: int, frame: Frame) -> Point:
        start, backward = self.leg.keyframe, self.leg.backward
        if backward and frame.timestamp_s is not None:
            frame = replace(frame, timestamp_s=-frame.timestamp_s)  # a tracker's time must grow
        if self.points:
            result = self._tracker.update(frame)
        elif number == start.frame and start.box:
            result = self._tracker.init(frame, start.box)
        else:
            raise ValueError(f"a pass begins with the box on frame {start.frame}, not on {number}")
        self.points.append(Point.of(number, result))
        return self.points[-1]
