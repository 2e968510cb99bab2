"""The boxes that best fit two opposite passes, and the keyframes at both ends.

A tracker's error builds up slowly, so its moves from frame to frame are truer than its places.
Fitting both by least squares spreads each pass's drift over the stretch, and takes it out.
"""

import numpy as np
from scipy.linalg import solveh_banded

# Over about this many frames a pass's moves count for more than its places.
_CENTER_MEMORY_FRAMES, _SIZE_MEMORY_FRAMES = 5, 20
_SIZE_STEADINESS = 0.3  # the weight of no change, where the passes' moves weigh 1
_FRESH_FRAMES = 20  # a pass's places weigh half as much after this many
_SCORE_POWER = 8  # scores crowd near 1
_NEGLIGIBLE = 1e-6
_FIXED = 1e9


def blend(
    passes_xywh: np.ndarray, scores: np.ndarray, arrival_ious: np.ndarray, trusted: np.ndarray
) -> np.ndarray:
    """(frames, 4) boxes, which mean nothing where neither pass is trusted.

    Args:
        passes_xywh: (2, frames, 4), the forward pass and then the backward, in the video's order.
        scores: (2, frames).
        arrival_ious: (2,), of each pass with the keyframe that it ends on.
        trusted: (2, frames), whether the pass is on the target.
    """
    sizes = np.maximum(passes_xywh[..., 2:], 1)
    centers = passes_xywh[..., :2] + passes_xywh[..., 2:] / 2
    weights = trusted * (scores**_SCORE_POWER + _NEGLIGIBLE) * (arrival_ious[:, None] + 0.05)
    weights = weights / (weights.sum(axis=0) + _NEGLIGIBLE**2) + _NEGLIGIBLE**2
    ages = np.arange(scores.shape[1])
    freshness = _FRESH_FRAMES / (_FRESH_FRAMES + np.stack((ages, ages[::-1])))
    place_weights = weights * freshness / freshness.mean()
    place_weights[0, 0] = place_weights[1, -1] = _FIXED
    move_weights = np.minimum(weights[:, 1:], weights[:, :-1])
    center = _fit(centers, place_weights, move_weights * _CENTER_MEMORY_FRAMES**2, 0)
    stiffness = _SIZE_MEMORY_FRAMES**2
    size = np.exp(
        _fit(np.log(sizes), place_weights, move_weights * stiffness, _SIZE_STEADINESS * stiffness)
    )
    return np.hstack((center - size / 2, size))


def _fit(
    values: np.ndarray, place_weights: np.ndarray, move_weights: np.ndarray, still_weight: float
) -> np.ndarray:
    """Solves the normal equations, which are tridiagonal."""
    pulls = (place_weights[..., None] * values).sum(axis=0)
    moves = (move_weights[..., None] * np.diff(values, axis=1)).sum(axis=0)
    pulls[1:] += moves
    pulls[:-1] -= moves
    links = np.pad(move_weights.sum(axis=0) + still_weight, 1)
    diagonal = place_weights.sum(axis=0) + links[:-1] + links[1:]
    return solveh_banded((-links[:-1], diagonal), pulls)
