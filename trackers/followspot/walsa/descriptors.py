"""The two kinds of feature map that patches are cut from. Both give patches of 256 numbers."""

import math
from typing import Literal

import cv2
import numpy as np

from followspot.box import Box
from followspot.features.patches import FeatureMap
from followspot.jit import kernel
from followspot.picture import Picture

Features = Literal["gradients", "intensity"]

VIEW_SHAPES: dict[Features, tuple[int, int, int]] = {
    "gradients": (8, 8, 16),
    "intensity": (32, 32, 1),
}
FEATURE_LIMIT = 4.0
"""No feature is larger than this."""

_DIRECTIONS = 12
_OPPOSITE = _DIRECTIONS // 2
_GREY, _RED_GREEN, _YELLOW_BLUE, _EDGINESS = range(_DIRECTIONS, 16)
_SMOOTHING = np.array((0.25, 0.5, 0.25), np.float32)
_NEIGHBOURHOOD = (7, 7)

_f32 = np.float32
_NOISE_ENERGY = _f32(16)
_STRONGEST_EDGE = _f32(0.4)
_HALF_SATURATION = _f32(40)
_UNSIGNED_WEIGHT, _GREY_WEIGHT = _f32(0.25), _f32(0.15)
_COLOUR_WEIGHT, _EDGINESS_WEIGHT = _f32(0.4), _f32(0.15)


def intensity_map(picture: Picture, area: Box, size_wh: tuple[int, int]) -> FeatureMap:
    """Grey levels from 0 to 1."""
    return FeatureMap(picture.crop_grey(area, size_wh)[..., None] * _f32(1 / 255), area)


def gradient_map(picture: Picture, area: Box, size_wh: tuple[int, int]) -> FeatureMap:
    """Edge directions, local contrast and colour, with a node for 2×2 of `size_wh` samples."""
    crop = picture.crop(area, size_wh)
    rows, columns = size_wh[1] // 2, size_wh[0] // 2
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    along_x, along_y = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    colours = cv2.resize(crop, (columns, rows), interpolation=cv2.INTER_AREA)
    votes = np.zeros((rows, columns, VIEW_SHAPES["gradients"][2]), _f32)
    _vote(*cv2.cartToPolar(along_x, along_y), colours, votes)
    values = cv2.sepFilter2D(votes, -1, _SMOOTHING, _SMOOTHING)
    energy_and_grey = np.empty((rows, columns, 2), _f32)
    _measure(values, energy_and_grey)
    _normalise(values, cv2.blur(energy_and_grey, _NEIGHBOURHOOD))
    return FeatureMap(values, area)


@kernel("void(f4[:, ::1], f4[:, ::1], u1[:, :, ::1], f4[:, :, ::1])")
def _vote(lengths: np.ndarray, angles: np.ndarray, colours: np.ndarray, out: np.ndarray) -> None:
    """Share each gradient between its two nearest directions, and split each colour."""
    for row in range(out.shape[0]):
        for y in range(2 * row, 2 * row + 2):
            for x in range(2 * out.shape[1]):
                place = angles[np.uint64(y), x] * _f32(_DIRECTIONS / (2 * math.pi))
                below = min(np.uint32(place), np.uint32(_DIRECTIONS - 1))
                above = np.uint32(below + 1 if below < _DIRECTIONS - 1 else 0)
                length = lengths[np.uint64(y), x] * _f32(0.25)
                share = length * (place - _f32(below))
                out[row, x >> 1, below] += length - share
                out[row, x >> 1, above] += share
        for x in range(out.shape[1]):
            blue, green = _f32(colours[row, x, 0]), _f32(colours[row, x, 1])
            red = _f32(colours[row, x, 2])
            out[row, x, _GREY] = (blue + green + red) * _f32(1 / 3)
            out[row, x, _RED_GREEN] = red - green
            out[row, x, _YELLOW_BLUE] = (red + green) * _f32(0.5) - blue


@kernel("void(f4[:, :, ::1], f4[:, :, ::1])")
def _measure(values: np.ndarray, out: np.ndarray) -> None:
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            energy = _NOISE_ENERGY
            for k in range(_OPPOSITE):
                both = values[y, x, k] + values[y, x, k + _OPPOSITE]
                energy += both * both
            out[y, x, 0], out[y, x, 1] = energy, values[y, x, _GREY]


@kernel("void(f4[:, :, ::1], f4[:, :, ::1])")
def _normalise(values: np.ndarray, nearby: np.ndarray) -> None:
    """Divide by the contrast nearby, so that a change of light changes little."""
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            gain, total = _f32(1) / np.sqrt(nearby[y, x, 0]), _f32(0)
            for k in range(_OPPOSITE):
                a, b = values[y, x, k] * gain, values[y, x, k + _OPPOSITE] * gain
                # An outline keeps its direction, but not its sign, when the background changes.
                unsigned = _UNSIGNED_WEIGHT * min(a + b, _STRONGEST_EDGE)
                a, b = min(a, _STRONGEST_EDGE), min(b, _STRONGEST_EDGE)
                values[y, x, k], values[y, x, k + _OPPOSITE] = a + unsigned, b + unsigned
                total += a + b
            contrast = (values[y, x, _GREY] - nearby[y, x, 1]) * gain
            values[y, x, _GREY] = _GREY_WEIGHT * min(max(contrast, _f32(-2)), _f32(2))
            for k in range(_RED_GREEN, _YELLOW_BLUE + 1):
                colour = values[y, x, k]
                values[y, x, k] = _COLOUR_WEIGHT * colour / (abs(colour) + _HALF_SATURATION)
            values[y, x, _EDGINESS] = _EDGINESS_WEIGHT * total
