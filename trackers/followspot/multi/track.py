"""One object among many: where it has been, what it looks like, and whether it is still there."""

import math
from dataclasses import dataclass

import numpy as np

from followspot.box import Box
from followspot.multi import kalman
from followspot.multi.appearance import Appearance
from followspot.multi.settings import MAX_AGE_FRAMES
from followspot.presence import LOST_AFTER_S
from followspot.result import Status
from followspot.state import derived, stored, within, zeros
from followspot.tracker import Tracker

NO_ID = -1
KEPT_FRAMES = MAX_AGE_FRAMES + 1
FOLLOWED, COASTED = range(2)
MAX_COUNT = 2**62

# A track is lost after so many misses, and ends after so many denials, if they span enough frames
# not to be a detector's flicker. One that was detected only once ends on misses alone.
_LOSING_MISSES, _LOSING_FRAMES = 1.9, 3
_ENDING_DENIALS, _ENDING_FRAMES = 4.9, 15
_LOSING_MISSES_OF_NEW, _ENDING_MISSES_OF_NEW = 0.5, 1.5
_LOST_SPREAD_SIDES = 1.0
_LEAVING_SHARE, _LEFT_SHARE = 0.5, 0.2
_FIRST_ACCELERATION, _LEAST_ACCELERATION, _MOST_ACCELERATION = 0.03, 0.012, 0.2
_ACCELERATION_RATE = 0.15
# Boxes whose areas differ by more cannot be taken for each other, though one may hold the other.
_RIVAL_AREA_RATIO = 4.0


@dataclass(eq=False)
class Track:
    """Frames are numbered as in `Scene`, and boxes are in the first frame's pixels.

    Attributes:
        id: NO_ID until the track is believed.
        estimates: a ring of recent frames, for detections that come late. Each has two of
            `kalman`'s estimates: one FOLLOWED through the pixels, and one COASTED from the last
            detection, in case the pixels have misled.
        acceleration: how abruptly it moves, in mean sides for each step squared.
        shown: its box, or while it is lost the last one.
        detections: how many it has had since it began, or was last placed by the caller.
        misses: runs of the detector without it since then, each by how clear its view was.
        denials: those of the misses on which the object was plainly there, and not hidden.
        marked: placed by the caller, so that it stays until removed.
        label: its class; None matches any.
        tracker: see `escorts`. It has not had the last `rested_frames`. `storage` saves it and
            the label.
    """

    id: int = within("id", NO_ID, MAX_COUNT, default=NO_ID)
    estimates: np.ndarray = zeros(
        "estimates", KEPT_FRAMES, 2, 2, kalman.COLUMNS, dtype=np.float64, low=-1e15, high=1e15
    )
    appearance: Appearance = stored("appearance", default_factory=Appearance)
    acceleration: float = within("acceleration", 0, 1, default=_FIRST_ACCELERATION)
    shown: Box = stored("shown", default=Box(0.0, 0.0, 1.0, 1.0))
    score: float = within("score", 0, 1, default=1.0)
    seen_at: int = within("seen_at", 0, MAX_COUNT, default=0)
    detected_at: int = within("detected_at", 0, MAX_COUNT, default=0)
    detections: int = within("detections", 0, MAX_COUNT, default=0)
    misses: float = within("misses", 0, 1e15, default=0.0)
    denials: float = within("denials", 0, 1e15, default=0.0)
    marked: bool = stored("marked", default=False)
    lost: bool = stored("lost", default=False)
    rested_frames: int = within("rested_frames", 0, MAX_COUNT, default=0)
    label: str | None = derived(default=None)
    tracker: Tracker | None = derived(default=None)

    def at(self, number: int) -> np.ndarray:
        """Both estimates on that frame, to read or change."""
        return self.estimates[number % KEPT_FRAMES]

    def estimate(self, number: int) -> np.ndarray:
        return self.estimates[number % KEPT_FRAMES, FOLLOWED]

    def box(self, number: int) -> Box:
        return kalman.box_of(self.estimate(number))

    def place(self, box: Box) -> None:
        """Forget where it has been."""
        self.estimates[:] = kalman.starting(box)
        self.shown = box

    def set_out(self, number: int, per_step_xy: np.ndarray) -> None:
        """After `place` on that frame: it has this velocity, and is taken to have had it before."""
        ages = (number - np.arange(KEPT_FRAMES)) % KEPT_FRAMES
        self.estimates[..., kalman.VELOCITY] = per_step_xy
        self.estimates[..., kalman.CENTER] -= ages[:, None, None] * per_step_xy

    def predict(self, number: int, camera: np.ndarray, steps: float) -> None:
        both = self.at(number)
        both[:] = self.at(number - 1)
        kalman.predict(both[FOLLOWED], camera, steps, self.acceleration)
        kalman.predict(both[COASTED], camera, steps, self.acceleration)

    def adapt_acceleration(self, shown_now: float) -> None:
        shown_now = min(max(shown_now, _LEAST_ACCELERATION), _MOST_ACCELERATION)
        self.acceleration += _ACCELERATION_RATE * (shown_now - self.acceleration)

    def jolt(self, acceleration: float) -> None:
        """It has moved at least this abruptly."""
        self.acceleration = max(self.acceleration, min(acceleration, _MOST_ACCELERATION))

    def may_be(self, label: str | None) -> bool:
        return self.label is None or label is None or self.label == label

    def rivals(self, other: "Track") -> bool:
        """Whether one could be mistaken for the other."""
        areas = self.shown.w * self.shown.h, other.shown.w * other.shown.h
        return self.may_be(other.label) and max(areas) < _RIVAL_AREA_RATIO * min(areas)

    def holds(self, number: int) -> bool:
        """Whether it is known to be on its object, as that frame begins."""
        return self.seen_at >= number - 1 and not self.lost

    def status(self, number: int) -> Status:
        if self.lost:
            return Status.LOST
        return Status.TRACKING if self.seen_at == number else Status.OCCLUDED

    def settle(
        self, number: int, detector_at: int, whole: Box, step_s: float, forget_after_frames: int
    ) -> bool:
        """Decide whether it is lost on this frame, the latest, and say whether it goes on."""
        box, unseen, undetected = self.box(number), number - self.seen_at, number - self.detected_at
        inside = box.intersection(whole)
        share = inside.w * inside.h / (min(box.w, whole.w) * min(box.h, whole.h))
        missed_frames = detector_at - self.detected_at
        if self.detections == 1:
            doubted = self.misses > _LOSING_MISSES_OF_NEW
            disowned = self.misses > _ENDING_MISSES_OF_NEW
        else:
            doubted = self.misses > _LOSING_MISSES and missed_frames >= _LOSING_FRAMES
            disowned = self.denials > _ENDING_DENIALS and missed_frames >= _ENDING_FRAMES
        vouched_for = not (unseen if self.marked else undetected)
        self.lost = (
            doubted
            or (share < _LEAVING_SHARE and not vouched_for)
            or min(inside.w, inside.h) < 1
            or (unseen > 0 and self._is_beyond_guessing(number, box, unseen * step_s))
        )
        if not self.lost:
            self.shown = inside
        elif self.marked:  # it is sought where it was last known, for as long as it takes
            estimate = self.estimate(number)
            estimate[:, kalman.CENTER], estimate[:, kalman.VELOCITY] = self.shown.center_xy, 0
        # A tracker's boxes are cut to the picture, so they stop at its edge.
        lost_at_edge = self.tracker and self.lost and box.grown(1.2).share_within(whole) < 0.99
        return self.marked or not (
            disowned
            or ((share < _LEFT_SHARE or lost_at_edge) and not vouched_for)
            or max(unseen, missed_frames * doubted) > forget_after_frames
        )

    def _is_beyond_guessing(self, number: int, box: Box, unseen_s: float) -> bool:
        if self.tracker and not self.rested_frames:
            return self.tracker.track.presence.status is Status.LOST
        spread = math.sqrt(self.estimate(number)[:, kalman.CENTER_VARIANCE].sum())
        return self.lost or unseen_s >= LOST_AFTER_S or spread > _LOST_SPREAD_SIDES * box.mean_side
