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
from training.disturbances import HARMLESS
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
    """What is recorded, and then for how many steps each network is fitted; 0 leaves it alone."""

    plan: Plan
    outline_steps: int
    choice_steps: int
    blend_steps: int


_COUNTS = 0, 1, 1, 1, 2
_FULL = Plan(10, 56, _COUNTS, whole=True)
ROUNDS = (
    Round(Plan(10, 24, (0, 1, 1), whole=False, kinds=HARMLESS), 1500, 0, 0),
    Round(Plan(3, 56, _COUNTS, whole=False), 0, 600, 100),
    Round(Plan(4, 56, _COUNTS, whole=True), 0, 1000, 200),
    Round(_FULL, 0, 1500, 200),
    Round(_FULL, 3500, 2000, 200),
    Round(_FULL, 0, 2500, 300),
    Round(_FULL, 0, 4000, 500),
)
_TAUGHT_ROUNDS = 2
_WEIGHT_PER_ROUND_OF_AGE = 0.75
_BLEND_ROUNDS = 2
_FRAMES_PER_CLIP = 300
"""A clip as it is counts for so many frames, however long it is."""
_NETWORK_SHARE, _WINDOWS_SHARE = 0.45, 0.2
_ODD_SETTINGS = {"outline": False}, {"rigid": True}, {"lookalikes": False}
_ODD_SETTINGS_SHARE = 0.07
_MAP_KEYS = "maps", "places", "map_fold"


def record(episodes: Episodes, weights: Path, number: int, by_fold: list[Fitted]) -> Table:
    def runs_of(index: int) -> list[Table]:
        random, tables = np.random.default_rng((number, index)), []
        for footage, fold, whole in episodes.of_clip(index, ROUNDS[number].plan, random):
            settings = {} if by_fold[fold].outline else {"outline": False}
            if not whole and random.random() < _ODD_SETTINGS_SHARE:
                settings |= _ODD_SETTINGS[random.integers(len(_ODD_SETTINGS))]
            network = weights if number and random.random() < _NETWORK_SHARE else None
            windows = not whole and random.random() < _WINDOWS_SHARE
            table = Recorder(by_fold[fold], network, random, **settings).record(footage, windows)
            frames = len(table["first"])
            table["weight"] = np.full(frames, _FRAMES_PER_CLIP / len(footage) if whole else 1.0)
            table["fold"] = np.full(frames, fold)
            table["map_fold"] = np.full(len(table.get("maps", ())), fold)
            tables.append(table)
        return tables

    return joined(list(chain(*in_parallel(runs_of, len(episodes.clips)))))


def refit(tables: list[Table], earlier: list[Fitted]) -> list[Fitted]:
    """One set of networks for each fold, fitted without it, and a last one fitted on all."""
    number = len(tables) - 1
    _, outline_steps, choice_steps, blend_steps = ROUNDS[number]
    if outline_steps:
        maps, places, folds = joined([{key: t[key] for key in _MAP_KEYS} for t in tables]).values()
    runs = [
        {key: rows for key, rows in table.items() if key not in _MAP_KEYS}
        | {"weight": table["weight"] * _WEIGHT_PER_ROUND_OF_AGE ** (number - age)}
        for age, table in enumerate(tables)
    ][min(number, _TAUGHT_ROUNDS) :]
    every, latest = joined(runs), joined(runs[-_BLEND_ROUNDS:])

    def without(fold: int) -> Fitted:
        outline, choice, blend = earlier[fold]
        if outline_steps:
            outline = fit_outline(maps, places, np.flatnonzero(folds != fold), outline_steps)
        if choice_steps:
            drawn, starts = (table["weight"] * (table["fold"] != fold) for table in (every, latest))
            choice = fit_choice(Examples(every), drawn, choice_steps)
            blend = fit_blend(Stretches(latest), starts, blend_steps, blend)
        return Fitted(outline, choice, blend)

    return in_parallel(without, FOLDS + 1)


def _kept(path: Path, make: Callable[..., T], *arguments: object) -> T:
    if not path.exists():
        path.with_suffix(".part").write_bytes(pickle.dumps(make(*arguments)))
        path.with_suffix(".part").rename(path)
        print(f"made {path}", flush=True)
    return pickle.loads(path.read_bytes())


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
    fitted, tables = [Fitted((), (), ())] * (FOLDS + 1), []
    for number in range(len(ROUNDS)):
        runs = options.work / f"runs-{number}.pickle"
        tables.append(_kept(runs, record, episodes, options.weights, number, fitted))
        fitted = _kept(options.work / f"networks-{number}.pickle", refit, tables, fitted)
    for fold in range(FOLDS):
        write_fitted(fitted[fold], fold_folder(options.work, fold))
    write_fitted(fitted[FOLDS], FOLDER)


if __name__ == "__main__":
    main()
