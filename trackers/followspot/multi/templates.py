"""Matching small colour templates, cell by cell, so that any cell can be left out.

A box is cut into CELLS × CELLS cells, whatever its shape. A patch is float32 (4, rows, columns) of
such cells: luma, two chromas, and the share of each cell that no other track has claimed.
A template is float32 (3, CELLS²).
"""

import math
from typing import Any

import numpy as np

from followspot.jit import inlined, kernel

CELLS = 16
AREA = CELLS**2
FREE = 3
_CHROMA_GAIN = 1.5
_BAND_CELLS = 4
_f32 = np.float32

_ACROSS = (np.arange(CELLS) + 0.5) / CELLS * 2 - 1
# The chance that a cell of a box is the object's, before its colour is known.
_CENTRALITY = (0.85 * np.outer(1 - 0.6 * _ACROSS**4, 1 - 0.8 * _ACROSS**2)).astype(_f32).ravel()


@inlined
def _likeness(luma: Any, red: Any, blue: Any, sharpness: Any) -> Any:
    """Of two colours that differ so: 1 for equal ones, and hardly less for far than for farther."""
    return _f32(1) / (_f32(1) + sharpness * (luma * luma + red * red + blue * blue))


@kernel("f4[:, :, ::1](u1[:, :, ::1], UniTuple(f8, 4))")
def patch_of(bgr: np.ndarray, held_xyxy: tuple[float, float, float, float]) -> np.ndarray:
    """Cells outside `held_xyxy`, which the frame did not show, are not free."""
    rows, columns, _ = bgr.shape
    left, top, right, bottom = held_xyxy
    patch = np.empty((4, rows, columns), _f32)
    for y in range(rows):
        for x in range(columns):
            blue, green, red = _f32(bgr[y, x, 0]), _f32(bgr[y, x, 1]), _f32(bgr[y, x, 2])
            luma = _f32(0.3) * red + _f32(0.55) * green + _f32(0.15) * blue
            patch[0, y, x] = luma
            patch[1, y, x] = _f32(_CHROMA_GAIN) * (red - luma)
            patch[2, y, x] = _f32(_CHROMA_GAIN) * (blue - luma)
            patch[FREE, y, x] = left <= x + 0.5 <= right and top <= y + 0.5 <= bottom
    return patch


@kernel("void(f4[:, :, ::1], f4[:, ::1], f4[::1], f4, UniTuple(f8, 4))")
def claim(
    patch: np.ndarray,
    template: np.ndarray,
    mask: np.ndarray,
    sharpness: float,
    box_xywh: tuple[float, float, float, float],
) -> None:
    """Take from the patch the cells that another object, in that box of it, accounts for."""
    left, top, w, h = box_xywh
    _, rows, columns = patch.shape
    for y in range(max(math.ceil(top - 0.5), 0), min(math.ceil(top + h - 0.5), rows)):
        row = min(int((y + 0.5 - top) / h * CELLS), CELLS - 1)
        for x in range(max(math.ceil(left - 0.5), 0), min(math.ceil(left + w - 0.5), columns)):
            cell = row * CELLS + min(int((x + 0.5 - left) / w * CELLS), CELLS - 1)
            likeness = _likeness(
                patch[0, y, x] - template[0, cell],
                patch[1, y, x] - template[1, cell],
                patch[2, y, x] - template[2, cell],
                sharpness,
            )
            patch[FREE, y, x] *= 1 - min(2 * mask[cell] * likeness, 1)


@kernel("f4[:, ::1](f4[:, :, ::1], f4[:, ::1], f4[:, ::1], f4[::1], f4, f4)")
def match(
    patch: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    mask: np.ndarray,
    sharpness: float,
    neutral: float,
) -> np.ndarray:
    """The mean likeness to two templates at each place. A claimed cell counts as `neutral`."""
    _, rows, columns = patch.shape
    scores = np.empty((rows - CELLS + 1, columns - CELLS + 1), _f32)
    weights = mask / (mask.sum() + _f32(1e-6))
    # In a strip as wide as a template, the cells of each place are contiguous, which vectorises.
    strip = np.empty((4, rows * CELLS), _f32)
    for left in range(np.uint64(scores.shape[1])):
        for plane in range(4):
            for y in range(np.uint64(rows)):
                for x in range(np.uint64(CELLS)):
                    strip[plane, y * np.uint64(CELLS) + x] = patch[plane, y, left + x]
        for top in range(scores.shape[0]):
            total, start = _f32(0), np.uint64(top * CELLS)
            for cell in range(np.uint64(AREA)):
                at = start + cell
                luma, red, blue = strip[0, at], strip[1, at], strip[2, at]
                both = _likeness(
                    luma - first[0, cell], red - first[1, cell], blue - first[2, cell], sharpness
                ) + _likeness(
                    luma - second[0, cell], red - second[1, cell], blue - second[2, cell], sharpness
                )
                total += weights[cell] * strip[FREE, at] * (_f32(0.5) * both - neutral)
            scores[top, left] = neutral + total
    return scores


@inlined
def _summit(before: float, at: float, after: float) -> float:
    """The offset of the top of a parabola through three scores."""
    return min(max(0.5 * (after - before) / max(2 * at - before - after, 1e-6), -0.5), 0.5)


@kernel("UniTuple(f8, 5)(f4[:, ::1], f8, UniTuple(f8, 2))")
def best_place(
    scores: np.ndarray, gain: float, variance_xy: tuple[float, float]
) -> tuple[float, float, float, float, float]:
    """The likeliest place, given a heavy-tailed prior about the middle of the scores.

    `gain` turns scores into log likelihoods. The answer is the place's left and top, the variance
    of each by the scores alone, and its score.
    """
    rows, columns = scores.shape
    most, row, column = -np.inf, 0, 0
    for y in range(1, rows - 1):
        for x in range(1, columns - 1):
            if gain * scores[y, x] > most:
                distance = (x - columns // 2) ** 2 / variance_xy[0]
                distance += (y - rows // 2) ** 2 / variance_xy[1]
                posterior = gain * scores[y, x] - 3 * math.log1p(distance / 4)
                if posterior > most:
                    most, row, column = posterior, y, x
    peak, total, spread_x, spread_y = scores[row, column], 0.0, 0.0, 0.0
    for y in range(max(row - 4, 0), min(row + 5, rows)):
        for x in range(max(column - 4, 0), min(column + 5, columns)):
            weight = math.exp(gain * min(scores[y, x] - peak, 0))
            total += weight
            spread_x += weight * (x - column) ** 2
            spread_y += weight * (y - row) ** 2
    left = column + _summit(scores[row, column - 1], peak, scores[row, column + 1])
    top = row + _summit(scores[row - 1, column], peak, scores[row + 1, column])
    return left, top, spread_x / total, spread_y / total, peak


@kernel("f4[:, ::1](f4[:, :, ::1], f8, f8)")
def cut(patch: np.ndarray, left: float, top: float) -> np.ndarray:
    """A template's worth of every plane, between cells if need be. Edges are repeated."""
    planes, rows, columns = patch.shape
    view = np.empty((planes, AREA), _f32)
    column, row = math.floor(left), math.floor(top)
    right, down = _f32(left - column), _f32(top - row)
    for y in range(CELLS):
        y0, y1 = min(max(row + y, 0), rows - 1), min(max(row + y + 1, 0), rows - 1)
        for x in range(CELLS):
            x0, x1 = min(max(column + x, 0), columns - 1), min(max(column + x + 1, 0), columns - 1)
            for plane in range(planes):
                upper = patch[plane, y0, x0] + right * (patch[plane, y0, x1] - patch[plane, y0, x0])
                lower = patch[plane, y1, x0] + right * (patch[plane, y1, x1] - patch[plane, y1, x0])
                view[plane, y * CELLS + x] = upper + down * (lower - upper)
    return view


@kernel("UniTuple(f8, 2)(f4[:, ::1], f4[:, ::1], f4[::1], f4)")
def compare(
    view: np.ndarray, template: np.ndarray, mask: np.ndarray, sharpness: float
) -> tuple[float, float]:
    """The share of the object that is free in a view from `cut`, and the likeness of that share."""
    whole, free, alike = _f32(1e-6), _f32(1e-6), _f32(0)
    for cell in range(AREA):
        weight = mask[cell] * view[FREE, cell]
        whole, free = whole + mask[cell], free + weight
        alike += weight * _likeness(
            view[0, cell] - template[0, cell],
            view[1, cell] - template[1, cell],
            view[2, cell] - template[2, cell],
            sharpness,
        )
    return float(free / whole), float(alike / free)


@kernel("void(f4[:, ::1], f4[:, ::1], f4)")
def blend(template: np.ndarray, view: np.ndarray, rate: float) -> None:
    """Move the template towards the free cells of a view."""
    for plane in range(3):
        for cell in range(AREA):
            change = view[plane, cell] - template[plane, cell]
            template[plane, cell] += rate * view[FREE, cell] * change


@kernel("void(f4[::1], f4[:, ::1], f4[:, ::1], f4, f4)")
def note_steadiness(
    steadiness: np.ndarray, view: np.ndarray, template: np.ndarray, sharpness: float, rate: float
) -> None:
    """Move each free cell's steadiness towards its likeness to the template."""
    for cell in range(AREA):
        likeness = _likeness(
            view[0, cell] - template[0, cell],
            view[1, cell] - template[1, cell],
            view[2, cell] - template[2, cell],
            sharpness,
        )
        steadiness[cell] += rate * view[FREE, cell] * (likeness - steadiness[cell])


@inlined
def _density(view: np.ndarray, samples: np.ndarray, count: int, sharpness: Any) -> np.ndarray:
    """Of each cell's colour among samples, which are rows of a colour and a weight."""
    density, total = np.zeros(AREA, _f32), _f32(1e-6)
    for sample in range(count):
        luma, red, blue, weight = samples[sample]
        total += weight
        for cell in range(AREA):
            likeness = _likeness(
                view[0, cell] - luma, view[1, cell] - red, view[2, cell] - blue, sharpness
            )
            density[cell] += weight * likeness * likeness
    return density / total


@kernel("f4[::1](f4[:, :, ::1], f4[:, ::1], i8, i8, f4)")
def segment(
    patch: np.ndarray, view: np.ndarray, left: int, top: int, sharpness: float
) -> np.ndarray:
    """For each cell of a view at that place, the chance that it is the object's, by its colour."""
    _, rows, columns = patch.shape
    samples = np.empty(((CELLS + 2 * _BAND_CELLS) ** 2 // 4, 4), _f32)
    count = 0
    for y in range(max(top - _BAND_CELLS, 0), min(top + CELLS + _BAND_CELLS, rows), 2):
        for x in range(max(left - _BAND_CELLS, 0), min(left + CELLS + _BAND_CELLS, columns), 2):
            if not (top <= y < top + CELLS and left <= x < left + CELLS):
                for plane in range(4):
                    samples[count, plane] = patch[plane, y, x]
                count += 1
    outside = _density(view, samples, count, sharpness)
    for count in range(AREA // 3):
        for plane in range(3):
            samples[count, plane] = view[plane, 3 * count]
        samples[count, FREE] = _CENTRALITY[3 * count] * view[FREE, 3 * count]
    inside = _density(view, samples, AREA // 3, sharpness)
    odds = (inside + _f32(1e-3)) / (outside + _f32(1e-3))
    return _CENTRALITY * odds * odds / (odds * odds + _f32(2))
