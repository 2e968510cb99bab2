"""The one-pass figures of Wu, Lim and Yang (CVPR 2013), and two that judge the status.

Boxes are (frames, 4) arrays of x, y, width, height. A true box of NaN means that the target is
out of sight; a tracker's box of NaN is a miss.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from followspot.evaluation.trajectory import Trajectory
from followspot.result import Status

IOU_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCES_PX = np.arange(51)
PRECISION_AT_PX = 20
OFF_TARGET_IOU = 0.05
ON_TARGET_IOU = 0.5


@dataclass(frozen=True, eq=False)
class Scores:
    """The figures of one run, or the mean of several. None marks one that cannot be known.

    Attributes:
        success_curve: the share of frames with IoU strictly above each of `IOU_THRESHOLDS`.
        precision_curve: the share of frames with the centre within each of `DISTANCES_PX`.
        center_error_px: the mean over the frames that have both boxes.
        confidently_wrong: the share of all frames that are `tracking` while off the target.
        false_alarms: the share of all frames with another status while on the target.
        fps: calls of `update` a second, decoding apart.
        dropped: the share of frames that the tracker was not given.
    """

    success_curve: np.ndarray
    precision_curve: np.ndarray
    center_error_px: float | None
    confidently_wrong: float | None
    false_alarms: float | None
    fps: float | None
    dropped: float | None

    @property
    def auc(self) -> float:
        return float(self.success_curve.mean())

    @property
    def precision(self) -> float:
        return float(self.precision_curve[PRECISION_AT_PX])


def overlaps(boxes_xywh: np.ndarray, truth_xywh: np.ndarray) -> np.ndarray:
    """Each frame's intersection over union; 0 where either box is missing."""
    near = np.maximum(boxes_xywh[:, :2], truth_xywh[:, :2])
    far = np.minimum(boxes_xywh[:, :2] + boxes_xywh[:, 2:], truth_xywh[:, :2] + truth_xywh[:, 2:])
    common = np.maximum(far - near, 0).prod(axis=1)
    union = boxes_xywh[:, 2:].prod(axis=1) + truth_xywh[:, 2:].prod(axis=1) - common
    # Rounding can lift equal boxes just above 1, where they would pass the last threshold.
    return np.divide(common, union, out=np.zeros(len(common)), where=union > 0).clip(0, 1)


def center_errors_px(boxes_xywh: np.ndarray, truth_xywh: np.ndarray) -> np.ndarray:
    """Each frame's distance between the centres; NaN where either box is missing."""
    difference = boxes_xywh - truth_xywh
    return np.linalg.norm(difference[:, :2] + difference[:, 2:] / 2, axis=1)


def score(trajectory: Trajectory, truth_xywh: np.ndarray) -> Scores:
    """Score one run. Frame 0 counts; frames without a true box count for the status alone."""
    truth_xywh = np.asarray(truth_xywh, float)
    if truth_xywh.shape != (len(trajectory), 4):
        raise ValueError(f"{len(trajectory)} frames need as many true boxes of four numbers")
    visible = ~np.isnan(truth_xywh).any(axis=1)
    if not visible.any():
        raise ValueError("no frame has a true box")
    iou = overlaps(trajectory.boxes_xywh, truth_xywh)
    errors_px = center_errors_px(trajectory.boxes_xywh, truth_xywh)[visible]
    return Scores(
        (iou[visible, None] > IOU_THRESHOLDS).mean(axis=0),
        (errors_px[:, None] <= DISTANCES_PX).mean(axis=0),
        None if np.isnan(errors_px).all() else float(np.nanmean(errors_px)),
        *_status_figures(trajectory.statuses, iou),
        *_speed_figures(trajectory.update_s),
    )


def mean_scores(members: Sequence[Scores]) -> Scores:
    """The mean over seeds or clips, each with the same weight."""
    means = {}
    for field in fields(Scores):
        known = [value for one in members if (value := getattr(one, field.name)) is not None]
        means[field.name] = sum(known) / len(known) if known else None
    return Scores(**means)  # type: ignore[arg-type]


def _status_figures(
    statuses: np.ndarray | None, iou: np.ndarray
) -> tuple[float | None, float | None]:
    if statuses is None:
        return None, None
    tracking = statuses == Status.TRACKING.value
    return (
        float(np.mean(tracking & (iou < OFF_TARGET_IOU))),
        float(np.mean(~tracking & (iou > ON_TARGET_IOU))),
    )


def _speed_figures(update_s: np.ndarray | None) -> tuple[float | None, float | None]:
    if update_s is None or not np.nansum(update_s):
        return None, None
    return float(1 / np.nanmean(update_s)), float(np.isnan(update_s[1:]).sum() / len(update_s))
