"""One-pass evaluation: run a tracker over frames, and score its boxes against the true ones."""

from followspot.evaluation.calibration import CalibrationBin, calibration
from followspot.evaluation.metrics import (
    DISTANCES_PX,
    IOU_THRESHOLDS,
    Scores,
    center_errors_px,
    mean_scores,
    overlaps,
    score,
)
from followspot.evaluation.runner import Run, run
from followspot.evaluation.trajectory import Trajectory

__all__ = [
    "DISTANCES_PX",
    "IOU_THRESHOLDS",
    "CalibrationBin",
    "Run",
    "Scores",
    "Trajectory",
    "calibration",
    "center_errors_px",
    "mean_scores",
    "overlaps",
    "run",
    "score",
]
