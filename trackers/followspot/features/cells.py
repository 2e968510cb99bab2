"""Integral histograms, and their means over a grid of cells in any number of boxes."""

import math

import numpy as np
from numba import uint64

from followspot.jit import kernel

BLOCK_PX = 2
"""The side of the squares of pixels that an integral histogram counts together."""


def integrate_votes(
    positions: np.ndarray, strengths: np.ndarray, bins: int, pool: int
) -> np.ndarray:
    """An integral histogram, float32 (block rows + 1, block columns + 1, planes × bins).

    Args:
        positions: float32 (planes, rows, columns), from 0 to `bins`. A vote is shared between
            the two nearest bins, and the last bin's upper neighbour is the first.
        strengths: the votes, of the same shape.
        pool: votes along a block's side: `BLOCK_PX`, or 1 if there is one for each block.
    """
    planes, rows, columns = positions.shape
    blocks = np.zeros((rows // pool + 1, columns // pool + 1, planes * bins), np.float32)
    _vote(positions, strengths, bins, pool, blocks)
    _accumulate(blocks.reshape(len(blocks), -1), blocks.shape[2])
    return blocks


def integrate_edges(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """As `integrate_votes`, for the positive part of the response along each of 8 directions."""
    rows, columns = across.shape
    blocks = np.zeros((rows // BLOCK_PX + 1, columns // BLOCK_PX + 1, 8), np.float32)
    _vote_edges(across, down, blocks)
    _accumulate(blocks.reshape(len(blocks), -1), blocks.shape[2])
    return blocks


@kernel("void(f4[:, :, ::1], f4[:, :, ::1], i8, i8, f4[:, :, ::1])")
def _vote(
    positions: np.ndarray, strengths: np.ndarray, bins: int, pool: int, blocks: np.ndarray
) -> None:
    for y in range((blocks.shape[0] - 1) * pool):
        row = uint64(y // pool + 1)
        for plane in range(positions.shape[0]):
            for first in range(pool):
                for block in range(blocks.shape[1] - 1):
                    x, column = uint64(block * pool + first), uint64(block + 1)
                    position, strength = positions[plane, y, x], strengths[plane, y, x]
                    lower = max(min(int(position), bins - 1), 0)
                    upper = lower + 1 if lower + 1 < bins else 0
                    share = strength * (position - np.float32(lower))
                    blocks[row, column, uint64(plane * bins + lower)] += strength - share
                    blocks[row, column, uint64(plane * bins + upper)] += share


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, :, ::1])")
def _vote_edges(across: np.ndarray, down: np.ndarray, blocks: np.ndarray) -> None:
    half = np.float32(0.5)
    for row in range(blocks.shape[0] - 1):
        for direction in range(4):
            cos = np.float32(math.cos(direction * math.pi / 4))
            sin = np.float32(math.sin(direction * math.pi / 4))
            for column in range(blocks.shape[1] - 1):
                total = size = np.float32(0)
                for pixel in range(BLOCK_PX * BLOCK_PX):
                    y = uint64(BLOCK_PX * row + pixel // BLOCK_PX)
                    x = uint64(BLOCK_PX * column + pixel % BLOCK_PX)
                    response = cos * across[y, x] + sin * down[y, x]
                    total, size = total + response, size + abs(response)
                blocks[row + 1, column + 1, direction] = half * (size + total)
                blocks[row + 1, column + 1, direction + 4] = half * (size - total)


@kernel("void(f4[:, ::1], u8)")
def _accumulate(rows: np.ndarray, channels: int) -> None:
    for y in range(1, rows.shape[0]):
        row, above = rows[y], rows[y - 1]
        for k in range(uint64(len(row)) - channels):
            row[k + channels] += row[k]
        for k in range(len(row)):
            row[k] += above[k]


def cell_means(integral: np.ndarray, boxes_xywh: np.ndarray, cells: int) -> np.ndarray:
    """The mean vote of a pixel in each cell, float32 (boxes, cells × cells × channels).

    Boxes are float64 rows, in pixels, and may be fractional. Outside the picture are no votes.
    """
    rows, columns, channels = integral.shape
    means = np.empty((len(boxes_xywh), cells * cells * channels), np.float32)
    corners = np.empty((cells + 1, (cells + 1) * channels), np.float32)
    taps = np.empty((2, cells + 1), np.uint64), np.empty((2, cells + 1), np.float32)
    _cell_means(integral.ravel(), rows, columns, channels, boxes_xywh, *taps, corners, means)
    return means


@kernel("void(f4[::1], i8, i8, u8, f8[:, ::1], u8[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _cell_means(
    integral: np.ndarray,
    rows: int,
    columns: int,
    channels: int,
    boxes: np.ndarray,
    offsets: np.ndarray,
    shares: np.ndarray,
    corners: np.ndarray,
    means: np.ndarray,
) -> None:
    """Unsigned indices spare numba's check for negative ones, which stops vectorising."""
    cells = corners.shape[0] - 1
    pitch, span = uint64(columns) * channels, uint64(cells) * channels
    for box in range(boxes.shape[0]):
        for axis in range(2):
            last = rows - 1 if axis else columns - 1
            for line in range(cells + 1):
                at = (boxes[box, axis] + boxes[box, axis + 2] * line / cells) / BLOCK_PX
                at = min(max(at, 0.0), last)
                whole = max(min(int(at), last - 1), 0)
                offsets[axis, line] = uint64(whole) * (pitch if axis else channels)
                shares[axis, line] = at - whole
        for y in range(cells + 1):
            for x in range(cells + 1):
                top, out = offsets[1, y] + offsets[0, x], uint64(x) * channels
                across, down = shares[0, x], shares[1, y]
                for k in range(channels):
                    a, b = integral[top + k], integral[top + channels + k]
                    c, d = integral[top + pitch + k], integral[top + pitch + channels + k]
                    upper, lower = a + across * (b - a), c + across * (d - c)
                    corners[y, out + k] = upper + down * (lower - upper)
        per_pixel = np.float32(cells * cells / (boxes[box, 2] * boxes[box, 3]))
        for y in range(cells):
            for k in range(span):
                right = corners[y + 1, k + channels] - corners[y, k + channels]
                left = corners[y + 1, k] - corners[y, k]
                means[box, uint64(y) * span + k] = per_pixel * (right - left)


@kernel("void(f4[:, ::1], f4)")
def standardise_roots(rows: np.ndarray, floor: float) -> None:
    """In place: square roots, less their mean, scaled to unit length.

    A row whose roots vary by much less than `floor` stays short, so noise is not made a pattern.
    """
    size = rows.shape[1]
    for row in range(rows.shape[0]):
        total = energy = np.float32(0)
        for k in range(size):
            rows[row, k] = np.sqrt(np.float32(0.5) * (rows[row, k] + abs(rows[row, k])))
            total += rows[row, k]
        mean = total / np.float32(size)
        for k in range(size):
            rows[row, k] -= mean
            energy += rows[row, k] * rows[row, k]
        gain = np.float32(1) / np.sqrt(energy + np.float32(size) * floor * floor)
        for k in range(size):
            rows[row, k] *= gain
