"""The two ways of choosing which boxes the appearance model rates."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from followspot.box import Box
from followspot.features.patches import FeatureMap, centred
from followspot.picture import Picture
from followspot.state import derived, within
from followspot.walsa import particles
from followspot.walsa.appearance import Appearance
from followspot.walsa.descriptors import Features, gradient_map, intensity_map
from followspot.walsa.memory import similarities
from followspot.walsa.patch_model import CONTEXT_SPAN
from followspot.walsa.screen import CELLS, Screen
from followspot.walsa.settings import WalsaSettings

_MATCH_SLOPE, _EVEN_MATCH = 6.0, 0.4

_WINDOW_WH = (4 * CELLS, 4 * CELLS)
_PARTICLE_SPREAD = 0.015  # of the box's sides, around a peak
_ASPECT_PULL = 0.02
_SCREEN_INTERVAL_FRAMES = 2

# Log-odds of being on the target: with the usual evidence, and for each factor of e in it.
_ODDS_AS_USUAL, _ODDS_SLOPES = 3.3, np.array((1.35, 3.0))
_USUAL_RATE, _DOUBTED_USUAL_RATE = 0.03, 0.015
_FIRST_USUAL = (0.7, 0.5)


class Sighting(NamedTuple):
    """The best box in one look.

    Attributes:
        evidence: the search's own measures of the match.
        log_odds: that the box is on the target.
    """

    box: Box
    features: FeatureMap
    patch_weights: np.ndarray
    evidence: np.ndarray
    log_odds: float


class Search(Protocol):
    features: ClassVar[Features]
    settings: WalsaSettings

    def area(self, box: Box) -> tuple[Box, tuple[int, int]]:
        """What a look around `box` reads, and its size in samples."""

    def start(self, picture: Picture, box: Box) -> FeatureMap:
        """Take in the first frame, and give its features."""

    def look(
        self,
        picture: Picture,
        box: Box,
        appearance: Appearance,
        steps: float,
        random: np.random.Generator,
    ) -> Sighting:
        """Find the best box around `box`, `steps` frame intervals after the last look."""

    def predict(self, box: Box, steps: float) -> Box:
        """Where to look, `steps` frame intervals after the target was in `box`."""

    def accept(self, sighting: Sighting, step_xy: np.ndarray | None) -> None:
        """Learn from a sighting. `step_xy` is the motion in one interval, if it was seen."""

    def doubt(self, followed: Sighting | None) -> None:
        """Note a frame without the target; `followed` is a weak match that the box stays on."""

    def rebuild(self) -> None:
        """Restore what snapshots leave out."""


@dataclass
class ExhaustiveSearch(Search):
    """As printed: Brownian motion, every particle coded, and the best one wins (eq. 12). No state."""

    features: ClassVar[Features] = "intensity"
    settings: WalsaSettings = derived()

    def area(self, box: Box) -> tuple[Box, tuple[int, int]]:
        return self._area(box, self.settings.position_sigma_px)

    def start(self, picture: Picture, box: Box) -> FeatureMap:
        return intensity_map(picture, *self.area(box))

    def look(
        self,
        picture: Picture,
        box: Box,
        appearance: Appearance,
        steps: float,
        random: np.random.Generator,
    ) -> Sighting:
        spread = self.settings.position_sigma_px * math.sqrt(steps)
        features = intensity_map(picture, *self._area(box, spread))
        boxes = particles.draw(box, (spread, spread), self.settings, random)
        ratings = appearance.rate(features, boxes)
        best = ratings.scores.argmax()
        found = Box.around(*boxes[best])
        # Errors on raw grey levels mostly measure contrast; a correlation measures the match.
        view = appearance.view(features, found)
        match = similarities(view, appearance.patches.templates, remove_means=True).max()
        log_odds = _MATCH_SLOPE * (float(match) - _EVEN_MATCH)
        return Sighting(found, features, ratings.patch_weights[best], np.array([match]), log_odds)

    def predict(self, box: Box, steps: float) -> Box:
        return box

    def accept(self, sighting: Sighting, step_xy: np.ndarray | None) -> None:
        pass

    def doubt(self, followed: Sighting | None) -> None:
        pass

    def rebuild(self) -> None:
        pass

    def _area(self, box: Box, spread: float) -> tuple[Box, tuple[int, int]]:
        """All particles with their context regions, in at most 48 samples for a box's side."""
        span = 2.6 if self.settings.has_background_atoms else 1.1 * CONTEXT_SPAN
        width, height = (math.ceil(span * side + 8 * spread) for side in box[2:])
        left, top, _, _ = Box.around(*box.center_xy, width, height)
        columns = min(width, math.ceil(48 * width / box.w), 384)
        rows = min(height, math.ceil(48 * height / box.h), 384)
        return Box(round(left), round(top), width, height), (max(columns, 2), max(rows, 2))


@dataclass
class ScreenedSearch(Search):
    """The screen proposes places. The patch model picks one, and then its size and shape.

    Attributes:
        step_xy: the target's motion in one frame interval.
        usual: the running likeness and peak height, which new ones are judged against.
    """

    features: ClassVar[Features] = "gradients"
    settings: WalsaSettings = derived()
    screen: Screen = field(default_factory=Screen)
    step_xy: np.ndarray = within(-1e7, 1e7, default_factory=lambda: np.zeros(2))
    usual: np.ndarray = within(1e-4, 1e3, default_factory=lambda: np.ones(2))
    first_aspect: float = within(1e-6, 1e6, default=1.0)
    accepted: int = within(0, 2**62, default=0)

    def area(self, box: Box) -> tuple[Box, tuple[int, int]]:
        return self.screen.window(box), _WINDOW_WH

    def start(self, picture: Picture, box: Box) -> FeatureMap:
        self.first_aspect = box.w / box.h
        self.screen.fit_window(box)
        features = gradient_map(picture, *self.area(box))
        self.screen.learn(features, box, first=True)
        # No later frame matches as well as the one that was learned.
        own_height = self.screen.peaks(features, box)[0].height
        self.usual = _as_evidence(*np.multiply(_FIRST_USUAL, (1, own_height)))
        return features

    def predict(self, box: Box, steps: float) -> Box:
        """Half of the first interval's motion, as a hedge against a turn, and all of the rest."""
        return box.moved(*(self.step_xy * max(steps / 2, steps - 0.5)))

    def look(
        self,
        picture: Picture,
        box: Box,
        appearance: Appearance,
        steps: float,
        random: np.random.Generator,
    ) -> Sighting:
        features = gradient_map(picture, *self.area(box))
        peaks = self.screen.peaks(features, box)
        peak = peaks[0]
        if len(peaks) > 1:
            rivals = np.concatenate([centred(rival.box) for rival in peaks])
            heights = [rival.height for rival in peaks]
            peak = peaks[(appearance.rate(features, rivals).scores + heights).argmax()]
        spread_xy = _PARTICLE_SPREAD * box.w, _PARTICLE_SPREAD * box.h
        boxes = particles.draw(peak.box, spread_xy, self.settings, random)
        scores, patch_weights = appearance.rate(features, boxes)
        found = self._towards_first_aspect(particles.consensus(boxes, scores))
        aligned = self.settings.scoring == "aligned"
        likeness = scores.max() if aligned else appearance.likeness(features, found)
        evidence = _as_evidence(likeness, peak.height)
        shortfall = np.log(np.minimum(evidence / self.usual, 1.2))
        log_odds = _ODDS_AS_USUAL + float(shortfall @ _ODDS_SLOPES)
        return Sighting(found, features, patch_weights[scores.argmax()], evidence, log_odds)

    def accept(self, sighting: Sighting, step_xy: np.ndarray | None) -> None:
        self.accepted += 1
        self._expect(sighting.evidence, max(_USUAL_RATE, 1 / self.accepted))
        if step_xy is not None:
            self.step_xy += 0.5 * (step_xy - self.step_xy)
        if self.accepted % _SCREEN_INTERVAL_FRAMES == 0:
            self.screen.learn(sighting.features, sighting.box)

    def doubt(self, followed: Sighting | None) -> None:
        self.step_xy *= 0.9
        # A weak match that lasts may be the target with a new look.
        if followed is not None:
            self._expect(followed.evidence, _DOUBTED_USUAL_RATE)

    def rebuild(self) -> None:
        self.screen.rebuild()

    def _expect(self, evidence: np.ndarray, rate: float) -> None:
        self.usual = _as_evidence(*(self.usual + rate * (evidence - self.usual)))

    def _towards_first_aspect(self, box: Box) -> Box:
        """Left alone, the shape wanders while the target turns."""
        excess = (box.w / box.h / self.first_aspect) ** (_ASPECT_PULL / 2)
        return Box.around(*box.center_xy, box.w / excess, box.h * excess)


def _as_evidence(likeness: float, peak_height: float) -> np.ndarray:
    return np.array([min(max(float(value), 1e-4), 1e3) for value in (likeness, peak_height)])
