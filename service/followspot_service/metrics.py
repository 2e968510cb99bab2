"""Prometheus metrics. No label holds anything that a caller chose."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from followspot_service.sessions.reports import STAGES, Tally

_BUCKETS_S = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.066, 0.15, 0.5, 2.0)


class Metrics:
    """Counts are plain integers, which cost a frame less than the library's locked counters."""

    def __init__(self) -> None:
        self.frames = Counter(dict.fromkeys(("tracked", "skipped", "refused", "repeated"), 0))
        self.events = Counter(dict.fromkeys(_EVENTS, 0))
        self.errors: Counter[str] = Counter()
        self.stage_seconds = dict.fromkeys(STAGES, 0.0)
        self.busy_s = 0.0
        self._sources: list[Callable[[], Iterable[Metric]]] = [self._counters]
        self._registry = CollectorRegistry()
        self.latency = Histogram(
            "followspot_frame_seconds",
            "From a tracked frame's arrival to its result",
            buckets=_BUCKETS_S,
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def add(self, tally: Tally, busy_s: float) -> None:
        """Workers report as they go, so the totals outlive them."""
        self.busy_s += busy_s
        self.events["targets_lost"] += len(tally.lost_targets)
        for outcome in tally.outcomes:
            self.frames[outcome] += 1
        for stages_s in tally.stages_s:
            self.latency.observe(sum(stages_s))
            for stage, seconds in zip(STAGES, stages_s, strict=True):
                self.stage_seconds[stage] += seconds

    def watch(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """A value that is read at each scrape; a name that ends in `_total` is a counter."""
        family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        self._sources.append(lambda: [family(f"followspot_{name}", meaning, value=read())])

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for source in self._sources:
            yield from source()

    def _counters(self) -> Iterator[Metric]:
        for name, meaning in _EVENTS.items():
            yield CounterMetricFamily(f"followspot_{name}", meaning, value=self.events[name])
        for name, meaning, label, counts in (
            ("frames", "Frames answered", "outcome", self.frames),
            ("errors", "Error replies", "code", self.errors),
            ("stage_seconds", "Time that tracked frames spent", "stage", self.stage_seconds),
        ):
            family = CounterMetricFamily(f"followspot_{name}", meaning, labels=[label])
            for value, count in list(counts.items()):
                family.add_metric([value], count)
            yield family


_EVENTS = {
    "sessions_created": "Sessions created or imported",
    "targets_lost": "Times that a target became lost",
    "checkpoints": "Sessions saved to the store",
    "checkpoint_failures": "Saves that the store did not take",
    "leases_lost": "Sessions that another replica took without a handover",
    "sessions_moved": "Sessions moved to a less loaded worker",
    "sessions_evicted": "Idle sessions sent to the store early, for their memory",
    "workers_lost": "Workers that died or froze",
}
