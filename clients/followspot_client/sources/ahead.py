"""Overlaps making items with using them. An error arrives in its place among the items."""

import asyncio
import queue
import threading
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Generator,
    Iterable,
)
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")

_END: Any = object()


def read_ahead(items: Iterable[T], depth: int = 4) -> Generator[T, None, None]:
    """`items`, made in a thread up to `depth` ahead."""
    ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
    room = threading.Semaphore(depth)
    stopped = threading.Event()

    def produce() -> None:
        try:
            iterator = iter(items)
            # Room comes first, so that a camera's frame does not age while it waits for it.
            while room.acquire() and not stopped.is_set():
                ready.put(item := next(iterator, _END))
                if item is _END:
                    return
        except Exception as error:
            ready.put(error)

    producer = threading.Thread(target=produce, name="followspot-read-ahead", daemon=True)
    producer.start()
    try:
        while (item := ready.get()) is not _END:
            if isinstance(item, Exception):
                raise item
            room.release()
            yield item
    finally:
        stopped.set()
        room.release()
        producer.join(timeout=1.0)


async def read_ahead_async(
    items: Iterable[T] | AsyncIterable[T], start: Callable[[T], Awaitable[U]], depth: int
) -> AsyncIterator[U]:
    """`start(item)` for each item, made in a task up to `depth` ahead."""
    ready: asyncio.Queue[Any] = asyncio.Queue()
    room = asyncio.Semaphore(depth)

    async def produce() -> None:
        try:
            await room.acquire()
            async for item in items if isinstance(items, AsyncIterable) else _threaded(items):
                ready.put_nowait(await start(item))
                await room.acquire()
            ready.put_nowait(_END)
        except Exception as error:
            ready.put_nowait(error)

    producer = asyncio.create_task(produce())
    try:
        while (started := await ready.get()) is not _END:
            if isinstance(started, Exception):
                raise started
            room.release()
            yield started
    finally:
        producer.cancel()


async def _threaded(items: Iterable[T]) -> AsyncIterator[T]:
    advance: Callable[[], T] = partial(next, iter(items), _END)
    while (item := await asyncio.wrap_future(in_daemon_thread(advance))) is not _END:
        yield item


def in_daemon_thread(work: Callable[[], T], name: str | None = None) -> Future[T]:
    """An executor's thread would keep the program from ending while a camera is away."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome
