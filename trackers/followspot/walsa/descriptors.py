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

_DIRECTIONS = 12
_CHANNELS = 16
T = dict(opp=0.5, eps=2.0, clip=0.4, grey=0.25, chroma=1.0, mag=0.15, blur=7, k=(1, 2, 1))


def intensity_map(picture: Picture, area: Box, size_wh: tuple[int, int]) -> FeatureMap:
    """Grey levels from 0 to 1."""
    return FeatureMap(picture.crop_grey(area, size_wh)[..., None] * np.float32(1 / 255), area)


def gradient_map(picture: Picture, area: Box, size_wh: tuple[int, int]) -> FeatureMap:
    """Edge directions, local contrast and colour, with a node for 2×2 of `size_wh` samples."""
    crop = picture.crop(area, size_wh)
    rows, columns = size_wh[1] // 2, size_wh[0] // 2
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    along_x, along_y = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    values = np.zeros((rows, columns, _CHANNELS), np.float32)
    colours = cv2.resize(crop, (columns, rows), interpolation=cv2.INTER_AREA)
    _vote(*cv2.cartToPolar(along_x, along_y), colours, values)
    k = np.float32(T["k"])
    k /= k.sum()
    values = cv2.sepFilter2D(values, -1, k, k).astype(np.float32, copy=False)
    surroundings = np.empty((rows, columns, 2), np.float32)
    _measure(values, surroundings)
    _normalise(
        values,
        cv2.blur(surroundings, (T["blur"],) * 2),
        np.float32([T[n] for n in ("opp", "eps", "clip", "grey", "chroma", "mag")]),
    )
    return FeatureMap(values, area)


@kernel("void(f4[:, ::1], f4[:, ::1], u1[:, :, ::1], f4[:, :, ::1])")
def _vote(lengths: np.ndarray, angles: np.ndarray, colours: np.ndarray, out: np.ndarray) -> None:
    """Share each gradient between its two nearest directions; then grey and two colour axes."""
    for row in range(out.shape[0]):
        for y in range(2 * row, 2 * row + 2):
            for x in range(2 * out.shape[1]):
                place = angles[np.uint64(y), x] * np.float32(_DIRECTIONS / (2 * math.pi))
                below = min(np.uint32(place), np.uint32(_DIRECTIONS - 1))
                above = np.uint32(below + 1 if below < _DIRECTIONS - 1 else 0)
                length = lengths[np.uint64(y), x] * np.float32(0.25)
                share = length * (place - np.float32(below))
                out[row, x >> 1, below] += length - share
                out[row, x >> 1, above] += share
        for x in range(out.shape[1]):
            blue, green = np.float32(colours[row, x, 0]), np.float32(colours[row, x, 1])
            red = np.float32(colours[row, x, 2])
            out[row, x, 12] = (blue + green + red) * np.float32(1 / 3)
            out[row, x, 13] = red - green
            out[row, x, 14] = (red + green) * np.float32(0.5) - blue


@kernel("void(f4[:, :, ::1], f4[:, :, ::1])")
def _measure(values: np.ndarray, out: np.ndarray) -> None:
    """Each node's gradient energy and grey level."""
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            energy = np.float32(0)
            for k in range(_DIRECTIONS // 2):
                both = values[y, x, k] + values[y, x, k + _DIRECTIONS // 2]
                energy += both * both
            out[y, x, 0], out[y, x, 1] = energy, values[y, x, 12]


@kernel("void(f4[:, :, ::1], f4[:, :, ::1], f4[::1])")
def _normalise(values: np.ndarray, surroundings: np.ndarray, t: np.ndarray) -> None:
    """Divide by the contrast nearby, so that a change of light changes little."""
    opp, eps, clip, grey, chroma, mag = t[0], t[1], t[2], t[3], t[4], t[5]
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            gain = np.float32(1) / np.float32(math.sqrt(abs(surroundings[y, x, 0]) + eps * eps))
            total = np.float32(0)
            for k in range(_DIRECTIONS // 2):
                a, b = values[y, x, k] * gain, values[y, x, k + _DIRECTIONS // 2] * gain
                either = opp * min(a + b, clip)
                a, b = min(a, clip), min(b, clip)
                values[y, x, k], values[y, x, k + _DIRECTIONS // 2] = a + either, b + either
                total += a + b
            contrast = (values[y, x, 12] - surroundings[y, x, 1]) * gain
            values[y, x, 12] = grey * min(max(contrast, np.float32(-2)), np.float32(2))
            for k in range(13, 15):
                colour = values[y, x, k]
                values[y, x, k] = chroma * colour / (abs(colour) + np.float32(40))
            values[y, x, 15] = mag * total
