"""Fits the networks of `fused`: record its runs, refit, and record again.

Each clip is always run by the networks that were fitted without its fold. Every step's result is
kept in the work folder, so a stopped run goes on where it was; empty it after changing any code.
"""

import argparse
import pickle
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
import torch

from followspot.fused.layers import FOLDER, Fitted
from training.crops import cut_tracks
from training.disturbances import cover, stutter
from training.episodes import Episodes, Plan
from training.fit_blend import Stretches, fit_blend
from training.fit_choice import Examples, fit_choice
from training.fit_outline import fit_outline
from training.footage import FOLDS
from training.parallel import in_parallel
from training.recording import Recorder, Table, joined
from training.storage import fold_folder, write_fitted

T = TypeVar("T")


class Round(NamedTuple):
    """What is recorded, and then for how many steps each network is fitted."""

    plans: tuple[Plan, ...]
    choice_steps: int
    blend_steps: int


def _plans(scale: int, *, whole: bool) -> tuple[Plan, ...]:
    """An excerpt has one frame on which the target goes, however long it is, so most are short.
    Their leads vary, or the fit would learn that nothing happens to a settled track."""
    short = (Plan(n * scale, 22, (1, 1, 2), False, lead=lead) for n, lead in _SHORT_BY_LEAD)
    returns = Plan(scale, 44, (1,), False, (cover, stutter), puppet_share=0, lead=20)
    # Without these it takes any great change in the target's looks for a disturbance.
    undisturbed = Plan(scale, 75, (0,), False, puppet_share=0)
    return *short, returns, undisturbed, Plan(2 * scale, 56, (0, 1, 1, 1, 2), whole, lead=12)


_SHORT_BY_LEAD = (1, 4), (3, 24), (1, 70)
ROUNDS = (
    Round((Plan(2, 40, (0, 1, 1, 2), whole=False, lead=8),), 600, 150),
    Round(_plans(1, whole=False), 1500, 300),
    Round(_plans(2, whole=True), 2000, 300),
    Round(_plans(2, whole=False), 2500, 300),
    Round(_plans(2, whole=True), 4500, 700),
)
_OUTLINE_STEPS = 8000
_WEIGHT_PER_ROUND_OF_AGE = 0.75
_BLEND_ROUNDS = 2
_FRAMES_PER_CLIP = 300
"""A clip as it is counts for so many frames, however long it is."""
_NETWORK_SHARE, _WINDOWS_SHARE = 0.5, 0.2
_ODD_SETTINGS = {"outline": False}, {"rigid": True}, {"lookalikes": False}
_ODD_SETTINGS_SHARE = 0.07


def record(episodes: Episodes, weights: Path, number: int, by_fold: list[Fitted]) -> Table:
    def runs_of(index: int) -> list[Table]:
        random, tables = np.random.default_rng((number, index)), []
        for footage, fold, whole in episodes.of_clip(index, random, *ROUNDS[number].plans):
            settings = {}
            if not whole and random.random() < _ODD_SETTINGS_SHARE:
                settings = _ODD_SETTINGS[random.integers(len(_ODD_SETTINGS))]
            network = weights if random.random() < _NETWORK_SHARE else None
            windows = not whole and random.random() < _WINDOWS_SHARE
            table = Recorder(by_fold[fold], network, random, **settings).record(footage, windows)
            frames = len(table["first"])
            table["weight"] = np.full(frames, _FRAMES_PER_CLIP / len(footage) if whole else 1.0)
            table["fold"] = np.full(frames, fold)
            tables.append(table)
        return tables

    return joined(list(chain(*in_parallel(runs_of, len(episodes.clips)))))


def refit(tables: list[Table], earlier: list[Fitted]) -> list[Fitted]:
    """One set of networks for each fold, fitted without it, and a last one fitted on all."""
    number = len(tables) - 1
    _, choice_steps, blend_steps = ROUNDS[number]
    runs = [
        table | {"weight": table["weight"] * _WEIGHT_PER_ROUND_OF_AGE ** (number - age)}
        for age, table in enumerate(tables)
    ][min(number, 1) :]  # the truth steered the first round
    every, latest = joined(runs), joined(runs[-_BLEND_ROUNDS:])

    def without(fold: int) -> Fitted:
        outline, _, blend = earlier[fold]
        drawn, starts = (table["weight"] * (table["fold"] != fold) for table in (every, latest))
        choice = fit_choice(Examples(every), drawn, choice_steps)
        return Fitted(outline, choice, fit_blend(Stretches(latest), starts, blend_steps, blend))

    return in_parallel(without, len(earlier))


def _kept(path: Path, make: Callable[..., T], *arguments: object) -> T:
    if not path.exists():
        path.with_suffix(".part").write_bytes(pickle.dumps(make(*arguments)))
        path.with_suffix(".part").rename(path)
        print(f"made {path}", flush=True)
    return pickle.loads(path.read_bytes())


def fit_outlines(episodes: Episodes, work: Path) -> list[Fitted]:
    """Like `refit`. These learn from the true tracks, so they are fitted once."""
    tracks = _kept(work / "crops.pickle", cut_tracks, episodes)

    def without(fold: int) -> Fitted:
        own = [track for track in tracks if track.fold != fold]
        return Fitted(
            _kept(work / f"outline-{fold}.pickle", fit_outline, own, _OUTLINE_STEPS), (), ()
        )

    return in_parallel(without, FOLDS + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="holds otb, field, extra and davis")
    parser.add_argument("--weights", type=Path, required=True, help="NanoTrack v2's folder")
    parser.add_argument("--work", type=Path, required=True, help="a folder with 20 GB of room")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)

    episodes = Episodes(options.clips, options.work)
    fitted, tables = fit_outlines(episodes, options.work), []
    for number in range(len(ROUNDS)):
        runs = options.work / f"runs-{number}.pickle"
        tables.append(_kept(runs, record, episodes, options.weights, number, fitted))
        fitted = _kept(options.work / f"networks-{number}.pickle", refit, tables, fitted)
    for fold in range(FOLDS):
        write_fitted(fitted[fold], fold_folder(options.work, fold))
    write_fitted(fitted[FOLDS], FOLDER)


if __name__ == "__main__":
    main()
