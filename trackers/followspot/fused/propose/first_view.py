"""Undoes slow drift, whenever the target looks again as it did on the first frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followspot.features.gradients import GRADIENT_CHANNELS
from followspot.fused.propose.protocol import Proposal, Proposer, Sample, Search, Source
from followspot.fused.view import CHANNELS
from followspot.state import within, zeros

_SIDE = 8
_FRAMES_PER_FIT = 8
_MIN_COSINE = 0.35
# Rows are the arguments of `Pose.corrected`. Boxes shrink onto parts more often than they swell.
_COARSE = np.array(
    [
        (x * math.exp(growth), y * math.exp(growth), growth, growth)
        for growth in (0, -0.23, 0.23, 0.46)
        for x in (0, -0.16, 0.16)
        for y in (0, -0.16, 0.16)
    ]
)
_MOVES = np.array(((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 2, 0), (0, 0, 0, 2), (0, 0, 1.5, 1.5)))
_FINE = np.vstack((np.zeros(4), _MOVES, -_MOVES))


def _unit_rows(views: np.ndarray) -> np.ndarray:
    gradients = views[..., :GRADIENT_CHANNELS]
    rows = (gradients - gradients.mean(axis=(1, 2), keepdims=True)).reshape(len(views), -1)
    return rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + np.float32(1e-3))


@dataclass
class FirstViewProposer(Proposer):
    template: np.ndarray = zeros("template", _SIDE, _SIDE, CHANNELS, low=-1e3, high=1e3)
    frames_learned: int = within("frames_learned", 0, 2**62, default=0)

    def start(self, search: Search) -> None:
        self.template = search.surveys[0].view.resample([search.expected.pose], _SIDE)[0]

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        """The box near the followed peak that is most like the first view."""
        if self.frames_learned % _FRAMES_PER_FIT != 1 or search.expected.unseen_steps:
            return []
        view, pose = search.surveys[0].view, search.peaks[0].pose
        template, (x, y, w, h) = _unit_rows(self.template[None])[0], view.place(pose)

        def cosines(corrections: np.ndarray) -> np.ndarray:
            centres = (x, y) + corrections[:, :2] * (w, h)
            boxes = np.hstack((centres, np.exp(corrections[:, 2:]) * (w, h)))
            return np.vecdot(_unit_rows(view.feature_map.views(boxes, _SIDE)), template)

        found = cosines(_COARSE)
        unmoved, best = float(found[0]), _COARSE[found.argmax()]
        if found.max() < _MIN_COSINE:
            return []
        for step in (0.07, 0.05, 0.03):
            trials = best + step * _FINE
            found = cosines(trials)
            best = trials[found.argmax()]
        cosine, sharpness = float(found.max()), float(found.max() - found.mean())
        scores = cosine, 4 * (cosine - unmoved), 20 * sharpness, 0
        return [Proposal(Source.FIRST_VIEW, pose.corrected(*best.tolist()).box, scores, pose.box)]

    def learn(self, sample: Sample) -> None:
        self.frames_learned += 1
