"""How the camera and the target moved since the last frame."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.fourier import FREQUENCIES, GRID, transform
from followspot.fused.pose import Pose
from followspot.fused.propose.correlation import correlate
from followspot.fused.propose.optical_flow import (
    Motion,
    fit_motion,
    follow_points,
    pyramid,
    transformed,
)
from followspot.fused.view import CHANNELS, VIEW_PX, View
from followspot.picture import Picture
from followspot.state import derived, stored, within, zeros

Shift = tuple[float, float]
Levels = tuple[np.ndarray, ...]

_GLANCE_PX = 88
_STAY = np.zeros((1, 2))
_ACROSS_TARGET = np.linspace(-0.38, 0.38, 6)
_TARGET_POINTS = np.array([(x, y) for y in _ACROSS_TARGET for x in _ACROSS_TARGET])
_CENTRALITY = 1 - 2.2 * np.square(_TARGET_POINTS).sum(axis=1)
_ACROSS_VIEW = np.linspace(0.12, 0.88, 6) * VIEW_PX
_RING_POINTS = np.array(
    [
        (x, y)
        for y in _ACROSS_VIEW
        for x in _ACROSS_VIEW
        if math.dist((x, y), [VIEW_PX / 2] * 2) > 45
    ]
)
_PAN_REACH_CELLS = 14
# In pixels of a view.
_CAMERA_TOLERANCE, _TARGET_TOLERANCE = 1.0, 0.8


def liveliness(sides_per_step: float) -> float:
    """A speed on the scale that the fitted models take."""
    return math.log1p(30 * min(sides_per_step, 3))


class Movement(NamedTuple):
    """Attributes:
    continuity: the correlation of the two views, at the shift where it is highest.
    brightening: the log ratio of their mean levels.
    """

    camera: Motion
    target: Motion
    continuity: float
    brightening: float


@dataclass
class LastView:
    """What is kept of the view that held the last box."""

    pixels: np.ndarray = zeros("pixels", VIEW_PX, VIEW_PX, 3, dtype=np.uint8)
    spectrum: np.ndarray = zeros("spectrum", CHANNELS, 2, FREQUENCIES, low=-1e5, high=1e5)
    _point_weights: np.ndarray = zeros(
        "point_weights", len(_TARGET_POINTS), dtype=np.float64, low=0, high=10
    )
    area: Box = stored("area", default=Box(0.0, 0.0, 1.0, 1.0))
    angle_rad: float = within("angle_rad", -100, 100, default=0.0)
    _levels: Levels = derived(default=())

    @property
    def extent(self) -> Pose:
        return Pose(*self.area.center_xy, self.area.w, self.area.h, self.angle_rad)

    def keep(self, view: View, box: Box) -> None:
        self.pixels, self.spectrum = view.pixels, view.spectrum
        points = _TARGET_POINTS * (box.w, box.h) + box.center_xy
        places = transformed(view.extent.to_pixels(2 * GRID), points, _STAY)[0]
        columns, rows = places.clip(0, 2 * GRID - 1).astype(np.intp).T
        self._point_weights = _CENTRALITY * (0.6 + 2 * view.likelihood[rows, columns])
        self.area, self.angle_rad = view.extent.area(), view.pose.angle_rad
        self._levels = pyramid(view.grey)

    def rebuild(self) -> None:
        self._levels = pyramid(cv2.cvtColor(self.pixels, cv2.COLOR_BGR2GRAY))

    def movement(
        self, view: View, box: Box, guesses_xy: list[Shift], size_wh: tuple[int, int]
    ) -> Movement:
        """`guesses_xy` are shifts that `box` may have made."""
        after, levels = view.extent, pyramid(view.grey)
        pan_xy, continuity = self._pan(view)
        points = transformed(self.extent.from_pixels(VIEW_PX), _RING_POINTS, _STAY)[0]
        ends, similarities = self._follow(points, [pan_xy], levels, after, (2, 1))
        inside = ((points > 0) & (points < size_wh)).all(axis=1) + 0.01
        tolerance = _CAMERA_TOLERANCE * after.side / VIEW_PX
        camera = fit_motion(points, ends, similarities, inside, tolerance, pan_xy)
        target = self._target_motion(box, [*guesses_xy, camera.shift_xy], levels, after, camera)
        means = cv2.mean(levels[2])[0] + 5, cv2.mean(self._levels[2])[0] + 5
        return Movement(camera, target, continuity, math.log(means[0] / means[1]))

    def glance(self, picture: Picture, box: Box, guess_xy: Shift) -> Motion:
        """The motion of `box` alone, from a crop that is just large enough."""
        last = self.extent
        after = last.at(*box.moved(*guess_xy).center_xy, _GLANCE_PX / VIEW_PX)
        pixels = picture.crop(after.area(), (_GLANCE_PX, _GLANCE_PX), last.angle_rad, rough=True)
        levels = pyramid(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))
        return self._target_motion(box, [guess_xy], levels, after, None)

    def _target_motion(
        self, box: Box, guesses_xy: list[Shift], levels: Levels, after: Pose, camera: Motion | None
    ) -> Motion:
        points, pixel = _TARGET_POINTS * (box.w, box.h) + box.center_xy, after.side / len(levels[0])
        ends, similarities = self._follow(points, guesses_xy, levels, after, (1, 0))
        priors = self._point_weights
        if camera:
            # A point that stays with the background while others move is probably part of it.
            own = points - transformed(camera.backwards(), ends, _STAY)[0]
            priors = priors * (1.5 - 1.05 / (1 + np.vecdot(own, own) / pixel**2))
        tolerance = _TARGET_TOLERANCE * pixel
        return fit_motion(points, ends, similarities, priors, tolerance, guesses_xy[0])

    def _follow(
        self, points: np.ndarray, shifts: list[Shift], levels: Levels, after: Pose, depths: tuple
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where each point of the picture went, and how alike its patches are."""
        side_px = len(levels[0])
        starts = transformed(self.extent.to_pixels(VIEW_PX), points, _STAY)[0]
        ends = transformed(after.to_pixels(side_px), points, np.array(shifts, float))
        for depth in depths:
            ends = follow_points(self._levels[depth], levels[depth], 2**depth, starts, ends)
        return transformed(after.from_pixels(side_px), ends[0], _STAY)[0], ends[0, :, 2]

    def _pan(self, view: View) -> tuple[Shift, float]:
        """The shift of the whole view to the nearest cell, and how well it matches there."""
        side = 2 * _PAN_REACH_CELLS + 1
        match = transform(side, side).inverse(correlate(view.spectrum, self.spectrum))[0]
        row, column = divmod(int(match.argmax()), side)
        before, after = self.extent, view.extent
        middle = after.shifted((column - _PAN_REACH_CELLS) / GRID, (row - _PAN_REACH_CELLS) / GRID)
        energy = math.prod(float(np.vdot(s, s)) + 1 for s in (view.spectrum, self.spectrum))
        continuity = float(match[row, column]) * GRID**2 / 2 / math.sqrt(energy)
        return (middle.x - before.x, middle.y - before.y), continuity
