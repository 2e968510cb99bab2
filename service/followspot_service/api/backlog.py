"""Live mode: messages that have arrived and wait for their answer."""

from collections import deque
from time import perf_counter

from followspot_protocol import HEADER_BYTES
from followspot_service.workers.messages import Arrival

_MAX_MESSAGES = 1024
_KEPT_BYTES = 16 * 2**20
"""Past this, frames that will be skipped lose their pixels, and cannot be corrected on."""


class Backlog:
    """A message stays until it is answered. The leading frames go to the worker as one batch,
    which later frames may join, so that the worker chooses the newest only when it is free.
    """

    def __init__(self, max_message_bytes: int) -> None:
        self.size_bytes = 0
        self._waiting: deque[Arrival | str] = deque()
        self._max_bytes = _KEPT_BYTES + 2 * max_message_bytes
        self._batched = self._batched_bytes = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def is_full(self) -> bool:
        return self.size_bytes > self._max_bytes or len(self._waiting) > _MAX_MESSAGES

    def add(self, message: bytes | str) -> list[Arrival | None]:
        """Gives what to append to the batch that is under way."""
        entry = (
            message if isinstance(message, str) else Arrival(memoryview(message), perf_counter())
        )
        waiting = self._waiting
        waiting.append(entry)
        self.size_bytes += len(message)
        if isinstance(entry, str):
            return []
        if self.size_bytes > _KEPT_BYTES and len(waiting) >= 3:
            # The first frame of a run stays whole: a waiting box may belong to it.
            before, stale = waiting[-3], waiting[-2]
            if isinstance(before, Arrival) and isinstance(stale, Arrival):
                header = memoryview(bytes(stale.message[:HEADER_BYTES]))
                waiting[-2] = Arrival(header, stale.arrived_at, dropped=True)
                self.size_bytes -= len(stale.message) - len(header)
        if not self._batched:
            return []
        if isinstance(waiting[self._batched], str):
            return [None]
        if self._batched + 1 < len(waiting) or self._batched_bytes > _KEPT_BYTES:
            return []
        self._batched += 1
        self._batched_bytes += len(message)
        return [entry]

    def take_command(self) -> str | None:
        """The oldest message, if it is a command."""
        if not isinstance(command := self._waiting[0], str):
            return None
        self.size_bytes -= len(command)
        self._waiting.popleft()
        return command

    def begin_batch(self) -> list[Arrival | None]:
        """The frames up to a command, and None if there is a later frame behind it."""
        frames, rest = [], iter(self._waiting)
        for entry in rest:
            if isinstance(entry, str):
                break
            frames.append(entry)
        self._batched = len(frames)
        self._batched_bytes = sum(len(frame.message) for frame in frames)
        return [*frames, *[None] * any(isinstance(entry, Arrival) for entry in rest)]

    def end_batch(self, answered: int) -> None:
        self._batched = 0
        for _ in range(answered):
            frame = self._waiting.popleft()
            assert isinstance(frame, Arrival)
            self.size_bytes -= len(frame.message)
