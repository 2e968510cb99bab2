"""`update` on one core on real clips, beside OpenCV's CSRT and Nano on the same frames."""

import argparse
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import contenders
from benchmarks.tables import print_table
from followspot_cli.evaluate.datasets import find_clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="annotated clips, as for `followspot eval`")
    parser.add_argument("--max-frames", type=int, default=120)
    parser.add_argument("--every", type=int, default=2, help="take every Nth clip")
    contenders.add_options(parser)
    options = parser.parse_args()
    contenders.use_one_core()

    timers, seconds = contenders.timers(options, presets=False), defaultdict(list)
    for clip in find_clips(options.folder)[:: options.every]:
        frames = [frame.pixels for frame in islice(clip.frames(), options.max_frames)]
        for name, timer in timers.items():
            seconds[name].extend(timer(frames, clip.truth_xywh[0].tolist()))

    mean_s = {name: np.mean(times) for name, times in seconds.items()}
    peers = [name for name in ("CSRT", "Nano") if name in timers]
    print_table(
        ["Tracker", "Mean, ms", "99th percentile, ms", "Frames/s", *(f"× {p}" for p in peers)],
        (
            [
                name,
                f"{1000 * mean_s[name]:.2f}",
                f"{1000 * np.percentile(times, 99):.1f}",
                f"{1 / mean_s[name]:.0f}",
                *(f"{mean_s[peer] / mean_s[name]:.1f}" for peer in peers),
            ]
            for name, times in seconds.items()
        ),
    )


if __name__ == "__main__":
    main()
