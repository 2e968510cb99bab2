"""A 720p H.264 camera over RTSP: the relay's bytes and CPU time, accuracy, watchers and delay."""

import argparse
import json
import selectors
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
import psutil
from websockets.client import ClientProtocol
from websockets.sync.client import connect as connect_socket
from websockets.uri import parse_uri

import followspot
from benchmarks.service_rig import CLIPS_720P, Served, http, serving
from followspot.evaluation import Trajectory, score
from followspot_cli.evaluate.datasets import find_clips
from followspot_client import Source, SourceFrame, connect, open_source, watch
from followspot_client.packing import pack_unit
from followspot_client.sources import NetworkStream
from followspot_protocol import HEADER_BYTES, Mode
from tests.client.cameras import RtspCamera
from tests.client.media import ffmpeg
from tests.programs import wait_until
from tests.scenes import CLIPS

FPS, CLIP_FRAMES, TRACKED_FRAMES = 30, 300, 150
CPU_S, WATCHERS, ROUNDS, ROUND_FRAMES = 8, 20, 4, 60
SOCKET_FRAME_BYTES = 8
"""A masked WebSocket frame's own header, for a payload under 64 KiB."""


class Footage(NamedTuple):
    video: Path
    truth_xywh: np.ndarray


def camera_footage(field: Path, folder: Path, count: int) -> list[Footage]:
    """Every other one of the service's clips, encoded as a camera does."""
    encoding = f"-frames:v {CLIP_FRAMES} -c:v libx264 -preset veryfast -tune zerolatency -g 60"
    footage = []
    for clip in find_clips(field, CLIPS_720P[::2][:count]):
        video = folder / f"{clip.name}.mp4"
        ffmpeg("-r", FPS, "-i", clip.footage, *encoding.split(), "-sc_threshold", 0, video)
        footage.append(Footage(video, clip.truth_xywh[:CLIP_FRAMES]))
    return footage


class StampedCamera(NetworkStream):
    def __init__(self, address: str) -> None:
        super().__init__(address)
        self.arrivals_s: list[float] = []

    def connect(self) -> Any:
        for frame in super().connect():
            self.arrivals_s.append(time.perf_counter())
            yield frame


class Begun(Source):
    """A camera whose first frame has been looked at."""

    live = may_have_units = True

    def __init__(self, frames: Iterator[SourceFrame]) -> None:
        self._frames = frames

    def frames(self) -> Iterator[SourceFrame]:
        return self._frames


class Relayed(NamedTuple):
    camera_bytes: int
    sent_bytes: int
    auc: float
    library_auc: float
    skipped: int
    delays_ms: list[float]


def relay_once(server: Served, address: str, footage: Footage, mode: Mode) -> Relayed:
    """From whichever key frame comes first. A skipped frame keeps the box before."""
    recorded = [frame.unit.data for frame in open_source(footage.video) if frame.unit]
    camera, told_s = StampedCamera(address), {}
    with closing(camera.unbroken_frames()) as frames:
        while (start := _place_of(first := next(frames), recorded)) > len(
            recorded
        ) - TRACKED_FRAMES:
            pass
        truth = footage.truth_xywh[start : start + TRACKED_FRAMES]
        source = Begun(islice(chain([first], frames), TRACKED_FRAMES))
        with connect(server.url, truth[0], mode=mode) as session:
            updates = watch(session.watch_link)
            next(updates)
            noted = ((one.frame, (time.perf_counter(), one.targets)) for one in updates)
            watcher = threading.Thread(target=told_s.update, args=[noted])
            watcher.start()
            times_s = {result.frame: result.source.timestamp_s for result in session.track(source)}
        watcher.join()
    boxes = [told_s[max(n for n in told_s if n <= at)][1][0].box for at in range(TRACKED_FRAMES)]
    sizes = [len(data) for data in recorded[start : start + TRACKED_FRAMES]]
    return Relayed(
        sum(sizes),
        session.bytes_sent + SOCKET_FRAME_BYTES * TRACKED_FRAMES,
        _auc(boxes, truth),
        _auc(_library_boxes(footage.video, start, truth[0], times_s), truth),
        TRACKED_FRAMES - len(told_s),
        [1000 * (told_s[n][0] - camera.arrivals_s[first.index + n]) for n in told_s if n >= FPS],
    )


def _place_of(frame: SourceFrame, recorded: list[bytes]) -> int:
    """Past the end, unless it is a key frame."""
    assert frame.unit
    ends = [data[-64:] for data in recorded]
    return ends.index(frame.unit.data[-64:]) if frame.unit.is_key else len(recorded)


def _library_boxes(video: Path, start: int, box: Any, times_s: dict[int, Any]) -> list[Any]:
    """On the file's own pixels, at the times that the camera gave."""
    tracker, boxes = followspot.create(), []
    for number, source in enumerate(islice(open_source(video), start, start + TRACKED_FRAMES)):
        frame = followspot.Frame(source.pixels, times_s.get(number, times_s[0] + number / FPS))
        boxes.append((tracker.update(frame) if boxes else tracker.init(frame, box)).box)
    return boxes


def _auc(boxes: list[Any], truth: np.ndarray) -> float:
    return score(Trajectory(np.array(boxes)), truth).auc


def relay_cpu_ms(server: Served, address: str, box: Any, folder: Path, *options: str) -> float:
    """Of `followspot stream`, for each of the camera's frames, once it has settled."""
    out = folder / f"{len(options)}.jsonl"
    command = sys.executable, "-m", "followspot_cli", "stream", address, "--url", server.url
    arguments = "--box", ",".join(map(str, box)), "--out", out, *options
    with subprocess.Popen([*command, *arguments], stderr=subprocess.DEVNULL) as child:
        try:
            wait_until(lambda: out.exists() and out.read_text().count("\n") > FPS)
            before_s = sum(psutil.Process(child.pid).cpu_times()[:2])
            time.sleep(CPU_S)
            spent_s = sum(psutil.Process(child.pid).cpu_times()[:2]) - before_s
        finally:
            child.terminate()
    return 1000 * spent_s / (CPU_S * FPS)


def drain(url: str) -> None:
    """Watchers that cost this machine next to nothing, as those on other machines would."""
    address, waiting = parse_uri(url), selectors.DefaultSelector()
    for _ in range(WATCHERS):
        client = ClientProtocol(address)
        client.send_request(client.connect())
        connection = socket.create_connection((address.host, address.port))
        connection.sendall(b"".join(client.data_to_send()))
        waiting.register(connection, selectors.EVENT_READ)
    while True:
        time.sleep(0.1)
        for key, _ in waiting.select(0):
            key.fileobj.recv(2**22)  # type: ignore[union-attr]


@contextmanager
def watched(server: Served, url: str) -> Iterator[None]:
    def count() -> float:
        return float(
            http.get(f"{server.url}/metrics").text.split("\nfollowspot_watchers ")[1].split()[0]
        )

    watchers = get_context("fork").Process(target=drain, args=[url])
    watchers.start()
    try:
        wait_until(lambda: count() == WATCHERS)
        yield
    finally:
        watchers.kill()
        wait_until(lambda: count() == 0)


def frame_times_ms(server: Served, footage: Footage, paced: bool) -> dict[str, float]:
    """The sender's mean time there and back, with each kind of watcher in turn."""
    messages = []
    for frame in islice(open_source(footage.video), ROUND_FRAMES):
        assert frame.unit
        header, message = pack_unit(frame.unit, frame.timestamp_s)
        messages.append(header.pack() + message[HEADER_BYTES:])
    times_ms: dict[str, list[float]] = {"": [], "false": [], "true": []}
    for frames in list(times_ms) * (ROUNDS if paced else 3 * ROUNDS):
        url = server.open_stream(footage.truth_xywh[0].tolist())
        with ExitStack() as stack:
            if frames:
                watch_url = url.replace("stream?mode=lossless", f"watch?frames={frames}")
                stack.enter_context(watched(server, watch_url))
            sender = stack.enter_context(connect_socket(url, compression=None, proxy=None))
            spent_s = []
            for message in messages:
                sent_s = time.perf_counter()
                sender.send(message)
                assert json.loads(sender.recv())["type"] == "result"
                spent_s.append(time.perf_counter() - sent_s)
                time.sleep(max(1 / FPS - spent_s[-1], 0) * paced)
        times_ms[frames].append(1000 * fmean(spent_s[1:]))
        server.end_sessions()
    return {frames: median(rounds) for frames, rounds in times_ms.items()}


def report_relay(server: Served, footage: list[Footage], folder: Path) -> dict[str, str]:
    runs: dict[Mode, list[Relayed]] = {"lossless": [], "live": []}
    for clip in footage:
        with RtspCamera(folder, clip.video) as camera:
            for mode, own in runs.items():
                own.append(relay_once(server, camera.address, clip, mode))
            if clip is footage[0]:
                arguments = server, camera.address, clip.truth_xywh[0], folder
                passed_ms = relay_cpu_ms(*arguments)
                jpeg_ms = relay_cpu_ms(*arguments, "--encoding", "jpeg")
    live, frames = runs["live"], len(footage) * TRACKED_FRAMES
    camera_bytes = sum(run.camera_bytes for run in live)
    delays_ms = np.concatenate([run.delays_ms for run in live])
    rows = {
        f"Bytes sent, against the camera's own {camera_bytes / frames / 1000:.1f} kB a frame": (
            f"{sum(run.sent_bytes for run in live) / camera_bytes:.3f}×"
        ),
        "The relay's CPU time a frame, and with `--encoding jpeg`, ms": (
            f"{passed_ms:.2f}, {jpeg_ms:.2f} ({passed_ms / jpeg_ms:.2f}×)"
        ),
        "From a packet's arrival at the relay to its box at a watcher: median and p99, ms": (
            f"{np.median(delays_ms):.1f}, {np.percentile(delays_ms, 99):.1f}"
        ),
    }
    for mode, own in runs.items():
        skipped = f"{sum(run.skipped for run in own)} of {frames} frames skipped"
        aucs = fmean(run.auc for run in own), fmean(run.library_auc for run in own)
        rows[f"AUC in {mode} mode, with {skipped}, and the library's"] = "{:.4f}, {:.4f}".format(
            *aucs
        )
    return rows


def report_watchers(server: Served, footage: Footage) -> dict[str, str]:
    rows = {}
    for pace, paced in ((f"at {FPS} a second", True), ("flat out", False)):
        alone, *beside = frame_times_ms(server, footage, paced).values()
        name = f"A sender's frame {pace}, ms; added by {WATCHERS} watchers, and with pictures"
        rows[name] = f"{alone:.2f}; " + ", ".join(f"{ms / alone - 1:+.1%}" for ms in beside)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field", type=Path, default=CLIPS / "field", help="annotated clips")
    parser.add_argument("--watchers", action="store_true", help="instead: the cost of watchers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, serving(workers=1, preload="fused") as server:
        footage = camera_footage(options.field, Path(name), 1 if options.watchers else 3)
        if options.watchers:
            rows = report_watchers(server, footage[0])
        else:
            rows = report_relay(server, footage, Path(name))
    print("| 720p H.264 | |\n|---|--:|")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))


if __name__ == "__main__":
    main()
