"""What all cameras share: draining, reopening, and one unbroken timeline."""

import logging
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing

from followspot_client.errors import SourceError
from followspot_client.sources.base import Source, SourceFrame

logger = logging.getLogger("followspot_client")

SILENCE_TIMEOUT_S = 10.0
THREAD_NAME = "followspot-camera"
_FIRST_RETRY_S, _LAST_RETRY_S = 0.1, 2.0
_BEHIND_UNITS, _MAX_UNITS = 30, 1024
"""A reader that is this far behind jumps to the next key frame; past the limit, to any."""


class LiveSource(Source):
    """Gives the newest frame each time. A camera that once worked is reopened until it is back."""

    live = True

    def frames(self) -> Iterator[SourceFrame]:
        return self._drained(unbroken=False)

    def unbroken_frames(self) -> Iterator[SourceFrame]:
        return self._drained(unbroken=True)

    def _drained(self, unbroken: bool) -> Iterator[SourceFrame]:
        drain = _Drain(self, unbroken)
        drain.start()
        try:
            while True:
                yield drain.take()
        finally:
            drain.stopped.set()
            drain.join(timeout=1.0)

    @abstractmethod
    def connect(self) -> Generator[SourceFrame, None, None]:
        """One connection's frames, each a new one. Raises `SourceError` or ends when it drops."""


class _Drain(threading.Thread):
    def __init__(self, source: LiveSource, unbroken: bool) -> None:
        super().__init__(name=THREAD_NAME, daemon=True)
        self.stopped = threading.Event()
        self._source, self._unbroken = source, unbroken
        self._changed = threading.Condition()
        self._waiting: deque[SourceFrame | Exception] = deque()
        self._count = 0
        self._last_timestamp_s = 0.0
        self._last_arrival: float | None = None

    def take(self) -> SourceFrame:
        with self._changed:
            while not self._waiting:
                self._changed.wait(1.0)
            item = self._waiting.popleft()
        if isinstance(item, Exception):
            raise item
        return item

    def run(self) -> None:
        try:
            self._read_until_stopped()
        except Exception as error:
            self._offer(error)

    def _read_until_stopped(self) -> None:
        pause_s = _FIRST_RETRY_S
        while not self.stopped.is_set():
            count_before = self._count
            try:
                self._read_connection()
                fault = SourceError(f"{self._source.name} ended its stream")
            except SourceError as error:
                fault = error
            if not self._count:
                raise fault
            if self._count > count_before and not self.stopped.is_set():
                logger.warning("%s; reopening it", fault)
                pause_s = _FIRST_RETRY_S
            self.stopped.wait(pause_s)
            pause_s = min(2 * pause_s, _LAST_RETRY_S)

    def _read_connection(self) -> None:
        offset_s = None
        with closing(self._source.connect()) as frames:
            for frame in frames:
                if self.stopped.is_set():
                    return
                arrival = time.monotonic()
                timestamp_s = self._last_timestamp_s + arrival - (self._last_arrival or arrival)
                if frame.timestamp_s is not None:
                    # A camera's clock restarts with each connection; arrival times bridge the gap.
                    if offset_s is None or frame.timestamp_s + offset_s <= self._last_timestamp_s:
                        offset_s = timestamp_s - frame.timestamp_s
                    timestamp_s = frame.timestamp_s + offset_s
                self._last_timestamp_s, self._last_arrival = timestamp_s, arrival
                frame.index, frame.timestamp_s = self._count, timestamp_s
                self._offer(frame)
                self._count += 1

    def _offer(self, item: SourceFrame | Exception) -> None:
        waiting, room = self._waiting, 0
        if self._unbroken and isinstance(item, SourceFrame) and item.unit:
            room = _BEHIND_UNITS if item.unit.is_key else _MAX_UNITS
        with self._changed:
            if len(waiting) > room:
                # The first frame is never replaced: it is the one that a given box is on.
                while waiting and getattr(waiting[-1], "index", None) != 0:
                    waiting.pop()
            waiting.append(item)
            self._changed.notify()
