"""Two passes over the same frames, made into one by their evidence."""

from followspot.keyframes.points import Point
from followspot.keyframes.stretches import Stretch


def merge(
    stretch: Stretch, forward: dict[int, Point], backward: dict[int, Point]
) -> dict[int, Point]:
    both = forward.keys() & backward.keys()
    surer = {n: max(forward[n], backward[n], key=lambda point: point.score) for n in both}
    return forward | backward | surer
