"""Overlaps making items with using them."""

import queue
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def read_ahead(items: Iterable[T], depth: int = 4) -> Generator[T, None, None]:
    """`items`, made in a thread up to `depth` ahead. An error arrives in its place among them."""
    ready: queue.Queue[tuple[Any, Exception | None]] = queue.Queue(depth)
    stopped = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item, None))
                if stopped.is_set():
                    return
            ready.put((None, StopIteration()))
        except Exception as error:
            ready.put((None, error))

    producer = threading.Thread(target=produce, name="followspot-read-ahead", daemon=True)
    producer.start()
    try:
        while True:
            item, error = ready.get()
            if isinstance(error, StopIteration):
                return
            if error is not None:
                raise error
            yield item
    finally:
        stopped.set()
        with suppress(queue.Empty):
            while True:
                ready.get_nowait()
        producer.join(timeout=2.0)
