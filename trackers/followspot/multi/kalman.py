"""A Kalman filter for a box: constant velocity for its centre, and a random walk for its sides.

The axes are independent, so an estimate is float64 (2, COLUMNS): a row for x and a row for y.
Lengths are in pixels, and times in steps.
"""

import math

import numpy as np

from followspot.box import MIN_SIDE_PX, Box
from followspot.jit import kernel

CENTER, VELOCITY, SIDE, CENTER_VARIANCE, COVARIANCE, VELOCITY_VARIANCE, SIDE_VARIANCE = range(7)
COLUMNS = 7
MOTION = [CENTER, VELOCITY, CENTER_VARIANCE, COVARIANCE, VELOCITY_VARIANCE]
VARIANCES = [CENTER_VARIANCE, VELOCITY_VARIANCE, SIDE_VARIANCE]
LIMIT = 1e12

# Standard deviations. Of a detection, in the side along each axis:
DETECTION_NOISE = 0.05
# For each step, in the box's mean side:
_FIRST_SPEED = 0.2
# For each step, in the side itself:
_SIDE_DRIFT = 0.02


def starting(box: Box) -> np.ndarray:
    estimate = np.zeros((2, COLUMNS))
    estimate[:, CENTER], estimate[:, SIDE] = box.center_xy, box[2:]
    estimate[:, CENTER_VARIANCE] = estimate[:, SIDE_VARIANCE] = _detection_variance(box)
    estimate[:, VELOCITY_VARIANCE] = (_FIRST_SPEED * box.mean_side) ** 2
    return estimate


def box_of(estimate: np.ndarray) -> Box:
    (x, _, w), (y, _, h) = estimate[:, :CENTER_VARIANCE].tolist()
    return Box(x - w / 2, y - h / 2, w, h)


@kernel("void(f8[:, ::1], f8[:, ::1], f8, f8)")
def predict(estimate: np.ndarray, camera: np.ndarray, steps: float, acceleration: float) -> None:
    """`camera` is the 2×3 map from the last frame to this; `acceleration` is in mean sides."""
    zoom = math.hypot(camera[0, 0], camera[1, 0])
    x = estimate[0, CENTER] + steps * estimate[0, VELOCITY]
    y = estimate[1, CENTER] + steps * estimate[1, VELOCITY]
    noise = acceleration**2 * estimate[0, SIDE] * estimate[1, SIDE] * steps
    for axis in range(2):
        row = estimate[axis]
        row[CENTER] = camera[axis, 0] * x + camera[axis, 1] * y + camera[axis, 2]
        row[SIDE] = min(max(row[SIDE] * zoom, MIN_SIDE_PX), 1e5)
        gained = steps * row[VELOCITY_VARIANCE]
        spread = steps * (2 * row[COVARIANCE] + gained + noise * steps / 3)
        row[CENTER_VARIANCE] = max(row[CENTER_VARIANCE] + spread, 0)
        row[COVARIANCE] += gained + noise * steps / 2
        row[VELOCITY_VARIANCE] += noise
        row[SIDE_VARIANCE] += steps * (_SIDE_DRIFT * row[SIDE]) ** 2
        for column in range(COLUMNS):
            row[column] = min(max(row[column], -LIMIT), LIMIT)


@kernel("void(f8[:, ::1], UniTuple(f8, 2), UniTuple(f8, 2))")
def observe_center(
    estimate: np.ndarray, center_xy: tuple[float, float], variance_xy: tuple[float, float]
) -> None:
    for axis in range(2):
        row = estimate[axis]
        total = row[CENTER_VARIANCE] + variance_xy[axis]
        innovation = (center_xy[axis] - row[CENTER]) / total
        row[CENTER] += row[CENTER_VARIANCE] * innovation
        row[VELOCITY] += row[COVARIANCE] * innovation
        row[VELOCITY_VARIANCE] = max(row[VELOCITY_VARIANCE] - row[COVARIANCE] ** 2 / total, 0)
        row[COVARIANCE] *= variance_xy[axis] / total
        row[CENTER_VARIANCE] *= variance_xy[axis] / total


def observe_detection(estimate: np.ndarray, box: Box, drift_sides: float) -> None:
    """`drift_sides` is the error that the filter does not know of: a template's, which persists."""
    variance = _detection_variance(box)
    estimate[:, CENTER_VARIANCE] += (drift_sides * estimate[:, SIDE]) ** 2
    observe_center(estimate, box.center_xy, tuple(variance.tolist()))
    change = box[2:] - estimate[:, SIDE]
    # A change too large for noise is one of shape, and is taken nearly whole.
    prior = np.maximum(estimate[:, SIDE_VARIANCE], change**2 / 4 - variance)
    gain = prior / (prior + variance)
    estimate[:, SIDE] += gain * change
    estimate[:, SIDE_VARIANCE] = gain * variance


def observe_exactly(estimate: np.ndarray, box: Box) -> None:
    """A box from further away than its own size is a new start, and says nothing of speed."""
    if math.dist(estimate[:, CENTER], box.center_xy) > box.mean_side:
        estimate[:] = starting(box)
        return
    observe_center(estimate, box.center_xy, tuple(_detection_variance(box).tolist()))
    estimate[:, CENTER], estimate[:, SIDE] = box.center_xy, box[2:]


@kernel("UniTuple(f8, 2)(f8[:, ::1], f8[:, ::1], f8)")
def velocity_in_picture(
    estimate: np.ndarray, camera: np.ndarray, steps: float
) -> tuple[float, float]:
    """Its own velocity, and what the camera's last move adds."""
    x, y = estimate[0, CENTER], estimate[1, CENTER]
    carried_x = camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] - x
    carried_y = camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] - y
    return estimate[0, VELOCITY] + carried_x / steps, estimate[1, VELOCITY] + carried_y / steps


def _detection_variance(box: Box) -> np.ndarray:
    return np.square(DETECTION_NOISE * np.array(box[2:]))
