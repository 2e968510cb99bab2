"""`followspot track` and `stream` on a 720p file, against the slower of their stages run alone."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import followspot
from followspot_client import connect, open_source
from tests.client.media import write_video
from tests.programs import free_port
from tests.scenes import paste, texture

FOLLOWSPOT = [sys.executable, "-m", "followspot_cli"]
BOX = (600, 310, 80, 100)
LOOP_FRAMES = 90
WARM_UP_FRAMES = 30


class Pace(NamedTuple):
    frames_per_s: float
    cpu_ms: float


def loop_of_frames() -> list[np.ndarray]:
    """A camera that circles over a detailed scene, so that every block of the picture moves."""
    scene = texture((1480, 920), 1, (100, 60), 50, 170) + texture((1480, 920), 3, (500, 300), 0, 40)
    angles = np.linspace(0, 2 * np.pi, LOOP_FRAMES, endpoint=False)
    frames = []
    for x, y in np.rint(90 * np.c_[np.sin(angles), 1 - np.cos(angles)]).astype(int):
        view = scene[y : y + 720, 100 + x : 1380 + x]
        frames.append(paste(view, followspot.Box(*BOX).moved(x, y / 2)))
    return frames


def pace_of(items: Iterable[object], count: int, *processes: psutil.Process) -> Pace:
    """Leaves out the first items, which carry the start-up, and the last, when a command exits."""

    def now() -> np.ndarray:
        cpu_s = sum(sum(process.cpu_times()[:2]) for process in processes)
        return np.array((time.perf_counter(), cpu_s))

    ends = (WARM_UP_FRAMES, count - WARM_UP_FRAMES)
    first, last = [now() for number, _ in enumerate(items) if number in ends]
    wall_s, cpu_s = (last - first) / (ends[1] - ends[0])
    return Pace(1 / wall_s, 1000 * cpu_s)


@contextmanager
def running_server(tracker: str) -> Iterator[tuple[str, psutil.Process]]:
    port = free_port()
    command = [*FOLLOWSPOT, "serve", "--host", "127.0.0.1", "--port", str(port)]
    with psutil.Popen([*command, "--store", "memory", "--log-level", "error"]) as server:
        try:
            while not server.net_connections():
                assert server.poll() is None, "the server did not start"
                time.sleep(0.1)
            url = f"http://127.0.0.1:{port}"
            connect(url, BOX, tracker=tracker).close()  # waits until it is ready
            yield url, server
        finally:
            server.terminate()


def runs(
    video: Path, count: int, tracker: str, url: str, server: psutil.Process
) -> dict[str, Callable[[], Pace]]:
    us = psutil.Process()
    loop = [frame.pixels for frame in islice(open_source(video), LOOP_FRAMES)]
    decoded = [loop[index % LOOP_FRAMES] for index in range(count)]

    def tracking() -> Pace:
        follower = followspot.create(tracker)
        follower.init(decoded[0], BOX)
        return pace_of(map(follower.update, decoded), count, us)

    def serving(windows: bool) -> Pace:
        with connect(url, BOX, tracker=tracker, windows=windows) as session:
            return pace_of(session.track(decoded), count, us, server)

    def command(*words: str) -> Pace:
        job = [str(video), "--box", ",".join(map(str, BOX)), "--tracker", tracker]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with psutil.Popen([*FOLLOWSPOT, *words, *job], **pipes) as process:
            return pace_of(process.stdout, count, process, server)

    return {
        "decoding": lambda: pace_of(open_source(video), count, us),
        "tracking": tracking,
        "`track`": lambda: command("track"),
        "client and server": lambda: serving(False),
        "`stream`": lambda: command("stream", "--url", url),
        "client and server, windows": lambda: serving(True),
        "`stream --windows`": lambda: command("stream", "--url", url, "--windows"),
    }


def print_table(paces: dict[str, Pace]) -> None:
    print(
        "| Command | Frames a second | Decoding alone | The other stage alone "
        "| Share of the slower | CPU ms a frame: command (decoding, other) |"
    )
    print("|---|---|---|---|---|---|")
    decoding, *rest = paces.items()
    for (_, other), (name, whole) in zip(rest[::2], rest[1::2], strict=True):
        stages = decoding[1], other
        rates = " | ".join(f"{pace.frames_per_s:.0f}" for pace in (whole, *stages))
        share = whole.frames_per_s / min(stage.frames_per_s for stage in stages)
        costs = ", ".join(f"{stage.cpu_ms:.1f}" for stage in stages)
        print(f"| {name} | {rates} | {share:.0%} | {whole.cpu_ms:.1f} ({costs}) |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracker", default=followspot.DEFAULT_TRACKER)
    parser.add_argument("--loops", type=int, default=5, help=f"of {LOOP_FRAMES} frames each")
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    followspot.warm_up(options.tracker)
    cv2.setNumThreads(1)  # as the commands do
    with (
        tempfile.TemporaryDirectory() as folder,
        threadpool_limits(1),
        running_server(options.tracker) as (url, server),
    ):
        frames = loop_of_frames() * options.loops
        video = write_video(Path(folder, "720p.mp4"), frames)
        measured = runs(video, len(frames), options.tracker, url, server)
        rounds = [{name: run() for name, run in measured.items()} for _ in range(options.rounds)]
        megabits_per_s = video.stat().st_size * 8e-6 * 30 / len(frames)
    print(f"{options.tracker}, {len(frames)} frames at {megabits_per_s:.1f} Mbit/s\n")
    print_table(
        {
            name: Pace(*map(median, zip(*(paces[name] for paces in rounds), strict=True)))
            for name in measured
        }
    )


if __name__ == "__main__":
    main()
