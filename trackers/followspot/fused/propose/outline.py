"""The target's extent, from a small fitted network that compares it with the first view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followspot.box import Box
from followspot.fused.pose import Pose
from followspot.fused.propose.evidence import (
    APPEARANCE_MAPS,
    MAP_PX,
    SPAN,
    cut_crop,
    evidence_maps,
)
from followspot.fused.propose.outline_network import EMBEDDING_CHANNELS, PLACES, Network
from followspot.fused.propose.protocol import Proposal, Proposer, Sample, Search, Source, excess
from followspot.fused.propose.signature import Features, Likeness, Signature
from followspot.fused.propose.survey import Survey
from followspot.state import derived, stored, within, zeros

_POWERS = np.stack((PLACES**0, PLACES, PLACES**2), axis=1)
_RIVALS, _SAME_IOU = 2, 0.45
_MAX_LOG_ODDS = 8.0


class Reading(NamedTuple):
    box: Box
    spread: np.ndarray
    log_odds: float
    features: Features
    likeness: Likeness


def _maps(search: Search, survey: Survey, around: Box) -> np.ndarray:
    area, size_wh = around.grown(SPAN), search.picture.size_wh
    crop = cut_crop(survey.view, search.last_view, search.movement, area, MAP_PX, size_wh)
    return evidence_maps(crop, survey.colour)


@dataclass
class OutlineProposer(Proposer):
    """Attributes:
    started: False after a state that had no first view; the next learned frame then gives it.
    agreement: the running IoU of its boxes with the decided ones.
    usual_log_odds: the running mean on the target.
    """

    network: Network = derived()
    started: bool = stored("started", default=False)
    first_maps: np.ndarray = zeros("first_maps", MAP_PX, MAP_PX, APPEARANCE_MAPS, low=-2, high=2)
    bias: np.ndarray = zeros("bias", 4, dtype=np.float64, low=-1, high=1)
    agreement: float = within("agreement", 0, 1.001, default=0.8)
    usual_log_odds: float = within("usual_log_odds", -9, 9, default=1.5)
    signature: Signature = stored(
        "signature", default_factory=lambda: Signature.blank(EMBEDDING_CHANNELS)
    )
    _keys: np.ndarray = derived(default_factory=lambda: np.empty(0))

    def start(self, search: Search) -> None:
        self._take_first_view(search, search.surveys[0], search.expected.box)

    def rebuild(self) -> None:
        self._keys = self.network.keys(self.first_maps)
        self.signature.rebuild()

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        """Around the followed peak, in doubt the strongest others, and what others have found."""
        if not self.started:
            return []
        boxes = [proposal.box for proposal in earlier if proposal.source is Source.FILTER]
        boxes = boxes[: 1 + _RIVALS * search.doubt]
        surveys = [peak.survey for peak in search.peaks[: len(boxes)]]
        for source, box, *_ in earlier:
            if source.stands_alone and all(box.iou(other) < _SAME_IOU for other in boxes):
                boxes.append(box)
                surveys.append(search.survey_of(Pose.of(box)))
        readings = [
            self._read(_maps(search, survey, around), around)
            for survey, around in zip(surveys, boxes, strict=True)
        ]
        search.notes[Source.OUTLINE] = readings
        return [
            Proposal(Source.OUTLINE, one.box, self._scores(one), around, one.spread, self.bias)
            for one, around in zip(readings, boxes, strict=True)
        ]

    def learn(self, sample: Sample) -> None:
        if not isinstance(readings := sample.search.notes.get(Source.OUTLINE), list):
            self._take_first_view(sample.search, sample.survey, sample.box)
            return
        box, _, log_odds, features, likeness = max(readings, key=lambda r: r.box.iou(sample.box))
        self.agreement += 0.1 * (box.iou(sample.box) - self.agreement)
        self.usual_log_odds += 0.1 * sample.quality * (log_odds - self.usual_log_odds)
        self.signature.learn(features, box, likeness, sample.quality**2)

    def _take_first_view(self, search: Search, survey: Survey, box: Box) -> None:
        maps = _maps(search, survey, box)
        self.started, self.first_maps = True, maps[..., :APPEARANCE_MAPS].copy()
        self.rebuild()
        seen = self._read(maps, box)
        self.bias = excess(seen.box, box)
        self.signature.learn(seen.features, seen.box, seen.likeness, 1)

    def _scores(self, reading: Reading) -> tuple[float, ...]:
        _, spread, log_odds, _, likeness = reading
        change = log_odds - self.usual_log_odds
        return self.agreement, 2.5 * sum(spread.tolist()), log_odds / 2, change / 2, *likeness

    def _read(self, maps: np.ndarray, around: Box) -> Reading:
        logits, log_odds, cells = self.network.read(maps, self._keys)
        moments = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30)) @ _POWERS
        _, means, squares = (moments / moments[:, :1]).T
        left, top, right, bottom = means.tolist()
        features = Features(cells, around.grown(SPAN))
        x, y, w, h = features.area
        box = Box(x + left * w, y + top * h, max(right - left, 0.1) * w, max(bottom - top, 0.1) * h)
        spread = SPAN * np.sqrt(np.abs(squares - means**2))
        log_odds = min(max(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
        return Reading(box, spread, log_odds, features, self.signature.compare(features, box))
