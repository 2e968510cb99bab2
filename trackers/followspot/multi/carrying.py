"""Carries tracks through a frame by their templates, each around what the others hold."""

import math
from collections.abc import Container

import numpy as np

from followspot.box import Box
from followspot.jit import kernel
from followspot.multi import kalman
from followspot.multi.appearance import MARGIN, Patch
from followspot.multi.templates import CELLS
from followspot.multi.track import Track
from followspot.picture import Picture

_REACH_SPREADS, _LEAST_REACH_CELLS, _MOST_REACH_CELLS = 3.0, 5, 20
_SEEN_QUALITY, _REGAINED_QUALITY, _SEEN_FREE = 0.6, 0.8, 0.2
_CLEAR_QUALITY, _CLEAR_FREE = 0.78, 0.55
_MASK_INTERVAL_FRAMES = 3
# The acceleration that a sighting suggests, for its distance from the expected place.
_SURPRISE_GAIN = 0.5
# Of a sighting at a full score, as a part of the spread of its match.
_NOISE = 0.18
# Of two tracks that overlap more, only the better seen takes cells from the other.
_CONTESTED_IOU = 0.2
_TOUCHING_IOU = 0.08


class Crowd:
    """The tracks on one frame, which may be a past one."""

    def __init__(self, tracks: list[Track], picture: Picture, number: int) -> None:
        self.picture, self.number = picture, number
        # The best seen come first, and so keep whatever two of them could account for.
        self._tracks = sorted(tracks, key=_precedence)
        self._boxes = [track.box(number) for track in self._tracks]
        self._rows = {track: row for row, track in enumerate(self._tracks)}
        self._expected_xywh = np.array(self._boxes).reshape(-1, 4)

    def carry(self, chosen: Container[Track]) -> None:
        extent = self.picture.extent
        for row, track in enumerate(self._tracks):
            if track not in chosen or not self._boxes[row].share_within(extent):
                continue
            if track.appearance.known:
                self._carry(track, self._boxes[row])
                self._boxes[row] = track.box(self.number)
            elif track.holds(self.number):  # its box came without a picture, a frame ago
                self.learn(track)

    def confirm(self, track: Track, afresh: bool) -> None:
        """Learn a track's looks where a detection has put it."""
        box = self._boxes[self._rows[track]]
        if box.share_within(self.picture.extent):
            track.appearance.confirm(self._patch(track, box, MARGIN), box, track.detections, afresh)

    def learn(self, track: Track) -> None:
        """Something other than its templates has found this track on this frame."""
        self._boxes[self._rows[track]] = track.box(self.number)
        self.confirm(track, afresh=True)
        track.seen_at = self.number

    def touches_rival(self, track: Track) -> bool:
        box = self._boxes[self._rows[track]]
        return any(self._boxes[row].iou(box) > _TOUCHING_IOU for row in self._rivals(track, box))

    def _rivals(self, track: Track, area: Box) -> list[int]:
        """The rows of those that hold something in the area."""
        near = _reaching(self._expected_xywh, tuple(area))
        others = ((row, self._tracks[row]) for row in near.tolist())
        return [
            row
            for row, other in others
            if other is not track and other.holds(self.number) and other.rivals(track)
        ]

    def _patch(self, track: Track, box: Box, reach_xy: tuple[int, int]) -> Patch:
        """The pixels around a box of this track, less those that are another's."""
        patch = Patch.around(self.picture, box, reach_xy)
        for row in self._rivals(track, patch.area):
            if row < self._rows[track] or self._boxes[row].iou(box) < _CONTESTED_IOU:
                self._tracks[row].appearance.claim(patch, self._boxes[row])
        return patch

    def _carry(self, track: Track, box: Box) -> None:
        estimate = track.estimate(self.number)
        variance_x, variance_y = estimate[:, kalman.CENTER_VARIANCE].tolist()
        patch = self._patch(track, box, (_reach(variance_x, box.w), _reach(variance_y, box.h)))
        sighting = track.appearance.find(patch, box, (variance_x, variance_y))
        needed = _SEEN_QUALITY if track.seen_at >= self.number - 1 else _REGAINED_QUALITY
        track.score = min(sighting.quality, 1.0) * min(sighting.free / _CLEAR_FREE, 1.0)
        if sighting.quality < needed or sighting.free < _SEEN_FREE:
            track.score /= 2
            return
        noise = _NOISE / track.score**4
        variance_xy = noise * sighting.variance_xy[0], noise * sighting.variance_xy[1]
        kalman.observe_center(estimate, sighting.box.center_xy, variance_xy)
        if sighting.quality > _CLEAR_QUALITY and sighting.free > _CLEAR_FREE:
            with_mask = (self.number - track.detected_at) % _MASK_INTERVAL_FRAMES == 0
            track.appearance.follow(patch, sighting, with_mask, missed=track.misses > 0)
            surprise_sides = math.dist(box[:2], sighting.box[:2]) / box.mean_side
            track.adapt_acceleration(_SURPRISE_GAIN * surprise_sides)
        track.seen_at = self.number


@kernel("i8[::1](f8[:, ::1], UniTuple(f8, 4))")
def _reaching(boxes_xywh: np.ndarray, area_xywh: tuple[float, ...]) -> np.ndarray:
    """The rows of the boxes that reach into an area."""
    left, top, width, height = area_xywh
    rows, count = np.empty(len(boxes_xywh), np.int64), 0
    for row in range(len(boxes_xywh)):
        x, y, w, h = boxes_xywh[row]
        if -w < x - left < width and -h < y - top < height:
            rows[count], count = row, count + 1
    return rows[:count]


def _precedence(track: Track) -> tuple[bool, int, float]:
    return track.lost, -track.seen_at, track.misses - track.score


def _reach(variance: float, side: float) -> int:
    cells = math.ceil(_REACH_SPREADS * math.sqrt(variance) * CELLS / side) + 1
    return min(max(cells, _LEAST_REACH_CELLS), _MOST_REACH_CELLS)
