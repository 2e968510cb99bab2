"""Which of two opposite passes is on the target, frame by frame: a hidden Markov model.

Each pass is on the target where it starts, and seldom leaves or regains it. So one that misses
the far keyframe has gone astray, most likely where its box jumped, its score dipped or the two
parted.
"""

import numpy as np

from followspot.evaluation.metrics import overlaps

BOTH, ONLY_FORWARD, ONLY_BACKWARD, NEITHER = range(4)

_SWITCH_CHANCE, _SWITCH_CHANCE_AT_JUMP = 0.002, 0.5  # for each pass and frame
_SCORE_LIMIT = 0.9  # a tracker's mistakes last, so no one frame may count for much
_SAME_OBJECT_IOU = 0.3
_SURPRISE = 0.005  # that two passes on the target differ, or that one off it agrees


def state_chances(passes_xywh: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(frames, 4), by the forward-backward algorithm. The first and last frames are keyframes.

    Boxes are (2, frames, 4) and scores (2, frames): the forward pass, and then the backward.
    """
    forward, backward = np.clip(scores, 1 - _SCORE_LIMIT, _SCORE_LIMIT)
    agreement = _agreement(*passes_xywh)
    together, apart = agreement + _SURPRISE, 1 - agreement + _SURPRISE
    likelihoods = np.column_stack(
        (
            forward * backward * together,
            forward * (1 - backward) * apart,
            (1 - forward) * backward * apart,
            (1 - forward) * (1 - backward),
        )
    )
    likelihoods[0, [ONLY_BACKWARD, NEITHER]] = likelihoods[-1, [ONLY_FORWARD, NEITHER]] = 0
    transitions = np.einsum("nab,ncd->nacbd", *map(_switches, passes_xywh)).reshape(-1, 4, 4)
    from_before = _predictions(likelihoods, transitions)
    from_after = _predictions(likelihoods[::-1], transitions[::-1])[::-1]
    chances = from_before * likelihoods * from_after
    return chances / chances.sum(axis=1, keepdims=True)


def _agreement(boxes_xywh: np.ndarray, others_xywh: np.ndarray) -> np.ndarray:
    return np.minimum(overlaps(boxes_xywh, others_xywh) / _SAME_OBJECT_IOU, 1)


def _switches(boxes_xywh: np.ndarray) -> np.ndarray:
    """(frames - 1, 2, 2): one pass's chances of staying on or off the target, and of switching."""
    steadiness = _agreement(boxes_xywh[1:], boxes_xywh[:-1])
    chance = np.interp(steadiness, (0, 1), (_SWITCH_CHANCE_AT_JUMP, _SWITCH_CHANCE))[:, None, None]
    return np.where(np.eye(2, dtype=bool), 1 - chance, chance)


def _predictions(likelihoods: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """Each frame's chances, given the frames before it."""
    predictions = np.ones_like(likelihoods)
    for index, transition in enumerate(transitions):
        predicted = (predictions[index] * likelihoods[index]) @ transition
        predictions[index + 1] = predicted / predicted.sum()
    return predictions
