"""The third stage: which candidate is the target, if any, and its box."""

import math
from typing import NamedTuple

import numpy as np

from followspot.box import Box
from followspot.fused.blend import blend_sides, gather_options
from followspot.fused.layers import Fitted, perceptron
from followspot.fused.measure.stage import Measurements
from followspot.fused.propose.protocol import Search
from followspot.presence import probability

SAME_OBJECT_IOU = 0.2


class Decision(NamedTuple):
    """Attributes:
    best: the index of the likeliest candidate.
    chances: of each candidate. What they leave of 1 is the chance that the target is absent.
    score: the chance that `box` is on the target.
    quality: its expected IoU with a clear view of the target.
    gone: if the target is absent, the chance that it has left the picture, or gone with a cut.
    """

    best: int
    chances: list[float]
    score: float
    quality: float
    gone: float
    box: Box
    trend: np.ndarray


def decide(fitted: Fitted, search: Search, measured: Measurements, trend: np.ndarray) -> Decision:
    candidates = measured.candidates
    log_odds, qualities, gones = perceptron(fitted.choice, measured.features).T.tolist()
    # Twins are too rare in footage for the fit to learn what `lookalikes` promises.
    pairs = zip(candidates, log_odds, strict=True)
    odds = [0.0 if candidate.is_twin else math.exp(min(one, 30)) for candidate, one in pairs]
    chances = [one / (1 + sum(odds)) for one in odds]
    best = chances.index(max(chances))
    score = sum(
        chance
        for chance, other in zip(chances, candidates, strict=True)
        if other.box.iou(candidates[best].box) > SAME_OBJECT_IOU
    )
    sides, trend = blend_sides(fitted.blend, gather_options(search, measured, best), trend)
    left, top, right, bottom = sides.tolist()
    box = Box(-left, -top, left + right, top + bottom)
    quality, gone = probability(qualities[best]), probability(gones[0])
    return Decision(best, chances, min(score, 1.0), quality, gone, box, trend)
