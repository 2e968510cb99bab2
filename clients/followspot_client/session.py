"""A tracking session for plain code: an `AsyncSession` on a thread of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from followspot_client.async_session import AsyncSession
from followspot_client.errors import FollowspotError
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
        return session._wait(method(session._inner, *args, **kwargs))

    return call


class Session:
    """Made by `connect`. It has the methods of `AsyncSession`, and any thread may call them."""

    def __init__(self, inner: AsyncSession) -> None:
        self._inner = inner
        self._stopping = threading.Lock()
        self._stopped = False
        started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

        async def serve() -> None:
            stop = asyncio.Event()
            started.set_result((asyncio.get_running_loop(), stop))
            await stop.wait()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        self._loop, self._stop = started.result()
        try:
            self.id = self._wait(inner.open()).id
        except BaseException:
            self.close()
            raise

    update = _blocking(AsyncSession.update)
    add = _blocking(AsyncSession.add)
    correct = _blocking(AsyncSession.correct)
    label = _blocking(AsyncSession.label)
    remove = _blocking(AsyncSession.remove)
    inspect = _blocking(AsyncSession.inspect)
    state = _blocking(AsyncSession.state)
    export = _blocking(AsyncSession.export)

    def track(self, frames: Iterable[FrameLike]) -> Generator[Result, None, None]:
        """As `AsyncSession.track`. `frames` is read in another thread."""
        depth = self._wait(self._inner.prepare_for(frames))
        for answer in read_ahead(map(self.submit, frames), depth):
            yield answer.result().checked()

    def submit(self, frame: FrameLike, timestamp_s: float | None = None) -> Future[Result]:
        """Sends one frame, once there is room in flight, and gives its result to come."""

        async def send() -> Future[Result]:
            answer = await self._inner.submit(frame, timestamp_s)
            return asyncio.run_coroutine_threadsafe(asyncio.wait_for(answer, None), self._loop)

        return self._wait(send())

    @property
    def reconnects(self) -> int:
        return self._inner.reconnects

    @property
    def bytes_sent(self) -> int:
        return self._inner.bytes_sent

    def close(self, *, keep: bool | None = None) -> None:
        """Also deletes the session, unless `keep` is set or it was resumed by its id."""
        if self._stopped:
            return
        try:
            self._wait(self._inner.close(keep=keep))
        finally:
            with self._stopping:
                self._stopped = True
                self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        with self._stopping:
            if self._stopped:
                work.close()
                raise FollowspotError("the session is closed")
            outcome = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return outcome.result()
        finally:
            outcome.cancel()  # after Ctrl-C


def _opener(make: Callable[P, AsyncSession]) -> Callable[P, Session]:
    @wraps(make, assigned=(), updated=())
    def connect(*args: P.args, **kwargs: P.kwargs) -> Session:
        """Opens a `Session`. Takes the arguments of `AsyncSession`."""
        return Session(make(*args, **kwargs))

    return connect


connect = _opener(AsyncSession)
