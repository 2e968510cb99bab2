"""Live mode: messages that have arrived and wait for their answer."""

from collections import deque
from dataclasses import dataclass
from time import perf_counter

from followspot_protocol import HEADER_BYTES
from followspot_service.refusals import Answer
from followspot_service.sessions.session import Session
from followspot_service.workers import Steps

_MAX_MESSAGES = 1024
_KEPT_BYTES = 16 * 2**20
"""Past this, frames that will be skipped lose their pixels, and cannot be corrected on."""


@dataclass(slots=True)
class _Waiting:
    message: bytes | str
    arrived_at: float


class _Dropped(bytes):
    """The header of a frame whose pixels were let go."""


class Backlog:
    """The event loop adds at one end while a worker takes from the other."""

    def __init__(self, max_message_bytes: int) -> None:
        self._waiting: deque[_Waiting] = deque()
        self._max_bytes = _KEPT_BYTES + 2 * max_message_bytes

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, message: bytes | str) -> bool:
        """Say whether there is room for more."""
        earlier = list(self._waiting)
        self._waiting.append(_Waiting(message, perf_counter()))
        size = len(message) + sum(len(waiting.message) for waiting in earlier)
        if size > _KEPT_BYTES and len(earlier) >= 2:
            # The first frame of a run stays whole: a waiting box may belong to it.
            before, stale = earlier[-2].message, earlier[-1].message
            if all(isinstance(one, bytes) for one in (before, message)) and isinstance(
                stale, bytes
            ):
                earlier[-1].message = _Dropped(stale[:HEADER_BYTES])
                size -= len(stale)
        return size <= self._max_bytes and len(earlier) < _MAX_MESSAGES

    def take_command(self) -> str | None:
        """The oldest message, if it is a command."""
        message = self._waiting[0].message
        if isinstance(message, bytes):
            return None
        self._waiting.popleft()
        return message

    def take_frames(self, session: Session) -> Steps[list[Answer]]:
        """Answer frames up to the newest, or to a command.

        This runs on the worker, so that the newest frame is chosen after any wait for one.
        """
        answers = []
        waiting = [entry.message for entry in list(self._waiting)]
        newest = max(index for index, one in enumerate(waiting) if isinstance(one, bytes))
        for index in range(newest + 1):
            entry = self._waiting[0]
            if isinstance(message := entry.message, str):
                break
            self._waiting.popleft()
            dropped = isinstance(message, _Dropped)
            steps = session.take_frame(
                message, entry.arrived_at, stale=index < newest, dropped=dropped
            )
            answers.append((yield from steps))
        return answers
