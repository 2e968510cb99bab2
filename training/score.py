"""The standard score of `fused`, out of fold, with the networks that `python -m training` left.

Each clip runs from three first boxes: as given, one pixel right and one pixel up.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from followspot.evaluation.metrics import (
    OFF_TARGET_IOU,
    ON_TARGET_IOU,
    mean_scores,
    overlaps,
    score,
)
from followspot.evaluation.runner import Run
from followspot.fused.layers import read_fitted
from training.footage import FOLDERS, folded_clips
from training.recording import tracker_with
from training.storage import fold_folder

_STARTS = (0, 0, 0, 0), (1, 0, 0, 0), (0, -1, 0, 0)
_SCORE_BANDS = 0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="holds otb, field, extra and davis")
    parser.add_argument("--work", type=Path, required=True, help="as given to `training`")
    parser.add_argument("--weights", type=Path, help="NanoTrack v2's folder")
    parser.add_argument("--settings", type=json.loads, default={}, help="as a JSON object")
    options = parser.parse_args()

    by_folder, frames = defaultdict(list), []
    for folder, clip, fold in folded_clips(options.clips):
        fitted, truth = read_fitted(fold_folder(options.work, fold)), clip.truth_xywh
        runs = [
            Run(tracker_with(fitted, options.weights, **options.settings), truth[0] + start)
            for start in _STARTS
        ]
        for frame, _ in zip(clip.frames(), truth, strict=False):
            for run in runs:
                run.feed(frame.pixels)
        for trajectory in (run.trajectory() for run in runs):
            by_folder[folder].append(score(trajectory, truth))
            frames.append((trajectory.scores, overlaps(trajectory.boxes_xywh, truth)))

    means = [mean_scores(by_folder[folder]) for folder in FOLDERS]
    mean = mean_scores(means)
    figures = [f"{one.auc:.3f}" for one in (mean, *means)]
    figures += [f"{share:.2%}" for share in (mean.confidently_wrong, mean.false_alarms)]
    print_table(["AUC", *FOLDERS, "Confidently wrong", "False alarms"], [figures])
    _print_calibration(*np.hstack(frames))


def _print_calibration(scores: np.ndarray, ious: np.ndarray) -> None:
    bands, rows = np.digitize(scores, _SCORE_BANDS[1:-1]), []
    for band in np.unique(bands):
        own = ious[bands == band]
        shares = np.mean(own >= OFF_TARGET_IOU), np.mean(own > ON_TARGET_IOU)
        low, high = _SCORE_BANDS[band : band + 2]
        rows.append([f"{low} to {high}", f"{len(own):,}", *(f"{share:.1%}" for share in shares)])
    print_table(["Score", "Frames", "IoU of 0.05 or more", "IoU above 0.5"], rows)


if __name__ == "__main__":
    main()
