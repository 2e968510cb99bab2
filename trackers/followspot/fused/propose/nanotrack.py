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
from followspot.picture import Picture
from followspot.state import derived, within, zeros

_LEAST_RIVAL_LOG_ODDS = 0.0
_MEMORY_RATE = 0.1
_SQUEEZE = 0.6
# Its size follows the crop's, so the few percent by which it reads too large would add up.
_NEARER = 0.97


class Detection(NamedTuple):
    """`embedding` is the backbone's features, pooled under the box to unit length."""

    box: Box
    log_odds: float
    embedding: np.ndarray


class Detections(NamedTuple):
    """One look. `rows` has x, y, w, h and log-odds for every grid point; x and y are centres."""

    area: Box
    rows: np.ndarray
    features: np.ndarray

    def near(self, box: Box, reach: float) -> Detection:
        """The best box for something of that size, within about `reach` sides of it."""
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
        return Detection(found, float(log_odds[best]), self._pooled(found))

    def _pooled(self, box: Box) -> np.ndarray:
        count, area = self.features.shape[-1], self.area
        (x, y), shares = box.center_xy, np.arange(count) / count
        across = np.exp(-8 * ((area.x + shares * area.w - x) / (box.w + 2 * area.w / count)) ** 2)
        down = np.exp(-8 * ((area.y + shares * area.h - y) / (box.h + 2 * area.h / count)) ** 2)
        pooled = self.features @ across @ down
        return pooled / (np.linalg.norm(pooled) + 1e-9)


def _context(box: Box, stretch: float) -> Box:
    """The area that the network was trained to see a target of this size in, as a square."""
    w, h = box.w / stretch, box.h * stretch
    side = math.sqrt((w + (w + h) / 2) * (h + (w + h) / 2))
    return Box.around(*box.center_xy, side * stretch, side / stretch)


@dataclass
class NanoTrackProposer(Proposer):
    """One target's template for the shared network.

    Attributes:
        embeddings: the target's on the first frame, and as a running mean.
        stretch: crops are so much wider and flatter. It reads a squarish target's sides best.
        usual_log_odds: the running mean on the target.
        last_frame: the number of the last one on which it looked and the target was learned.
    """

    samples_per_side: ClassVar[float] = TEMPLATE_PX / 2
    network: Network = derived()
    interval_frames: int = derived()
    template: np.ndarray = within("template", -1e6, 1e6)
    embeddings: np.ndarray = within("embeddings", -1.001, 1.001)
    bias: np.ndarray = zeros("bias", 4, dtype=np.float64, low=-1, high=1)
    stretch: float = within("stretch", 0.01, 100, default=1.0)
    usual_log_odds: float = within("usual_log_odds", -20, 20, default=5.0)
    last_frame: int = within("last_frame", 0, 2**62, default=0)

    @classmethod
    def blank(cls, network: Network, interval_frames: int) -> Self:
        template = np.zeros(network.template_shape, np.float32)
        return cls(network, interval_frames, template, np.zeros((2, len(template[0]))))

    def start(self, search: Search) -> None:
        picture, box = search.picture, search.expected.box
        self.stretch = (box.w / box.h) ** (_SQUEEZE / 2)
        crop = picture.crop(_context(box, self.stretch), (TEMPLATE_PX, TEMPLATE_PX))
        self.template = self.network.embed(crop)
        seen = self.look(picture, box, NARROW_PX).near(box, 0.3)
        self.bias, self.embeddings[:] = excess(seen.box, box), seen.embedding
        self.usual_log_odds = seen.log_odds

    def is_due(self, frame_number: int) -> bool:
        return frame_number - self.last_frame >= self.interval_frames

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        """Unless frames are calm it looks on every other one. In doubt it looks widely: in turn
        at the followed peak and, while the target is unseen, at the strongest."""
        expected, around = search.expected, earlier[0].box
        odd, due = expected.frame_number % 2 == 1, self.is_due(expected.frame_number)
        # In doubt nothing is learned, so it would be due on every frame.
        waits = search.doubt and self.interval_frames > 1
        if not ((odd and (search.doubt or not expected.calm)) or (due and not waits)):
            return []
        if expected.unseen_steps and expected.frame_number % 4 == 1:
            peaks = [proposal for proposal in earlier if proposal.source is Source.FILTER]
            around = max(peaks, key=lambda peak: peak.scores[1]).box
        detections = self.look(search.picture, around, SEARCH_PX if search.doubt else NARROW_PX)
        found = [detections.near(around, reach=0.3)]
        if search.doubt or found[0].log_odds < self.usual_log_odds - 2:
            rival = detections.near(around, reach=1.5)
            if rival.log_odds > _LEAST_RIVAL_LOG_ODDS and rival.box.iou(found[0].box) < 0.4:
                found.append(rival)
        search.notes[Source.NETWORK] = found
        searched = detections.area.grown(0.6)
        return [
            Proposal(Source.NETWORK, one.box, self._scores(one), searched, bias=self.bias)
            for one in found
        ]

    def _scores(self, detection: Detection) -> tuple[float, ...]:
        first, usual = (self.embeddings @ detection.embedding).tolist()
        return detection.log_odds / 4, (detection.log_odds - self.usual_log_odds) / 4, first, usual

    def learn(self, sample: Sample) -> None:
        if not isinstance(found := sample.search.notes.get(Source.NETWORK), list):
            return
        self.last_frame = sample.search.expected.frame_number
        for box, log_odds, embedding in found:
            if box.iou(sample.box) > 0.4:
                rate = _MEMORY_RATE * sample.quality
                self.usual_log_odds += 2 * rate * (log_odds - self.usual_log_odds)
                usual = self.embeddings[1] + rate * (embedding - self.embeddings[1])
                self.embeddings[1] = usual / (np.linalg.norm(usual) + 1e-9)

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
        return Detections(area, rows, features)
