"""The dense search: a correlation filter and a colour model, over one view at a time.

Learning every frame follows change, but also learns whatever covers the target. So each exists
twice: an eager copy that follows, and a trusted one that moves only on verified frames, searches
the picture, and takes over after a drift.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from followspot.fused.colour import ColourModel
from followspot.fused.fourier import GRID
from followspot.fused.pose import Pose
from followspot.fused.propose.correlation import RESPONSE_REACH, CorrelationFilter
from followspot.fused.propose.peaks import find_peaks
from followspot.fused.view import View, look
from followspot.picture import Picture
from followspot.state import stored, within

_TARGET_CELLS = 10.0
_FILTER_RATE, _COLOUR_RATE = 0.09, 0.04
_MAX_FRAMES_PER_SOLVE = 4
_COLOUR_WEIGHT = 0.35
_PRIOR_SIGMA_CELLS = 12
_LEAST_MATCH = 0.02

_CELLS = np.arange(-RESPONSE_REACH, RESPONSE_REACH + 1, dtype=np.float32) / 2
_NEAR_MIDDLE = np.exp(-(_CELLS**2 + _CELLS[:, None] ** 2) / (2 * _PRIOR_SIGMA_CELLS**2))
_ANYWHERE = np.ones_like(_NEAR_MIDDLE)
_UNDER_RESPONSE = slice(GRID - RESPONSE_REACH, GRID + RESPONSE_REACH + 1)


def cells_for(pose: Pose) -> tuple[float, float]:
    """The target's size on the grid. Cells stay square up to an aspect of 4, and then stretch."""
    stretch = min(max(pose.w / pose.h, 1 / 4), 4) ** 0.5
    return _TARGET_CELLS * stretch, _TARGET_CELLS / stretch


class Peak(NamedTuple):
    """A pose, and the eager and trusted filters' responses there."""

    pose: Pose
    match: float
    trusted_match: float
    survey: "Survey"


class Survey(NamedTuple):
    """One look: the view, the colours that it was made with, and both filters' responses."""

    view: View
    colour: ColourModel
    responses: np.ndarray

    def assess(self, pose: Pose) -> Peak:
        column, row, _, _ = self.view.place(pose)
        x = RESPONSE_REACH + min(max(round(2 * column), 2 - RESPONSE_REACH), RESPONSE_REACH - 2)
        y = RESPONSE_REACH + min(max(round(2 * row), 2 - RESPONSE_REACH), RESPONSE_REACH - 2)
        match, trusted = self.responses[:, y - 2 : y + 3, x - 2 : x + 3].max(axis=(1, 2)).tolist()
        return Peak(pose, max(match, _LEAST_MATCH), max(trusted, _LEAST_MATCH), self)

    def peaks(self, trusted: bool, count: int) -> list[Peak]:
        """Separate matches, best first. Only the eager filter favours the middle."""
        cells_w, cells_h = self.view.target_cells_wh
        colour = cv2.blur(
            self.view.likelihood, (2 * round(0.8 * cells_w), 2 * round(0.8 * cells_h))
        )
        merged = (
            self.responses[int(trusted)] + _COLOUR_WEIGHT * colour[_UNDER_RESPONSE, _UNDER_RESPONSE]
        )
        prior = _ANYWHERE if trusted else _NEAR_MIDDLE
        places = find_peaks(merged, prior, count, 1.2 * cells_w, 1.2 * cells_h) - RESPONSE_REACH
        return [
            self.assess(self.view.pose.shifted(x / 2 / cells_w, y / 2 / cells_h))
            for x, y in places.tolist()
        ]


@dataclass
class Surveyor:
    """Attributes:
    usual_match, usual_trusted_match: running means on the target.
    staleness: the filter is solved again when this reaches 1.
    """

    filter: CorrelationFilter = stored("filter", default_factory=CorrelationFilter)
    colour: ColourModel = stored("colour", default_factory=ColourModel)
    trusted_colour: ColourModel = stored("trusted_colour", default_factory=ColourModel)
    frames_learned: int = within("frames_learned", 0, 2**62, default=0)
    usual_match: float = within("usual_match", _LEAST_MATCH / 2, 1e9, default=0.5)
    usual_trusted_match: float = within("usual_trusted_match", _LEAST_MATCH / 2, 1e9, default=0.5)
    staleness: float = within("staleness", 0, 1, default=0.0)

    @property
    def target_cells_wh(self) -> tuple[float, float]:
        cells_w, cells_h = self.filter.target_cells_wh.tolist()
        return cells_w, cells_h

    def start(self, picture: Picture, pose: Pose) -> None:
        self.filter.target_cells_wh = np.array(cells_for(pose))
        self.filter.rebuild()
        counts = self._look(picture, pose, self.colour).colour_counts(pose)
        self.colour.start(counts)
        self.trusted_colour.start(counts)
        self.filter.remember(self._look(picture, pose, self.colour).spectrum, (0, 0), 1)
        self.filter.solve(15)
        self.trust(1)

    def survey(self, picture: Picture, around: Pose, trusted: bool) -> Survey:
        colour = self.trusted_colour if trusted else self.colour
        view = self._look(picture, around, colour)
        return Survey(view, colour, self.filter.respond(view.spectrum))

    def _look(self, picture: Picture, pose: Pose, colour: ColourModel) -> View:
        return look(picture, pose, self.target_cells_wh, colour.likelihood)

    def learn(self, peak: Peak, pose: Pose, extent: Pose) -> None:
        """Solving is the dear part, so it comes sooner the further the match is under the usual."""
        self.frames_learned += 1
        count, view = self.frames_learned, peak.survey.view
        if count % 2 == 0:
            self.colour.learn(view.colour_counts(extent), _COLOUR_RATE)
        urgency = max(2.5 * (1 - peak.match / self.usual_match), 1 / _MAX_FRAMES_PER_SOLVE)
        pace = max(0.04, 1 / (count + 1))
        self.usual_match += pace * (peak.match - self.usual_match)
        self.usual_trusted_match += pace * (peak.trusted_match - self.usual_trusted_match)
        self.staleness += 1 if count < 6 else urgency
        if self.staleness >= 1:
            self.staleness = 0.0
            rate = max(_FILTER_RATE, 1.5 / (count + 3))
            self.filter.remember(view.spectrum, view.place(pose)[:2], rate)
            self.filter.solve(2)

    def trust(self, rate: float) -> None:
        self.filter.trust(rate)
        self.trusted_colour.learn(self.colour.counts, rate)

    def revert(self, view: View, pose: Pose) -> None:
        """Unlearn a drift, now that the target has been found at `pose`."""
        self.colour.learn(self.trusted_colour.counts, 1)
        self.filter.revert()
        self.filter.remember(view.spectrum, view.place(pose)[:2], 0.3)
