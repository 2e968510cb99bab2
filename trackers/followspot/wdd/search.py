"""One search of a neighbourhood: candidates, their sparse codes, and the pyramid's choice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from followspot.box import Box
from followspot.picture import Picture
from followspot.wdd import sampling
from followspot.wdd.cue import Cue
from followspot.wdd.sampling import Neighbourhood
from followspot.wdd.selection import fusion_weights, gaussian_weights, pyramid_select
from followspot.wdd.settings import WddSettings

# The screen's second and third rounds. Radii are shares of the search radius.
_PEAKS, _AROUND_A_PEAK, _PEAK_RADIUS = 3, 24, 0.1
_RESIZED, _RESIZED_RADIUS = 40, 0.03
_TRAVEL_COST = 0.15
# One frame says little about size, so the box takes on only this share of the winner's change.
_DAMPING = np.array((1, 1, 0.5, 0.5))


class Sighting(NamedTuple):
    """The chosen box. Lists have a value for each feature.

    Attributes:
        log_odds: that the box is on the target.
        noise_energies: means over all the candidates that were coded.
    """

    box: Box
    log_odds: float
    target_errors: list[float]
    noise_energies: list[float]


def search(
    picture: Picture,
    start: Box,
    cues: Sequence[Cue],
    settings: WddSettings,
    random: np.random.Generator,
) -> Sighting:
    around = Neighbourhood(start, settings.search_radius, settings.relative_radii)
    around.look(picture, [cue.feature for cue in cues])
    offsets = sampling.gaussian(settings.candidates, settings.search_radius, random)
    if settings.finalists:
        offsets, vectors = _finalists(around, offsets, cues, settings, random)
    else:
        offsets[1:, 2:] = sampling.resizings(len(offsets) - 1, settings.scale_step, random)
        vectors = around.describe(offsets)
    evidence = [cue.dictionary.code(rows) for cue, rows in zip(cues, vectors, strict=True)]
    errors, background_errors, noise, distances = np.array(evidence).swapaxes(0, 1)
    noise_energies = noise.mean(axis=1)
    thresholds = np.array([cue.noise.threshold(settings.noise_alpha) for cue in cues])
    winner = pyramid_select(
        gaussian_weights(distances, settings.weight_sigma),
        errors,
        fusion_weights(noise_energies, thresholds),
        settings.weight_groups,
    )
    target_errors = errors[:, winner].tolist()
    shares = map(Cue.log_odds, cues, target_errors, background_errors[:, winner].tolist())
    box = around.box_at(offsets[winner] * _DAMPING)
    return Sighting(box, 2 * sum(shares) / len(cues), target_errors, noise_energies.tolist())


def _finalists(
    around: Neighbourhood,
    offsets: np.ndarray,
    cues: Sequence[Cue],
    settings: WddSettings,
    random: np.random.Generator,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Screen the candidates, then the surroundings of the best few, then sizes of the best."""

    def rank(offsets: np.ndarray, count: int) -> tuple[np.ndarray, list[np.ndarray]]:
        vectors = around.describe(offsets)
        ratings = sum(
            cue.screen.rate(rows) for cue, rows in zip(cues, vectors, strict=True) if cue.screen
        )
        travel = np.hypot(offsets[:, 0], offsets[:, 1]) / settings.search_radius
        best = np.argsort(ratings * (_TRAVEL_COST * travel - 1), kind="stable")[:count]
        return offsets[best], [rows[best] for rows in vectors]

    peaks, _ = rank(offsets, _PEAKS)
    nearby = sampling.gaussian(_AROUND_A_PEAK, _PEAK_RADIUS * settings.search_radius, random)
    peak, _ = rank((peaks[:, None] + nearby).reshape(-1, 4), 1)
    count = max(_RESIZED, settings.finalists)
    resized = sampling.gaussian(count, _RESIZED_RADIUS * settings.search_radius, random)
    resized[1:, 2:] = sampling.resizings(count - 1, settings.scale_step, random)
    return rank(peak + resized, settings.finalists)
