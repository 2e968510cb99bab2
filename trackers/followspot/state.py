"""Tracker state as plain data, and its checks when it comes from outside.

State is a tree of dataclasses whose leaves are bools, ints, floats, boxes and numpy arrays. Every
field declares the key that it is stored under, so attributes can be renamed freely. A part's key
is a prefix to those of its fields. Shapes depend on the settings alone, so a blank state is the
schema for a stored one.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from followspot.box import Box
from followspot.errors import SnapshotError

Arrays = Mapping[str, np.ndarray]

_LIMIT = 1e15


def within(key: str, low: float, high: float, **options: Any) -> Any:
    """A field whose stored values must lie in a range: an index, a count or a divisor."""
    return dataclasses.field(metadata={"key": key, "range": (low, high)}, **options)


def stored(key: str, **options: Any) -> Any:
    """A field with no range of its own: a flag, pixels, a box, a part, a list of parts or None."""
    return within(key, -_LIMIT, _LIMIT, **options)


def zeros(
    key: str, *shape: int, dtype: type = np.float32, low: float = -1e9, high: float = 1e9
) -> Any:
    """An array field that starts as zeros."""
    return within(key, low, high, default_factory=lambda: np.zeros(shape, dtype))


def derived(**options: Any) -> Any:
    """A field that snapshots leave out: a constant, a scratch buffer or a rebuilt cache."""
    return dataclasses.field(metadata={"key": None}, **options)


def flatten(state: Any, prefix: str = "") -> dict[str, np.ndarray]:
    return {
        key: np.asarray(getattr(owner, field.name), order="C")
        for key, owner, field in _leaves(state, prefix)
    }


def fill(blank: Any, arrays: Arrays, prefix: str = "") -> None:
    """Put the arrays whose keys start with `prefix` into a blank state, which they must match."""
    leaves = list(_leaves(blank, prefix))
    if {key for key, _, _ in leaves} != {key for key in arrays if key.startswith(prefix)}:
        raise SnapshotError("the snapshot's fields are not those of its tracker")
    for key, owner, field in leaves:
        value = read(arrays, key, getattr(owner, field.name), *field.metadata["range"])
        setattr(owner, field.name, value)


def read(arrays: Arrays, key: str, like: Any, low: float = -_LIMIT, high: float = _LIMIT) -> Any:
    """A checked copy of one stored value, which must have the shape and type of `like`."""
    if key not in arrays:
        raise SnapshotError(f"the snapshot has no {key}")
    array, expected = arrays[key], np.asarray(like)
    if (array.shape, array.dtype) != (expected.shape, expected.dtype):
        raise SnapshotError(f"the snapshot's {key} has the wrong shape or type")
    numbers = np.abs(array) if np.iscomplexobj(array) else array
    if not np.all((numbers >= low) & (numbers <= high)):
        raise SnapshotError(f"the snapshot's {key} is out of range")
    if isinstance(like, np.ndarray):
        return array.copy()
    if not isinstance(like, Box):
        return array.item()
    box = Box(*array.tolist())
    if min(box.w, box.h) < 0.01 or np.abs(array).max() > 1e7:
        raise SnapshotError(f"the snapshot's {key} is not a box")
    return box


def _leaves(state: Any, prefix: str) -> Iterator[tuple[str, Any, dataclasses.Field]]:
    for name, field in _stored_fields(state).items():
        key, value = prefix + name, getattr(state, field.name)
        if dataclasses.is_dataclass(value):
            yield from _leaves(value, f"{key}.")
        elif isinstance(value, list):
            for index, member in enumerate(value):
                yield from _leaves(member, f"{key}.{index}.")
        elif value is not None:
            yield key, state, field


def _stored_fields(state: Any) -> dict[str, dataclasses.Field]:
    fields = {}
    for field in dataclasses.fields(state):
        if "key" not in field.metadata or field.metadata["key"] in fields:
            raise TypeError(f"{type(state).__name__}.{field.name} needs a key of its own")
        if field.metadata["key"] is not None:
            fields[field.metadata["key"]] = field
    return fields
