"""What window streaming saves in bytes, and costs in accuracy: `benchmarks.service --windows`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.service_rig import JPEG_QUALITY, serving
from followspot.evaluation import Trajectory, score
from followspot_cli.evaluate.datasets import find_clips
from followspot_client import connect, open_source

WAYS = {
    "Whole frames": {"windows": False},
    "Windows, 1 in flight": {"windows": True, "max_in_flight": 1},
    "Windows, 2 in flight": {"windows": True, "max_in_flight": 2},
}


class Run(NamedTuple):
    auc: float
    sent_bytes: int


def run_of(url: str, path: Path, truth_xywh: np.ndarray, options: dict[str, object]) -> Run:
    options = {"encoding": "jpeg", "jpeg_quality": JPEG_QUALITY, "reply_timeout_s": 60} | options
    with connect(url, truth_xywh[0].tolist(), **options) as session:
        boxes = np.array([result.box for result in session.track(open_source(path))])
        return Run(score(Trajectory(boxes), truth_xywh).auc, session.bytes_sent)


def report(field: Path) -> None:
    clips = find_clips(field)
    with serving(workers=1, preload="fused") as server:
        runs = {
            name: np.array([run_of(server.url, c.footage, c.truth_xywh, options) for c in clips])
            for name, options in WAYS.items()
        }
    whole_bytes = runs["Whole frames"][:, 1]
    print(f"| {len(clips)} clips as JPEG | AUC | MB sent | Share of the bytes | Median clip's |")
    print("|---|--:|--:|--:|--:|")
    for name, table in runs.items():
        auc, sent = table.T
        shares = f"{sent.sum() / whole_bytes.sum():.1%} | {np.median(sent / whole_bytes):.1%}"
        print(f"| {name} | {auc.mean():.3f} | {sent.sum() / 1e6:.0f} | {shares} |")
