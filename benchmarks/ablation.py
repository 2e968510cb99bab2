"""What each part of `fused` earns: its scores on annotated clips with that part taken out."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

import followspot
from benchmarks import contenders
from benchmarks.tables import print_table
from followspot.evaluation.metrics import mean_scores, score
from followspot.evaluation.runner import Run
from followspot.fused import learning, odds
from followspot.fused.verifier import Verifier
from followspot_cli.evaluate.datasets import find_clips


def blind_to(**typical: float):
    """The verifier gives every candidate the same, typical, value for these kinds of evidence."""
    examine = Verifier.examine

    def blind(*arguments):
        return [evidence._replace(**typical) for evidence in examine(*arguments)]

    return partial(mock.patch.object, Verifier, "examine", blind)


def replaced(module, name: str, value):
    return partial(mock.patch.object, module, name, value)


VARIANTS = {
    "Nothing": ({}, nullcontext),
    "WALSA's patch model": ({}, blind_to(likeness=0.4, cosine=0.6)),
    "WDD's dictionary": ({}, blind_to(vote=0.1)),
    "The sweep (`recovery_looks=0`)": ({"recovery_looks": 0}, nullcontext),
    "Look-alikes (`lookalikes=False`)": ({"lookalikes": False}, nullcontext),
    "The anomaly rule": ({}, replaced(odds, "strangeness", lambda clues: 0)),
    "Anchoring": ({}, replaced(learning, "drift_correction", lambda *arguments: None)),
    "The outline (`outline=False`)": ({"outline": False}, nullcontext),
    "Outline, aspect and angle (`rigid=True`)": ({"rigid": True}, nullcontext),
}


def scores_of(clip) -> dict:
    runs = {
        name: Run(followspot.create("fused", **settings), clip.truth_xywh[0])
        for name, (settings, _) in VARIANTS.items()
    }
    for frame in clip.frames():
        for name, (_, alteration) in VARIANTS.items():
            with alteration():
                runs[name].feed(frame.pixels)
    return {name: score(run.trajectory(), clip.truth_xywh) for name, run in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="as for `followspot eval`")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, initializer=contenders.use_one_core) as pool:
        by_folder = [list(pool.map(scores_of, find_clips(folder))) for folder in options.folders]

    def row(name: str) -> list[str]:
        means = [mean_scores([clip[name] for clip in clips]) for clips in by_folder]
        return [
            name,
            " / ".join(f"{mean.auc:.3f}" for mean in means),
            " / ".join(f"{mean.confidently_wrong:.1%}" for mean in means),
            " / ".join(f"{mean.false_alarms:.1%}" for mean in means),
        ]

    print(" / ".join(folder.name for folder in options.folders), end="\n\n")
    print_table(["Taken out", "AUC", "Confidently wrong", "False alarms"], map(row, VARIANTS))


if __name__ == "__main__":
    main()
