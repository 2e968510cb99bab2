from dataclasses import dataclass

import numpy as np
import pytest

from followspot import SnapshotError, state
from followspot.state import derived, stored, within, zeros
from tests.library.layout import PARTS, current_layout


@dataclass
class Part:
    count: int = within("n", 0, 9, default=0)


@dataclass
class Before:
    parts: list[Part] = stored("parts", default_factory=lambda: [Part()])
    weights: np.ndarray = zeros("w", 2)
    cache: int = derived(default=0)


@dataclass
class Renamed:
    coefficients: np.ndarray = zeros("w", 2)
    members: list[Part] = stored("parts", default_factory=lambda: [Part()])


@pytest.mark.parametrize("part", PARTS)
def test_keys_and_shapes_change_only_with_their_version(part):
    path, layout = current_layout(part)
    assert path.exists(), "record the new version with `python -m tests.library.layout`"
    assert layout == path.read_text(), "raise `state_version`, or the envelope's `FORMAT_VERSION`"


def test_attributes_can_be_renamed():
    arrays, renamed = state.flatten(Before([Part(7)], np.float32([1, 2]), 5), "model."), Renamed()
    assert arrays.keys() == {"model.parts.0.n", "model.w"}
    state.fill(renamed, arrays, "model.")
    assert (renamed.members, renamed.coefficients.tolist()) == ([Part(7)], [1, 2])


def test_every_field_needs_a_key_of_its_own():
    @dataclass
    class Unnamed:
        count: int = 0

    @dataclass
    class Clashing(Part):
        other: int = stored("n", default=0)

    for faulty in (Unnamed(), Clashing()):
        with pytest.raises(TypeError, match="needs a key"):
            state.flatten(faulty)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({}, "has no w"),
        ({"w": np.zeros(3)}, "shape or type"),
        ({"w": np.zeros(2, np.int64)}, "shape or type"),
        ({"w": np.array([0, np.nan])}, "out of range"),
        ({"w": np.array([0, 2.0])}, "out of range"),
    ],
)
def test_a_single_value_is_checked_as_it_is_read(arrays, cause):
    with pytest.raises(SnapshotError, match=cause):
        state.read(arrays, "w", np.zeros(2), 0, 1)
