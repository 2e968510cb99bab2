"""Colour histograms, Haar-like features and HOG, for many boxes of one picture at a time.

Each feature sums votes over a grid of cells, so one integral histogram serves every box.
"""

from abc import ABC, abstractmethod
from functools import cache

import cv2
import numpy as np

from followspot.features.cells import (
    BLOCK_PX,
    cell_means,
    integrate_edges,
    integrate_votes,
    standardise_roots,
)
from followspot.sparse.omp import row_lengths
from followspot.sparse.products import inner_products

_CONVERSIONS = {"hsv": cv2.COLOR_BGR2HSV_FULL, "rgb": cv2.COLOR_BGR2RGB, "lab": cv2.COLOR_BGR2Lab}
COLOUR_SPACES = tuple(_CONVERSIONS)

_FLAT = 0.005
_NOISE_CONTRAST = 4.0  # grey levels
_ORIENTATIONS = 9


class BoxFeature(ABC):
    def __init__(self, cells: int, channels: int) -> None:
        self.cells = cells
        self.size = cells * cells * channels

    @abstractmethod
    def integrate(self, bgr: np.ndarray) -> np.ndarray:
        """The work that all boxes share, for a uint8 picture of at least 2×2 pixels."""

    def describe(self, integral: np.ndarray, boxes_xywh: np.ndarray) -> np.ndarray:
        """float32 (boxes, size): rows of unit length, or shorter where a box is flat."""
        vectors = cell_means(integral, boxes_xywh, self.cells)
        standardise_roots(vectors, _FLAT)
        return vectors


class ColourHistograms(BoxFeature):
    """A histogram of each of a colour space's three channels, in each cell."""

    def __init__(self, space: str, cells: int, bins: int, inset: float = 0.0) -> None:
        """`inset` is the share of each side left out at either end, where background shows."""
        super().__init__(cells, 3 * bins)
        self._space, self._bins, self._inset = space, bins, inset

    def describe(self, integral: np.ndarray, boxes_xywh: np.ndarray) -> np.ndarray:
        corners, sizes = boxes_xywh[:, :2], boxes_xywh[:, 2:]
        margins = self._inset * sizes
        inner = np.concatenate((corners + margins, sizes - 2 * margins), axis=1)
        return super().describe(integral, inner)

    def integrate(self, bgr: np.ndarray) -> np.ndarray:
        colours = cv2.cvtColor(_blocks(bgr), _CONVERSIONS[self._space])
        positions = colours.transpose(2, 0, 1).astype(np.float32, order="C")
        strengths = np.ones_like(positions)
        if self._space == "hsv":
            # Hue is a circle, and means nothing in a pixel without saturation.
            np.minimum(positions[1] * np.float32(1 / 64), 1, out=strengths[0])
            positions[0] *= self._bins / 256
            positions[1:] *= (self._bins - 1) / 255
        else:
            positions *= (self._bins - 1) / 255
        return integrate_votes(positions, strengths, self._bins, pool=1)


class Hog(BoxFeature):
    """Histograms of unsigned gradient orientation, normalised over the box as one block."""

    def __init__(self, cells: int) -> None:
        super().__init__(cells, _ORIENTATIONS)

    def integrate(self, bgr: np.ndarray) -> np.ndarray:
        across, down = _edge_responses(bgr)
        magnitude, angle = cv2.cartToPolar(across, down)
        half_turns = angle * np.float32(1 / np.pi)
        positions = (half_turns - np.floor(half_turns)) * np.float32(_ORIENTATIONS)
        return integrate_votes(positions[None], magnitude[None], _ORIENTATIONS, BLOCK_PX)


class PooledHaar(BoxFeature):
    """Small upright and diagonal Haar edges, with each sign summed apart in each cell."""

    def __init__(self, cells: int) -> None:
        super().__init__(cells, 8)

    def integrate(self, bgr: np.ndarray) -> np.ndarray:
        return integrate_edges(*_edge_responses(bgr))


class RectangleHaar(BoxFeature):
    """150 edge, line and checker patterns of Viola and Jones, at fixed random places."""

    def __init__(self) -> None:
        super().__init__(cells=12, channels=1)
        self._patterns = _haar_patterns(150, self.cells)
        self.size = len(self._patterns)

    def integrate(self, bgr: np.ndarray) -> np.ndarray:
        grey = _grey(bgr)[None]
        return integrate_votes(np.zeros_like(grey), grey - grey.mean(), 1, BLOCK_PX)

    def describe(self, integral: np.ndarray, boxes_xywh: np.ndarray) -> np.ndarray:
        responses = inner_products(cell_means(integral, boxes_xywh, self.cells), self._patterns)
        return responses / np.maximum(row_lengths(responses), 1)[:, None]


def _blocks(bgr: np.ndarray) -> np.ndarray:
    rows, columns = bgr.shape[0] // BLOCK_PX, bgr.shape[1] // BLOCK_PX
    whole = bgr[: rows * BLOCK_PX, : columns * BLOCK_PX]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _grey(bgr: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)


def _edge_responses(bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Differences across and down, relative to the contrast nearby so that glare does not rule."""
    grey = _grey(bgr)
    across = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1)
    down = cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    contrast = cv2.blur(np.abs(across) + np.abs(down), (9, 9)) + _NOISE_CONTRAST
    gain = 10 / contrast
    return across * gain, down * gain


@cache
def _haar_patterns(count: int, cells: int) -> np.ndarray:
    """Zero-sum weights over the cells, (count, cells × cells)."""
    edge, line = np.array([[1, -1]]), np.array([[1, -2, 1]])
    kinds = edge, edge.T, line, line.T, edge.T * edge
    # Snapshots depend on these patterns, and numpy promises never to change this generator.
    random = np.random.RandomState(0)
    patterns = np.zeros((count, cells, cells), np.float32)
    for index, pattern in enumerate(patterns):
        kind = kinds[index % len(kinds)]
        block = [random.randint(1, min(cells // side, cells // 2) + 1) for side in kind.shape]
        weights = np.kron(kind, np.ones(block))
        top, left = (random.randint(cells - side + 1) for side in weights.shape)
        pattern[top : top + len(weights), left : left + weights.shape[1]] = weights
    flat = patterns.reshape(count, -1)
    return flat / row_lengths(flat)[:, None]
