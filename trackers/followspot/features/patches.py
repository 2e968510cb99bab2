"""Views of many boxes from one feature map, and the overlapping patches of a view.

A view is a box resampled to a square grid, float32 (side, side, channels). Its patches are half
as wide as it is and a quarter of it apart, which makes nine. Arrays of boxes are float64
(count, 4): centre x, centre y, width, height.
"""

import math
from typing import NamedTuple

import numpy as np

from followspot.box import Box
from followspot.jit import kernel


def centred(box: Box) -> np.ndarray:
    """A box as an array of one."""
    return np.array([[*box.center_xy, box.w, box.h]], np.float64)


class FeatureMap(NamedTuple):
    """Features, float32 (rows, columns, channels), on an even grid over `area`.

    Its views take in `span` times the sides of their boxes.
    """

    values: np.ndarray
    area: Box
    span: float = 1.0

    def views(self, boxes_cxcywh: np.ndarray, side: int) -> np.ndarray:
        """Bilinear samples, (count, side, side, channels). The map's edges are repeated."""
        rows, columns, channels = self.values.shape
        if min(rows, columns) < 2:
            raise ValueError("a feature map needs two rows and two columns")
        x, y, w, h = self.area
        across, down = columns / w, rows / h
        to_grid = across, down, across * self.span, down * self.span
        on_grid = (boxes_cxcywh - (x, y, 0, 0)) * to_grid
        views = np.empty((len(on_grid), side, side, channels), np.float32)
        scratch = np.empty((2, side), np.uint64), np.empty((2, side), np.float32)
        _resample(self.values, on_grid, *scratch, views)
        return views


def cut_patches(views: np.ndarray, corners_yx: np.ndarray, side: int, centre: bool) -> np.ndarray:
    """Unit-length patches, (views × corners, side² × channels). A flat patch stays zero.

    `centre` removes each patch's mean first.
    """
    count, rows, columns, channels = views.shape
    if corners_yx.max() + side > min(rows, columns):
        raise ValueError("a patch reaches outside the view")
    patches = np.empty((count * len(corners_yx), side * side * channels), np.float32)
    _cut(views.reshape(count, rows, -1), corners_yx, side, channels, centre, patches)
    return patches


@kernel("void(f4[:, :, ::1], f8[:, ::1], u8[:, ::1], f4[:, ::1], f4[:, :, :, ::1])")
def _resample(
    values: np.ndarray, boxes: np.ndarray, nodes: np.ndarray, shares: np.ndarray, out: np.ndarray
) -> None:
    count, side, _, channels = out.shape
    one = np.uint64(1)
    for box in range(count):
        for axis in range(2):
            last = values.shape[1 - axis] - 1
            for i in range(side):
                place = boxes[box, axis] + boxes[box, 2 + axis] * ((i + 0.5) / side - 0.5) - 0.5
                place = min(place, last) if place > 0 else 0.0
                node = min(int(place), last - 1)
                nodes[axis, i], shares[axis, i] = node, place - node
        for row in range(side):
            y, down = nodes[1, row], shares[1, row]
            if channels == 1:
                for column in range(side):
                    x, right = nodes[0, column], shares[0, column]
                    a, b = values[y, x, 0], values[y, x + one, 0]
                    c, d = values[y + one, x, 0], values[y + one, x + one, 0]
                    top = a + right * (b - a)
                    out[box, row, column, 0] = top + down * (c + right * (d - c) - top)
                continue
            for column in range(side):
                x, right = nodes[0, column], shares[0, column]
                for k in range(channels):
                    a, b = values[y, x, k], values[y, x + one, k]
                    c, d = values[y + one, x, k], values[y + one, x + one, k]
                    top = a + right * (b - a)
                    out[box, row, column, k] = top + down * (c + right * (d - c) - top)


@kernel("void(f4[:, :, ::1], u8[:, ::1], i8, i8, b1, f4[:, ::1])")
def _cut(
    views: np.ndarray, corners: np.ndarray, side: int, channels: int, centre: bool, out: np.ndarray
) -> None:
    run, length = side * channels, out.shape[1]
    for view in range(len(views)):
        for corner in range(len(corners)):
            patch = view * len(corners) + corner
            start = corners[corner, 1] * np.uint64(channels)
            for row in range(side):
                y, offset = corners[corner, 0] + np.uint64(row), np.uint64(row * run)
                for i in range(run):
                    out[patch, offset + np.uint64(i)] = views[view, y, start + np.uint64(i)]
            mean = energy = np.float32(0)
            if centre:
                for i in range(length):
                    mean += out[patch, i]
                mean /= np.float32(length)
            for i in range(length):
                energy += (out[patch, i] - mean) * (out[patch, i] - mean)
            scale = np.float32(1 / math.sqrt(energy) if energy > 1e-6 else 0)
            for i in range(length):
                out[patch, i] = (out[patch, i] - mean) * scale
