"""A box that may be turned."""

import math
from typing import NamedTuple, Self

import numpy as np

from followspot.box import Box


class Pose(NamedTuple):
    """Centre, size along the target's own axes, and its turn since the first frame."""

    x: float
    y: float
    w: float
    h: float
    angle_rad: float = 0.0

    @classmethod
    def of(cls, box: Box) -> Self:
        return cls(*box.center_xy, box.w, box.h)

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
        return self.at(self.x + cos * u - sin * v, self.y + sin * u + cos * v)

    def offset_to(self, other: "Pose") -> tuple[float, float]:
        """The arguments of `shifted` that reach the other's centre."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        dx, dy = other.x - self.x, other.y - self.y
        return (cos * dx + sin * dy) / self.w, (cos * dy - sin * dx) / self.h

    def at(self, x: float, y: float, growth: float = 1.0) -> "Pose":
        return Pose(x, y, self.w * growth, self.h * growth, self.angle_rad)

    def corrected(self, along_w: float, along_h: float, log_w: float, log_h: float) -> "Pose":
        x, y, w, h, angle_rad = self.shifted(along_w, along_h)
        return Pose(x, y, w * math.exp(log_w), h * math.exp(log_h), angle_rad)

    def distance(self, other: "Pose") -> float:
        """Between the centres, in this pose's mean sides."""
        return math.hypot(self.x - other.x, self.y - other.y) / self.side

    def carry(self, box: Box, to: "Pose") -> Box:
        """`box`, moved and scaled as this pose is on its way to the other."""
        growth, (x, y) = to.side / self.side, box.center_xy
        x, y = to.x + growth * (x - self.x), to.y + growth * (y - self.y)
        return Box.around(x, y, growth * box.w, growth * box.h)

    def from_pixels(self, side_px: int) -> np.ndarray:
        """The 3×3 map from the pixel indices of a square crop of this pose to the picture."""
        cos, sin = math.cos(self.angle_rad) / side_px, math.sin(self.angle_rad) / side_px
        xx, xy, yx, yy = cos * self.w, -sin * self.h, sin * self.w, cos * self.h
        half = (side_px - 1) / 2
        left, top = self.x - half * (xx + xy), self.y - half * (yx + yy)
        return np.array(((xx, xy, left), (yx, yy, top), (0, 0, 1)))

    def to_pixels(self, side_px: int) -> np.ndarray:
        """The inverse of `from_pixels`."""
        cos, sin = math.cos(self.angle_rad) * side_px, math.sin(self.angle_rad) * side_px
        xx, xy, yx, yy = cos / self.w, sin / self.w, -sin / self.h, cos / self.h
        half = (side_px - 1) / 2
        left, top = half - xx * self.x - xy * self.y, half - yx * self.x - yy * self.y
        return np.array(((xx, xy, left), (yx, yy, top), (0, 0, 1)))

    @property
    def box(self) -> Box:
        """The upright box around the ellipse that the pose holds; objects seldom fill corners."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        w, h = math.hypot(cos * self.w, sin * self.h), math.hypot(sin * self.w, cos * self.h)
        return Box.around(self.x, self.y, w, h)
