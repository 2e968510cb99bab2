"""Colour crops of the target, from which any tracker can learn it afresh."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followspot.box import MIN_SIDE_PX, Box
from followspot.errors import SnapshotError
from followspot.frame import MAX_SIDE_PX, Frame
from followspot.picture import Levels, Picture
from followspot.state import within, zeros

VIEWS = 4
VIEW_PX = 160
VERIFIED_SCORE = 0.8
INTERVAL_FRAMES = 24
_SPAN_MEAN_SIDES = 4.0
_SPAN_LONGER_SIDES = 1.5
# Each verified view is renewed this many times less often than the next newer one.
_SPACING = 4


class View(NamedTuple):
    """A window of a past frame, and the target's box in that frame's picture."""

    picture: Picture
    box: Box


@dataclass
class Gallery:
    """The first view, then verified ones, oldest first.

    Attributes:
        pixels: square BGR crops.
        areas_xy_side: the square that each crop shows, in the first frame's pixels.
        boxes_xywh: where the target was, in the same pixels.
        held_xyxy: the pixels of each crop that its frame held; the rest repeats their edges.
        added: how many views there have been.
        added_at_frame: the clock's `frames_seen` at the latest of them.
    """

    pixels: np.ndarray = zeros("pixels", VIEWS, VIEW_PX, VIEW_PX, 3, dtype=np.uint8)
    areas_xy_side: np.ndarray = zeros(
        "areas", VIEWS, 3, dtype=np.float64, low=-MAX_SIDE_PX, high=MAX_SIDE_PX
    )
    boxes_xywh: np.ndarray = zeros("boxes", VIEWS, 4, dtype=np.float64)
    held_xyxy: np.ndarray = zeros("held", VIEWS, 4, dtype=np.int64, low=0, high=VIEW_PX)
    added: int = within("added", 0, 2**62, default=0)
    added_at_frame: int = within("added_at_frame", 0, 2**62, default=0)

    def offer(self, picture: Picture, box: Box, score: float, frames_seen: int) -> None:
        """Keep a tracked box's view if it is sure, and one is due."""
        due = not self.added or frames_seen - self.added_at_frame >= INTERVAL_FRAMES
        if due and score >= VERIFIED_SCORE:
            self.add(picture, box, frames_seen)

    def add(self, picture: Picture, box: Box, frames_seen: int) -> None:
        side = max(_SPAN_MEAN_SIDES * box.mean_side, _SPAN_LONGER_SIDES * max(box.w, box.h))
        side = min(side, MAX_SIDE_PX)
        x, y = (min(max(middle - side / 2, -MAX_SIDE_PX), MAX_SIDE_PX) for middle in box.center_xy)
        area, scale = Box(x, y, side, side), VIEW_PX / side
        held = area.intersection(picture.extent).moved(-x, -y).rescaled(scale, scale)
        left, top, right, bottom = held.index_xyxy
        if left >= right or top >= bottom:
            return
        crop = picture.crop(area, (VIEW_PX, VIEW_PX))
        dropped, last = self._slot_to_drop(), min(self.added, VIEWS - 1)
        for stack, newest in (
            (self.pixels, crop),
            (self.areas_xy_side, (x, y, side)),
            (self.boxes_xywh, box),
            (self.held_xyxy, (left, top, right, bottom)),
        ):
            stack[dropped:last] = stack[dropped + 1 : last + 1]
            stack[last] = newest
        self.added, self.added_at_frame = self.added + 1, frames_seen

    def views(self, size_wh: tuple[int, int]) -> list[View]:
        """`size_wh` is the first frame's. Raises `SnapshotError` on numbers that no view has."""
        return [self._view(slot, size_wh) for slot in range(min(self.added, VIEWS))]

    def _view(self, slot: int, size_wh: tuple[int, int]) -> View:
        x, y, side = self.areas_xy_side[slot].tolist()
        left, top, right, bottom = self.held_xyxy[slot].tolist()
        box = Box(*self.boxes_xywh[slot].tolist())
        visible = box.intersection(Box(0, 0, *size_wh))
        if not (
            min(visible.w, visible.h) > 0
            and min(box.w, box.h) >= MIN_SIDE_PX
            and box.w <= 2 * size_wh[0]
            and box.h <= 2 * size_wh[1]
            and side >= _SPAN_MEAN_SIDES * MIN_SIDE_PX
            and left < right
            and top < bottom
        ):
            raise SnapshotError("the snapshot's gallery is inconsistent")
        scale = VIEW_PX / side
        origin_x, origin_y = np.minimum((x + left / scale, y + top / scale), MAX_SIDE_PX).tolist()
        pixels = self.pixels[slot, top:bottom, left:right]
        frame = Frame(pixels, None, (origin_x, origin_y), scale, size_wh)
        return View(Picture(frame, size_wh, Levels()), box)

    def _slot_to_drop(self) -> int:
        """Mostly the newest, so that the views reach back further than a recent drift."""
        if self.added < VIEWS:
            return self.added
        slot = VIEWS - 1
        while slot > 1 and self.added % _SPACING ** (VIEWS - slot) == 0:
            slot -= 1
        return slot
