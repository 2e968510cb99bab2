"""`MultiTracker`'s identities beside norfair's and ByteTrack's, and its cost beside `fused`'s."""

import argparse
import json
import runpy
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import followspot
from benchmarks.crowd_scenes import Scene, compose, read_footage
from benchmarks.tables import print_table
from followspot_cli.evaluate.datasets import find_clips

PEERS = ("norfair", "ByteTrack")
TIMED_OBJECTS, TIMED_FRAMES = 32, 60


class Trial(NamedTuple):
    """The detector runs on `every` Nth frame, and answers `late` frames afterwards."""

    name: str
    scenes_and_seeds: list[tuple[Scene, int]]
    every: int
    late: int = 0


def followspot_step(late: int) -> Callable:
    tracks, recent = followspot.MultiTracker(), deque(maxlen=late + 1)

    def step(frame, detections):
        tracks.update(frame)
        recent.append((frame, detections))
        (then, found), *since = recent
        if found is not None and len(since) == late:
            tracks.match(then, found, frames_ago=late, since=[frame for frame, _ in since])
        return {key: one.box for key, one in tracks.results.items() if one.status != "lost"}

    return step


def score_ours(idf1: Callable, trial: Trial) -> float:
    runs = trial.scenes_and_seeds
    return np.mean(
        [idf1(followspot_step(trial.late), *one, trial.every, seed) for one, seed in runs]
    )


def score_peer(idf1: Callable, trials: list[Trial], python: str, name: str) -> Iterator[float]:
    """Neither takes late detections, so they get them as if they were new."""
    runs = [(trial, *run) for trial in trials for run in trial.scenes_and_seeds]
    given = [(_detections(idf1, *run), run[0].every) for run in runs]
    worker = Path(__file__).with_name("crowd_peers.py")
    printed = subprocess.check_output([python, worker, name], input=json.dumps(given).encode())
    answers = (answer for run in json.loads(printed) for answer in run)
    for trial in trials:
        runs = trial.scenes_and_seeds
        yield np.mean([idf1(lambda *_: next(answers), *one, trial.every, 0) for one, _ in runs])


def _detections(idf1: Callable, trial: Trial, scene: Scene, seed: int) -> list:
    recorded = [None] * trial.late

    def record(_, found):
        recorded.append(None if found is None else found.tolist())
        return {}

    idf1(record, *scene, trial.every, seed)
    return recorded[: len(scene.frames)]


def time_lone(runs: Iterable[tuple[list[np.ndarray], np.ndarray]]) -> float:
    """Seconds for each update of `fused`, over runs of frames from a first box."""
    total_s, updates = 0.0, 0
    for (first, *frames), box in runs:
        tracker = followspot.create()
        tracker.init(first, box)
        started_s = time.process_time()
        for frame in frames:
            tracker.update(frame)
        total_s, updates = total_s + time.process_time() - started_s, updates + len(frames)
    return total_s / updates


def time_together(scene: Scene, detect: Callable, every: int) -> float:
    """Seconds for each result. Everything counts, starting tracks too."""
    tracks, random, total_s, results = followspot.MultiTracker(), np.random.default_rng(0), 0.0, 0
    for number, frame in enumerate(scene.frames):
        boxes = scene.tracks[scene.tracks[:, 0] == number, 2:]
        found = None if number % every else detect(boxes, random)
        started_s = time.process_time()
        answer = tracks.update(frame, found)
        total_s += time.process_time() - started_s
        results += sum(result.status != "lost" for result in answer.values())
    return total_s / results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path, help="crowd.py, with `idf1`, `detect` and `play`")
    parser.add_argument("clips", type=Path, help="the folder with crowd/, davis/ and otb/")
    parser.add_argument("--peer-python", help="an interpreter with norfair and trackers")
    parser.add_argument("--seeds", type=int, default=3, help="runs of the real video")
    parser.add_argument("--crowds", type=int, default=3, help="composed ones, for each camera")
    options = parser.parse_args()
    followspot.warm_up("fused")
    cv2.setNumThreads(1)
    threadpool_limits(1)

    yardstick = runpy.run_path(options.yardstick)
    video = options.clips / "crowd" / "pets.mp4"
    truth = np.loadtxt(video.with_suffix(".tracks"), delimiter=",")
    pets = Scene(list(yardstick["play"](video)), truth)
    footage = read_footage(options.clips / "davis")
    composed = partial(compose, footage, objects=12)
    groups = {
        "PETS": [(pets, seed) for seed in range(options.seeds)],
        "Composed": [(composed(n, moving_camera=False), n) for n in range(options.crowds)],
        "Composed, moving camera": [
            (composed(n, moving_camera=True), n) for n in range(options.crowds, 2 * options.crowds)
        ],
    }
    paces = ((1, 0), (5, 0), (5, 4))
    trials = [Trial(name, runs, *pace) for name, runs in groups.items() for pace in paces]
    scores = {"followspot": [score_ours(yardstick["idf1"], trial) for trial in trials]}
    for name in PEERS if options.peer_python else ():
        scores[name] = list(score_peer(yardstick["idf1"], trials, options.peer_python, name))
    print_table(
        ["Crowd", "Detector runs every", "Frames late", *scores],
        (
            [trial.name, trial.every, trial.late, *(f"{score:.3f}" for score in row)]
            for trial, *row in zip(trials, *scores.values(), strict=True)
        ),
    )

    scene = compose(footage, 0, TIMED_OBJECTS, moving_camera=True, frames=TIMED_FRAMES)
    in_crowd_s = time_lone(
        (scene.frames[: (scene.tracks[:, 1] == key).sum()], box)
        for _, key, *box in scene.tracks[scene.tracks[:, 0] == 0]
    )
    on_otb_s = time_lone(
        ([frame.pixels for frame in islice(clip.frames(), TIMED_FRAMES)], clip.truth_xywh[0])
        for clip in find_clips(options.clips / "otb")[::2]
    )
    seconds = {
        "A lone `fused`, on the same objects": in_crowd_s,
        "A lone `fused`, on OTB": on_otb_s,
    }
    for every in (1, 5, 30):
        name = f"{TIMED_OBJECTS} objects, detector every {every}"
        seconds[name] = time_together(scene, yardstick["detect"], every)
    print_table(
        ["Tracking", "ms for each target and frame", "Against the first", "Against the second"],
        (
            [name, f"{1000 * each_s:.3f}", f"{each_s / in_crowd_s:.2f}", f"{each_s / on_otb_s:.2f}"]
            for name, each_s in seconds.items()
        ),
    )


if __name__ == "__main__":
    main()
