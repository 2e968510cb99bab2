"""Fits the model that chooses among the candidates and "absent"."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from followspot.fused.layers import Layer, perceptron
from training.optimise import as_arrays, minimise, new_layers, parameters_of
from training.recording import Table

_MEMBERS, _WIDTH = 3, 64
_BATCH = 256
_QUALITY_WEIGHT, _GONE_WEIGHT = 0.5, 0.4
_WEIGHT_DECAY = 0.3
_FEATURE_NOISE = 0.3
_ONSET_FRAMES, _ONSET_EMPHASIS, _LEAST_EMPHASIS = 2, 4, 0.35
# A candidate is off the target below the first IoU, and on it above the second.
_OFF_AND_ON_IOU = 0.05, 0.3
_HIDDEN_AND_SEEN = 0.15, 0.5


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.interp(values, ends, (0, 1)).astype(np.float32)


def _emphasis(table: Table, overlaps: np.ndarray) -> np.ndarray:
    """How often to draw each frame if the target is not there. The first ones after it goes decide
    the rest: a tracker that misses them learns what it sees, and has little more to go by."""
    frames, first, tracking = np.arange(len(overlaps)), table["first"] > 0, table["tracking"] > 0
    wrong = tracking & ((overlaps < 0.1) | (table["visible"] < _HIDDEN_AND_SEEN[0]))
    fresh = first | ~np.roll(wrong, 1)
    wrong_before = frames - np.maximum.accumulate(frames * fresh)
    onset = (first | np.roll(tracking, 1)) & (wrong_before < _ONSET_FRAMES)
    fading = np.clip(_ONSET_FRAMES / np.maximum(wrong_before, 1), _LEAST_EMPHASIS, 1)
    return np.where(onset, _ONSET_EMPHASIS, fading)


class Examples:
    """Candidates with their labels. Those of one frame are consecutive."""

    def __init__(self, table: Table) -> None:
        self.counts = table["candidates"].astype(int)
        self.firsts = np.cumsum(self.counts) - self.counts
        self.features, overlaps = table["candidate_features"], table["candidate_overlaps"]
        frame = np.repeat(np.arange(len(self.counts)), self.counts)
        on = _ramp(overlaps, _OFF_AND_ON_IOU) * _ramp(table["visible"], _HIDDEN_AND_SEEN)[frame]
        self.present = np.maximum.reduceat(on, self.firsts)
        # The chance that one of them is the target goes mostly to the one that fits best.
        fit = overlaps**4 + 1e-9
        self.chances = self.present[frame] * fit / np.add.reduceat(fit, self.firsts)[frame]
        self.qualities = overlaps * table["visible"][frame]
        self.gone = np.where(table["visible"] < _HIDDEN_AND_SEEN[0], table["gone"], np.nan)
        # Where the target is in view but was let go, it has not gone either.
        self.gone[(table["visible"] > 0.9) & (table["tracking"] == 0)] = 0
        self.emphasis = _emphasis(table, overlaps[self.firsts + table["best"].astype(int)])
        self.emphasis[(self.present > 0.05) & (self.emphasis > 1)] = 1

    def loss(
        self, outputs_of: Callable[[np.ndarray], torch.Tensor], frames: np.ndarray
    ) -> torch.Tensor:
        counts = self.counts[frames]
        starts = np.cumsum(counts) - counts
        owner = np.repeat(np.arange(len(frames)), counts)
        rows = (self.firsts[frames] - starts)[owner] + np.arange(counts.sum())
        log_odds, qualities, gones = outputs_of(self.features[rows]).T
        totals = torch.ones(len(frames)).index_add(
            0, torch.tensor(owner), log_odds.clamp(max=30).exp()
        )
        choice = totals.log().sum() - (torch.tensor(self.chances[rows]) * log_odds).sum()
        quality = cross_entropy(qualities, torch.tensor(self.qualities[rows]), reduction="sum")
        known = ~np.isnan(self.gone[frames])
        gone = cross_entropy(
            gones[starts[known]], torch.tensor(self.gone[frames][known]), reduction="sum"
        )
        return (choice + _QUALITY_WEIGHT * quality + _GONE_WEIGHT * gone) / len(frames)


def fit_choice(examples: Examples, weights: np.ndarray, steps: int) -> list[Layer]:
    """`weights` say how often each frame is drawn."""
    weights = weights * examples.emphasis
    members = [_fit_member(examples, weights, steps, seed) for seed in range(_MEMBERS)]
    hidden, outputs = zip(*members, strict=True)
    # The mean of their answers is one wider network.
    return [
        Layer(*(np.hstack(arrays) for arrays in zip(*hidden, strict=True))),
        Layer(
            np.vstack([layer.weights for layer in outputs]) / _MEMBERS,
            np.mean([layer.bias for layer in outputs], axis=0),
        ),
    ]


def _fit_member(examples: Examples, weights: np.ndarray, steps: int, seed: int) -> list[Layer]:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    batches = iter(random.choice(len(weights), (steps, _BATCH), p=weights / weights.sum()))
    sample = examples.features[examples.firsts[weights > 0]]
    mean, scale = sample.mean(axis=0), 1 / (sample.std(axis=0) + np.float32(0.05))
    layers = new_layers(len(mean), _WIDTH, 3)
    noise = _FEATURE_NOISE * random.standard_normal((64 * _BATCH, len(mean)), np.float32)

    def outputs_of(features: np.ndarray) -> torch.Tensor:
        start = random.integers(len(noise) - len(features))
        inputs = (features - mean) * scale + noise[start : start + len(features)]
        return perceptron(layers, torch.from_numpy(inputs), torch)

    minimise(
        parameters_of(layers),
        lambda: examples.loss(outputs_of, next(batches)),
        steps,
        3e-3,
        _WEIGHT_DECAY,
    )
    (first, bias), *rest = as_arrays(layers)
    return [Layer(first * scale[:, None], bias - (mean * scale) @ first), *rest]
