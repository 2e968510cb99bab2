"""Whether a tracker's score means what it says."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from followspot.evaluation.metrics import OFF_TARGET_IOU, ON_TARGET_IOU, overlaps
from followspot.evaluation.trajectory import Trajectory


class CalibrationBin(NamedTuple):
    """The frames whose score lies in `low` ≤ score < `high`; the last bin includes 1.

    Attributes:
        on_target: the share of them with IoU above 0.5.
        off_target: the share with IoU under 0.05, or with the target out of sight.
    """

    low: float
    high: float
    frames: int
    mean_score: float
    on_target: float
    off_target: float


def calibration(
    runs: Iterable[tuple[Trajectory, np.ndarray]], bin_count: int = 10
) -> list[CalibrationBin]:
    """Pool runs, each with its true boxes, into equal bins of score. Empty bins are left out.

    So is frame 0, whose box was given, and so is every run without scores.
    """
    pairs = [
        np.stack([trajectory.scores, overlaps(trajectory.boxes_xywh, truth_xywh)])[:, 1:]
        for trajectory, truth_xywh in runs
        if trajectory.scores is not None
    ]
    if not pairs:
        return []
    scores, iou = np.hstack(pairs)
    bin_of_frame = np.minimum((scores * bin_count).astype(int), bin_count - 1)
    return [
        CalibrationBin(
            index / bin_count,
            (index + 1) / bin_count,
            int(np.sum(inside := bin_of_frame == index)),
            float(scores[inside].mean()),
            float(np.mean(iou[inside] > ON_TARGET_IOU)),
            float(np.mean(iou[inside] < OFF_TARGET_IOU)),
        )
        for index in np.unique(bin_of_frame).tolist()
    ]
