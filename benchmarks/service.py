"""The service under load on 720p JPEGs, beside a plain FastAPI loop with CSRT."""

import argparse
import asyncio
import json
import math
import os
import socket as sockets
import time
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import cv2
import numpy as np
import uvloop
import websockets
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect
from websockets.uri import parse_uri

from benchmarks import service_budget, service_memory, service_windows
from benchmarks.service_rig import Footage, Served, back_and_forth, footage_720p, serving, to_jpeg
from followspot_client.windows import cut_window
from followspot_protocol import FrameHeader, ResultReply, parse_reply
from followspot_service.capacity import usable_cores
from tests.scenes import CLIPS, moving_target

CAMERA_FPS = 30
LIVE_S, LIVE_SETTLING_S = 10, 2
COST_ROUNDS, FLAT_OUT_ROUNDS, SMALL_FRAMES = 5, 6, 2000
BASELINE, WHOLE = "FastAPI loop with CSRT", "Whole frames"
SOCKET = {"compression": None, "proxy": None, "max_queue": None}


class Cost(NamedTuple):
    """For each frame after the first: the server's CPU time, and the stages that it reported."""

    cpu_ms: float
    decode_ms: float
    track_ms: float
    kilobytes: float


def cost_of(server: Served, url: str, clip: Footage) -> Cost:
    """One frame at a time, so that the stages' wall-clock times overlap with nothing."""
    (first, *rest), replies = clip.jpegs, []
    with connect(url, **SOCKET) as socket:
        socket.send(first)
        socket.recv()
        before_s = server.cpu_s()
        for message in rest:
            socket.send(message)
            replies.append(json.loads(socket.recv()))
        cpu_s = server.cpu_s() - before_s
    server.end_sessions()
    decode_ms, track_ms = (
        np.mean([reply.get("timing_ms", {}).get(stage, math.nan) for reply in replies])
        for stage in ("decode", "track")
    )
    return Cost(1000 * cpu_s / len(rest), decode_ms, track_ms, np.mean([*map(len, rest)]) / 1000)


def compare_costs(server: Served, footage: list[Footage], peer: Served | None) -> dict[str, Cost]:
    """Means over all rounds. They take turns on each clip, as a shared machine's speed drifts."""
    runs, windows = defaultdict(list), [as_windows(server, clip) for clip in footage]
    for clip, windowed in [*zip(footage, windows, strict=True)] * COST_ROUNDS:
        if peer:
            url = f"{peer.url.replace('http', 'ws', 1)}/stream?box={quote(json.dumps(clip.box))}"
            runs[BASELINE].append(cost_of(peer, url, clip))
        for name, sent in ((WHOLE, clip), ("Windows", windowed)):
            runs[name].append(cost_of(server, server.open_stream(clip.box), sent))
    return {name: Cost(*np.mean(costs, axis=0)) for name, costs in runs.items()}


def as_windows(server: Served, clip: Footage) -> Footage:
    """What the client sends when it streams windows. Tracking is repeatable, so they replay."""
    messages, guide = [], None
    with connect(server.open_stream(clip.box), **SOCKET) as socket:
        for jpeg in clip.jpegs:
            pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
            cut = guide and cut_window(pixels, guide, 1, None)
            messages.append(FrameHeader(window=cut[1]).pack() + to_jpeg(cut[0]) if cut else jpeg)
            socket.send(messages[-1])
            guide = parse_reply(socket.recv())
            assert isinstance(guide, ResultReply), guide
    return Footage(clip.box, messages)


async def camera(url: str, clip: Footage, start_s: float) -> list[float | None]:
    """From capture to reply for each frame, or None where it was skipped."""
    times_s = start_s + np.arange(LIVE_S * CAMERA_FPS) / CAMERA_FPS
    async with websockets.connect(url, **SOCKET) as socket:

        async def send() -> None:
            for index, at_s in enumerate(times_s):
                await asyncio.sleep(at_s - time.perf_counter())
                header = FrameHeader(timestamp_s=at_s).pack()
                await socket.send(header + back_and_forth(clip.jpegs, index))

        sending, delays_s = asyncio.create_task(send()), []
        for at_s in times_s:
            tracked = json.loads(await socket.recv())["type"] == "result"
            delays_s.append(time.perf_counter() - at_s if tracked else None)
        await sending
    return delays_s[LIVE_SETTLING_S * CAMERA_FPS :]


async def live_delays(server: Served, footage: list[Footage], count: int) -> list[float | None]:
    clips = [footage[index % len(footage)] for index in range(count)]
    urls = [server.open_stream(clip.box, "live") for clip in clips]
    starts_s = time.perf_counter() + 0.5 + np.arange(count) / count / CAMERA_FPS
    cameras = await asyncio.gather(*map(camera, urls, clips, starts_s))
    return [delay_s for delays_s in cameras for delay_s in delays_s]


class Throughput(NamedTuple):
    """With six streams at once. The times are CPU time for each frame."""

    frames_hz: float
    sender_cores: float
    front_ms: float
    worker_ms: float


async def flat_out(server: Served, footage: list[Footage]) -> Throughput:
    async def feed(clip: Footage) -> int:
        async with websockets.connect(server.open_stream(clip.box), **SOCKET) as socket:
            count = FLAT_OUT_ROUNDS * len(clip.jpegs)
            for index in range(count + 2):  # two frames ahead of the replies
                if index < count:
                    await socket.send(back_and_forth(clip.jpegs, index))
                if index >= 2:
                    await socket.recv()
            return count

    def clocks_s() -> np.ndarray:
        return np.array(
            [time.perf_counter(), time.process_time(), server.front_cpu_s(), server.cpu_s()]
        )

    before = clocks_s()
    frames = sum(await asyncio.gather(*map(feed, (footage * 6)[:6])))
    wall_s, sender_s, front_s, all_s = clocks_s() - before
    server.end_sessions()
    costs_ms = 1000 * front_s / frames, 1000 * (all_s - front_s) / frames
    return Throughput(frames / wall_s, sender_s / wall_s, *costs_ms)


def front_alone_ms(server: Served, footage: list[Footage]) -> float:
    """Frames under one number are answered without being tracked, which keeps the front busy."""
    numbered = FrameHeader(frame=0).pack()
    repeats = [Footage(clip.box, [numbered + jpeg for jpeg in clip.jpegs]) for clip in footage]
    return uvloop.run(flat_out(server, repeats)).front_ms


def small_frame_overhead_ms(server: Served) -> float:
    """The median time there and back, less decoding and tracking, by a client that adds little."""
    frames, boxes = moving_target(60)
    wires = [Frame(Opcode.BINARY, to_jpeg(frame)).serialize(mask=True) for frame in frames]
    address = parse_uri(server.open_stream(list(boxes[0])))
    client, overheads_ms = ClientProtocol(address), []
    with sockets.create_connection((address.host, address.port)) as connection:
        connection.setsockopt(sockets.IPPROTO_TCP, sockets.TCP_NODELAY, 1)

        def exchange(wire: bytes) -> tuple[float, Any]:
            sent_s = time.perf_counter()
            connection.sendall(wire)
            while True:
                data, elapsed_s = connection.recv(2**16), time.perf_counter() - sent_s
                client.receive_data(data)
                for event in client.events_received():
                    if getattr(event, "opcode", None) is not Opcode.PING:
                        return 1000 * elapsed_s, event

        client.send_request(client.connect())
        exchange(b"".join(client.data_to_send()))
        for index in range(SMALL_FRAMES):
            elapsed_ms, reply = exchange(back_and_forth(wires, index))
            timing_ms = json.loads(reply.data)["timing_ms"]
            overheads_ms.append(elapsed_ms - timing_ms["decode"] - timing_ms["track"])
    return float(np.median(overheads_ms))


def report_costs(costs: dict[str, Cost]) -> None:
    print("| 720p JPEGs | Frames/s a core | × baseline | Decode, ms | Track, ms | Own, ms | kB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, cost in costs.items():
        own_ms = cost.cpu_ms - cost.decode_ms - cost.track_ms
        ratio = costs[BASELINE].cpu_ms / cost.cpu_ms if BASELINE in costs else math.nan
        cells = f"{1000 / cost.cpu_ms:.0f} | {ratio:.1f} | {cost.decode_ms:.2f} | "
        cells += f"{cost.track_ms:.2f} | {own_ms:.2f} | {cost.kilobytes:.1f}"
        print(f"| {name} | {cells.replace('nan', '')} |", flush=True)


def report_load(footage: list[Footage], peer_python: str | None) -> None:
    baseline = str(Path(__file__).with_name("service_baseline.py"))
    with serving(workers=1) as server:
        with serving(peer_python, baseline) if peer_python else nullcontext() as peer:
            costs = compare_costs(server, footage, peer)
        report_costs(costs)
        overhead_ms = small_frame_overhead_ms(server)
        cameras = math.ceil(2 * 1000 / costs[WHOLE].cpu_ms / CAMERA_FPS)
        delays_s = uvloop.run(live_delays(server, footage, cameras))
        server.end_sessions()
        for thread in (thread for process in server.processes for thread in process.threads()):
            os.sched_setaffinity(thread.id, {max(os.sched_getaffinity(0))})
        one = uvloop.run(flat_out(server, footage))
    started_s = time.perf_counter()
    with serving(workers=2) as server:
        ready_s = time.perf_counter() - started_s
        two = uvloop.run(flat_out(server, footage))
        alone_ms = front_alone_ms(server, footage)
    tracked = np.array([delay_s for delay_s in delays_s if delay_s is not None]) * CAMERA_FPS
    left = min(usable_cores() - two.sender_cores, 2)
    gain = two.frames_hz / one.frames_hz
    rows = {
        f"{cameras} live cameras on one worker: median and p99 delay, in frame intervals": (
            f"{np.median(tracked):.2f}, {np.percentile(tracked, 99):.2f}"
        ),
        "Frames that they had skipped": f"{1 - len(tracked) / len(delays_s):.0%}",
        "One 320×240 JPEG there and back, beyond decoding and tracking, ms": f"{overhead_ms:.2f}",
        "Six lossless streams, the whole server on one core, frames/s": f"{one.frames_hz:.0f}",
        f"On two workers, with {left:.2f} cores left by the sender": (
            f"{two.frames_hz:.0f} ({gain:.2f}×)"
        ),
        "Two cores against one, the sender's share accounted for": f"{gain * 2 / left:.2f}×",
        "CPU time a frame in the front, and in a worker, ms": (
            f"{two.front_ms:.2f}, {two.worker_ms:.2f}"
        ),
        "In the front when it is kept busy, without checkpoints, ms": f"{alone_ms:.2f}",
        "So, workers that one front can feed": (
            f"{two.worker_ms / two.front_ms:.0f} to {two.worker_ms / alone_ms:.0f}"
        ),
        "From launch to ready with cached kernels, s": f"{ready_s:.2f}",
    }
    print("\n| Under load | |\n|---|--:|")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="an interpreter with OpenCV contrib and FastAPI")
    parser.add_argument("--field", type=Path, default=CLIPS / "field", help="annotated clips")
    parser.add_argument("--frames", type=int, default=120, help="of each clip")
    parser.add_argument("--windows", action="store_true", help="instead: bytes and AUC of windows")
    parser.add_argument("--soak", action="store_true", help="instead: memory over a long run")
    parser.add_argument("--budget", action="store_true", help="instead: peak memory in overload")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if options.windows:
        service_windows.report(options.field)
    elif options.budget:
        service_budget.report()
    elif options.soak:
        service_memory.report()
    else:
        report_load(footage_720p(options.field, options.frames), options.peer_python)


if __name__ == "__main__":
    main()
