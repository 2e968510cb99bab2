"""Lends full trackers to a few tracks that no detector keeps in check.

A tracker knows nothing of the other tracks. So they are painted out of its frames, and while its
track touches one of them it rests, and the templates, which do know, take over.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from followspot.box import Box
from followspot.errors import BoxError
from followspot.frame import Frame
from followspot.multi import kalman
from followspot.multi.carrying import Crowd
from followspot.multi.scene import Scene
from followspot.multi.track import NO_ID, Track
from followspot.result import Result, Status
from followspot.tracker import Tracker

SPARSE_GAP_FRAMES = 10
_AGREEING_IOU = 0.4
_LEAST_SHARE_IN_PICTURE = 0.5


def lend(scene: Scene, frame: Frame, slots: int, create: Callable[[], Tracker]) -> None:
    """Start trackers on the latest frame, for the tracks that need them most."""
    number = scene.number
    sparse = max(number - scene.answered_at, scene.answer_gap) > SPARSE_GAP_FRAMES
    # In a crowd, the templates do as well: they know of each other.
    for_all = sparse and sum(not track.lost for track in scene.tracks) <= slots
    wanting = [track for track in scene.tracks if for_all or not track.detections or track.tracker]
    if not wanting:
        return
    picture = scene.picture(frame)
    crowd = Crowd(scene.tracks, picture, number)
    for track in sorted(wanting, key=lambda track: (not track.marked, not track.tracker)):
        if not slots:
            track.tracker = None
        elif not track.tracker and _is_clear(track, crowd, picture.extent):
            box = track.box(number).rescaled(*scene.factors_to(frame.size_wh))
            with suppress(BoxError):  # too few of its pixels are in this frame
                tracker = create()
                tracker.init(frame, box)
                track.tracker, track.rested_frames = tracker, 0
        slots -= track.tracker is not None


def follow(scene: Scene, frame: Frame, crowd: Crowd) -> set[Track]:
    """Run the trackers on the latest frame, and give the tracks that they answered for."""
    working = []
    for track in scene.tracks:
        if track.tracker and track.holds(scene.number) and crowd.touches_rival(track):
            track.rested_frames += 1
        elif track.tracker:
            working.append(track)
    if not working:
        return set()
    canvas = _Canvas(scene, frame)
    answered = set()
    for track in working:
        assert track.tracker is not None
        skipped = min(frame.skipped_before + track.rested_frames, 10**9)
        result = track.tracker.update(replace(canvas.showing(track), skipped_before=skipped))
        if _take(scene, track, result, crowd):
            answered.add(track)
    return answered


def _is_clear(track: Track, crowd: Crowd, extent: Box) -> bool:
    box = track.box(crowd.number)
    return (
        track.id != NO_ID
        and track.status(crowd.number) is Status.TRACKING
        and box.share_within(extent) > _LEAST_SHARE_IN_PICTURE
        and not crowd.touches_rival(track)
    )


def _take(scene: Scene, track: Track, result: Result, crowd: Crowd) -> bool:
    number, tracking = scene.number, result.status is Status.TRACKING
    factor_x, factor_y = scene.factors_to(scene.last_size_wh)
    box = result.box.rescaled(1 / factor_x, 1 / factor_y).confined(crowd.picture.size_wh)
    rested, track.rested_frames = track.rested_frames, 0
    agrees = tracking and box.iou(track.box(number)) > _AGREEING_IOU
    if rested and track.holds(number) and not agrees:
        track.tracker = None
        return False
    track.score = result.score
    if tracking:
        kalman.observe_exactly(track.estimate(number), box)
        crowd.learn(track)
    return True


class _Canvas:
    """The frame with every seen track painted over in the colour of its corner."""

    def __init__(self, scene: Scene, frame: Frame) -> None:
        self._frame, self._pixels = frame, frame.pixels
        factors_xy = scene.factors_to(frame.size_wh)
        self._boxes = {track: track.box(scene.number) for track in scene.tracks}
        self._areas = {
            track: self._area(box.rescaled(*factors_xy))
            for track, box in self._boxes.items()
            if track.holds(scene.number) and track.id != NO_ID
        }
        self._shown: list[Track] = list(self._areas)

    def showing(self, track: Track) -> Frame:
        """With this track uncovered, and any that overlap it without being its rivals."""
        if not self._areas.keys() - {track}:
            return self._frame
        if self._pixels is self._frame.pixels:
            self._pixels = self._pixels.copy()
        for other in self._shown:
            area = self._pixels[self._areas[other]]
            if area.size:
                area[:] = area[0, 0]
        box = self._boxes[track]
        self._shown = [
            other
            for other in self._areas
            if other is track or (self._boxes[other].iou(box) and not track.rivals(other))
        ]
        for other in self._shown:
            self._pixels[self._areas[other]] = self._frame.pixels[self._areas[other]]
        return replace(self._frame, pixels=self._pixels)

    def _area(self, box: Box) -> tuple[slice, slice]:
        (x, y), scale = self._frame.origin_xy, self._frame.scale
        left, top, right, bottom = box.moved(-x, -y).rescaled(scale, scale).index_xyxy
        return np.s_[top:bottom, left:right]
