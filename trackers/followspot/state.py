"""Tracker state as plain data, and its checks when it comes from outside.

State is a tree of dataclasses whose leaves are bools, ints, floats and numpy arrays. Shapes
depend on the settings alone, so a blank state is the schema for a stored one.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from followspot.box import Box
from followspot.errors import SnapshotError

_DEFAULT_RANGE = (-1e15, 1e15)


def within(low: float, high: float, **options: Any) -> Any:
    """A field whose stored values must lie in a range: an index, a count or a divisor."""
    return dataclasses.field(metadata={"range": (low, high)}, **options)


def zeros(*shape: int, dtype: type = np.float32, low: float = -1e9, high: float = 1e9) -> Any:
    """An array field that starts as zeros."""
    return within(low, high, default_factory=lambda: np.zeros(shape, dtype))


def derived(**options: Any) -> Any:
    """A field that snapshots leave out: a constant, a scratch buffer or a rebuilt cache."""
    return dataclasses.field(metadata={"derived": True}, **options)


def flatten(state: Any) -> dict[str, np.ndarray]:
    return {
        path: np.asarray(getattr(owner, field.name), order="C")
        for path, owner, field in _leaves(state)
    }


def fill(blank: Any, arrays: dict[str, np.ndarray]) -> None:
    """Put stored values into a blank state, checking each against what it replaces."""
    leaves = list(_leaves(blank))
    if {path for path, _, _ in leaves} != arrays.keys():
        raise SnapshotError("the snapshot's fields are not those of its tracker")
    for path, owner, field in leaves:
        template, stored = getattr(owner, field.name), arrays[path]
        expected = np.asarray(template)
        if (stored.shape, stored.dtype) != (expected.shape, expected.dtype):
            raise SnapshotError(f"the snapshot's {path} has the wrong shape or type")
        low, high = field.metadata.get("range", _DEFAULT_RANGE)
        numbers = np.abs(stored) if np.iscomplexobj(stored) else stored
        if not np.all((numbers >= low) & (numbers <= high)):
            raise SnapshotError(f"the snapshot's {path} is out of range")
        setattr(owner, field.name, _like(template, stored, path))


def _like(template: Any, stored: np.ndarray, path: str) -> Any:
    if isinstance(template, np.ndarray):
        return stored.copy()
    if not isinstance(template, Box):
        return stored.item()
    box = Box(*stored.tolist())
    if min(box.w, box.h) < 0.01 or np.abs(stored).max() > 1e7:
        raise SnapshotError(f"the snapshot's {path} is not a box")
    return box


def _leaves(state: Any, prefix: str = "") -> Iterator[tuple[str, Any, dataclasses.Field]]:
    for field in dataclasses.fields(state):
        if field.metadata.get("derived") or (value := getattr(state, field.name)) is None:
            continue
        path = prefix + field.name
        if dataclasses.is_dataclass(value):
            yield from _leaves(value, f"{path}.")
        elif isinstance(value, list):
            for index, member in enumerate(value):
                yield from _leaves(member, f"{path}.{index}.")
        else:
            yield path, state, field
