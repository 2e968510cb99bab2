"""Sparse optical flow between two views, and the motion that most of its points agree on.

Lucas and Kanade's method, in the inverse compositional form of Baker and Matthews (2004). Patches
are normalised, which OpenCV's are not, so that a change of exposure does not break the flow.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from followspot.box import Box
from followspot.jit import inlined, kernel

_PATCH_PX = 6
_PATCH_SIZE = _PATCH_PX**2
_ITERATIONS = 2
_NOISE = np.float32(_PATCH_SIZE * 1.5)
_f32 = np.float32


class Motion(NamedTuple):
    """Of a set of points, about `center_xy`.

    Attributes:
        growth_wh: along each axis; `growth` is for both together.
        agreement: the weighted share of the points that move so.
        similarity: the mean correlation of the points' patches before and after.
    """

    center_xy: tuple[float, float]
    shift_xy: tuple[float, float]
    growth: float
    turn_rad: float
    growth_wh: tuple[float, float]
    agreement: float
    similarity: float

    @property
    def trust(self) -> float:
        """How much of the growth and the turn to believe, 0 to 1."""
        return min(2 * self.agreement, 1) ** 2

    def move(self, x: float, y: float) -> tuple[float, float]:
        cos, sin = self.growth * math.cos(self.turn_rad), self.growth * math.sin(self.turn_rad)
        (center_x, center_y), (dx, dy) = self.center_xy, self.shift_xy
        x, y = x - center_x, y - center_y
        return center_x + dx + cos * x - sin * y, center_y + dy + sin * x + cos * y

    def carry(self, box: Box) -> Box:
        growth_w, growth_h = self.growth_wh
        return Box.around(*self.move(*box.center_xy), box.w * growth_w, box.h * growth_h)

    def backwards(self) -> np.ndarray:
        """The 3×3 map from where a point is to where it was."""
        cos, sin = math.cos(self.turn_rad) / self.growth, math.sin(self.turn_rad) / self.growth
        (center_x, center_y), (dx, dy) = self.center_xy, self.shift_xy
        x, y = center_x + dx, center_y + dy
        left, top = center_x - cos * x - sin * y, center_y + sin * x - cos * y
        return np.array(((cos, sin, left), (-sin, cos, top), (0, 0, 1)))


def pyramid(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    half = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return grey, half, cv2.resize(half, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


@inlined
def _sample(image: np.ndarray, x: float, y: float, side: int, patch: np.ndarray) -> None:
    """The square around a point, or the nearest one inside the image."""
    last, half = len(image) - side - 1, (side - 1) / 2
    left, top = x - half, y - half
    left, top = (min(left, last) if left > 0 else 0.0), (min(top, last) if top > 0 else 0.0)
    right, down = _f32(left - int(left)), _f32(top - int(top))
    column, row, one = np.uint64(left), np.uint64(top), np.uint64(1)
    for i in range(np.uint64(side)):
        upper = _f32(image[row + i, column])
        before = upper + down * (_f32(image[row + i + one, column]) - upper)
        for j in range(np.uint64(side)):
            upper = _f32(image[row + i, column + j + one])
            after = upper + down * (_f32(image[row + i + one, column + j + one]) - upper)
            patch[i * np.uint64(side) + j] = before + right * (after - before)
            before = after


@inlined
def _standardise(patch: np.ndarray) -> float:
    """Give the patch no mean and unit length; the answer is the factor that this took."""
    mean = energy = _f32(0)
    for k in range(_PATCH_SIZE):
        mean += patch[k]
    mean /= _f32(_PATCH_SIZE)
    for k in range(_PATCH_SIZE):
        energy += (patch[k] - mean) * (patch[k] - mean)
    gain = _f32(1) / np.sqrt(energy + _NOISE)
    for k in range(_PATCH_SIZE):
        patch[k] = (patch[k] - mean) * gain
    return gain


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> Any:
    total = _f32(0)
    for k in range(_PATCH_SIZE):
        total += a[k] * b[k]
    return total


@inlined
def _compare(patch: np.ndarray, template: np.ndarray) -> float:
    _standardise(patch)
    return _dot(patch, template)


@kernel("f8[:, :, ::1](u1[:, ::1], u1[:, ::1], f8, f8[:, ::1], f8[:, :, ::1])")
def follow_points(
    before: np.ndarray, after: np.ndarray, reduction: float, starts: np.ndarray, guesses: np.ndarray
) -> np.ndarray:
    """Refine the best guess of where each point went, on one level of two pyramids.

    Args:
        reduction: how many times smaller the level is than the pixels that the points are in.
        starts: (points, 2).
        guesses: (guesses, points, 2 or more).

    Returns:
        (1, points, 3): x, y and the patches' correlation, fit to be the next level's guesses.
    """
    ends = np.empty((1, len(starts), 3))
    wide = np.empty((_PATCH_PX + 2) ** 2, _f32)
    template, patch = np.empty(_PATCH_SIZE, _f32), np.empty(_PATCH_SIZE, _f32)
    across, down = np.empty(_PATCH_SIZE, _f32), np.empty(_PATCH_SIZE, _f32)
    offset = 0.5 / reduction - 0.5
    for point in range(len(starts)):
        x, y = starts[point, 0] / reduction + offset, starts[point, 1] / reduction + offset
        _sample(before, x, y, _PATCH_PX + 2, wide)
        for i in range(_PATCH_PX):
            for j in range(_PATCH_PX):
                k, at = i * _PATCH_PX + j, (i + 1) * (_PATCH_PX + 2) + j + 1
                template[k] = wide[at]
                across[k] = wide[at + 1] - wide[at - 1]
                down[k] = wide[at + _PATCH_PX + 2] - wide[at - _PATCH_PX - 2]
        gain = _standardise(template) / 2
        xx, yy = _dot(across, across) * gain**2 + 0.02, _dot(down, down) * gain**2 + 0.02
        xy = _dot(across, down) * gain**2
        best = -2.0
        for guess in range(len(guesses) if len(guesses) > 1 else 0):
            u, v = guesses[guess, point, 0], guesses[guess, point, 1]
            _sample(after, u / reduction + offset, v / reduction + offset, _PATCH_PX, patch)
            similarity = _compare(patch, template)
            if similarity > best:
                best, x, y = similarity, u, v
        if best == -2.0:
            x, y = guesses[0, point, 0], guesses[0, point, 1]
        x, y = x / reduction + offset, y / reduction + offset
        for _ in range(_ITERATIONS):
            _sample(after, x, y, _PATCH_PX, patch)
            best = _compare(patch, template)
            for k in range(_PATCH_SIZE):
                patch[k] -= template[k]
            error_x, error_y = _dot(across, patch) * gain, _dot(down, patch) * gain
            x -= min(max((yy * error_x - xy * error_y) / (xx * yy - xy * xy), -1.2), 1.2)
            y -= min(max((xx * error_y - xy * error_x) / (xx * yy - xy * xy), -1.2), 1.2)
        inside = min(x, y, len(after) - 1 - max(x, y)) >= _PATCH_PX / 2
        ends[0, point, 0], ends[0, point, 1] = (x - offset) * reduction, (y - offset) * reduction
        ends[0, point, 2] = max(best, 0) if inside else 0
    return ends


@kernel("f8[:, :, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def transformed(matrix: np.ndarray, points: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The points under each shift, and then the map: (shifts, points, 2)."""
    moved = np.empty((len(shifts), len(points), 2))
    for shift in range(len(shifts)):
        for point in range(len(points)):
            x, y = points[point, 0] + shifts[shift, 0], points[point, 1] + shifts[shift, 1]
            for axis in range(2):
                moved[shift, point, axis] = (
                    matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2]
                )
    return moved


def fit_motion(
    starts: np.ndarray,
    ends: np.ndarray,
    similarities: np.ndarray,
    priors: np.ndarray,
    tolerance: float,
    fallback_xy: tuple[float, float],
) -> Motion:
    """`fallback_xy` is the shift where no point could be followed."""
    x, y, dx, dy, a, b, growth_w, growth_h, agreement, similarity = _fit(
        starts, ends, similarities, priors, tolerance, *fallback_xy
    )
    growth, turn_rad = math.hypot(a, b), math.atan2(b, a)
    return Motion((x, y), (dx, dy), growth, turn_rad, (growth_w, growth_h), agreement, similarity)


@kernel("UniTuple(f8, 10)(f8[:, ::1], f8[:, ::1], f8[:], f8[::1], f8, f8, f8)")
def _fit(
    starts: np.ndarray,
    ends: np.ndarray,
    similarities: np.ndarray,
    priors: np.ndarray,
    tolerance: float,
    dx: float,
    dy: float,
) -> tuple[float, ...]:
    """A similarity transform, by reweighted least squares from the commonest shift."""
    count = len(starts)
    trust, weights, moves = priors * similarities**3, np.empty(count), ends - starts
    most = 0.05
    for i in range(count):
        support = 0.0
        for j in range(count):
            squared = (moves[i, 0] - moves[j, 0]) ** 2 + (moves[i, 1] - moves[j, 1]) ** 2
            support += trust[j] / (1 + squared / (2 * tolerance) ** 2)
        if support > most:
            most, dx, dy = support, moves[i, 0], moves[i, 1]
    x, y, a, b, growth_w, growth_h = starts[:, 0].mean(), starts[:, 1].mean(), 0.0, 0.0, 0.0, 0.0
    ridge = 0.002 * (starts[:, 0].var() + starts[:, 1].var()) * count + 1e-9
    for width in (4.0, 2.5, 1.5, 1.0):
        total, sum_x, sum_y, sum_dx, sum_dy = 0.01, 0.01 * x, 0.01 * y, 0.01 * dx, 0.01 * dy
        for i in range(count):
            u, v = starts[i, 0] - x, starts[i, 1] - y
            error_x, error_y = moves[i, 0] - dx - a * u + b * v, moves[i, 1] - dy - b * u - a * v
            weight = trust[i] / (1 + (error_x**2 + error_y**2) / (width * tolerance) ** 2) ** 2
            weights[i], total = weight, total + weight
            sum_x, sum_y = sum_x + weight * starts[i, 0], sum_y + weight * starts[i, 1]
            sum_dx, sum_dy = sum_dx + weight * moves[i, 0], sum_dy + weight * moves[i, 1]
        x, y, dx, dy = sum_x / total, sum_y / total, sum_dx / total, sum_dy / total
        uu = vv = along_u = along_v = around = 0.0
        for i in range(count):
            u, v = starts[i, 0] - x, starts[i, 1] - y
            du, dv = weights[i] * (moves[i, 0] - dx), weights[i] * (moves[i, 1] - dy)
            uu, vv = uu + weights[i] * u * u, vv + weights[i] * v * v
            along_u, along_v, around = along_u + u * du, along_v + v * dv, around + u * dv - v * du
        a = min(max((along_u + along_v) / (uu + vv + ridge), -0.3), 0.3)
        b = min(max(around / (uu + vv + ridge), -0.3), 0.3)
        growth_w = min(max((along_u + a * ridge) / (uu + ridge), -0.3), 0.3)
        growth_h = min(max((along_v + a * ridge) / (vv + ridge), -0.3), 0.3)
    agreement = weights.sum() / (trust.sum() + 0.3)
    similarity = (priors * similarities).sum() / (priors.sum() + 1e-6)
    return x, y, dx, dy, 1 + a, b, 1 + growth_w, 1 + growth_h, agreement, similarity
