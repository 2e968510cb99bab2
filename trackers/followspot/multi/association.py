"""Which detection is which track: by place, motion, size, class and appearance."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from followspot.multi import kalman, palette
from followspot.multi.appearance import MARGIN, Patch
from followspot.multi.detections import Detection
from followspot.multi.track import COASTED, Track
from followspot.picture import Picture

# Evidence is in log odds that a detection is a given track's object, and not a new one.
_AT_THE_VERY_PLACE = 14.0
_COASTING_COST = 0.5
_MISS_COST = 0.5
# Looks speak for a match above this part of the object's usual likeness.
_LOOKS_GAIN, _LOOKS_EVEN = 7.0, 0.6
_COLOURS_GAIN, _COLOURS_EVEN = 15.0, 0.75
# A long-lost track could be almost anywhere, so looks that fall short of these count heavily.
_STRANGER_GAIN, _RETURN_LOOKS = 40.0, 0.72
_LONG_ABSENCE_FRAMES = 25
_WORTH_A_LOOK, _MOST_LOOKS_A_TRACK = -3.0, 16
_DEGREES_OF_FREEDOM = 8.0
_SIDE_NOISE = 0.08
_DRIFT_SIDES_A_FRAME, _MOST_DRIFT_SIDES = 0.025, 0.2


class Pairing(NamedTuple):
    """`hypothesis` is the track's estimate that fits the detection better."""

    track: Track
    hypothesis: int


def drift_sides(track: Track, number: int) -> float:
    """How far a template may have slid over its object since the last detection."""
    frames = max(number - track.detected_at, 0)
    return min(_DRIFT_SIDES_A_FRAME * frames**0.5, _MOST_DRIFT_SIDES)


def overlaps(boxes_xywh: np.ndarray, others_xywh: np.ndarray) -> np.ndarray:
    """The area that each box shares with each of the others."""
    a, b = boxes_xywh[:, None], others_xywh[None]
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    return (ends - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=2)


def ious(boxes_xywh: np.ndarray, others_xywh: np.ndarray) -> np.ndarray:
    shared = overlaps(boxes_xywh, others_xywh)
    return shared / (
        boxes_xywh[:, None, 2:].prod(axis=2) + others_xywh[:, 2:].prod(axis=1) - shared
    )


def associate(
    tracks: list[Track],
    detections: list[Detection],
    picture: Picture | None,
    number: int,
    match_iou: float,
) -> dict[int, Pairing]:
    """For each of `detections` that shows a known object, by its index, that object's track."""
    if not tracks or not detections:
        return {}
    boxes = np.array([detection.box for detection in detections])
    by_hypothesis = _evidence_of_place(tracks, boxes, number)
    evidence = np.logaddexp(*by_hypothesis)
    evidence -= _MISS_COST * np.array([min(track.misses, 4) for track in tracks])[:, None]
    allowed = np.array([[track.may_be(one.label) for one in detections] for track in tracks])
    if picture:
        ranks = np.where(allowed, -evidence, np.inf).argsort(axis=1).argsort(axis=1)
        plausible = allowed & (evidence > _WORTH_A_LOOK) & (ranks < _MOST_LOOKS_A_TRACK)
        for column in np.flatnonzero(plausible.any(axis=0)):
            patch = Patch.around(picture, detections[column].box, MARGIN)
            colours = patch.colours()
            for row in np.flatnonzero(plausible[:, column]):
                evidence[row, column] += _evidence_of_looks(tracks[row], patch, colours, number)
    overlap = ious(np.array([track.box(number) for track in tracks]), boxes)
    shown = np.array([not track.lost for track in tracks])[:, None]
    evidence = np.maximum(evidence, 0.01 * overlap * (shown & (overlap >= match_iou))) * allowed
    best = by_hypothesis.argmax(axis=0)
    return {
        int(column): Pairing(tracks[row], int(best[row, column]))
        for row, column in zip(*linear_sum_assignment(evidence, maximize=True), strict=True)
        if evidence[row, column] > 0
    }


def _evidence_of_place(tracks: list[Track], boxes_xywh: np.ndarray, number: int) -> np.ndarray:
    """(hypotheses, tracks, detections), from Student's distributions of centres and sides."""
    estimates = np.array([track.at(number) for track in tracks]).swapaxes(0, 1)[:, :, None]
    sides = estimates[..., kalman.SIDE]
    drift = np.array([drift_sides(track, number) for track in tracks])[:, None, None]
    variance = estimates[..., kalman.CENTER_VARIANCE] / sides**2
    variance += kalman.DETECTION_NOISE**2 + drift**2
    offsets = (boxes_xywh[:, :2] + boxes_xywh[:, 2:] / 2 - estimates[..., kalman.CENTER]) / sides
    side_variance = estimates[..., kalman.SIDE_VARIANCE] / sides**2 + _SIDE_NOISE**2
    growth = np.log(boxes_xywh[:, 2:] / sides)
    evidence = _AT_THE_VERY_PLACE - np.log(variance / kalman.DETECTION_NOISE**2).sum(axis=3) / 2
    for squared in (offsets**2 / variance, growth**2 / side_variance):
        evidence = evidence - (_DEGREES_OF_FREEDOM / 2 + 1) * np.log1p(
            squared.sum(axis=3) / _DEGREES_OF_FREEDOM
        )
    evidence[COASTED] -= _COASTING_COST
    return evidence


def _evidence_of_looks(track: Track, patch: Patch, colours: np.ndarray, number: int) -> float:
    if not track.appearance.known:
        return 0.0
    resemblance = min(track.appearance.resemblance(patch), 1.1)
    evidence = _LOOKS_GAIN * (resemblance - _LOOKS_EVEN)
    evidence += _COLOURS_GAIN * (
        palette.agreement(track.appearance.colours, colours) - _COLOURS_EVEN
    )
    if track.lost and number - track.detected_at > _LONG_ABSENCE_FRAMES:
        evidence -= _STRANGER_GAIN * max(_RETURN_LOOKS - resemblance, 0)
    return evidence
