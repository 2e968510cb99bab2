"""Our trackers and OpenCV's, timed in one way on the same frames."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import followspot
from followspot.evaluation.runner import run

Timer = Callable[[Sequence[np.ndarray], Sequence[float]], np.ndarray]
"""From frames and the first box to the seconds that each `update` took."""


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peer-python", help="an interpreter with opencv-contrib-python-headless")
    parser.add_argument(
        "--weights", default=os.environ.get("FOLLOWSPOT_WEIGHTS"), help="NanoTrack v2's folder"
    )


def use_one_core() -> None:
    followspot.warm_up()
    cv2.setNumThreads(1)
    threadpool_limits(1)


def makers(weights: str | None, presets: bool) -> dict[str, Callable[[], followspot.Tracker]]:
    chosen = {"fused": partial(followspot.create, "fused")}
    if weights:
        chosen["fused + weights"] = partial(followspot.create, "fused", weights=weights)
    chosen |= {name: partial(followspot.create, name) for name in ("walsa", "wdd")}
    if presets:
        chosen["asla"] = partial(followspot.create, "asla")
        for name in ("walsa", "wdd"):
            chosen[f"{name} paper"] = partial(followspot.create, name, preset="paper")
    return chosen


def timers(options: argparse.Namespace, presets: bool) -> dict[str, Timer]:
    chosen = {name: partial(_ours, make) for name, make in makers(options.weights, presets).items()}
    if options.peer_python:
        for name in ("CSRT", "Nano") if options.weights else ("CSRT",):
            chosen[name] = partial(_peer, options, name)
    return chosen


def _ours(make, frames, box) -> np.ndarray:
    return run(make(), frames, box).update_s[1:]


def _peer(options, name, frames, box) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.npy")
        np.save(path, frames)
        worker = Path(__file__).with_name("peer_worker.py")
        arguments = name, path, json.dumps(list(box)), options.weights or ""
        printed = subprocess.check_output(
            [options.peer_python, worker, *arguments],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_LOG_LEVEL": "ERROR"},
            stderr=subprocess.PIPE,
        )
    return np.array(json.loads(printed))
