"""All that WDD remembers through one feature."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from followspot.features.boxes import (
    COLOUR_SPACES,
    BoxFeature,
    ColourHistograms,
    Hog,
    PooledHaar,
    RectangleHaar,
)
from followspot.state import derived, within
from followspot.wdd.dictionary import Dictionary
from followspot.wdd.screen import Screen
from followspot.wdd.settings import WddSettings

_NOISE_FRAMES = 512


@dataclass
class NoiseHistory:
    """The set U of eq. 3, bounded to the latest frames."""

    energies: np.ndarray = within(0, 1e15, default_factory=lambda: np.zeros(_NOISE_FRAMES))
    count: int = within(0, 2**62, default=0)

    def add(self, energy: float) -> None:
        self.energies[self.count % _NOISE_FRAMES] = energy
        self.count += 1

    @property
    def latest(self) -> float:
        return float(self.energies[(self.count - 1) % _NOISE_FRAMES])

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
    updates: how often it has learned, the first frame included.
    sweeps_due: LC-KSVD iterations still to be spread over the coming frames.
    """

    feature: BoxFeature = derived()
    dictionary: Dictionary = within(0, 0)
    screen: Screen | None = within(0, 0)
    noise: NoiseHistory = within(0, 0)
    positives: np.ndarray = within(-1.001, 1.001)
    negatives: np.ndarray = within(-1.001, 1.001)
    distances: np.ndarray = within(0, 1e6)
    updates: int = within(0, 2**62, default=0)
    sweeps_due: int = within(0, 20, default=0)
    usual_error: float = within(0, 1, default=0.0)

    @classmethod
    def blank(cls, name: str, settings: WddSettings) -> Self:
        feature = _feature(name, settings)
        size = feature.size
        return cls(
            feature,
            Dictionary.blank(
                size, settings.target_atoms, settings.background_atoms, settings.sparsity
            ),
            Screen.blank(size) if settings.finalists else None,
            NoiseHistory(),
            np.zeros((settings.positive_groups, settings.positives, size), np.float32),
            np.zeros((settings.negatives, size), np.float32),
            np.zeros(settings.positives + settings.negatives, np.float32),
        )

    def take_samples(self, vectors: np.ndarray, distances: np.ndarray, spare_group: int) -> None:
        """Keep a group of positives and the negatives after it, and start a new dictionary.

        Once every group is filled, the new one replaces `spare_group`.
        """
        groups, group_size, _ = self.positives.shape
        self.positives[self.updates if self.updates < groups else spare_group] = vectors[
            :group_size
        ]
        self.negatives[:] = vectors[group_size : len(self.distances)]
        self.distances[:] = distances[: len(self.distances)]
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


def _feature(name: str, settings: WddSettings) -> BoxFeature:
    if name in COLOUR_SPACES:
        return ColourHistograms(name, settings.colour_cells, settings.colour_bins)
    if name == "hog":
        return Hog(settings.texture_cells)
    if settings.haar_layout == "pooled":
        return PooledHaar(settings.texture_cells)
    return RectangleHaar()
