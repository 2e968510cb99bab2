"""The dense search that needs no model file.

Learning every frame follows change, but also learns whatever covers the target. So the filter and
the colour model each exist twice: an eager copy, and a trusted one that moves only on frames that
the verifier passes. The eager copy follows; the trusted one searches, and takes over after drift.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.colour import ColourModel
from followspot.fused.correlation import RESPONSE_REACH, CorrelationFilter
from followspot.fused.fourier import GRID
from followspot.fused.peaks import find_peaks
from followspot.fused.pose import Pose
from followspot.fused.ramp import ramp
from followspot.fused.view import View, look, reach
from followspot.picture import Picture
from followspot.state import stored, within

_TARGET_CELLS = 10.0
_FILTER_RATE, _COLOUR_RATE = 0.06, 0.06
_MAX_FRAMES_PER_SOLVE = 4
_COLOUR_WEIGHT = 0.22
_PRIOR_SIGMA_CELLS = 12

_CELLS = np.arange(-RESPONSE_REACH, RESPONSE_REACH + 1, dtype=np.float32) / 2
_NEAR_MIDDLE = np.exp(-(_CELLS**2 + _CELLS[:, None] ** 2) / (2 * _PRIOR_SIGMA_CELLS**2))
_ANYWHERE = np.ones_like(_NEAR_MIDDLE)
_UNDER_RESPONSE = slice(GRID - RESPONSE_REACH, GRID + RESPONSE_REACH + 1)


class Proposal(NamedTuple):
    """A pose, and the eager and trusted filters' responses there."""

    pose: Pose
    match: float
    trusted_match: float


class Survey(NamedTuple):
    """One look: the view, and the eager and trusted filters' responses over it."""

    view: View
    responses: np.ndarray

    def assess(self, pose: Pose) -> Proposal:
        """Any proposer's pose as a proposal."""
        x, y = (
            RESPONSE_REACH + min(max(round(2 * cells), 2 - RESPONSE_REACH), RESPONSE_REACH - 2)
            for cells in self.view.place(pose)[:2]
        )
        match, trusted = self.responses[:, y - 2 : y + 3, x - 2 : x + 3].max(axis=(1, 2)).tolist()
        return Proposal(pose, max(match, 0.02), max(trusted, 0.02))

    def peaks(self, trusted: bool, count: int) -> list[Pose]:
        """Separate matches, best first. Only the eager filter favours the middle."""
        cells_w, cells_h = self.view.target_cells_wh
        colour = cv2.blur(
            self.view.likelihood, (2 * round(0.8 * cells_w), 2 * round(0.8 * cells_h))
        )
        merged = (
            self.responses[int(trusted)] + _COLOUR_WEIGHT * colour[_UNDER_RESPONSE, _UNDER_RESPONSE]
        )
        prior = _ANYWHERE if trusted else _NEAR_MIDDLE
        return [
            self.view.pose.shifted(
                (x - RESPONSE_REACH) / 2 / cells_w, (y - RESPONSE_REACH) / 2 / cells_h
            )
            for x, y in find_peaks(merged, prior, count, 1.2 * cells_w, 1.2 * cells_h).tolist()
        ]


@dataclass
class FilterProposer:
    filter: CorrelationFilter = stored("filter", default_factory=CorrelationFilter)
    colour: ColourModel = stored("colour", default_factory=ColourModel)
    trusted_colour: ColourModel = stored("trusted_colour", default_factory=ColourModel)
    frames_learned: int = within("frames_learned", 0, 2**62, default=0)
    staleness: float = within("staleness", 0, 1, default=0.0)

    def start(self, picture: Picture, pose: Pose) -> View:
        # Cells stay square up to an aspect of 4, and stretch beyond it.
        stretch = min(max(pose.w / pose.h, 1 / 4), 4) ** 0.5
        self.filter.target_cells_wh = np.array((stretch, 1 / stretch)) * _TARGET_CELLS
        self.filter.rebuild()
        return self.restart_colours(picture, pose, rate=1)

    def restart_colours(self, picture: Picture, pose: Pose, rate: float) -> View:
        """Learn the colours afresh, and give the filter this share of the frame."""
        counts = self._look(picture, pose, self.colour).colour_counts(pose)
        self.colour.start(counts)
        self.trusted_colour.start(counts)
        view = self._look(picture, pose, self.colour)
        self.filter.remember(view.spectrum, (0, 0), rate)
        self.filter.solve(15)
        self.trust(1)
        return view

    def reach(self, pose: Pose) -> Box:
        return reach(pose, self.filter.target_cells_wh)

    def survey(self, picture: Picture, around: Pose, trusted: bool) -> Survey:
        view = self._look(picture, around, self.trusted_colour if trusted else self.colour)
        return Survey(view, self.filter.respond(view.spectrum))

    def _look(self, picture: Picture, pose: Pose, colour: ColourModel) -> View:
        return look(picture, pose, self.filter.target_cells_wh, colour.likelihood)

    def learn(self, view: View, pose: Pose, extent: Pose, match_share: float) -> None:
        """Solving is the dear part, so it comes sooner the lower the match's share of the usual."""
        self.frames_learned += 1
        count = self.frames_learned
        if count % 2 == 0:
            self.colour.learn(view.colour_counts(extent), _COLOUR_RATE)
        urgency = ramp(match_share, 1, 0.6, least=1 / _MAX_FRAMES_PER_SOLVE)
        self.staleness += 1 if count < 6 else urgency
        if self.staleness >= 1:
            self.staleness = 0.0
            rate = max(_FILTER_RATE, 1.5 / (count + 3))
            self.filter.remember(view.spectrum, view.place(pose)[:2], rate)
            self.filter.solve(2)

    def relearn(self, picture: Picture, pose: Pose) -> None:
        """Take `pose` as right, so that the filter does not pull it back to where it was."""
        self.filter.remember(self._look(picture, pose, self.colour).spectrum, (0, 0), 0.35)
        self.filter.solve(4)
        self.trust(0.5)

    def trust(self, rate: float) -> None:
        self.filter.trust(rate)
        self.trusted_colour.learn(self.colour.counts, rate)

    def revert(self, view: View, pose: Pose) -> None:
        """Unlearn a drift, now that the target has been found at `pose`."""
        self.colour.learn(self.trusted_colour.counts, 1)
        self.filter.revert()
        self.filter.remember(view.spectrum, view.place(pose)[:2], 0.3)
