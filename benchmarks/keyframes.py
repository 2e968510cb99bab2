"""`track --keyframes` on real clips, with a true box on every 100th frame from the 50th.

Its AUC is set against tracking each frame from its nearest keyframe, and its CPU time against
`track --box` from the first frame. Clip by clip, the two commands take turns in this process.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import followspot
from benchmarks import contenders
from benchmarks.tables import print_table
from followspot.adapters.annotations import nearest_trackable
from followspot.evaluation import Trajectory, score
from followspot.keyframes import Keyframe, Leg, Pass
from followspot_cli.console import stderr
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.datasets import find_clips
from followspot_cli.main import run
from followspot_client.sources import Reel, SeekableVideo, VideoFile

FIRST_KEYFRAME, KEYFRAME_INTERVAL = 50, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="videos with their true boxes")
    options = parser.parse_args()
    contenders.use_one_core()
    stderr.quiet = True

    rows = {}
    for folder in options.folders:
        nearest, joined, forward_s, both_s = np.transpose(list(map(measure, find_clips(folder))))
        gain, ratio = np.mean(joined - nearest), both_s.sum() / forward_s.sum()
        rows[f"`{folder.name}`"] = (
            nearest.mean(),
            joined.mean(),
            gain,
            ratio,
            max(both_s / forward_s),
        )
    rows["Mean"] = tuple(np.mean(list(rows.values()), axis=0))
    print_table(
        ["Clips", "AUC from the nearest", "AUC joined", "Gain", "CPU time", "On the worst clip"],
        (
            [
                name,
                f"{nearest:.3f}",
                f"{joined:.3f}",
                f"{gain:+.3f}",
                f"{ratio:.2f}×",
                f"{worst:.2f}×",
            ]
            for name, (nearest, joined, gain, ratio, worst) in rows.items()
        ),
    )


def measure(clip: Clip) -> tuple[float, float, float, float]:
    """The AUC from the nearest keyframe and joined; the seconds of one pass and of both."""
    truth_xywh, size_wh = clip.truth_xywh, next(clip.frames()).pixels.shape[1::-1]
    keyframes = [
        Keyframe(frame, nearest_trackable(truth_xywh[frame], size_wh))
        for frame in range(FIRST_KEYFRAME, len(truth_xywh), KEYFRAME_INTERVAL)
        if not np.isnan(truth_xywh[frame]).any()
    ]
    with tempfile.TemporaryDirectory() as folder:
        keys, out = Path(folder, "keys.csv"), Path(folder, "boxes.jsonl")
        lines = (",".join(map(str, (frame, 0, *box))) for frame, box in keyframes)
        keys.write_text("\n".join(("frame,target,x,y,w,h", *lines)))
        first_box = ",".join(map(str, nearest_trackable(truth_xywh[0], size_wh)))
        forward_s = cpu_seconds(clip, f"--box={first_box}", f"--out={out}")
        both_s = cpu_seconds(clip, f"--keyframes={keys}", f"--out={out}")
        joined_xywh = [
            json.loads(line)["targets"][0]["box"] for line in out.read_text().splitlines()
        ]
    trajectories = map(Trajectory, (from_nearest(clip, keyframes), np.array(joined_xywh)))
    nearest, joined = (score(one, truth_xywh).auc for one in trajectories)
    return nearest, joined, forward_s, both_s


def cpu_seconds(clip: Clip, *options: str) -> float:
    start_s = time.process_time()
    if run(["track", str(clip.footage), *options]):
        raise SystemExit(f"`followspot track` fails on {clip.footage}")
    return time.process_time() - start_s


def from_nearest(clip: Clip, keyframes: list[Keyframe]) -> np.ndarray:
    video = SeekableVideo(VideoFile(clip.footage))
    frames = np.array([decoded.number for decoded in video.scan()])
    owners = np.abs(frames[:, None] - [one.frame for one in keyframes]).argmin(axis=1)
    reel, boxes_xywh = Reel(video), np.empty((len(frames), 4))
    for index, keyframe in enumerate(keyframes):
        for last in frames[owners == index][[0, -1]].tolist():
            one = Pass(followspot.create(), Leg(keyframe, last, last < keyframe.frame))
            for frame in filter(None, reel.between(keyframe.frame, last)):
                picture = followspot.Frame(frame.pixels, frame.timestamp_s)
                boxes_xywh[frame.index] = one.step(frame.index, picture).box
    return boxes_xywh


if __name__ == "__main__":
    main()
