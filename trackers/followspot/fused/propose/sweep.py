"""Where in the whole picture to look next."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.colour import BINS, colour_bins
from followspot.fused.pose import Pose
from followspot.picture import Picture
from followspot.state import within, zeros

_COLUMNS, _ROWS = 64, 48
_X = (np.arange(_COLUMNS, dtype=np.float32) + 0.5) / _COLUMNS
_Y = (np.arange(_ROWS, dtype=np.float32)[:, None] + 0.5) / _ROWS
_TARGET_PX, _MAX_OVERVIEW_PIXELS, _MIN_OVERVIEW_SIDE = 7, 24_000, 16
_LAYOUT_WH = 12, 9
_SEARCHED_SIDES = 2.0
_RESTED_FRAMES = 30
# What a perfect correlation, and a perfect contrast of colours, add to a place's log-odds.
_SHAPE_WEIGHT, _COLOUR_WEIGHT = 5, 6


class Overview(NamedTuple):
    """The whole picture, reduced until the target is a few pixels wide."""

    grey: np.ndarray
    bins: np.ndarray

    @classmethod
    def of(cls, picture: Picture, target_side: float) -> "Overview":
        width, height = picture.size_wh
        scale = min(_TARGET_PX / target_side, math.sqrt(_MAX_OVERVIEW_PIXELS / (width * height)))
        columns, rows = (max(round(side * scale), _MIN_OVERVIEW_SIDE) for side in (width, height))
        pixels = picture.crop(Box(0, 0, width, height), (columns, rows), rough=True)
        ycrcb = cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb)
        return cls(ycrcb[..., 0].astype(np.float32), colour_bins(ycrcb))

    def layout(self) -> np.ndarray:
        return _unit(cv2.resize(self.grey, _LAYOUT_WH, interpolation=cv2.INTER_AREA))

    def colour_roots(self) -> np.ndarray:
        samples = self.bins[::2, ::2].ravel()
        return np.sqrt(np.bincount(samples, minlength=BINS) / len(samples), dtype=np.float32)


def _unit(values: np.ndarray) -> np.ndarray:
    values = values - values.mean()
    return values / np.sqrt(np.vdot(values, values) + values.size, dtype=np.float32)


@dataclass
class Sweep:
    """Sends looks where the target is likely and nobody has looked lately.

    Attributes:
        looked: for each part of the picture, the number of the frame when a look last covered it.
        layout, colour_roots: of the whole scene, when it last held the target.
        census_frame: the number of the last frame on which the whole picture was searched.
    """

    looked: np.ndarray = within(
        "looked",
        -_RESTED_FRAMES,
        2**62,
        default_factory=lambda: np.full((_ROWS, _COLUMNS), -_RESTED_FRAMES),
    )
    layout: np.ndarray = zeros("layout", *_LAYOUT_WH[::-1], low=-1, high=1)
    colour_roots: np.ndarray = zeros("colour_roots", BINS, low=0, high=1)
    census_frame: int = within("census_frame", 0, 2**62, default=0)

    def places(
        self,
        overview: Overview,
        picture: Picture,
        portrait: np.ndarray,
        likelihood_of_bin: np.ndarray,
        expected: Pose,
        spread_sides: float,
        frame_number: int,
        taken: list[Pose],
    ) -> Iterator[tuple[float, float]]:
        """The most promising first, by a coarse match, colours, distance and neglect."""
        (width, height), (rows, columns) = picture.size_wh, overview.grey.shape
        w = min(max(round(expected.w * columns / width), 2), columns)
        h = min(max(round(expected.h * rows / height), 2), rows)
        template = _unit(cv2.resize(portrait, (w, h), interpolation=cv2.INTER_AREA).astype("f4"))
        mean = cv2.blur(overview.grey, (w, h))
        variance = np.abs(cv2.blur(np.square(overview.grey), (w, h)) - np.square(mean)) + 16
        promise = cv2.filter2D(overview.grey, -1, template) / np.sqrt(variance)
        promise *= _SHAPE_WEIGHT / math.sqrt(w * h)
        likelihood = likelihood_of_bin.take(overview.bins)
        contrast = cv2.blur(likelihood, (w, h)) - cv2.blur(likelihood, (2 * w + 1, 2 * h + 1)) / 2
        promise += _COLOUR_WEIGHT * contrast

        x, y = _X * width, _Y * height
        squared = (x - expected.x) ** 2 + (y - expected.y) ** 2
        nearness = 1 / (1 + squared / (spread_sides * expected.side) ** 2) + 0.05
        rest = (frame_number - self.looked).clip(1, _RESTED_FRAMES).astype(np.float32)
        left, top, right, bottom = picture.extent.xyxy
        held = ((x > left) & (x < right)) & ((y > top) & (y < bottom))
        prior = np.log(nearness * rest * (held + np.float32(1e-9)))
        promise += cv2.resize(prior, (columns, rows), interpolation=cv2.INTER_NEAREST)
        for pose in taken:
            promise[_searched(pose, picture.size_wh, promise.shape)] = -np.inf
        while promise[best := divmod(int(promise.argmax()), columns)] > -np.inf:
            place_xy = (best[1] + 0.5) * width / columns, (best[0] + 0.5) * height / rows
            yield place_xy
            promise[_searched(expected.at(*place_xy), picture.size_wh, promise.shape)] = -np.inf
            promise[best] = -np.inf

    def sameness(self, overview: Overview) -> tuple[float, float]:
        """How like the remembered scene this is, in layout and in colours."""
        layout = np.vdot(self.layout, overview.layout())
        return float(layout), float(np.vdot(self.colour_roots, overview.colour_roots()))

    def remember_scene(self, overview: Overview) -> None:
        self.layout, self.colour_roots = overview.layout(), overview.colour_roots()

    def mark(self, pose: Pose, size_wh: tuple[int, int], frame_number: int) -> None:
        self.looked[_searched(pose, size_wh, self.looked.shape)] = frame_number


def _searched(pose: Pose, size_wh: tuple[int, int], shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Towards a view's rim the target is cut off, so only its middle counts."""
    side = _SEARCHED_SIDES * pose.side
    area = Box.around(pose.x, pose.y, side, side)
    left, top, right, bottom = area.rescaled(
        shape[1] / size_wh[0], shape[0] / size_wh[1]
    ).index_xyxy
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))
