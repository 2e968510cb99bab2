"""The two ways of choosing which boxes the appearance model rates."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from followspot.box import Box
from followspot.features.patches import FeatureMap, centred
from followspot.picture import Picture
from followspot.state import derived, stored, within
from followspot.walsa import particles
from followspot.walsa.appearance import Appearance
from followspot.walsa.descriptors import Features, gradient_map, intensity_map
from followspot.walsa.memory import similarities
from followspot.walsa.patch_model import CONTEXT_SPAN
from followspot.walsa.screen import CELLS, Screen
from followspot.walsa.settings import WalsaSettings

_MATCH_SLOPE, _EVEN_MATCH = 6.0, 0.4
_PLAIN_CONTRAST, _PLAIN_SPAN = 0.15, 1.4

_WINDOW_WH = (4 * CELLS, 4 * CELLS)
_PARTICLE_SPREAD = 0.015  # of the box's sides, around a peak
_GROWTH_RATE, _GROWTH_NOISE = 0.2, 0.01
_ASPECT_PULL = 0.02
_SCREEN_INTERVAL_FRAMES = 2

# Log-odds of being on the target: with the usual evidence, and for each factor of e in it.
_ODDS_AS_USUAL, _ODDS_SLOPES = 3.3, np.array((1.35, 3.0))
_USUAL_RATE = 0.03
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

    def accept(self, sighting: Sighting, last: Box | None, steps: float) -> None:
        """Learn from a sighting. `last` is the box `steps` intervals ago, if it was tracked."""

    def doubt(self) -> None:
        """Note a frame without the target."""

    def rebuild(self) -> None:
        """Restore what snapshots leave out."""


@dataclass
class ExhaustiveSearch(Search):
    """As printed: Brownian motion, every particle coded, and the best one wins (eq. 12).

    Attributes:
        span: a view's sides, in boxes. It is 1 unless the target is plain.
    """

    features: ClassVar[Features] = "intensity"
    settings: WalsaSettings = derived()
    span: float = within("span", 1, _PLAIN_SPAN, default=1.0)

    def area(self, box: Box) -> tuple[Box, tuple[int, int]]:
        return self._area(box, self.settings.position_sigma_px)

    def start(self, picture: Picture, box: Box) -> FeatureMap:
        # Unit-length patches of a plain target match any plain area, so take in its outline too.
        inner, outer = (picture.crop_grey(box.grown(f), (32, 32)).std() for f in (0.8, _PLAIN_SPAN))
        self.span = _PLAIN_SPAN if inner < _PLAIN_CONTRAST * outer else 1.0
        return self._features(picture, box, self.settings.position_sigma_px)

    def look(
        self,
        picture: Picture,
        box: Box,
        appearance: Appearance,
        steps: float,
        random: np.random.Generator,
    ) -> Sighting:
        spread = self.settings.position_sigma_px * math.sqrt(steps)
        features = self._features(picture, box, spread)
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

    def accept(self, sighting: Sighting, last: Box | None, steps: float) -> None:
        pass

    def doubt(self) -> None:
        pass

    def rebuild(self) -> None:
        pass

    def _features(self, picture: Picture, box: Box, spread: float) -> FeatureMap:
        return intensity_map(picture, *self._area(box, spread))._replace(span=self.span)

    def _area(self, box: Box, spread: float) -> tuple[Box, tuple[int, int]]:
        """All particles with their context regions, in at most 48 samples for a box's side."""
        box = box.grown(self.span)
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
        growth: the logarithm of its growth in one frame interval.
        usual: the running likeness and peak height, which new ones are judged against.
    """

    features: ClassVar[Features] = "gradients"
    settings: WalsaSettings = derived()
    screen: Screen = stored("screen", default_factory=Screen)
    step_xy: np.ndarray = within("step_xy", -1e7, 1e7, default_factory=lambda: np.zeros(2))
    growth: float = within("growth", -0.1, 0.1, default=0.0)
    usual: np.ndarray = within("usual", 1e-4, 1e3, default_factory=lambda: np.ones(2))
    first_aspect: float = within("first_aspect", 1e-6, 1e6, default=1.0)
    accepted: int = within("accepted", 0, 2**62, default=0)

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
        moved = box.moved(*(self.step_xy * max(steps / 2, steps - 0.5)))
        # Slow growth is mostly noise, and feeding it back makes the size swing.
        zoom = self.growth - min(max(self.growth, -_GROWTH_NOISE), _GROWTH_NOISE)
        return moved.grown(math.exp(zoom * min(steps, 4)))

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
        change = np.log(np.minimum(evidence / self.usual, 1.2))
        log_odds = _ODDS_AS_USUAL + float(change @ _ODDS_SLOPES)
        return Sighting(found, features, patch_weights[scores.argmax()], evidence, log_odds)

    def accept(self, sighting: Sighting, last: Box | None, steps: float) -> None:
        self.accepted += 1
        self.usual = _as_evidence(*(self.usual + _USUAL_RATE * (sighting.evidence - self.usual)))
        if last is not None:
            step_xy = np.subtract(sighting.box.center_xy, last.center_xy) / steps
            growth = math.log(sighting.box.mean_side / last.mean_side) / steps
            self.growth += _GROWTH_RATE * (min(max(growth, -0.1), 0.1) - self.growth)
            self.step_xy += 0.5 * (step_xy - self.step_xy)
        if self.accepted % _SCREEN_INTERVAL_FRAMES == 0:
            self.screen.learn(sighting.features, sighting.box)

    def doubt(self) -> None:
        self.step_xy *= 0.9
        self.growth = 0.0

    def rebuild(self) -> None:
        self.screen.rebuild()

    def _towards_first_aspect(self, box: Box) -> Box:
        """Left alone, the shape wanders while the target turns."""
        excess = (box.w / box.h / self.first_aspect) ** (_ASPECT_PULL / 2)
        return Box.around(*box.center_xy, box.w / excess, box.h * excess)


def _as_evidence(likeness: float, peak_height: float) -> np.ndarray:
    return np.array([min(max(float(value), 1e-4), 1e3) for value in (likeness, peak_height)])
