"""Work on every core, with results that do not depend on how many there are."""

import multiprocessing
import os
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_task: Callable[[int], Any]


def _run(index: int) -> Any:
    return _task(index)


def in_parallel(task: Callable[[int], T], count: int) -> list[T]:
    """Workers are forked, so the gigabytes that `task` refers to are not copied to them."""
    global _task
    _task = task
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return pool.map(_run, range(count), chunksize=1)
