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
    Iterator,
)
from concurrent.futures import Future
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
    iterator = iter(items)
    while (item := await asyncio.wrap_future(_next_in_thread(iterator))) is not _END:
        yield item


def _next_in_thread(iterator: Iterator[T]) -> Future[T]:
    """A daemon thread: an executor's would keep the program from ending while a camera is away."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def advance() -> None:
        try:
            outcome.set_result(next(iterator, _END))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=advance, daemon=True).start()
    return outcome
