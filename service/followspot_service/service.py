"""The parts of one server, and their start and end."""

import asyncio
import logging
from contextlib import closing

from followspot_protocol import TrackerList
from followspot_service.budget import Budget
from followspot_service.metrics import Metrics
from followspot_service.ownership.balancing import keep_balanced
from followspot_service.ownership.replica import Replica
from followspot_service.recordings.room import DiskRoom
from followspot_service.settings import ServerSettings
from followspot_service.stores import open_store
from followspot_service.watching.audiences import Audiences
from followspot_service.workers.messages import ListTrackers
from followspot_service.workers.pool import Pool

log = logging.getLogger(__name__)

_QUIET_START_S = 5.0


class Service:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.compiled, self.stopping = asyncio.Event(), asyncio.Event()
        self.disk = DiskRoom(settings.max_video_bytes)
        store = open_store(settings.store, settings.lease_s)
        self.budget = Budget(
            settings.max_memory_bytes, settings.total_history_bytes, lambda: store.unloaded_bytes
        )
        self.pool = Pool(settings, self.budget, self.metrics)
        self.replica = Replica(settings, store, self.pool, self.budget, self.metrics)
        self.audiences = Audiences(self.replica, self.budget)
        self._chores: list[asyncio.Task[None]] = []
        self._catalogue: TrackerList | None = None
        self._watch_capacity()

    async def start(self) -> None:
        """Returns once ready for work. Raises `WeightsError` if the weights are not usable."""
        notice = "compiling the trackers' kernels; later starts load them from the cache"
        slow = asyncio.get_running_loop().call_later(_QUIET_START_S, log.info, notice)
        try:
            await self.pool.start()
        finally:
            slow.cancel()
        replica = self.replica
        await replica.store.listen(replica.name, replica.answer)
        chores = (
            replica.keep_leases(),
            replica.tidy(),
            keep_balanced(self.pool, replica.held.values()),
        )
        self._chores = [*map(asyncio.create_task, chores)]
        self.compiled.set()

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await self.pool.stop()
        await self.replica.store.close()

    async def catalogue(self) -> TrackerList:
        """From a worker, as only workers load the trackers."""
        if self._catalogue is None:
            with closing(await self.pool.new_session()) as errand:
                self._catalogue = await errand.call(ListTrackers())
        return self._catalogue

    def _watch_capacity(self) -> None:
        watch, pool, held = self.metrics.watch, self.pool, self.replica.held.values()
        budget, histories = self.budget, self.replica.histories
        watch("sessions", "Sessions that this replica holds", lambda: len(held))
        watch("max_sessions", "The limit on sessions", lambda: self.settings.max_sessions)
        watch("streams", "Open streams", lambda: sum(bool(one.stream) for one in held))
        watch("watchers", "Open watchers' sockets", lambda: self.audiences.watchers)
        watch("targets", "Targets", lambda: sum(one.remote.summary.targets for one in held))
        watch(
            "lost_targets",
            "Targets whose status is lost",
            lambda: sum(one.remote.summary.lost_targets for one in held),
        )
        watch("history_bytes", "Recent frames kept for corrections", lambda: histories.total_bytes)
        watch(
            "memory_bytes",
            "Memory that is in use or spoken for, in all processes",
            lambda: budget.used_bytes + histories.total_bytes,
        )
        watch("max_memory_bytes", "The memory budget", lambda: budget.limit_bytes)
        watch("video_bytes", "Disk that pages' videos take", lambda: self.disk.used_bytes)
        watch("workers", "Processes that decode and track", lambda: len(pool.workers))
        watch("worker_busy_seconds_total", "Time that they worked", lambda: self.metrics.busy_s)
        watch(
            "load",
            "The recent wait for a worker over its limit; past 1, new sessions are refused",
            lambda: 1000 * pool.recent_wait_s() / self.settings.max_wait_ms,
        )
