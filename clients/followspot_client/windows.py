"""Chooses the part of a frame that is worth sending."""

import math

import cv2
import numpy as np

from followspot_protocol import ResultReply, Window

_NOMINAL_INTERVAL_S = 1 / 30
# A target may also swerve: this share of its size is allowed for each reply not yet seen.
_SWERVE = 0.15


def cut_window(
    pixels: np.ndarray, guide: ResultReply, frames_later: int, timestamp_s: float | None
) -> tuple[np.ndarray, Window] | None:
    """The region that `guide` asked for, grown for the time since; None for the whole frame."""
    height, width = pixels.shape[:2]
    if (width, height) != guide.size or not guide.targets:
        return None
    elapsed_s = frames_later * _NOMINAL_INTERVAL_S
    if timestamp_s is not None and guide.timestamp_s is not None:
        elapsed_s = max(timestamp_s - guide.timestamp_s, 0.0)
    margin_x, margin_y = (
        max(
            abs(target.velocity[axis]) * elapsed_s
            + _SWERVE * (frames_later - 1) * math.sqrt(target.box[2] * target.box[3])
            for target in guide.targets
        )
        for axis in (0, 1)
    )
    region = guide.region
    step = min(round(1 / region.scale), width, height)
    left, right = _aligned(region.x - margin_x, region.x + region.w + margin_x, step, width)
    top, bottom = _aligned(region.y - margin_y, region.y + region.h + margin_y, step, height)
    part = pixels[top:bottom, left:right]
    if step > 1:
        size_wh = (right - left) // step, (bottom - top) // step
        part = cv2.resize(part, size_wh, interpolation=cv2.INTER_AREA)
    elif part.shape == pixels.shape:
        return None
    return part, Window((left, top), 1 / step, (width, height))


def _aligned(low: float, high: float, step: int, length: int) -> tuple[int, int]:
    """On one grid for all frames, so that a still scene shrinks to the same pixels each time."""
    cells = length // step
    first = min(max(math.floor(low / step), 0), cells - 1)
    return first * step, min(max(math.ceil(high / step), first + 1), cells) * step
