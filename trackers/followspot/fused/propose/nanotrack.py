"""NanoTrack's boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from followspot.box import Box
from followspot.fused.propose.nanotrack_model import (
    NARROW_PX,
    SEARCH_PX,
    STRIDE_PX,
    TEMPLATE_PX,
    Network,
)
from followspot.fused.propose.protocol import Proposal, Proposer, Sample, Search, Source, excess
from followspot.fused.propose.signature import Features, Likeness, Signature
from followspot.fused.propose.trail import Trail
from followspot.picture import Picture
from followspot.state import derived, stored, within, zeros

_MEMORY_RATE = 0.2
_SURPRISE_IOU, _SAME_IOU = 0.35, 0.4
# It looks this much before it is due, rather than have a frame examined for its sake alone.
_EARLY_FRAMES = 3
_LOG_ODDS_PER_COSINE = 8
_SQUEEZE = 0.6
# Its size follows the crop's, so the few percent by which it reads too large would add up.
_NEARER = 0.97


class Detection(NamedTuple):
    """`around` is the box that the look was made for."""

    box: Box
    log_odds: float
    likeness: Likeness
    features: Features
    around: Box


class Detections(NamedTuple):
    """One look. `rows` has x, y, w, h and log-odds for every grid point; x and y are centres."""

    rows: np.ndarray
    features: Features

    def near(self, box: Box, reach: float) -> tuple[Box, float]:
        """The best box of about that size within about `reach` sides of it, and its log-odds."""
        x, y, w, h, log_odds = self.rows.T
        (center_x, center_y), side = box.center_xy, box.mean_side
        change = np.abs(np.log(w / box.w)) + np.abs(np.log(h / box.h))
        squared = ((x - center_x) ** 2 + (y - center_y) ** 2) / (reach * side) ** 2
        rank = -np.logaddexp(0, -log_odds) - 0.2 * change - 0.5 * squared
        best = int(rank.argmax())
        # Neighbouring points see the same object, and their mean is steadier than any one.
        weights = np.exp(3 * (rank - rank[best])) * (
            np.hypot(x - x[best], y - y[best]) < 0.2 * side
        )
        found = Box.around(*(weights @ self.rows[:, :4] / weights.sum()).tolist())
        return found, float(log_odds[best])


def _covers(found: list[Detection], box: Box, least_iou: float) -> bool:
    return any(one.box.iou(box) > least_iou for one in found)


def _context(box: Box, stretch: float) -> Box:
    """The area that the network was trained to see a target of this size in, as a square."""
    w, h = box.w / stretch, box.h * stretch
    side = math.sqrt((w + (w + h) / 2) * (h + (w + h) / 2))
    return Box.around(*box.center_xy, side * stretch, side / stretch)


@dataclass
class NanoTrackProposer(Proposer):
    """One target's template for the shared network.

    Attributes:
        stretch: crops are so much wider and flatter. It reads a squarish target's sides best.
        usual_log_odds: the running mean on the target.
        last_frame: the number of the last one on which it looked.
    """

    samples_per_side: ClassVar[float] = TEMPLATE_PX / 2
    network: Network = derived()
    interval_frames: int = derived()
    template: np.ndarray = within("template", -1e6, 1e6)
    signature: Signature = stored("signature")
    trail: Trail = stored("trail", default_factory=Trail)
    bias: np.ndarray = zeros("bias", 4, dtype=np.float64, low=-1, high=1)
    stretch: float = within("stretch", 0.01, 100, default=1.0)
    usual_log_odds: float = within("usual_log_odds", -20, 20, default=5.0)
    last_frame: int = within("last_frame", 0, 2**62, default=0)

    @classmethod
    def blank(cls, network: Network, interval_frames: int) -> Self:
        template = np.zeros(network.template_shape, np.float32)
        return cls(network, interval_frames, template, Signature.blank(len(template[0])))

    def start(self, search: Search) -> None:
        picture, box = search.picture, search.expected.box
        self.stretch = (box.w / box.h) ** (_SQUEEZE / 2)
        crop = picture.crop(_context(box, self.stretch), (TEMPLATE_PX, TEMPLATE_PX))
        self.template = self.network.embed(crop)
        seen = self._detect(picture, box, wide=False)
        self.bias, self.usual_log_odds = excess(seen.box, box), seen.log_odds
        self.signature.learn(seen.features, seen.box, seen.likeness, 1)

    def rebuild(self) -> None:
        self.signature.rebuild()

    def is_due(self, frame_number: int) -> bool:
        return self.trail.apart or frame_number - self.last_frame >= self.interval_frames

    def dissent(self) -> Box | None:
        return self.trail.box if self.trail.apart and self.trail.warm else None

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        """It looks along its own trail and, on every other frame, at a peak that is not there."""
        expected, followed = search.expected, earlier[0].box
        surprise = followed.iou(expected.box) < _SURPRISE_IOU and not expected.unseen_steps
        if not self._looks(search, surprise):
            return []
        around = self.trail.leads_to(expected.box if surprise else followed)
        if expected.unseen_steps and expected.frame_number % 4 == 1:
            peaks = [proposal for proposal in earlier if proposal.source is Source.FILTER]
            followed = max(peaks, key=lambda peak: peak.scores[1]).box
        found = []
        if self.trail.warm:
            found.append(self._detect(search.picture, around, surprise))
        if not found or (expected.frame_number % 2 and not _covers(found, followed, _SAME_IOU / 2)):
            other = self._detect(search.picture, followed, search.doubt and not found)
            found += [] if _covers(found, other.box, _SAME_IOU) else [other]
        search.notes[Source.NETWORK] = found
        return [self._proposal(one, self.trail.warm and one is found[0]) for one in found]

    def _looks(self, search: Search, surprise: bool) -> bool:
        """With nothing to follow it looks widely, which is dear, so on every other frame."""
        number = search.expected.frame_number
        if search.doubt:
            return self.trail.warm or number % 2 == 1 or self.interval_frames == 1
        return surprise or self.is_due(number + _EARLY_FRAMES)

    def _detect(self, picture: Picture, around: Box, wide: bool) -> Detection:
        detections = self.look(picture, around, SEARCH_PX if wide else NARROW_PX)
        box, log_odds = detections.near(around, reach=0.9 if wide else 0.45)
        likeness = self.signature.compare(detections.features, box)
        return Detection(box, log_odds, likeness, detections.features, around)

    def _proposal(self, detection: Detection, on_trail: bool) -> Proposal:
        box, log_odds, likeness, features, _ = detection
        past = self.trail.describe() if on_trail else (0, 0, 0)
        scores = log_odds / 4, (log_odds - self.usual_log_odds) / 4, *likeness, *past
        return Proposal(Source.NETWORK, box, scores, features.area.grown(0.6), bias=self.bias)

    def _strength(self, detection: Detection) -> float:
        """In log-odds, against the target's usual."""
        change = detection.log_odds - self.usual_log_odds
        return change + _LOG_ODDS_PER_COSINE * detection.likeness.change

    def follow(self, search: Search, box: Box, score: float) -> None:
        if not isinstance(found := search.notes.get(Source.NETWORK), list):
            return
        strengths = [self._strength(one) for one in found]
        index = self.trail.choose(strengths)
        best = found[index]
        seen = best.box.confined(search.picture.size_wh)
        self.last_frame = search.expected.frame_number
        self.trail.extend(seen, best.around, strengths[index], index > 0, box, score)

    def learn(self, sample: Sample) -> None:
        if not isinstance(found := sample.search.notes.get(Source.NETWORK), list):
            return
        for box, log_odds, likeness, features, _ in found:
            if box.iou(sample.box) > _SAME_IOU:
                rate = _MEMORY_RATE * sample.quality
                self.usual_log_odds += rate * (log_odds - self.usual_log_odds)
                self.signature.learn(features, box, likeness, 2 * sample.quality**2)

    def look(self, picture: Picture, box: Box, side_px: int) -> Detections:
        area = _context(box, self.stretch).grown(_NEARER * side_px / TEMPLATE_PX)
        crop = picture.crop(area, (side_px, side_px), rough=True)
        log_odds, sides, features = self.network.match(self.template, crop)
        points = (np.arange(len(log_odds)) - len(log_odds) // 2) * STRIDE_PX
        left, top, right, bottom = np.clip(sides, 1, SEARCH_PX)
        offsets = np.stack(
            (
                points + (right - left) / 2,
                points[:, None] + (bottom - top) / 2,
                left + right,
                top + bottom,
            )
        )
        pixel_wh = area.w / side_px, area.h / side_px
        boxes = offsets.reshape(4, -1).T * (*pixel_wh, *pixel_wh) + (*box.center_xy, 0, 0)
        rows = np.column_stack((boxes, np.clip(log_odds.ravel(), -20, 20)))
        # Its first cell is centred on the crop's corner.
        tiled = area.moved(*(-side / 2 / features.shape[-1] for side in (area.w, area.h)))
        return Detections(rows, Features(features.transpose(1, 2, 0).copy(), tiled))
