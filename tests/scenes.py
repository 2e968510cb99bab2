"""Small generated scenes whose true boxes are known, and the optional real clips."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from followspot import Box
from tests.programs import IN_CI

CLIPS = Path(__file__).parents[2] / "shared" / "clips"
needs_clips = pytest.mark.skipif(
    not CLIPS.is_dir() and not IN_CI, reason=f"no annotated clips in {CLIPS}"
)


def texture(size_wh, seed, cells_wh=(7, 7), low=0, high=256):
    cells = np.random.default_rng(seed).integers(low, high, (*cells_wh[::-1], 3), np.uint8)
    return cv2.resize(cells, size_wh, interpolation=cv2.INTER_CUBIC)


def backdrop(size_wh=(320, 240), seed=1):
    return texture(size_wh, seed, (size_wh[0] // 12, size_wh[1] // 12), low=70, high=150)


def paste(frame, box, seed=2):
    """A copy of `frame` with the object that `seed` names drawn in `box`."""
    x, y, w, h = (round(value) for value in box)
    frame = frame.copy()
    left, top, right, bottom = (
        int(side) for side in Box(x, y, w, h).intersection(Box(0, 0, *frame.shape[1::-1])).xyxy
    )
    if right > left and bottom > top:
        sprite = texture((w, h), seed)
        frame[top:bottom, left:right] = sprite[top - y : bottom - y, left - x : right - x]
    return frame


def moving_target(count=20, size_wh=(320, 240), start=(60, 80, 40, 48), step_xy=(2, 1)):
    """Frames and true boxes of one object that crosses a still background."""
    background = backdrop(size_wh)
    boxes = [Box(*start).moved(step_xy[0] * index, step_xy[1] * index) for index in range(count)]
    return [paste(background, box) for box in boxes], boxes
