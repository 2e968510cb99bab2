"""Memory over a long stream and many abandoned sessions: `benchmarks.service --soak`."""

import time

from websockets.sync.client import connect

from benchmarks.service_rig import Served, back_and_forth, serving, to_jpeg
from tests.scenes import moving_target

FRAMES, SESSIONS, SAMPLES = 100_000, 1_000, 5
IDLE_TIMEOUT_S = 1


def over_one_stream(server: Served, box: list[float], jpegs: list[bytes]) -> list[float]:
    sizes_mb = []
    with connect(server.open_stream(box), compression=None, proxy=None) as socket:
        for index in range(FRAMES):
            socket.send(back_and_forth(jpegs, index))
            assert '"result"' in socket.recv()
            if (index + 1) % (FRAMES // SAMPLES) == 0:
                sizes_mb.append(server.rss_mb())
    return sizes_mb


def over_abandoned_sessions(server: Served, box: list[float], jpegs: list[bytes]) -> list[float]:
    """Each tracks two frames and is never deleted. Memory is read once they have expired."""
    sizes_mb = []
    for _ in range(SAMPLES):
        for _ in range(SESSIONS // SAMPLES):
            with connect(server.open_stream(box), compression=None, proxy=None) as socket:
                for jpeg in jpegs[:2]:
                    socket.send(jpeg)
                    socket.recv()
        time.sleep(3 * IDLE_TIMEOUT_S)
        sizes_mb.append(server.rss_mb())
    return sizes_mb


def report() -> None:
    frames, boxes = moving_target(60, (640, 360))
    scene = list(boxes[0]), list(map(to_jpeg, frames))
    shares = " | ".join(f"{(index + 1) / SAMPLES:.0%}" for index in range(SAMPLES))
    print(f"| Resident MB after | {shares} |\n|---|{'--:|' * SAMPLES}")
    with serving(workers=2, idle_timeout_s=IDLE_TIMEOUT_S, preload="fused") as server:
        for name, measure in {
            f"{SESSIONS:,} abandoned sessions": over_abandoned_sessions,
            f"{FRAMES:,} frames of one stream": over_one_stream,
        }.items():
            sizes = " | ".join(f"{size_mb:.1f}" for size_mb in measure(server, *scene))
            print(f"| {name} | {sizes} |", flush=True)
