"""Applies boxes that were found on a recent frame, and brings their tracks up to the latest."""

import math
from collections.abc import Iterable

import numpy as np

from followspot.box import Box
from followspot.multi import kalman
from followspot.multi.appearance import MARGIN, Patch
from followspot.multi.association import Pairing, associate, drift_sides, overlaps
from followspot.multi.carrying import Crowd
from followspot.multi.detections import Detection
from followspot.multi.scene import Scene
from followspot.multi.settings import MultiSettings
from followspot.multi.track import COASTED, FOLLOWED, NO_ID, Track
from followspot.picture import Picture

_PLAIN_RESEMBLANCE = 0.8
_SAME_OBJECT_IOU, _REPLACED_IOU = 0.65, 0.5
# With its detection: a track under the first is doubted, and under the second has gone astray.
_AGREEING_IOU, _ASTRAY_IOU = 0.75, 0.35
# A detection away from its track shows that it accelerated, over at least so many frames.
_JOLT_GAIN, _JOLT_FRAMES = 0.4, 3
# A detector is expected to miss what is covered by this share, or what the pixels do not show.
_HIDING_SHARE, _MISS_WHEN_HIDDEN, _MISS_WHEN_UNSEEN = 0.5, 0.05, 0.3
# One that is seen this well is in front of whatever overlaps it.
_UNCOVERED_SCORE, _MISS_WHEN_IN_FRONT = 0.9, 0.55


class Correction:
    """Changes to the tracks as they were on frame `number`. `finish` must follow them."""

    def __init__(self, scene: Scene, number: int, picture: Picture | None) -> None:
        self._scene, self._number, self._picture = scene, number, picture
        # For each changed track, how far it was moved; None if its later path is of no use.
        self._moves: dict[Track, np.ndarray | None] = {}
        # Those that are followed through the later frames again. The others' paths are just moved.
        self._doubted: set[Track] = set()

    def detect(self, detections: list[Detection], settings: MultiSettings) -> dict[int, int]:
        """For each detection that is a believed track, by its row, that track's id."""
        scene, number = self._scene, self._number
        pairings = associate(scene.tracks, detections, self._picture, number, settings.match_iou)
        tracks = {index: pairing.track for index, pairing in pairings.items()}
        for index, pairing in pairings.items():
            self._correct(pairing, detections[index].box)
        self._count_misses(np.array([detection.box for detection in detections]).reshape(-1, 4))
        taken = [detections[index] for index in pairings]
        for index, detection in enumerate(detections):
            room = len(scene.tracks) < settings.max_tracks
            if index not in tracks and room and not _repeats(detection, taken):
                tracks[index] = self._start(Track(score=detection.confidence), detection.box)
                taken.append(detection)
        ids = {}
        for index in sorted(tracks, key=lambda index: detections[index].row):
            track, detection = tracks[index], detections[index]
            track.detections += 1
            track.label = track.label if detection.label is None else detection.label
            convincing = track.detections > 1 or detection.confidence >= settings.start_confidence
            if track.id == NO_ID and convincing:
                scene.believe(track)
            if track.id != NO_ID:
                ids[detection.row] = track.id
        scene.detected_at = max(scene.detected_at, number)
        if scene.number > scene.answered_at:
            scene.answer_gap = scene.number - scene.answered_at if scene.answered_at else 0
            scene.answered_at = scene.number
        return ids

    def mark(self, box: Box, old: Track | None) -> Track:
        """A box from the caller is exact. It replaces `old`, and a detected track on its object."""
        scene, number = self._scene, self._number
        track = self._start(Track(marked=old.marked if old else True), box)
        if old is None:
            scene.believe(track)
        else:
            track.id, track.label = old.id, old.label
            if math.dist(old.box(number).center_xy, box.center_xy) <= box.mean_side:
                track.set_out(number, old.estimate(number)[:, kalman.VELOCITY])
        scene.tracks = [
            other
            for other in scene.tracks
            if other is not old
            and (other is track or other.marked or other.box(number).iou(box) < _REPLACED_IOU)
        ]
        return track

    def finish(self, later: Iterable[Picture | None]) -> None:
        """`later` are the frames after this one, which are read only if a track needs them."""
        scene, pictures = self._scene, iter(later)
        if self._picture:
            crowd = Crowd(scene.tracks, self._picture, self._number)
            for track in self._moves:
                crowd.confirm(track, afresh=track in self._doubted)
        for number in range(self._number + 1, scene.number + 1):
            picture = next(pictures, None) if self._doubted else None
            for track, move in self._moves.items():
                recorded = track.estimate(number)[:, kalman.MOTION]
                track.predict(number, *scene.move_to(number))
                if move is not None and not (picture and track in self._doubted):
                    track.estimate(number)[:, kalman.MOTION] = recorded
                    track.estimate(number)[:, kalman.CENTER] += move
                else:
                    track.seen_at = min(track.seen_at, number - 1)
            if picture:
                Crowd(scene.tracks, picture, number).carry(self._doubted)

    def _start(self, track: Track, box: Box) -> Track:
        track.place(box)
        track.seen_at = track.detected_at = self._number
        self._scene.tracks.append(track)
        self._moves[track] = None
        self._doubted.add(track)
        return track

    def _correct(self, pairing: Pairing, box: Box) -> None:
        track, number = pairing.track, self._number
        both, old = track.at(number), track.box(number)
        hypothesis = COASTED if old.iou(box) < _ASTRAY_IOU else pairing.hypothesis
        error_sides = math.dist(old.center_xy, box.center_xy) / old.mean_side
        track.jolt(_JOLT_GAIN * error_sides / max(number - track.detected_at, _JOLT_FRAMES))
        kalman.observe_detection(both[hypothesis], box, drift_sides(track, number))
        both[:] = both[hypothesis].copy()
        move = both[FOLLOWED, :, kalman.CENTER] - old.center_xy
        if hypothesis == FOLLOWED and track.seen_at == self._scene.number:
            track.appearance.shift((move[0] / old.w, move[1] / old.h))
            self._moves[track] = move
        else:
            track.seen_at, self._moves[track] = number, None
        if self._moves[track] is None or old.iou(box) < _AGREEING_IOU:
            self._doubted.add(track)
        track.detected_at = max(track.detected_at, number)
        track.misses = track.denials = 0.0
        track.score, track.lost, track.tracker = 1.0, False, None

    def _count_misses(self, detected_xywh: np.ndarray) -> None:
        number = self._number
        for track in self._scene.tracks:
            if track.detected_at < number and not track.marked:
                box = track.box(number)
                covered = overlaps(np.array([box]), detected_xywh).max(initial=0) / (box.w * box.h)
                clear = max(1 - float(covered / _HIDING_SHARE) ** 2, _MISS_WHEN_HIDDEN)
                if track.seen_at >= number and track.score > _UNCOVERED_SCORE:
                    clear = max(clear, _MISS_WHEN_IN_FRONT)
                track.misses += clear * (1 if track.seen_at >= number else _MISS_WHEN_UNSEEN)
                track.denials += clear * self._is_in_plain_view(track, box)

    def _is_in_plain_view(self, track: Track, box: Box) -> bool:
        """A template that has stuck to what hides its object is seen too, but is unlike it."""
        if not self._picture or not track.appearance.known:
            return track.seen_at >= self._number
        patch = Patch.around(self._picture, box, MARGIN)
        return track.appearance.resemblance(patch) > _PLAIN_RESEMBLANCE


def _repeats(detection: Detection, others: list[Detection]) -> bool:
    return any(
        other.label == detection.label and other.box.iou(detection.box) > _SAME_OBJECT_IOU
        for other in others
    )
