"""At a session's owner: its feed, and the answers to replicas that follow it."""

import asyncio
from contextlib import suppress
from time import monotonic

from followspot_service.budget import Budget
from followspot_service.sessions.reports import Taken
from followspot_service.watching.events import Event, News, Place, Question
from followspot_service.watching.feed import Feed

POLL_S = 0.5
"""A question waits this long for news."""

_HEAD_START_S = 0.001
"""For the sender, whose next frame then gets to its worker before any watcher is served."""
_LINGER_S = 5.0


class Outlet(Feed):
    """The feed that a session's owner writes."""

    stills_until = 0.0

    def add_frame(self, taken: Taken, message: memoryview) -> None:
        if taken.outcome != "repeated":
            self.add(Event.of_frame(taken, message, monotonic() < self.stills_until))

    async def answer(self, question: Question) -> News:
        place, pictures = question
        if pictures:
            self.stills_until = monotonic() + _LINGER_S
        if place is None:
            return News(self.lead_in() if pictures else [], Place(self.name, self.end))
        position = place.position if place.feed == self.name else -1
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_S):
                await self.wait(position)
            await asyncio.sleep(_HEAD_START_S)
        start = max(position, self.start(pictures))
        events = self.since(start)
        if not pictures:
            events = [event._replace(picture=b"") for event in events]
        if start > position:
            events.insert(0, self.break_before(start))
        return News(events, Place(self.name, self.end))


class Outlets:
    """A closed outlet lingers, so that its last events reach a reader between two questions."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._open: dict[str, Outlet] = {}
        self._closed: dict[str, Outlet] = {}

    def __contains__(self, session_id: str) -> bool:
        return session_id in self._open

    def open(self, session_id: str, next_frame: int) -> Outlet:
        outlet = self._open[session_id] = Outlet(self._budget.loan(), next_frame)
        return outlet

    def close(self, session_id: str, outlet: Outlet) -> None:
        outlet.close()
        if self._open.get(session_id) is outlet:
            del self._open[session_id]
        self._closed[outlet.name] = outlet
        asyncio.get_running_loop().call_later(_LINGER_S, self._closed.pop, outlet.name, None)

    async def answer(self, session_id: str, question: Question) -> News | None:
        """None if the session is not here."""
        outlet, place = self._open.get(session_id), question.place
        if place and (former := self._closed.get(place.feed)) and place.position < former.end:
            outlet = former
        return await outlet.answer(question) if outlet else None
