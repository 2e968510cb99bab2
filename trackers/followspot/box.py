"""Boxes, and every conversion between their layouts."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from followspot.errors import BoxError

BoxFormat = Literal["xywh", "xyxy", "xywh_normalized", "xyxy_normalized"]

MIN_SIDE_PX = 4.0
MAX_COORDINATE_PX = 1e6


class Box(NamedTuple):
    """Left, top, width and height, in pixels of the upright frame."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, center_x: float, center_y: float, w: float, h: float) -> "Box":
        return cls(float(center_x - w / 2), float(center_y - h / 2), float(w), float(h))

    @property
    def center_xy(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.x + self.w, self.y + self.h

    @property
    def index_xyxy(self) -> tuple[int, int, int, int]:
        """The corners to slice with: rounded, and never negative, which would wrap around."""
        left, top, right, bottom = (max(round(side), 0) for side in self.xyxy)
        return left, top, right, bottom

    @property
    def mean_side(self) -> float:
        """The side of a square with the same area."""
        return math.sqrt(self.w * self.h)

    def moved(self, dx: float, dy: float) -> "Box":
        return Box(float(self.x + dx), float(self.y + dy), self.w, self.h)

    def grown(self, factor: float) -> "Box":
        """The box with both sides multiplied, about the same centre."""
        return Box.around(*self.center_xy, self.w * factor, self.h * factor)

    def rescaled(self, factor_x: float, factor_y: float) -> "Box":
        """The same box in a picture resized by these factors."""
        return Box(self.x * factor_x, self.y * factor_y, self.w * factor_x, self.h * factor_y)

    def intersection(self, other: "Box") -> "Box":
        """The common part; a side is 0 where there is none."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.w, other.x + other.w)
        bottom = min(self.y + self.h, other.y + other.h)
        return Box(x, y, max(right - x, 0.0), max(bottom - y, 0.0))

    def iou(self, other: "Box") -> float:
        overlap = self._overlap(other)
        return overlap / (self.w * self.h + other.w * other.h - overlap)

    def share_within(self, other: "Box") -> float:
        return self._overlap(other) / (self.w * self.h)

    def _overlap(self, other: "Box") -> float:
        """The area of `intersection`, for which a frame asks too often to build a box each time."""
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        across = min(x + w - other_x, other_x + other_w - x, w, other_w)
        down = min(y + h - other_y, other_y + other_h - y, h, other_h)
        return across * down if across > 0 and down > 0 else 0.0

    def confined(self, size_wh: tuple[int, int]) -> "Box":
        """The nearest box of a trackable size whose centre is inside a picture."""
        width, height = size_wh
        center_x, center_y = self.center_xy
        return Box.around(
            min(max(center_x, 0.0), width),
            min(max(center_y, 0.0), height),
            max(min(self.w, 2.0 * width), MIN_SIDE_PX),
            max(min(self.h, 2.0 * height), MIN_SIDE_PX),
        )


def check_box(
    values: Iterable[float],
    box_format: BoxFormat = "xywh",
    size_wh: tuple[int, int] | None = None,
) -> Box | None:
    """Convert a caller's box to pixels, or raise `BoxError` with the cause.

    Without the picture's size only the faults that do not depend on it are found, and the
    answer for a normalised box is None.
    """
    check_format(box_format)
    x, y, w, h = numbers = _four_numbers(values)
    shown = f"box ({x:g}, {y:g}, {w:g}, {h:g})"
    if not all(abs(number) <= MAX_COORDINATE_PX for number in numbers):
        raise BoxError(f"{shown} must hold finite numbers within ±{MAX_COORDINATE_PX:,.0f}")
    if box_format.startswith("xyxy"):
        w, h = w - x, h - y
    if w <= 0 or h <= 0:
        raise BoxError(f"{shown} has a zero or negative width or height")
    box = Box(x, y, w, h)
    if box_format.endswith("normalized"):
        if size_wh is None:
            return None
        box = box.rescaled(*size_wh)
    elif all(0 <= number <= 1 for number in numbers):
        raise BoxError(
            f"{shown} looks like normalised coordinates: give pixels, "
            f"or declare the box format '{box_format}_normalized'"
        )
    if min(box.w, box.h) < MIN_SIDE_PX:
        raise BoxError(f"{shown} is too small to track: each side needs {MIN_SIDE_PX:g} pixels")
    if size_wh is not None:
        _check_placement(box, size_wh, shown)
    return box


def check_format(box_format: BoxFormat) -> None:
    if box_format not in get_args(BoxFormat):
        raise BoxError(f"box_format must be one of {', '.join(get_args(BoxFormat))}")


def _four_numbers(values: Iterable[float]) -> list[float]:
    try:
        numbers = [] if isinstance(values, str | bytes) else [float(value) for value in values]
    except (TypeError, ValueError, OverflowError):
        numbers = []
    if len(numbers) != 4:
        raise BoxError("a box is four numbers: x, y, width, height")
    return numbers


def _check_placement(box: Box, size_wh: tuple[int, int], shown: str) -> None:
    width, height = size_wh
    visible = box.intersection(Box(0, 0, width, height))
    shortest = min(visible.w, visible.h)
    if shortest == 0:
        raise BoxError(f"{shown} is wholly outside the {width}×{height} frame")
    if shortest < MIN_SIDE_PX - 1e-6:
        raise BoxError(
            f"{shown} is too small to track: under {MIN_SIDE_PX:g} pixels of it "
            f"are inside the {width}×{height} frame"
        )
    if box.w > 2 * width or box.h > 2 * height:
        raise BoxError(f"{shown} is more than twice the size of the {width}×{height} frame")
