"""Where boxes are sampled, and the window of the picture that they are described in.

A sample is a row of offsets from a box: x and y in radius units, then log width and log height.
"""

import cmath
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from followspot.box import Box
from followspot.features.boxes import BoxFeature
from followspot.picture import Picture
from followspot.wdd.settings import WddSettings

BOX_SIDE_PX = 32
_MAX_WINDOW_SIDE_PX = 160
_ROOM_TO_GROW = 1.15
_MISPLACED, _MISSIZED, _MISSIZED_SPREAD = 28, 14, 0.15
_SIGMAS_PER_LOG_SIZE = 7.0
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


@lru_cache(maxsize=64)
def _sunflower(count: int) -> np.ndarray:
    return np.exp(1j * _GOLDEN_ANGLE * np.arange(count))


def _spiral(radii: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Offsets at these radii. A sunflower's turns leave smaller gaps than random angles."""
    offsets = np.zeros((len(radii), 2), complex)
    offsets[:, 0] = radii * _sunflower(len(radii)) * cmath.rect(1, math.tau * random.random())
    return offsets.view(np.float64)


def ring(count: int, inner: float, outer: float, random: np.random.Generator) -> np.ndarray:
    """Offsets spread evenly over a ring, from the inside out."""
    return _spiral(np.sqrt(inner**2 + (outer**2 - inner**2) / count * np.arange(count)), random)


def gaussian(count: int, radius: float, random: np.random.Generator) -> np.ndarray:
    """Offsets from a Gaussian cut off at `radius`, which is two standard deviations."""
    shares = np.arange(count) * ((1 - math.exp(-2)) / count)
    return _spiral(radius * np.sqrt(-0.5 * np.log1p(-shares)), random)


def resizings(count: int, spread: float, random: np.random.Generator) -> np.ndarray:
    """Log widths and heights that mostly change together."""
    size, aspect = random.normal(0, spread, (2, count, 1))
    return size + aspect * (0.5, -0.5)


def training_set(
    settings: WddSettings, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and distances of positives, negatives and, for the screen, near misses."""
    inner, outer = settings.negative_inner_radius, settings.negative_outer_radius
    parts = [
        ring(settings.positives, 0, settings.positive_radius, random),
        ring(settings.negatives, inner, outer, random),
    ]
    if settings.finalists:
        resized = np.zeros((_MISSIZED, 4))
        resized[:, 2:] = resizings(_MISSIZED, _MISSIZED_SPREAD, random)
        parts += [gaussian(_MISPLACED, inner, random), resized]
    offsets = np.vstack(parts)
    size_cost = _SIGMAS_PER_LOG_SIZE * settings.weight_sigma
    return offsets, np.linalg.norm(offsets * (1, 1, size_cost, size_cost), axis=1)


class Neighbourhood:
    """The surroundings of a box, resampled so that the cost does not depend on its size."""

    def __init__(self, box: Box, reach: float, relative: bool) -> None:
        self.box = box
        # A thin box moves across itself by more than its width, but the window must resolve it.
        sides = (min(box.mean_side, 1.5 * side) / 100 for side in box[2:])
        self._unit_xy = np.array(tuple(sides) if relative else (1.0, 1.0))
        unit_x, unit_y = self._unit_xy.tolist()
        width = _ROOM_TO_GROW * box.w + 2 * reach * unit_x
        height = _ROOM_TO_GROW * box.h + 2 * reach * unit_y
        self.area = Box.around(*box.center_xy, width, height)
        self.size_wh = _window_side(width / box.w), _window_side(height / box.h)
        self._zoom_xy = np.array((self.size_wh[0] / width, self.size_wh[1] / height))
        self._integrals: list[tuple[BoxFeature, np.ndarray]] = []

    def box_at(self, offset: np.ndarray) -> Box:
        center_xy = self.box.center_xy + offset[:2] * self._unit_xy
        return Box.around(*center_xy, *(self.box[2:] * np.exp(offset[2:])))

    def look(self, picture: Picture, features: Sequence[BoxFeature]) -> None:
        """Read the picture, for `describe`."""
        pixels = picture.crop(self.area, self.size_wh)
        self._integrals = [(feature, feature.integrate(pixels)) for feature in features]

    def describe(self, offsets: np.ndarray) -> list[np.ndarray]:
        """For each feature that was looked for, the vectors of the boxes at these offsets."""
        sizes = np.exp(offsets[:, 2:]) * (self._zoom_xy * self.box[2:])
        corners = offsets[:, :2] * (self._unit_xy * self._zoom_xy) + (self.size_wh - sizes) / 2
        boxes_xywh = np.concatenate((corners, sizes), axis=1)
        return [feature.describe(integral, boxes_xywh) for feature, integral in self._integrals]


def _window_side(box_sides: float) -> int:
    return min(2 * round(BOX_SIDE_PX * box_sides / 2), _MAX_WINDOW_SIDE_PX)
