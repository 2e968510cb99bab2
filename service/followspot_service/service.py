"""The parts of one server, and their start and end."""

import asyncio
import inspect
import logging
from functools import cached_property
from importlib import import_module

import cv2
from threadpoolctl import threadpool_limits

import followspot
from followspot_protocol import TrackerInfo, TrackerList
from followspot_service.metrics import Metrics
from followspot_service.ownership.replica import Replica
from followspot_service.settings import ServerSettings
from followspot_service.stores import open_store
from followspot_service.workers import Workers, in_one_step, usable_cores

log = logging.getLogger(__name__)

_QUIET_START_S = 2.0


class Service:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.compiled = asyncio.Event()
        store = open_store(settings.store, settings.lease_s)
        self.workers = Workers(settings.workers or usable_cores())
        self.replica = Replica(settings, store, self.workers, self.metrics)
        self._chores: list[asyncio.Task[None]] = []
        self._watch_capacity()

    async def start(self) -> None:
        """Returns once ready for work. Raises `WeightsError` if the weights are not usable."""
        compiling = self.workers.run(in_one_step(self._compile))
        await self.replica.store.listen(self.replica.name, self.replica.answer)
        if not (await asyncio.wait([compiling], timeout=_QUIET_START_S))[0]:
            log.info("compiling the trackers' kernels; later starts load them from the cache")
        await compiling
        self._chores = [
            *map(asyncio.create_task, (self.replica.keep_leases(), self.replica.tidy()))
        ]
        self.compiled.set()

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await self.replica.store.close()
        self.workers.stop()

    @cached_property
    def catalogue(self) -> TrackerList:
        trackers = [
            followspot.create(name, weights=self.settings.weights) for name in followspot.TRACKERS
        ]
        return TrackerList(
            default=followspot.DEFAULT_TRACKER,
            trackers=[
                TrackerInfo(
                    name=tracker.name,
                    description=(inspect.getdoc(tracker) or "").partition("\n")[0],
                    settings_schema=tracker.settings_type.model_json_schema(),
                    weights_sha256=tracker.weights_sha256,
                )
                for tracker in trackers
            ],
            limits=self.settings.limits,
        )

    def _compile(self) -> None:
        weights = self.settings.weights
        for name in dict.fromkeys(
            [followspot.DEFAULT_TRACKER] * bool(weights) + self.settings.preload
        ):
            followspot.warm_up(name, weights=weights)
        import_module("followspot_service.decoding.huffman")
        # Sessions are the unit of parallel work: threads inside a library would only compete.
        cv2.setNumThreads(0)
        threadpool_limits(1)

    def _watch_capacity(self) -> None:
        watch, workers, held = self.metrics.watch, self.workers, self.replica.held.values()
        watch("sessions", "Sessions that this replica holds", lambda: len(held))
        watch("max_sessions", "The limit on sessions", lambda: self.settings.max_sessions)
        watch("streams", "Open streams", lambda: sum(bool(one.stream) for one in held))
        watch("targets", "Targets", lambda: sum(len(one.session.targets) for one in held))
        watch(
            "lost_targets",
            "Targets whose status is lost",
            lambda: sum(t.is_lost for one in held for t in one.session.targets.values()),
        )
        watch(
            "history_bytes",
            "Recent frames kept for corrections",
            lambda: sum(one.session.history.size_bytes for one in held),
        )
        watch("workers", "Threads that decode and track", lambda: workers.count)
        watch("worker_busy_seconds_total", "Time that they worked", lambda: workers.busy_s)
        watch(
            "load",
            "The recent wait for a worker over its limit; past 1, new sessions are refused",
            lambda: 1000 * workers.recent_wait_s() / self.settings.max_wait_ms,
        )
