"""A session's recent events. Writing never waits: a reader that falls behind loses some."""

import asyncio
import secrets
from collections import deque
from itertools import islice
from time import monotonic

from followspot_service.budget import Loan, Priority
from followspot_service.watching.events import Event, Kind

_MAX_EVENTS = 512
_MAX_BYTES = 16 * 2**20
_PICTURES_S = 3.0
_EVENT_BYTES = 200


class Feed:
    """Positions count events from 0.

    Attributes:
        end: the next event's position.
    """

    def __init__(self, loan: Loan, next_frame: int = 0) -> None:
        self.name = secrets.token_hex(8)
        self.end = 0
        self.closed = False
        self._loan, self._next_frame = loan, next_frame
        self._events: deque[Event] = deque()
        self._times: deque[float] = deque()
        self._size_bytes = self._pictures_from = 0
        self._key_at = -1
        self._grown = asyncio.Event()

    def add(self, event: Event) -> None:
        if self.closed:
            return
        if event.kind is Kind.KEY or (event.kind is Kind.FRAME and (event.text or event.picture)):
            self._key_at = self.end
        if event.kind is not Kind.CHANGE:
            self._next_frame = event.frame + 1
        if not self._loan.try_set(self._size_bytes + _size_of(event), Priority.NEW):
            event = event._replace(picture=b"")
        self._events.append(event)
        self._times.append(monotonic())
        self._size_bytes += _size_of(event)
        self.end += 1
        self._trim()
        self._grown.set()

    def close(self) -> None:
        """What it has can still be read."""
        self.closed = True
        self._loan.set(0)
        self._grown.set()

    async def wait(self, position: int) -> None:
        """Until there is an event at `position`, or never will be."""
        while position >= self.end and not self.closed:
            self._grown.clear()
            await self._grown.wait()

    def start(self, pictures: bool) -> int:
        """The oldest position that is still whole."""
        return max(self.end - len(self._events), self._pictures_from * pictures)

    def at(self, position: int) -> Event:
        return self._events[position - self.end]

    def age_s(self, position: int) -> float:
        return monotonic() - self._times[position - self.end]

    def since(self, position: int) -> list[Event]:
        return list(islice(reversed(self._events), self.end - position))[::-1]

    def break_before(self, position: int) -> Event:
        """For a reader that goes on at `position`, without the events before it."""
        frames = (event.frame for event in self.since(position) if event.kind < Kind.CHANGE)
        return Event(Kind.BREAK, next(frames, self._next_frame) - 1)

    def lead_in(self) -> list[Event]:
        """The newest picture, after those that it is decoded from."""
        events = self.since(self._key_at) if self._key_at >= self.start(pictures=True) else []
        return [event._replace(text="") for event in events if event.picture]

    def _trim(self) -> None:
        if len(self._events) > _MAX_EVENTS:
            self._size_bytes -= _size_of(self._events.popleft())
            self._times.popleft()
        while (position := self.start(pictures=True)) < self.end - 1:
            is_old = position != self._key_at and self.age_s(position) > _PICTURES_S
            if not is_old and self._size_bytes <= _MAX_BYTES:
                break
            if picture := (event := self.at(position)).picture:
                self._events[position - self.end] = event._replace(picture=b"")
                self._size_bytes -= len(picture)
            self._pictures_from = position + 1
        self._loan.set(self._size_bytes)


def _size_of(event: Event) -> int:
    return _EVENT_BYTES + len(event.text) + len(event.picture)
