"""A tracking session for plain code: an `AsyncSession` on a thread of its own."""

import asyncio
from collections.abc import Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from followspot_client.async_session import AsyncSession
from followspot_client.detections import Detect, Rows, detections_on
from followspot_client.loop_thread import LoopThread
from followspot_client.packing import FrameLike
from followspot_client.results import Result
from followspot_client.sources import read_ahead

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncSession, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Session", P], T]:
    @wraps(method)
    def call(session: "Session", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return session._loop.wait(method(session._inner, *args, **kwargs))

    return call


def _pass_on(outcome: Future[T], answer: asyncio.Future[T]) -> None:
    if outcome.set_running_or_notify_cancel():
        error = answer.exception()
        outcome.set_exception(error) if error else outcome.set_result(answer.result())


class Session:
    """Made by `connect`. It has the methods of `AsyncSession`, and any thread may call them."""

    def __init__(self, inner: AsyncSession) -> None:
        self._inner = inner
        self._loop = LoopThread()
        try:
            self._loop.wait(inner.open())
        except BaseException:
            self.close()
            raise
        self.id, self.link = inner.id, inner.link
        self.watch_id, self.watch_link = inner.watch_id, inner.watch_link

    update = _blocking(AsyncSession.update)
    match = _blocking(AsyncSession.match)
    add = _blocking(AsyncSession.add)
    correct = _blocking(AsyncSession.correct)
    label = _blocking(AsyncSession.label)
    remove = _blocking(AsyncSession.remove)
    inspect = _blocking(AsyncSession.inspect)
    state = _blocking(AsyncSession.state)
    export = _blocking(AsyncSession.export)

    def track(
        self, frames: Iterable[FrameLike], detect: Detect | None = None
    ) -> Generator[Result, None, None]:
        """As `AsyncSession.track`. `frames` is read in another thread."""
        pace = self._loop.wait(self._inner.prepare_for(frames))
        answers = (
            self.submit(frame, None, detections_on(frame, place, detect) if detect else None)
            for place, frame in enumerate(pace.frames)
        )
        for answer in read_ahead(answers, pace.depth):
            if pace.gives(result := answer.result()):
                yield result.checked()

    def submit(
        self, frame: FrameLike, timestamp_s: float | None = None, detections: Rows | None = None
    ) -> Future[Result]:
        """Sends one frame, once there is room in flight, and gives its result to come."""

        async def send() -> Future[Result]:
            outcome: Future[Result] = Future()
            answer = await self._inner.submit(frame, timestamp_s, detections)
            answer.add_done_callback(partial(_pass_on, outcome))
            return outcome

        return self._loop.wait(send())

    @property
    def reconnects(self) -> int:
        return self._inner.reconnects

    @property
    def bytes_sent(self) -> int:
        return self._inner.bytes_sent

    def close(self, *, keep: bool | None = None) -> None:
        """Also deletes the session, unless `keep` is set or it was resumed by its id."""
        if self._loop.stopped:
            return
        try:
            self._loop.wait(self._inner.close(keep=keep))
        finally:
            self._loop.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _opener(make: Callable[P, AsyncSession]) -> Callable[P, Session]:
    @wraps(make, assigned=(), updated=())
    def connect(*args: P.args, **kwargs: P.kwargs) -> Session:
        """Opens a `Session`. Takes the arguments of `AsyncSession`."""
        return Session(make(*args, **kwargs))

    return connect


connect = _opener(AsyncSession)
