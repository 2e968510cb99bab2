"""Fits the weights of `followspot.fused.odds` to the candidates that `fused` meets on clips.

It fits on each half of the clips and checks on the other, and prints what every source of
evidence earns. Fitted weights are a starting point: a change of weights changes which candidates
come up, so judge it with `followspot eval`.
"""

import argparse
from collections import defaultdict
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import followspot
from benchmarks import contenders
from benchmarks.tables import print_table
from followspot.fused import odds, search
from followspot_cli.evaluate.datasets import find_clips

ON_TARGET_IOU, OFF_TARGET_IOU = 0.25, 0.1


def candidates_of(clip, weights: str | None, max_frames: int):
    """The question, the clues and the IoU with the true box, for every checked candidate."""
    outcomes = []

    def recording(*arguments):
        outcomes.append(search.search(*arguments))
        return outcomes[-1]

    tracker = followspot.create("fused", weights=weights)
    frames = islice(clip.frames(), max_frames)
    tracker.init(next(frames).pixels, clip.truth_xywh[0])
    with mock.patch("followspot.fused.tracker.search", recording):
        for frame, truth in zip(frames, clip.truth_xywh[1:], strict=False):
            tracker.update(frame.pixels)
            for candidate in outcomes.pop().candidates:
                iou = candidate.pose.box.iou(followspot.Box(*truth)) if truth[2] > 0 else 0
                if candidate.checked and not OFF_TARGET_IOU <= iou < ON_TARGET_IOU:
                    yield candidate.question, candidate.clues, iou


def fit(table: np.ndarray, names: list[str]) -> LogisticRegression:
    return LogisticRegression(max_iter=1000).fit(columns(table, names), table[:, 1])


def columns(table: np.ndarray, names: list[str]) -> np.ndarray:
    return table[:, [2 + odds.Clues._fields.index(name) for name in names]]


def held_out_loss(table: np.ndarray, names: list[str]) -> float:
    chances = np.empty(len(table))
    for half in (table[:, 0] == 0, table[:, 0] == 1):
        chances[half] = fit(table[~half], names).predict_proba(columns(table[half], names))[:, 1]
    return log_loss(table[:, 1], chances)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="annotated clips, as for `followspot eval`")
    parser.add_argument("--max-frames", type=int, default=600)
    parser.add_argument("--weights")
    options = parser.parse_args()
    contenders.use_one_core()
    rows = defaultdict(list)
    for index, clip in enumerate(find_clips(options.folder)):
        for question, clues, iou in candidates_of(clip, options.weights, options.max_frames):
            rows[question].append((index % 2, iou >= ON_TARGET_IOU, *clues))
    for question, table in ((question, np.array(rows[question], float)) for question in rows):
        if len(np.unique(table[:, :2], axis=0)) < 4:
            print(f"`{question}`: too few clips; each half needs right and wrong candidates\n")
            continue
        names = [name for name in odds.WEIGHTS[question] if name != "bias"]
        loss, fitted = held_out_loss(table, names), fit(table, names)
        print(f"`{question}`: {len(table)} candidates, held-out log loss {loss:.4f}\n")
        print_table(
            ["Clue", "Weight", "Fitted", "Loss without it"],
            [["bias", odds.WEIGHTS[question]["bias"], f"{fitted.intercept_[0]:.2f}", ""]]
            + [
                [
                    name,
                    odds.WEIGHTS[question][name],
                    f"{weight:.2f}",
                    f"{held_out_loss(table, [n for n in names if n != name]):.4f}",
                ]
                for name, weight in zip(names, fitted.coef_[0], strict=True)
            ],
        )


if __name__ == "__main__":
    main()
