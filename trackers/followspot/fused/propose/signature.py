"""What the target looks like to a network, kept up to date.

A network's own answer compares with the first view alone. Its features can also be set against
recent ones, and whitening them by the scene's leaves what is particular to the target.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.box import Box
from followspot.jit import kernel
from followspot.sparse.products import inner_products
from followspot.state import derived, within

_ZONES = 3
_SCENE_CELLS, _VIEWS_PER_SAMPLE, _CELLS_PER_SAMPLE = 160, 4, 32
_RATE = 0.1
_FIRST_COSINE = 0.8


class Features(NamedTuple):
    """`cells` is float32 (side, side, channels), and tiles `area`."""

    cells: np.ndarray
    area: Box

    def pattern(self, box: Box) -> np.ndarray:
        """The mean features in each zone of the box."""
        x, y, w, h = self.area
        center_x, center_y = box.center_xy
        return _pool(self.cells, (center_x - x) / w, (center_y - y) / h, box.w / w, box.h / h)


class Likeness(NamedTuple):
    """Cosines with the first view and the recent ones, and how far the last is above its usual."""

    first: float
    recent: float
    change: float


@dataclass
class Signature:
    """Attributes:
    patterns: the target's on the first view, and as a running mean.
    scene: some of the cells that were lately seen around it.
    views: how many it has learned. A state that had no signature starts with the next one.
    """

    patterns: np.ndarray = within("patterns", -1e6, 1e6)
    scene: np.ndarray = within("scene", -1e6, 1e6)
    usual_cosine: float = within("usual_cosine", -1.001, 1.001, default=_FIRST_COSINE)
    views: int = within("views", 0, 2**62, default=0)
    _mean: np.ndarray = derived(default_factory=lambda: np.empty(0))
    _whitening: np.ndarray = derived(default_factory=lambda: np.empty(0))

    @classmethod
    def blank(cls, channels: int) -> Self:
        patterns = np.zeros((2, _ZONES**2, channels), np.float32)
        return cls(patterns, np.zeros((_SCENE_CELLS, channels), np.float32))

    def rebuild(self) -> None:
        self._mean = self.scene.mean(axis=0)
        channels = (self.scene - self._mean).T.copy()
        scatter = inner_products(channels, channels).astype(float)
        # So few cells give a poor covariance, which is best trusted halfway.
        scatter = scatter / (scatter.diagonal().mean() + 1e-6) + np.eye(len(scatter))
        self._whitening = np.linalg.inv(np.linalg.cholesky(scatter)).astype(np.float32)

    def compare(self, features: Features, box: Box) -> Likeness:
        if not self.views:
            return Likeness(_FIRST_COSINE, _FIRST_COSINE, 0)
        first, recent = _cosines(self.patterns, features.pattern(box), self._mean, self._whitening)
        return Likeness(first, recent, recent - self.usual_cosine)

    def learn(self, features: Features, box: Box, likeness: Likeness, weight: float) -> None:
        pattern, cells = features.pattern(box), features.cells.reshape(-1, self.scene.shape[1])
        rate = min(max(_RATE, 1 / (self.views + 2)) * weight, 1)
        self.usual_cosine += rate * likeness.change
        self.patterns[1] += np.float32(rate) * (pattern - self.patterns[1])
        if not self.views:
            self.patterns[:] = pattern
        if self.views % _VIEWS_PER_SAMPLE == 0:
            count = _CELLS_PER_SAMPLE if self.views else _SCENE_CELLS
            turns = self.views // _VIEWS_PER_SAMPLE * count % 2**20 + np.arange(count)
            # A prime stride spreads them over the grid.
            self.scene[turns % _SCENE_CELLS] = cells[37 * turns % len(cells)]
            self.rebuild()
        self.views += 1


@kernel("f4[:, ::1](f4[:, :, ::1], f8, f8, f8, f8)")
def _pool(cells: np.ndarray, x: float, y: float, w: float, h: float) -> np.ndarray:
    """The box's centre and size are shares of the grid. Zones are Gaussian, and overlap."""
    side, _, channels = cells.shape
    weights = np.empty((2, _ZONES, side), np.float32)
    for axis, (middle, size) in enumerate(((x, w), (y, h))):
        for zone in range(_ZONES):
            centre = middle + size * ((zone + 0.5) / _ZONES - 0.5)
            distances = ((np.arange(side) + 0.5) / side - centre) / (0.16 * size + 0.32 / side)
            bell = np.exp(np.maximum(-np.square(distances), -20))
            weights[axis, zone] = bell / bell.sum()
    rows = np.dot(weights[1], cells.reshape(side, -1)).reshape(_ZONES, side, channels)
    pattern = np.empty((_ZONES**2, channels), np.float32)
    for zone in range(_ZONES):
        pattern[_ZONES * zone : _ZONES * (zone + 1)] = np.dot(weights[0], rows[zone])
    return pattern


@kernel("UniTuple(f8, 2)(f4[:, :, ::1], f4[:, ::1], f4[::1], f4[:, ::1])")
def _cosines(
    known: np.ndarray, pattern: np.ndarray, mean: np.ndarray, whitening: np.ndarray
) -> tuple[float, float]:
    units = np.empty((3, pattern.size), np.float32)
    for row, one in enumerate((known[0], known[1], pattern)):
        white = np.dot(one - mean, whitening.T).ravel()
        units[row] = white / np.float32(np.sqrt(np.dot(white, white)) + 1e-6)
    return np.dot(units[0], units[2]), np.dot(units[1], units[2])
