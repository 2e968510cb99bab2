"""All that WDD remembers through one feature."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.features.boxes import (
    COLOUR_SPACES,
    BoxFeature,
    ColourHistograms,
    Hog,
    PooledHaar,
    RectangleHaar,
)
from followspot.state import derived, stored, within
from followspot.wdd.dictionary import Dictionary
from followspot.wdd.screen import Screen
from followspot.wdd.settings import WddSettings

_NOISE_FRAMES = 512
_LEAST_LIKENESS = 0.3
_LIKENESS_RATE = 0.05


class Calibration(NamedTuple):
    """A logistic fit on frames with the target in view and with it painted over."""

    likeness_gain: float
    likeness_midpoint: float
    margin_gain: float


_POOLED_EDGES = Calibration(8.1, 0.49, 4.0)
_RECTANGLES = Calibration(3.5, 0.73, 1.4)
_COLOUR_GRID = Calibration(4.9, 0.75, 3.0)
_WHOLE_BOX_COLOUR = Calibration(9.4, 0.89, 5.4)


@dataclass
class NoiseHistory:
    """The set U of eq. 3, bounded to the latest frames."""

    energies: np.ndarray = within(
        "energies", 0, 1e15, default_factory=lambda: np.zeros(_NOISE_FRAMES)
    )
    count: int = within("count", 0, 2**62, default=0)

    def add(self, energy: float) -> None:
        self.energies[self.count % _NOISE_FRAMES] = energy
        self.count += 1

    @property
    def latest(self) -> float:
        return float(self.energies[(self.count - 1) % _NOISE_FRAMES])

    def is_high(self, alpha: float) -> bool:
        return alpha == 1 or self.latest > self.threshold(alpha)

    def threshold(self, alpha: float) -> float:
        """The energy that a share `alpha` of the frames exceeded."""
        known = self.energies[: max(self.count, 1)]
        rank = int((1 - alpha) * (len(known) - 1))
        return float(np.partition(known, rank)[rank])


@dataclass
class Cue:
    """Attributes:
    positives: (groups, samples, size). Group 0 is static, from the first frame.
    negatives: (samples, size), from the latest update.
    distances: from the target's centre, of one group of positives and then the negatives.
    updates: how often it has learned, the first frame included.
    sweeps_due: LC-KSVD iterations still to be spread over the coming frames.
    usual_likeness: the running mean of 1 − target error, over tracked frames.
    """

    dictionary: Dictionary = stored("dictionary")
    screen: Screen | None = stored("screen")
    noise: NoiseHistory = stored("noise")
    feature: BoxFeature = derived()
    calibration: Calibration = derived()
    positives: np.ndarray = within("positives", -1.001, 1.001)
    negatives: np.ndarray = within("negatives", -1.001, 1.001)
    distances: np.ndarray = within("distances", 0, 1e6)
    updates: int = within("updates", 0, 2**62, default=0)
    sweeps_due: int = within("sweeps_due", 0, 20, default=0)
    usual_likeness: float = within("usual_likeness", _LEAST_LIKENESS, 1, default=0.85)

    @classmethod
    def blank(cls, name: str, settings: WddSettings) -> Self:
        feature, calibration = _feature(name, settings)
        size = feature.size
        return cls(
            Dictionary.blank(
                size, settings.target_atoms, settings.background_atoms, settings.sparsity
            ),
            Screen.blank(size) if settings.finalists else None,
            NoiseHistory(),
            feature,
            calibration,
            np.zeros((settings.positive_groups, settings.positives, size), np.float32),
            np.zeros((settings.negatives, size), np.float32),
            np.zeros(settings.positives + settings.negatives, np.float32),
        )

    @property
    def is_colour(self) -> bool:
        return isinstance(self.feature, ColourHistograms)

    def note(self, noise_energy: float, target_error: float) -> None:
        """Take in what a frame with the target in view looked like."""
        self.noise.add(noise_energy)
        rate = max(_LIKENESS_RATE, 1 / (self.noise.count + 1))
        usual = self.usual_likeness + rate * (1 - target_error - self.usual_likeness)
        self.usual_likeness = min(max(usual, _LEAST_LIKENESS), 1.0)

    def log_odds(self, target_error: float, background_error: float) -> float:
        """This feature's half of the log odds that a box with these errors is on the target."""
        gain, midpoint, margin_gain = self.calibration
        likeness = (1 - target_error) / self.usual_likeness
        return gain * (likeness - midpoint) + margin_gain * (background_error - target_error)

    def group_for_new_positives(self, spare_group: int) -> int:
        return self.updates if self.updates < len(self.positives) else spare_group

    def take_samples(self, vectors: np.ndarray, distances: np.ndarray, spare_group: int) -> None:
        """Keep a group of positives and the negatives after it, and start a new dictionary.

        Once every group is filled, the new one replaces `spare_group`.
        """
        group_size, count = self.positives.shape[1], len(self.distances)
        self.positives[self.group_for_new_positives(spare_group)] = vectors[:group_size]
        self.negatives[:] = vectors[group_size:count]
        self.distances[:] = distances[:count]
        self.updates += 1
        self.dictionary.seed(*self._training_set())

    def sweep(self) -> None:
        self.dictionary.refine(*self._training_set())
        self.sweeps_due = max(self.sweeps_due - 1, 0)

    def _training_set(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        filled = self.positives[: max(self.updates, 1)]
        groups, group_size, size = filled.shape
        distances = np.concatenate(
            (np.tile(self.distances[:group_size], groups), self.distances[group_size:])
        )
        return filled.reshape(-1, size), self.negatives, distances


def _feature(name: str, settings: WddSettings) -> tuple[BoxFeature, Calibration]:
    if name in COLOUR_SPACES:
        cells = settings.colour_cells
        colours = ColourHistograms(name, cells, settings.colour_bins, settings.colour_inset)
        return colours, _COLOUR_GRID if cells > 1 else _WHOLE_BOX_COLOUR
    if name == "hog":
        return Hog(settings.texture_cells), _POOLED_EDGES
    if settings.haar_layout == "pooled":
        return PooledHaar(settings.texture_cells), _POOLED_EDGES
    return RectangleHaar(), _RECTANGLES
