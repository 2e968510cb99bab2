"""What the machine, or the container, gives this server."""

import ctypes
import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores(cgroups: Path = _CGROUPS) -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _limits(cgroups, ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory_bytes(cgroups: Path = _CGROUPS) -> int:
    limits = _limits(cgroups, ["memory.max"], ["memory/memory.limit_in_bytes"])
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _limits(cgroups: Path, *layouts: list[str]) -> Iterator[list[int]]:
    """The numbers in each layout's files, for this process's group and for those above it."""
    own = Path()
    with suppress(OSError, IndexError):
        own = Path(Path("/proc/self/cgroup").read_text().split("0::/")[1].strip())
    for group in (own, *own.parents):
        for names in layouts:
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                text = " ".join((cgroups / group / name).read_text() for name in names)
                if min(numbers := list(map(int, text.split()))) > 0:
                    yield numbers


def return_free_memory() -> None:
    """glibc keeps freed memory for its own process, where no other process can use it."""
    if trim := _malloc_trim():
        trim(0)


@cache
def _malloc_trim() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "malloc_trim", None) if psutil.LINUX else None
