"""Generated scenes of several objects, and a run of a `MultiTracker` through one."""

from typing import NamedTuple

from followspot import Box
from tests.scenes import backdrop, paste

SIZE_WH = (400, 240)
BACKDROP = backdrop(SIZE_WH)


class Actor(NamedTuple):
    """Those with the same `looks` are twins."""

    start: tuple[float, float, float, float]
    step_xy: tuple[float, float]
    looks: int

    def box(self, number):
        return Box(*self.start).moved(self.step_xy[0] * number, self.step_xy[1] * number)


def film(actors, count, background=BACKDROP):
    """Later actors are in front."""
    frames = []
    for number in range(count):
        frames.append(background)
        for actor in actors:
            frames[-1] = paste(frames[-1], actor.box(number), actor.looks)
    return frames


def detect(actors, number):
    """Those that are mostly in the picture, and not half hidden by a later one."""
    boxes = [actor.box(number) for actor in actors]
    return [
        (*box, 0.9)
        for index, box in enumerate(boxes)
        if box.share_within(Box(0, 0, *SIZE_WH)) > 0.6
        and all(box.share_within(other) < 0.5 for other in boxes[index + 1 :])
    ]


def run(tracks, frames, actors, every=5, first=0):
    """Each frame's results."""
    return [
        tracks.update(frame, None if number % every else detect(actors, number))
        for number, frame in enumerate(frames[first:], first)
    ]


def ids_on(results, actors, number):
    """For each actor, the tracks that are `tracking` it."""
    return [
        [
            key
            for key, result in results.items()
            if result.status == "tracking" and result.box.iou(actor.box(number)) > 0.6
        ]
        for actor in actors
    ]
