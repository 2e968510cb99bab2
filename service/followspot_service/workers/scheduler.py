"""In a worker: one thread, shared fairly. The session that has used the least time goes first."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from followspot_protocol import ProtocolError
from followspot_service.refusals import as_refusal
from followspot_service.sessions.steps import Borrow, Keep, Steps
from followspot_service.workers.host import Host
from followspot_service.workers.messages import (
    SCRATCH_BYTES,
    Append,
    Ask,
    Done,
    Drop,
    Refusal,
    Request,
    TakeFrames,
    Verdict,
)

_SLICE_S = 0.004
_BYTES_A_SECOND = 1e9
"""Roughly how fast borrowed memory gets filled."""


@dataclass(slots=True)
class _Job:
    """`advance_s` is time that was charged before it was used."""

    request: Request
    steps: Steps[Any]
    refusal: Refusal | None = None
    borrowed_bytes: int = SCRATCH_BYTES
    waited_s: float | None = None
    busy_s: float = 0.0
    advance_s: float = 0.0


class Scheduler:
    def __init__(self, host: Host, send: Callable[[Ask | Done], None]) -> None:
        self._host, self._send = host, send
        self._jobs: dict[int, _Job] = {}
        self._used_s: defaultdict[int, float] = defaultdict(float)
        self._ready: list[tuple[float, int, _Job]] = []
        self._arrivals = itertools.count()
        self._front_s = 0.0

    @property
    def has_work(self) -> bool:
        return bool(self._ready)

    def receive(self, message: Request | Append | Verdict) -> None:
        job = self._jobs.get(message.key)
        if isinstance(message, Request):
            job = _Job(message, self._host.perform(message.key, message.order))
            self._jobs[message.key] = job
            self._queue(job)
        elif job and isinstance(message, Verdict):
            job.refusal = message.refusal
            # A long step cannot be broken off, so it lets the short ones go before it.
            job.advance_s = job.borrowed_bytes / _BYTES_A_SECOND
            self._queue(job)
        elif job and isinstance(message, Append) and isinstance(job.request.order, TakeFrames):
            job.request.order.arrivals.append(message.arrival)

    def run_slice(self) -> None:
        _, _, job = heapq.heappop(self._ready)
        key, started = job.request.key, perf_counter()
        self._front_s = max(self._front_s, self._used_s[key])
        if job.waited_s is None:
            job.waited_s = started - job.request.sent_at
        need = value = refusal = None
        finished = True
        try:
            need = self._step(job, started + _SLICE_S)
            finished = False
        except StopIteration as stop:
            value = stop.value
        except Exception as error:
            refused = as_refusal(error)
            refusal = refused.code, refused.message
        spent_s = perf_counter() - started
        job.busy_s, job.advance_s = job.busy_s + spent_s, 0.0
        self._used_s[key] += spent_s
        if finished:
            self._finish(job, value, refusal)
        elif need:
            self._send(Ask(key, need))
        else:
            self._queue(job)

    def _step(self, job: _Job, until: float) -> Keep | Borrow | None:
        """Run until the time is up, or until a need that only the front can grant."""
        while True:
            refusal, job.refusal = job.refusal, None
            need = job.steps.throw(ProtocolError(*refusal)) if refusal else next(job.steps)
            if isinstance(need, Keep):
                return need
            if need is None:
                if perf_counter() > until:
                    return None
            elif need.size_bytes > job.borrowed_bytes:
                job.borrowed_bytes = need.size_bytes
                return need

    def _queue(self, job: _Job) -> None:
        key = job.request.key
        # Idle time earns no credit, or a returning session could shut the others out.
        self._used_s[key] = max(self._used_s[key], self._front_s)
        heapq.heappush(self._ready, (self._used_s[key] + job.advance_s, next(self._arrivals), job))

    def _finish(self, job: _Job, value: Any, refusal: Refusal | None) -> None:
        key, host = job.request.key, self._host
        del self._jobs[key]
        if isinstance(job.request.order, Drop):
            del self._used_s[key]
        times_s = job.waited_s or 0.0, job.busy_s
        self._send(Done(key, value, refusal, host.summary(key), host.take_tally(), *times_s))
