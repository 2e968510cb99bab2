"""Undoes slow drift, whenever the target looks again as it did on the first frame."""

import math

import numpy as np

from followspot.features.gradients import GRADIENT_CHANNELS
from followspot.fused.pose import Pose
from followspot.fused.view import View

# A fit is believed if it is this close to the first view, and this much closer than the pose is.
_MIN_COSINE, _MIN_GAIN = 0.58, 0.06
# Rows are corrections: see `Pose.corrected`. Boxes shrink onto parts more often than they swell.
_COARSE = np.array(
    [
        (x * math.exp(growth), y * math.exp(growth), growth, growth)
        for growth in (0, -0.23, 0.23, 0.46)
        for x in (0, -0.16, 0.16)
        for y in (0, -0.16, 0.16)
    ]
)
_MOVES = np.array(((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 2, 0), (0, 0, 0, 2), (0, 0, 1.5, 1.5)))
_FINE = np.vstack((np.zeros(4), _MOVES, -_MOVES))


def _unit_rows(views: np.ndarray) -> np.ndarray:
    gradients = views[..., :GRADIENT_CHANNELS]
    rows = (gradients - gradients.mean(axis=(1, 2), keepdims=True)).reshape(len(views), -1)
    return rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + np.float32(1e-3))


def drift_correction(view: View, pose: Pose, first: np.ndarray, rigid: bool) -> np.ndarray | None:
    """What makes `pose` most like the first view, if that is convincing and clearly better."""
    template, (x, y, w, h) = _unit_rows(first[None])[0], view.place(pose)

    def cosines(corrections: np.ndarray) -> np.ndarray:
        centres, sizes = (x, y) + corrections[:, :2] * (w, h), np.exp(corrections[:, 2:]) * (w, h)
        views = view.feature_map.views(np.hstack((centres, sizes)), len(first))
        return np.vecdot(_unit_rows(views), template)

    found = cosines(_COARSE)
    needed, best = max(_MIN_COSINE, found[0] + _MIN_GAIN), _COARSE[found.argmax()]
    if found.max() < _MIN_COSINE - 0.17:
        return None
    for step in (0.07, 0.05, 0.03):
        trials = best + step * (_FINE[_FINE[:, 2] == _FINE[:, 3]] if rigid else _FINE)
        found = cosines(trials)
        best = trials[found.argmax()]
    return best if found.max() > needed else None
