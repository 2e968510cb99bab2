"""Two whole passes between the same keyframes, made into one by their evidence."""

from collections.abc import Sequence

import numpy as np

from followspot.box import Box
from followspot.evaluation.metrics import overlaps
from followspot.keyframes.blending import blend
from followspot.keyframes.points import Point
from followspot.keyframes.trust import BOTH, ONLY_BACKWARD, ONLY_FORWARD, state_chances
from followspot.result import Status


def merge(forward: Sequence[Point], backward: Sequence[Point]) -> list[Point]:
    """Both are in the video's order, from one keyframe to the other."""
    passes = forward, backward
    boxes_xywh = np.array([[point.box for point in points] for points in passes])
    scores = np.array([[point.score for point in points] for points in passes])
    tracking = np.array(
        [[point.status == Status.TRACKING for point in points] for points in passes]
    )
    chances = state_chances(boxes_xywh, scores)
    on_target = chances[:, BOTH] + chances[:, [ONLY_FORWARD, ONLY_BACKWARD]].T
    state = chances[:, [BOTH, ONLY_FORWARD, ONLY_BACKWARD]].argmax(axis=1)
    trusted = tracking & np.stack((state != ONLY_BACKWARD, state != ONLY_FORWARD))
    arrival_ious = overlaps(*boxes_xywh[:, [-1, 0]])
    blended_xywh = blend(boxes_xywh, scores, arrival_ious, trusted).tolist()
    confidences = (np.minimum(scores, on_target) * trusted).max(axis=0).tolist()
    return [
        Point(pair[0].frame, Box(*xywh), confidence, Status.TRACKING) if seen else _unseen(pair)
        for pair, xywh, confidence, seen in zip(
            zip(*passes, strict=True), blended_xywh, confidences, trusted.any(axis=0), strict=True
        )
    ]


def _unseen(pair: tuple[Point, Point]) -> Point:
    """A pass that is `tracking` here follows something else, and a prediction beats a memory."""
    preference = {Status.TRACKING: 0, Status.LOST: 1, Status.OCCLUDED: 2}
    return max(pair, key=lambda point: (preference[point.status], point.score))
