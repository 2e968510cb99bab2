"""Server processes and footage for the service's benchmarks."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import httpx
import numpy as np
import psutil

from followspot_cli.evaluate.datasets import find_clips
from followspot_client import open_source
from tests.programs import free_port, wait_until

JPEG_QUALITY = 85
CLIPS_720P = ("uav-bike1", "uav-car16_2", "uav-person11", "uav-wakeboard5", "votlt-car9", "wild-1")

http = httpx.Client(timeout=120, trust_env=False)


@dataclass
class Served:
    url: str
    process: psutil.Process
    session_ids: list[str] = field(default_factory=list)

    @cached_property
    def processes(self) -> list[psutil.Process]:
        """The front, then its workers."""
        return [self.process, *self.process.children()]

    def cpu_s(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def front_cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def rss_mb(self) -> float:
        """An upper bound, as shared pages count once for each process."""
        return sum(process.memory_info().rss for process in self.processes) / 1e6

    def open_stream(self, box: list[float], mode: str = "lossless") -> str:
        response = http.post(f"{self.url}/sessions", json={"box": box}).raise_for_status()
        self.session_ids.append(response.json()["id"])
        return f"{response.json()['stream_url']}?mode={mode}"

    def end_sessions(self) -> None:
        while self.session_ids:
            http.delete(f"{self.url}/sessions/{self.session_ids.pop()}")

    def is_ready(self) -> bool:
        assert self.process.status() != psutil.STATUS_ZOMBIE, "the server did not start"
        with suppress(httpx.TransportError):
            return http.get(f"{self.url}/readyz").is_success
        return False


@contextmanager
def serving(*command: str, **settings: object) -> Iterator[Served]:
    """`followspot serve` with these settings, or another command; either is given its port."""
    port = free_port()
    command = command or (sys.executable, "-m", "followspot_cli", "serve", "--port")
    settings = {"log_level": "warning", "max_wait_ms": 60_000} | settings
    variables = {f"FOLLOWSPOT_{name.upper()}": str(value) for name, value in settings.items()}
    environment = os.environ | variables | {"OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # start-up is timed as it is once installed
    with subprocess.Popen([*command, str(port)], env=environment) as child:
        try:
            served = Served(f"http://127.0.0.1:{port}", psutil.Process(child.pid))
            wait_until(served.is_ready, timeout_s=300)
            yield served
        finally:
            child.terminate()


class Footage(NamedTuple):
    box: list[float]
    jpegs: list[bytes]


def to_jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes()


def footage_720p(folder: Path, frames: int) -> list[Footage]:
    """The start of six real clips; without them, one generated scene."""
    if not folder.is_dir():
        from benchmarks.pipeline import BOX, loop_of_frames

        print(f"No clips in {folder}: using a generated scene.\n")
        return [Footage(list(BOX), list(map(to_jpeg, loop_of_frames())))]
    return [
        Footage(
            clip.truth_xywh[0].tolist(),
            [to_jpeg(frame.pixels) for frame in islice(open_source(clip.footage), frames)],
        )
        for clip in find_clips(folder, CLIPS_720P)
    ]


def back_and_forth(messages: list[bytes], index: int) -> bytes:
    """An endless stream without a jump."""
    last = len(messages) - 1
    return messages[last - abs(index % (2 * last) - last)]
