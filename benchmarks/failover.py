"""How long a stream pauses when its replica goes, and what checkpoints cost."""

import argparse
import itertools
import signal
import statistics
import tempfile
import time
from pathlib import Path

import psutil
import valkey

from followspot_client import connect
from tests.cluster.feeds import Feed, streaming
from tests.cluster.stack import Replica, Stack, running_stack
from tests.programs import Process, free_port

ENDINGS = {
    "Clean stop (SIGTERM)": signal.SIGTERM,
    "Crash (SIGKILL)": signal.SIGKILL,
    "Freeze (SIGSTOP)": signal.SIGSTOP,
}
HD_WH = (1280, 720)
FLAT_OUT_FRAMES = 1024
CAMERAS, CAMERA_FRAMES = 4, 240


def pause_s(stack: Stack, ending: signal.Signals, frames_before: int) -> float:
    """The longest wait between two new results, which includes resending and tracking again."""
    feed = Feed("fused", 0, HD_WH)
    with streaming(stack.url, [feed]) as advance:
        advance(frames_before)
        owner = stack.busiest()
        since = len(feed.answered_at) - 1
        owner.send(ending)
        advance(20)
    if ending is not signal.SIGSTOP:
        owner.child.wait()
    stack.heal()
    assert feed.session.reconnects, "the stream never moved"
    return max(b - a for a, b in itertools.pairwise(feed.answered_at[since:]))


def report_pauses(stack: Stack, rounds: int) -> None:
    print(f"| The owner's end, {rounds} times each | Median pause, s | Longest, s |\n|---|--:|--:|")
    for name, ending in ENDINGS.items():
        # Spread over the time between two checkpoints, up to just before the next.
        moments = [round(55 * (index + 1) / rounds) for index in range(rounds)]
        pauses = [pause_s(stack, ending, frames_before) for frames_before in moments]
        print(f"| {name} | {statistics.median(pauses):.2f} | {max(pauses):.2f} |", flush=True)


def flat_out_rate_hz(url: str, feed: Feed) -> float:
    frames = itertools.islice(itertools.cycle(feed.jpegs), FLAT_OUT_FRAMES)
    with connect(url, **feed.options) as session:
        start = time.perf_counter()
        return sum(1 for _ in session.track(frames)) / (time.perf_counter() - start)


def cpu_s(processes: list[Process]) -> float:
    parents = [psutil.Process(each.child.pid) for each in processes]
    return sum(sum(one.cpu_times()[:2]) for top in parents for one in (top, *top.children()))


def camera_cpu_ms(url: str, processes: list[Process]) -> float:
    """For each frame at a camera's pace, where checkpoints come most often."""
    feeds = [Feed("fused", seed, HD_WH) for seed in range(CAMERAS)]
    with streaming(url, feeds) as advance:
        advance(5)
        start_s, start_count = cpu_s(processes), sum(len(feed.answers) for feed in feeds)
        advance(CAMERA_FRAMES)
        count = sum(len(feed.answers) for feed in feeds) - start_count
        return 1000 * (cpu_s(processes) - start_s) / count


def bytes_written(stack: Stack) -> int:
    with valkey.Valkey("127.0.0.1", stack.store.port) as client:
        return client.info("stats")["total_net_input_bytes"]


def report_cost(stack: Stack, alone: Replica, rounds: int) -> None:
    stored, feed = stack.replicas[0], Feed("fused", 0, HD_WH)
    pairs = [[flat_out_rate_hz(r.url, feed) for r in (alone, stored)] for _ in range(rounds)]
    memory_hz, valkey_hz = map(statistics.median, zip(*pairs, strict=True))
    memory_ms = camera_cpu_ms(alone.url, [alone])
    before = bytes_written(stack)
    valkey_ms = camera_cpu_ms(stored.url, [stored, stack.store])
    kb_a_frame = (bytes_written(stack) - before) / (1000 * CAMERAS * CAMERA_FRAMES)
    print("\n| One replica, 720p JPEGs, `fused` | In memory | With Valkey | Cost |")
    print("|---|--:|--:|--:|")
    print(
        f"| Frames a second, one stream flat out | {memory_hz:.0f} | {valkey_hz:.0f} "
        f"| {1 - valkey_hz / memory_hz:.1%} |\n"
        f"| CPU ms a frame, Valkey's included, {CAMERAS} cameras | {memory_ms:.2f} "
        f"| {valkey_ms:.2f} | {valkey_ms / memory_ms - 1:.1%} |\n"
        f"| kB written to Valkey for each camera frame | | {kb_a_frame:.1f} | |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name, running_stack(Path(name), ["fused"]) as stack:
        report_pauses(stack, rounds)
        alone = Replica(Path(name), "127.0.0.1", free_port(), "memory", ["fused"])
        try:
            alone.start()
            report_cost(stack, alone, 2 * rounds + 1)
        finally:
            alone.stop()


if __name__ == "__main__":
    main()
