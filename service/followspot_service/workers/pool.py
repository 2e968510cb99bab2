"""In the front: starts the workers, measures them, and replaces those that die."""

import asyncio
import logging
from contextlib import closing, suppress
from time import perf_counter

import psutil

from followspot_protocol import ErrorCode, ProtocolError
from followspot_service.budget import Budget
from followspot_service.capacity import return_free_memory, usable_cores
from followspot_service.metrics import Metrics
from followspot_service.settings import MIB, ServerSettings
from followspot_service.workers.messages import SCRATCH_BYTES, ReturnMemory, WarmUp
from followspot_service.workers.process import WorkerLost, WorkerProcess
from followspot_service.workers.remote import RemoteSession, Worker

log = logging.getLogger(__name__)

_FRONT_BYTES = 80 * MIB
"""Not measured, as the front may be a thread of somebody else's program."""
_BUDGET_FOR_A_WORKER = 320 * MIB
"""With less, idle workers would take most of the budget."""
_LEAST_ROOM_BYTES = 16 * MIB
_WATCH_S = 0.5
_FROZEN_WATCHES = 20
_RETRY_PAUSE_S = 1.0
_REPLACEMENT_S = 30.0
_LOAD_WINDOW_S = 1.0


class Pool:
    """Attributes:
    count: how many workers there should be.
    workers: those that are ready.
    """

    def __init__(self, settings: ServerSettings, budget: Budget, metrics: Metrics) -> None:
        affordable = max(budget.limit_bytes // _BUDGET_FOR_A_WORKER, 1)
        self.count = settings.workers or min(usable_cores(), affordable)
        self.workers: list[Worker] = []
        self._settings, self._budget, self._metrics = settings, budget, metrics
        self._joined = asyncio.Event()
        self._tasks: list[asyncio.Task[object]] = []

    async def start(self) -> None:
        """Raises whatever keeps a worker from starting."""
        first = await self._launch()  # alone, so that the others find its kernels in the cache
        code_bytes = getattr(_system(first).memory_info(), "shared", 0)
        idle = _FRONT_BYTES + code_bytes + self.count * (first.idle_bytes + SCRATCH_BYTES)
        if (least := idle + _LEAST_ROOM_BYTES) > self._budget.limit_bytes:
            raise ValueError(
                f"a server with {self.count} worker(s) needs at least {least:,} bytes of memory, "
                f"and FOLLOWSPOT_MAX_MEMORY_BYTES is {self._budget.limit_bytes:,}"
            )
        self._budget.set_aside(idle)
        self._tasks = [asyncio.create_task(self._launch()) for _ in range(self.count - 1)]
        await asyncio.gather(*self._tasks)
        self._tasks = [asyncio.create_task(self._replace(worker)) for worker in self.workers]
        self._tasks.append(asyncio.create_task(self._watch()))

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for worker in self.workers:
            worker.process.stop()
        await asyncio.gather(*(worker.process.ended for worker in self.workers))

    def session_on(self, worker: Worker) -> RemoteSession:
        return RemoteSession(worker, self._budget, self._metrics)

    async def new_session(self) -> RemoteSession:
        """On the worker that has the fewest. What they will ask of it is not known yet."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_REPLACEMENT_S):
                while not (alive := [w for w in self.workers if not w.process.ended.done()]):
                    self._joined.clear()
                    await self._joined.wait()
            return self.session_on(min(alive, key=lambda worker: worker.open_sessions))
        raise ProtocolError(ErrorCode.NOT_READY, "the server has no worker that runs")

    def recent_wait_s(self) -> float:
        """At the least loaded worker, the last second's median: a burst does not raise it long."""
        since, medians = perf_counter() - _LOAD_WINDOW_S, []
        for worker in self.workers:
            waits = sorted(wait for at, wait in worker.recent_waits if at > since)
            medians.append(waits[len(waits) // 2] if len(waits) >= 8 else 0.0)
        return min(medians, default=0.0)

    async def _launch(self) -> Worker:
        worker = Worker(await WorkerProcess.start(self._settings))
        try:
            with closing(self.session_on(worker)) as errand:
                outcome = await errand.call(WarmUp())
            if isinstance(outcome, Exception):
                raise outcome
            worker.system_process = psutil.Process(outcome)
            worker.idle_bytes = _private_bytes(worker)
        except BaseException as error:
            status = worker.process.stop()
            if isinstance(error, WorkerLost | psutil.Error):
                raise OSError(f"a worker process ended as it started: status {status}") from None
            raise
        self.workers.append(worker)
        self._joined.set()
        return worker

    async def _replace(self, worker: Worker) -> None:
        while True:
            await asyncio.shield(worker.process.ended)
            self.workers.remove(worker)
            self._metrics.events["workers_lost"] += 1
            log.error("a worker died", extra={"status": worker.process.stop()})
            while True:
                try:
                    worker = await self._launch()
                    break
                except Exception as error:
                    log.error("a worker cannot be started", extra={"cause": str(error)})
                    await asyncio.sleep(_RETRY_PAUSE_S)

    async def _watch(self) -> None:
        stillness: dict[Worker, tuple[float, int]] = {}
        while True:
            await asyncio.sleep(_WATCH_S)
            # Memory that was given back is slow to take again, so only when it may be wanted.
            if 2 * self._budget.used_bytes + self._budget.history_bytes > self._budget.limit_bytes:
                return_free_memory()
                for worker in self.workers:
                    worker.process.send(ReturnMemory())
            unforeseen, before, stillness = -self._budget.scratch_bytes, stillness, {}
            for worker in self.workers:
                with suppress(psutil.Error):  # it has just died
                    unforeseen += _unforeseen_bytes(worker)
                    stillness[worker] = _kill_if_frozen(worker, *before.get(worker, (0.0, 0)))
            self._budget.unforeseen_bytes = max(unforeseen, 0)


def _system(worker: Worker) -> psutil.Process:
    assert worker.system_process
    return worker.system_process


def _private_bytes(worker: Worker) -> int:
    memory = _system(worker).memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def _unforeseen_bytes(worker: Worker) -> int:
    lent = sum(one.summary.size_bytes + one.summary.history_bytes for one in worker.sessions)
    return max(_private_bytes(worker) - worker.idle_bytes - SCRATCH_BYTES - lent, 0)


def _kill_if_frozen(worker: Worker, cpu_before_s: float, watches: int) -> tuple[float, int]:
    """Gives its CPU time, and for how many watches it has had work and done next to none."""
    cpu_s = sum(_system(worker).cpu_times()[:2])
    has_work = any(session.awaits_worker for session in worker.sessions)
    watches = watches + 1 if has_work and cpu_s == cpu_before_s else 0
    if watches >= _FROZEN_WATCHES:
        _system(worker).kill()
    return cpu_s, watches
