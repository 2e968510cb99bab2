"""A box that may be turned."""

import math
from typing import NamedTuple

import numpy as np

from followspot.box import Box


class Pose(NamedTuple):
    """Centre, size along the target's own axes, and its turn since the first frame."""

    x: float
    y: float
    w: float
    h: float
    angle_rad: float = 0.0

    @property
    def side(self) -> float:
        return math.sqrt(self.w * self.h)

    def area(self, factor_w: float = 1.0, factor_h: float = 1.0) -> Box:
        """The box before turning, grown about its centre."""
        return Box.around(self.x, self.y, self.w * factor_w, self.h * factor_h)

    def shifted(self, along_w: float, along_h: float) -> "Pose":
        """Moved along its own axes, by multiples of its width and height."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        u, v = along_w * self.w, along_h * self.h
        return self._replace(x=self.x + cos * u - sin * v, y=self.y + sin * u + cos * v)

    def offset_to(self, other: "Pose") -> tuple[float, float]:
        """The arguments of `shifted` that reach the other's centre."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        dx, dy = other.x - self.x, other.y - self.y
        return (cos * dx + sin * dy) / self.w, (cos * dy - sin * dx) / self.h

    def at(self, x: float, y: float, growth: float = 1.0) -> "Pose":
        return Pose(x, y, self.w * growth, self.h * growth, self.angle_rad)

    def corrected(self, correction: np.ndarray) -> "Pose":
        """Shifted by the first two numbers, and resized by the last two, which are logarithms."""
        along_w, along_h, log_w, log_h = correction.tolist()
        x, y, w, h, angle_rad = self.shifted(along_w, along_h)
        return Pose(x, y, w * math.exp(log_w), h * math.exp(log_h), angle_rad)

    def correction_to(self, other: "Pose") -> np.ndarray:
        """The argument of `corrected` that gives the other's centre and size."""
        growth = math.log(other.w / self.w), math.log(other.h / self.h)
        return np.array((*self.offset_to(other), *growth))

    def distance(self, other: "Pose") -> float:
        """Between the centres, in this pose's mean sides."""
        return math.hypot(self.x - other.x, self.y - other.y) / self.side

    @property
    def box(self) -> Box:
        """The upright box around the ellipse that the pose holds; objects seldom fill corners."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        w, h = math.hypot(cos * self.w, sin * self.h), math.hypot(sin * self.w, cos * self.h)
        return Box.around(self.x, self.y, w, h)
