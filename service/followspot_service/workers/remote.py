"""In the front: a session that lives in a worker."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import psutil

from followspot_protocol import ProtocolError
from followspot_service.budget import Budget, Loan, Priority
from followspot_service.metrics import Metrics
from followspot_service.refusals import as_refusal
from followspot_service.sessions.reports import Summary
from followspot_service.sessions.steps import Keep, Need
from followspot_service.workers import messages
from followspot_service.workers.messages import Append, Arrival, Ask, Done, Request, Verdict
from followspot_service.workers.process import WorkerLost, WorkerProcess

_LOSSLESS_PATIENCE = 20
"""A file can wait this many times longer for a worker than a camera before it counts as load."""
_SAVING = (messages.Save, messages.Export, messages.Extract)
_keys = itertools.count()


@dataclass(eq=False)
class Worker:
    """Attributes:
    system_process, idle_bytes: known once it has warmed up.
    recent_waits: when each recent request was done, and how long it had waited.
    """

    process: WorkerProcess
    system_process: psutil.Process | None = None
    idle_bytes: int = 0
    sessions: set["RemoteSession"] = field(default_factory=set)
    recent_waits: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=512))

    @property
    def open_sessions(self) -> int:
        """A closed one stays in `sessions` until the worker says that it has dropped it."""
        return sum(not session.closed for session in self.sessions)


class RemoteSession:
    """Takes one `call` at a time.

    Attributes:
        summary: as of the latest call.
        on_lost: called if its worker dies.
        claimed_s: for how long it has had work at its worker, waiting or running.
    """

    def __init__(self, worker: Worker, budget: Budget, metrics: Metrics) -> None:
        self.worker, self._budget, self._metrics = worker, budget, metrics
        self.summary = Summary()
        self.live = False
        self.claimed_s = 0.0
        self.on_lost: Callable[[], None] = lambda: None
        self._key = next(_keys)
        self._loan = budget.loan()
        self._scratch = self._own_scratch = budget.scratch()
        self._order: messages.Order | None = None
        self._done: asyncio.Future[Any] | None = None
        self._deciding: asyncio.Task[None] | None = None
        self._closed = worker.process.ended.done()
        if not self._closed:
            worker.sessions.add(self)
            worker.process.residents[self._key] = self

    @property
    def closed(self) -> bool:
        return self._closed

    @property
    def awaits_worker(self) -> bool:
        return self._order is not None and self._deciding is None

    def call(self, order: messages.Order, scratch: Loan | None = None) -> asyncio.Future[Any]:
        """Memory that the work borrows stays in `scratch`, for a caller that holds on to it."""
        if self._closed:
            raise WorkerLost
        assert self._order is None
        self._done = asyncio.get_running_loop().create_future()
        self._scratch = scratch or self._own_scratch
        self._send(order)
        return self._done

    async def reserve(self, size_bytes: int) -> None:
        """Before a `Load`."""
        await self._budget.admit(self._loan, size_bytes, Priority.RESUMING)

    def append(self, arrival: Arrival | None) -> None:
        self.worker.process.send(Append(self._key, arrival))

    def close(self) -> None:
        self._loan.set(0)
        if not self._closed:
            self._closed = True
            if self._order is None:
                self._send(messages.Drop())

    def receive(self, message: Ask | Done) -> None:
        if isinstance(message, Ask):
            self._deciding = asyncio.create_task(self._decide(message.need))
            return
        order, self._order, self.summary = self._order, None, message.summary
        self._own_scratch.set(0)
        self._loan.set(0 if self._closed else self.summary.size_bytes)
        self._metrics.add(message.tally, message.busy_s)
        self.claimed_s += message.waited_s + message.busy_s
        patience = 1 if self.live else _LOSSLESS_PATIENCE
        self.worker.recent_waits.append((perf_counter(), message.waited_s / patience))
        self._finish(message.value, message.refusal and ProtocolError(*message.refusal))
        if isinstance(order, messages.Drop):
            self._leave()
        elif self._closed:
            self._send(messages.Drop())

    def lose_worker(self) -> None:
        self._closed = True
        if self._deciding:
            self._deciding.cancel()
        self._own_scratch.set(0)
        self._loan.set(0)
        self._leave()
        self._finish(None, WorkerLost())
        self.on_lost()

    def _send(self, order: messages.Order) -> None:
        self._order = order
        self.worker.process.send(Request(self._key, order, perf_counter()))

    def _finish(self, value: Any, error: Exception | None) -> None:
        done, self._done = self._done, None
        if done and not done.cancelled():
            done.set_exception(error) if error else done.set_result(value)

    def _leave(self) -> None:
        self.worker.sessions.discard(self)
        del self.worker.process.residents[self._key]

    async def _decide(self, need: Need) -> None:
        refusal = None
        try:
            if isinstance(need, Keep):
                resuming = isinstance(self._order, messages.Load)
                priority = Priority.RESUMING if resuming else Priority.NEW
                await self._budget.admit(self._loan, need.size_bytes, priority)
            else:
                essential = isinstance(self._order, _SAVING)
                await self._budget.borrow(self._scratch, need.size_bytes, essential=essential)
        except Exception as error:
            refused = as_refusal(error)
            refusal = refused.code, refused.message
        self._deciding = None
        self.worker.process.send(Verdict(self._key, refusal))
