"""A frame as trackers see it: 8-bit BGR crops, in the first frame's coordinates.

Windows, reduced decoding, bit depth, channel layout and changes of resolution all end here.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from followspot.box import Box
from followspot.frame import Frame
from followspot.state import within

# Bilinear sampling skips pixels past this reduction, so a crop then averages four samples.
_ALIASING_STEP = 2.0
# `warpAffine` sums coordinates from the top of each thread's band. Adding this and taking it away
# rounds a coefficient to 2**-30, which makes those sums exact wherever the bands begin.
_ROUNDER = 1.5 * 2**22


@dataclass
class Levels:
    """The range of 16-bit values that is spread over 8 bits; a span of 0 is not yet known."""

    middle: float = within("middle", 0, 65535, default=0.0)
    span: float = within("span", 0, 1e6, default=0.0)

    def adapt(self, samples: np.ndarray, target_in_view: bool) -> None:
        """Follow the values around the target. Percentiles leave out dead and hot pixels."""
        low, high = np.percentile(samples, (1, 99)).tolist()
        middle, span = (low + high) / 2, max(1.5 * (high - low), 32.0)
        if not self.span or abs(middle - self.middle) > self.span:
            self.middle, self.span = middle, self.span or span
        elif target_in_view:
            self.middle += 0.1 * (middle - self.middle)
            self.span += 0.1 * (span - self.span)

    def to_8_bits(self, crop: np.ndarray) -> np.ndarray:
        gain = 255 / max(self.span, 1.0)
        return cv2.addWeighted(crop, gain, crop, 0, 127.5 - gain * self.middle, dtype=cv2.CV_8U)


class Picture:
    """`size_wh` is the first frame's size, which all boxes here refer to."""

    def __init__(self, frame: Frame, size_wh: tuple[int, int], levels: Levels) -> None:
        self.size_wh = size_wh
        self._pixels = frame.pixels
        self._levels = levels
        full_w, full_h = frame.size_wh
        self._scale_xy = frame.scale * full_w / size_wh[0], frame.scale * full_h / size_wh[1]
        self._origin_xy = frame.origin_xy[0] * frame.scale, frame.origin_xy[1] * frame.scale

    @property
    def extent(self) -> Box:
        """The part of the picture that this frame holds: all of it, or a window."""
        rows, columns = self._pixels.shape[:2]
        held = Box(*self._origin_xy, columns, rows)
        return held.rescaled(1 / self._scale_xy[0], 1 / self._scale_xy[1])

    @property
    def is_whole(self) -> bool:
        """False for a window. Reducing a frame may round a little of it away."""
        return Box(0, 0, *self.size_wh).share_within(self.extent) > 0.9

    @cached_property
    def has_colour(self) -> bool:
        """False for grey video, also when it is stored in three channels."""
        if self._pixels.shape[2:] in ((), (1,)):
            return False
        rows, columns = self._pixels.shape[:2]
        samples = self._pixels[:: rows // 12 + 1, :: columns // 12 + 1, :3].astype(np.int32)
        return bool(np.abs(samples[..., 0] - samples[..., 2]).max() > 6)

    def adapt_levels(self, box: Box, target_in_view: bool) -> None:
        if self._pixels.dtype == np.uint16:
            self._levels.adapt(self._sample(box.grown(2), (40, 40), 0.0), target_in_view)

    def crop(
        self, area: Box, size_wh: tuple[int, int], angle_rad: float = 0.0, rough: bool = False
    ) -> np.ndarray:
        """`area`, turned about its centre, as uint8 (height, width, 3). Edges are repeated.

        The cost depends on `size_wh` alone, not on the size of the area or of the frame.
        `rough` reduces from the nearest pixels, a few times faster and a little less smoothly.
        """
        crop = self._crop(area, size_wh, angle_rad, rough)
        if crop.ndim == 2:
            return cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
        return crop

    def crop_grey(self, area: Box, size_wh: tuple[int, int], angle_rad: float = 0.0) -> np.ndarray:
        """As `crop`, as uint8 (height, width)."""
        crop = self._crop(area, size_wh, angle_rad, rough=False)
        return crop if crop.ndim == 2 else cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)

    def _crop(
        self, area: Box, size_wh: tuple[int, int], angle_rad: float, rough: bool
    ) -> np.ndarray:
        width, height = size_wh
        step = math.sqrt(area.w * self._scale_xy[0] * area.h * self._scale_xy[1] / (width * height))
        if step > _ALIASING_STEP:
            method = cv2.INTER_NEAREST if rough else cv2.INTER_LINEAR
            fine = self._sample(area, (2 * width, 2 * height), angle_rad, method)
            crop = cv2.resize(fine, size_wh, interpolation=cv2.INTER_AREA)
        else:
            crop = self._sample(area, size_wh, angle_rad)
        return crop if crop.dtype == np.uint8 else self._levels.to_8_bits(crop)

    def _sample(
        self, area: Box, size_wh: tuple[int, int], angle_rad: float, method: int = cv2.INTER_LINEAR
    ) -> np.ndarray:
        width, height = size_wh
        scale_x, scale_y = self._scale_xy
        cos, sin = math.cos(angle_rad), math.sin(angle_rad)
        step_x, step_y = area.w / width, area.h / height
        xx, xy = cos * step_x * scale_x, -sin * step_y * scale_x
        yx, yy = sin * step_x * scale_y, cos * step_y * scale_y
        # Pixel i covers [i, i + 1), and OpenCV addresses it by its centre.
        center_x = (area.x + area.w / 2) * scale_x - self._origin_xy[0] - 0.5
        center_y = (area.y + area.h / 2) * scale_y - self._origin_xy[1] - 0.5
        half_w, half_h = (width - 1) / 2, (height - 1) / 2
        # OpenCV copies a strided view whole, so it is shown only the part that it will read.
        rows = _span(center_y, abs(yx) * half_w + abs(yy) * half_h, self._pixels.shape[0])
        columns = _span(center_x, abs(xx) * half_w + abs(xy) * half_h, self._pixels.shape[1])
        source = self._pixels[rows, columns]
        if source.shape[2:] == (4,):
            source = source[..., :3]
        left = center_x - columns.start - xx * half_w - xy * half_h
        top = center_y - rows.start - yx * half_w - yy * half_h
        exact = [term + _ROUNDER - _ROUNDER for term in (xx, xy, left, yx, yy, top)]
        crop_to_source = np.array(exact).reshape(2, 3)
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            source, crop_to_source, size_wh, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )


def _span(center: float, reach: float, length: int) -> slice:
    start = min(max(math.floor(center - reach) - 1, 0), length - 1)
    return slice(start, max(min(math.ceil(center + reach) + 4, length), start + 1))
