"""A fixed set of threads, shared fairly among sessions."""

import asyncio
import heapq
import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T")

Steps = Generator[None, None, T]
"""Work that yields wherever another session may take over its thread."""

_SLICE_S = 0.004
_LOAD_WINDOW_S = 1.0
_LOSSLESS_PATIENCE = 20
"""A file can wait this many times longer for a worker than a camera before it counts as load."""


def in_one_step(function: Callable[..., T], *arguments: Any) -> Steps[T]:
    yield from ()
    return function(*arguments)


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            if quota > 0:
                return min(cores or 1, math.ceil(quota / period))
    return cores or 1


@dataclass
class Share:
    """One session's claim on the workers. Whoever has used the least time goes first."""

    used_s: float = 0.0
    live: bool = False


@dataclass(slots=True)
class _Job:
    steps: Steps[Any]
    share: Share
    done: asyncio.Future[Any]
    queued_at: float = field(default_factory=perf_counter)


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self.busy_s = 0.0
        self._waiting: list[tuple[float, int, _Job]] = []
        self._arrivals = itertools.count()
        self._lock = threading.Lock()
        self._wake: SimpleQueue[bool] = SimpleQueue()
        self._front_s = 0.0
        self._recent_waits: deque[tuple[float, float]] = deque(maxlen=512)
        for index in range(count):
            threading.Thread(target=self._work, name=f"worker-{index}", daemon=True).start()

    def run(self, steps: Steps[T], share: Share | None = None) -> asyncio.Future[T]:
        job = _Job(steps, share or Share(), asyncio.get_running_loop().create_future())
        self._queue(job)
        return job.done

    def recent_wait_s(self) -> float:
        """The median wait for a worker in the last second: a burst does not raise it for long."""
        since = perf_counter() - _LOAD_WINDOW_S
        with self._lock:
            waits = sorted(wait for at, wait in self._recent_waits if at > since)
        return waits[len(waits) // 2] if len(waits) >= 8 else 0.0

    def stop(self) -> None:
        for _ in range(self.count):
            self._wake.put(False)

    def _queue(self, job: _Job) -> None:
        with self._lock:
            # Idle time earns no credit, or a returning session could shut the others out.
            job.share.used_s = max(job.share.used_s, self._front_s)
            heapq.heappush(self._waiting, (job.share.used_s, next(self._arrivals), job))
        self._wake.put(True)

    def _work(self) -> None:
        while self._wake.get():
            self._run_slice()

    def _run_slice(self) -> None:
        started = perf_counter()
        with self._lock:
            self._front_s, _, job = heapq.heappop(self._waiting)
            patience = 1 if job.share.live else _LOSSLESS_PATIENCE
            self._recent_waits.append((started, (started - job.queued_at) / patience))
        result = error = None
        finished = True
        try:
            next(job.steps)
            while not self._waiting or perf_counter() - started < _SLICE_S:
                next(job.steps)
            finished = False
        except StopIteration as stop:
            result = stop.value
        except Exception as raised:
            error = raised
        job.queued_at = perf_counter()
        with self._lock:
            job.share.used_s += job.queued_at - started
            self.busy_s += job.queued_at - started
        if not finished:
            self._queue(job)
            return
        with suppress(RuntimeError):  # the server stopped meanwhile, and its loop is closed
            job.done.get_loop().call_soon_threadsafe(_settle, job.done, result, error)


def _settle(done: asyncio.Future[Any], result: Any, error: Exception | None) -> None:
    if done.cancelled():
        return
    if error is None:
        done.set_result(result)
    else:
        done.set_exception(error)
