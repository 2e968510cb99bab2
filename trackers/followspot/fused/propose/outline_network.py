"""The fitted network that finds the first view's box again in maps of evidence.

Each cell of the maps attends to the cells of the first view, and so learns which part of the box
it shows, if any. A few convolutions join that with colour and motion, and read off the four sides.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from followspot.fused.layers import Layer, convolve
from followspot.fused.propose.evidence import APPEARANCE_MAPS, MAP_PX, MAPS
from followspot.jit import kernel


class Shape(NamedTuple):
    """Of one convolution."""

    inputs: int
    outputs: int
    taps: int
    stride: int = 1
    dilation: int = 1
    rectified: bool = True


CELLS = MAP_PX // 4
EMBEDDING_CHANNELS, _MATCH_CHANNELS = 32, 8
PARTS = {
    "embedding": (
        Shape(APPEARANCE_MAPS, 16, 2, 2),
        Shape(16, 32, 4, 2),
        Shape(32, EMBEDDING_CHANNELS, 3, rectified=False),
    ),
    "evidence": (Shape(MAPS, 16, 2, 2), Shape(16, 32, 4, 2)),
    "joint": (Shape(32 + _MATCH_CHANNELS, 32, 3), Shape(32, 32, 3, dilation=2)),
    "profile": (Shape(34, 48, 5), Shape(48, 48, 5, dilation=2), Shape(48, 9, 1, rectified=False)),
}
"""In the order of the stored layers. Those of `profile` run along one axis."""
PLACES = (np.arange(MAP_PX, dtype=np.float32) + 0.5) / MAP_PX
KEY_GAIN = 0.125

_ALONG = np.linspace(-1, 1, CELLS)
CELL_XY = np.dstack(np.meshgrid(_ALONG, _ALONG)).astype(np.float32)
"""The box is from -0.5 to 0.5, nearly."""
_KEY_XY = CELL_XY[1:-1, 1:-1].reshape(-1, 2)
_NEARNESS, _UNMATCHED_LOGIT = 5.5, 4.0


def _attention_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A last key, of zeros, stands for matching nothing."""
    prior = -_NEARNESS * np.square(CELL_XY[:, :, None] - _KEY_XY).sum(axis=-1)
    prior = np.dstack((prior, np.full((CELLS, CELLS), _UNMATCHED_LOGIT)))
    inside = np.abs(_KEY_XY).max(axis=1, keepdims=True) < 0.5
    none, both = np.zeros_like(_KEY_XY), np.ones_like(_KEY_XY)
    found = 2 * inside, 2 * ~inside, 3 * _KEY_XY, 4 * _KEY_XY * inside, 4 * np.abs(_KEY_XY) * inside
    values = np.hstack((*found, none, 3 * both, 4 * both * inside, none))
    own_places = np.tile(CELL_XY, _MATCH_CHANNELS // 2)
    return prior.astype("f4"), np.pad(values, ((0, 1), (0, 0))).astype("f4"), own_places


PRIOR, VALUES, OWN_PLACES = _attention_tables()


def matches(attended: Any, own_places: Any) -> Any:
    """For each cell: its match's share inside the box and outside it, how far it has moved (by all
    of the match, and by the part inside), and how near the box's rim it was."""
    return attended[..., :_MATCH_CHANNELS] - attended[..., _MATCH_CHANNELS:] * own_places


class Network:
    def __init__(self, layers: Sequence[Layer]) -> None:
        remaining = iter(layers)
        self._parts = {
            name: [
                (*next(remaining), shape.stride, shape.dilation, 0 if shape.rectified else -np.inf)
                for shape in shapes
            ]
            for name, shapes in PARTS.items()
        }

    def keys(self, first_maps: np.ndarray) -> np.ndarray:
        """What `read` needs of the first view."""
        cells = self._embed(first_maps)[1:-1, 1:-1].reshape(len(_KEY_XY), -1)
        return np.pad(KEY_GAIN * cells, ((0, 1), (0, 0))).T.copy()

    def read(self, maps: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        """(4, MAP_PX) logits over `PLACES` for the left, top, right and bottom, the log-odds of
        the IoU that they will have with a clear view of the target, and the embedded cells."""
        embedded = self._embed(maps)
        logits = embedded @ keys + PRIOR
        # Without a floor the least weights are denormal numbers, which are slow.
        weights = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -30))
        attended = weights @ VALUES / weights.sum(axis=-1, keepdims=True)
        cells = np.concatenate((self._run("evidence", maps), matches(attended, OWN_PLACES)), -1)
        outputs = self._run("profile", _profiles(self._run("joint", cells)))
        sides = outputs[..., :-1].reshape(2, MAP_PX, 2).transpose(2, 0, 1).reshape(4, MAP_PX)
        return sides, float(outputs[..., -1].sum()) / (2 * CELLS), embedded

    def _embed(self, maps: np.ndarray) -> np.ndarray:
        return self._run("embedding", maps[..., :APPEARANCE_MAPS].copy())

    def _run(self, part: str, values: np.ndarray) -> np.ndarray:
        for layer in self._parts[part]:
            values = convolve(values, *layer)
        return values


@kernel("f4[:, :, ::1](f4[:, :, ::1])")
def _profiles(features: np.ndarray) -> np.ndarray:
    """The mean of each column and of each row, with its axis and place as two more channels."""
    side, _, channels = features.shape
    profiles = np.zeros((2, side, channels + 2), np.float32)
    for y in range(side):
        for x in range(side):
            for k in range(channels):
                profiles[0, x, k] += features[y, x, k] / np.float32(side)
                profiles[1, y, k] += features[y, x, k] / np.float32(side)
        profiles[1, y, channels] = 1
        profiles[:, y, channels + 1] = 2 * y / (side - 1) - 1
    return profiles
