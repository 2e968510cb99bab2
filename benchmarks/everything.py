"""Every feature through every interface, on generated inputs that nothing was tuned on."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from websockets.sync.client import connect as open_socket

import followspot
from benchmarks import contenders
from benchmarks.service_rig import Served, back_and_forth, http, serving, to_jpeg
from benchmarks.tables import print_table
from followspot import Box
from followspot_client import connect
from tests.client.media import write_video
from tests.scenes import backdrop, moving_target, paste
from tests.service.wire import raw

SCENES = {
    "320×240, 8 px box": ((320, 240), (100, 100, 8, 8)),
    "640×480, 60 px": ((640, 480), (200, 200, 60, 60)),
    "720p, 100 px": ((1280, 720), (500, 300, 100, 100)),
    "720p, 600×8": ((1280, 720), (300, 300, 600, 8)),
    "4K, 100 px": ((3840, 2160), (1500, 900, 100, 100)),
    "4K, nearly all": ((3840, 2160), (20, 20, 3700, 2050)),
}
STREAMED = ("320×240, 8 px box", "720p, 100 px", "4K, 100 px")
FOLLOWSPOT = (sys.executable, "-m", "followspot_cli")
Row = list[object]


def scene(name: str, count: int) -> tuple[list[np.ndarray], list[float]]:
    size_wh, box = SCENES[name]
    return moving_target(count, size_wh, box, (1, 1))[0], list(box)


def median_ms(call: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start_s)
    return 1000 * median(seconds)


def library(options: argparse.Namespace) -> None:
    timers = contenders.timers(options, presets=True)

    def rows() -> Iterator[Row]:
        for name in SCENES:
            frames, box = scene(name, 16)
            # Past the first second, in which `fused` also looks around for look-alikes.
            there_and_back = [back_and_forth(frames, index) for index in range(60)]
            yield [name, *(update_ms(n, t, there_and_back, box) for n, t in timers.items())]
        frames, box = scene("720p, 100 px", 16)
        gone = frames + [backdrop((1280, 720))] * 44
        yield ["720p, lost", *(update_ms(n, t, gone, box) for n, t in timers.items())]

    def update_ms(name, timer, frames, box) -> str:
        if name in ("CSRT", "Nano") or name.endswith(("paper", "asla")):
            frames = frames[:3] + frames[-9:] if frames[-1] is frames[-2] else frames[:12]
        try:
            return f"{1000 * timer(frames, box)[len(frames) // 2 :].mean():.1f}"
        except subprocess.CalledProcessError as failure:
            if b"cv2.error" not in failure.stderr:
                raise
            return "fails"

    print_table(["`update`, ms", *timers], rows())
    makers = contenders.makers(options.weights, presets=True)
    columns = [lifecycle(make(), options.weights) for make in makers.values()]
    print_table(
        ["720p", *makers], ([key, *(f"{c[key]:.1f}" for c in columns)] for key in columns[0])
    )


def lifecycle(tracker: followspot.Tracker, weights: str | None) -> dict[str, float]:
    frames, box = scene("720p, 100 px", 1)
    init_ms = median_ms(lambda: tracker.init(frames[0], box), 5)
    data = tracker.snapshot()
    return {
        "`init`, ms": init_ms,
        "`snapshot`, ms": median_ms(tracker.snapshot, 9),
        "`restore`, ms": median_ms(lambda: followspot.restore(data, weights=weights), 9),
        "Snapshot, kB": len(data) / 1000,
    }


def per_frame_ms(send: Callable[[object], object], messages: list, count: int) -> float:
    send(messages[0])
    start_s = time.perf_counter()
    for index in range(1, count + 1):
        send(back_and_forth(messages, index))
    return 1000 * (time.perf_counter() - start_s) / count


def interfaces(served: Served) -> None:
    def rows() -> Iterator[Row]:
        for name in STREAMED:
            frames, box = scene(name, 4)
            count = 12 if name.startswith("4K") else 90
            encoded = {
                "JPEG": [to_jpeg(frame) for frame in frames],
                "PNG": [cv2.imencode(".png", frame)[1].tobytes() for frame in frames],
                "raw": [raw(frame) for frame in frames],
            }
            for encoding, messages in encoded.items():
                given = frames if encoding == "raw" else messages
                times = (
                    rest_ms(box, messages, count),
                    socket_ms(box, messages, count),
                    client_ms(box, given, count),
                )
                yield [f"{name}, {encoding}", *(f"{ms:.1f}" for ms in times)]
                served.end_sessions()

    def rest_ms(box, messages, count) -> float:
        served.open_stream(box)
        url = f"{served.url}/sessions/{served.session_ids[-1]}/frames"
        return per_frame_ms(lambda m: http.post(url, content=m).raise_for_status(), messages, count)

    def socket_ms(box, messages, count) -> float:
        with open_socket(served.open_stream(box), max_size=None, compression=None) as socket:
            return per_frame_ms(lambda message: ask(socket, message), messages, count)

    def client_ms(box, frames, count) -> float:
        with connect(served.url, box) as session:
            return per_frame_ms(session.update, frames, count)

    print_table(["One frame there and back, ms", "REST", "Socket", "Client"], rows())


def ask(socket, message: bytes) -> None:
    socket.send(message)
    check(socket.recv())


def check(reply: str) -> None:
    assert json.loads(reply)["type"] == "result", reply


def crowds(served: Served) -> None:
    def targets_ms(count: int) -> float:
        boxes = [Box(60 + 150 * (i % 8), 20 + 85 * (i // 8), 50, 50) for i in range(count)]
        frames = [backdrop((1280, 720))] * 4
        for seed, box in enumerate(boxes):
            frames = [
                paste(frame, box.moved(step, 0), seed + 2) for step, frame in enumerate(frames)
            ]
        with connect(served.url, targets=[{"box": box} for box in boxes]) as session:
            return per_frame_ms(session.update, [to_jpeg(frame) for frame in frames], 60)

    def sessions_ms(count: int) -> float:
        frames, box = scene("720p, 100 px", 4)
        with ExitStack() as stack:
            sockets = [
                stack.enter_context(open_socket(served.open_stream(box), compression=None))
                for _ in range(count)
            ]

            def send_to_all(message: bytes) -> None:
                for socket in sockets:
                    socket.send(message)
                for socket in sockets:
                    check(socket.recv())

            elapsed_ms = per_frame_ms(send_to_all, [to_jpeg(frame) for frame in frames], 30)
        served.end_sessions()
        return elapsed_ms

    rows = [[f"{n} in a session", targets_ms(n) / n] for n in (1, 8, 64)]
    rows += [[f"{n} sessions of one", sessions_ms(n) / n] for n in (1, 10, 100)]
    print_table(
        ["Targets, 720p JPEG", "ms a target and frame"], ([n, f"{ms:.2f}"] for n, ms in rows)
    )


def commands(served: Served, folder: Path) -> None:
    frames, box = scene("720p, 100 px", 150)
    video = folder / "clips" / "scene.mp4"
    video.parent.mkdir()
    write_video(video, frames)
    np.savetxt(video.with_suffix(".txt"), [Box(*box).moved(i, i) for i in range(150)], "%d", ",")
    source = (video, "--box", ",".join(map(str, box)), "--out", folder / "boxes.csv")
    lines = {
        "`import followspot`": (sys.executable, "-c", "import followspot"),
        "`import followspot_client`": (
            sys.executable,
            "-c",
            "from followspot_client import connect",
        ),
        "`followspot --help`": (*FOLLOWSPOT, "--help"),
        "`track`, 150 frames of 720p": (*FOLLOWSPOT, "track", *source),
        "`track --render`": (*FOLLOWSPOT, "track", *source, "--render", folder / "out.mp4"),
        "`stream`": (*FOLLOWSPOT, "stream", *source, "--url", served.url),
        "`eval`": (*FOLLOWSPOT, "eval", video.parent),
        "`eval --report`": (*FOLLOWSPOT, "eval", video.parent, "--report", folder / "report"),
    }

    def run_s(line) -> float:
        return median_ms(lambda: subprocess.run(line, check=True, capture_output=True), 1) / 1000

    def ready_s() -> float:
        start_s = time.perf_counter()
        with serving():
            return time.perf_counter() - start_s

    rows = [[name, run_s(line)] for name, line in lines.items()]
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    rows += [
        ["`serve` until ready, first time", ready_s()],
        ["`serve` until ready, cached", ready_s()],
    ]
    del os.environ["NUMBA_CACHE_DIR"]
    print_table(["Command, start-up included", "s"], ([name, f"{s:.2f}"] for name, s in rows))


def main() -> None:
    parts = ("library", "interfaces", "crowds", "commands")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    contenders.add_options(parser)
    options = parser.parse_args()
    chosen = options.only or parts
    os.environ.pop("FOLLOWSPOT_WEIGHTS", None)
    contenders.use_one_core()
    if "library" in chosen:
        library(options)
    with serving() as served, tempfile.TemporaryDirectory() as folder:
        if "interfaces" in chosen:
            interfaces(served)
        if "crowds" in chosen:
            crowds(served)
        if "commands" in chosen:
            commands(served, Path(folder))


if __name__ == "__main__":
    main()
