"""At a watcher's replica: one copy of a session's feed for all who watch it here.

The copy is pulled, so an owner does the same work for one watcher of a replica as for a thousand,
and keeps nothing for a replica that stops asking.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from followspot_protocol import CloseCode
from followspot_service.budget import Budget
from followspot_service.ownership.calls import Call
from followspot_service.ownership.replica import Replica
from followspot_service.refusals import close_code_for
from followspot_service.stores.base import StoreAway
from followspot_service.watching.events import News, Place, Question
from followspot_service.watching.feed import Feed
from followspot_service.watching.outlets import POLL_S

_SILENCE_S = POLL_S + 0.75
"""After this long without an answer, the store is asked who the owner is."""
_SEARCH_PAUSE_S = 0.1
_NOWHERE = Place("", 0)


class Audience:
    """Attributes:
    joined: set once all later events are sure to reach `feed`.
    following: ends with the code that the watchers' sockets close with.
    """

    def __init__(self, replica: Replica, session_id: str, pictures: bool, feed: Feed) -> None:
        self.feed, self.pictures, self.size = feed, pictures, 0
        self.joined = asyncio.Event()
        self._replica, self._session_id = replica, session_id
        self.following = asyncio.create_task(self._follow())

    async def _follow(self) -> CloseCode:
        place, owner = None, None
        try:
            while not self._replica.draining:
                owner = owner or await self._find_owner()
                news = await self._ask(owner, Question(place, self.pictures)) if owner else None
                for event in news.events if news else ():
                    self.feed.add(event)
                self.joined.set()
                place = news.place if news else place or _NOWHERE
                if not news:
                    owner = None
                    await asyncio.sleep(_SEARCH_PAUSE_S)
            return CloseCode.RECONNECT
        except Exception as error:
            return close_code_for(error)
        finally:
            self.joined.set()
            self.feed.close()

    async def _find_owner(self) -> str | None:
        if self._session_id in self._replica.outlets:
            return self._replica.name
        with suppress(StoreAway):
            return await self._replica.store.owner(self._session_id)
        return None

    async def _ask(self, owner: str, question: Question) -> News | None:
        replica = self._replica
        if owner == replica.name:
            return await replica.outlets.answer(self._session_id, question)
        call = Call("watch", self._session_id, body=question.pack())
        with suppress(StoreAway, TimeoutError):
            async with asyncio.timeout(_SILENCE_S):
                answer = await replica.store.ask(owner, call.pack())
            return News.unpack(answer) if answer else None
        return None


class Audiences:
    def __init__(self, replica: Replica, budget: Budget) -> None:
        self._replica, self._budget = replica, budget
        self._audiences: dict[tuple[str, bool], Audience] = {}

    @property
    def watchers(self) -> int:
        return sum(audience.size for audience in self._audiences.values())

    @asynccontextmanager
    async def join(self, session_id: str, pictures: bool) -> AsyncIterator[Audience]:
        key = session_id, pictures
        audience = self._audiences.get(key)
        if audience is None or audience.feed.closed:
            feed = Feed(self._budget.loan())
            audience = self._audiences[key] = Audience(self._replica, *key, feed)
        audience.size += 1
        try:
            await audience.joined.wait()
            yield audience
        finally:
            audience.size -= 1
            if not audience.size:
                audience.following.cancel()
                if self._audiences.get(key) is audience:
                    del self._audiences[key]
