"""Fits the weights that blend proposals, by replaying stretches of recorded runs.

A box is mostly the last one moved, so an error lasts. Replaying lets the fit see what it costs.
"""

from collections.abc import Sequence

import numpy as np
import torch

from followspot.fused.blend import OPTIONS, Options, blend_sides
from followspot.fused.layers import Layer
from followspot.fused.propose.protocol import Source
from training.optimise import as_arrays, minimise, new_layers, parameters_of
from training.recording import Table

_WIDTH = 32
_BATCH, _STRETCH_FRAMES = 96, 32
_ON_TARGET_IOU = 0.15
_CONTEXT_NOISE = 0.2
# How far each option would have moved, had the last box been elsewhere. The networks read a crop
# around it.
_FOLLOWING = torch.zeros(OPTIONS)
_FOLLOWING[[0, 1 + Source.FILTER, 1 + Source.FLOW]] = 1
_FOLLOWING[[1 + Source.OUTLINE, 1 + Source.NETWORK]] = 0.35


class Stretches:
    """Attributes:
    remaining: for each frame, how many from it on are tracked and on the target.
    """

    def __init__(self, table: Table) -> None:
        self.table = {key: torch.from_numpy(rows) for key, rows in table.items()}
        firsts = np.cumsum(table["candidates"], dtype=int) - table["candidates"].astype(int)
        on = table["candidate_overlaps"][firsts + table["best"].astype(int)] > _ON_TARGET_IOU
        usable = on & (table["visible"] > 0.3)
        frames = np.arange(len(usable))
        stops = np.where(
            usable, np.where(np.roll(table["first"], -1), frames + 1, len(frames)), frames
        )
        self.remaining = np.minimum.accumulate(stops[::-1])[::-1] - frames

    def replay(
        self, layers: Sequence[Layer], starts: np.ndarray, length: int, noise: float = 0
    ) -> torch.Tensor:
        """The mean IoU."""
        steps = np.arange(length)[:, None]
        rows = torch.from_numpy(starts + np.minimum(steps, self.remaining[starts] - 1))
        keys = *Options._fields, "last_sides", "truth", "size_wh"
        sides, bias, present, context, last, truth, size_wh = (self.table[k][rows] for k in keys)
        context = context + noise * torch.randn(len(starts), 1, context.shape[-1])
        box, trend, boxes = last[0], self.table["trend"][rows[0]], []
        for step in range(length):
            moved = sides[step] + (box - last[step])[..., None] * _FOLLOWING
            options = Options(moved, bias[step], present[step], context[step])
            box, trend = blend_sides(layers, options, trend, torch)
            # Past its end a stretch repeats its last frame, which must not move the box again.
            box = torch.where(
                torch.from_numpy(step < self.remaining[starts])[:, None], box, last[step]
            )
            boxes.append(box)
        seen = torch.minimum(torch.stack(boxes), torch.cat((0 * size_wh, size_wh), -1))
        true_sides = torch.cat((-truth[..., :2], truth[..., :2] + truth[..., 2:]), -1)
        common = _area(torch.minimum(seen, true_sides))
        overlaps = common / (_area(seen) + _area(true_sides) - common + 1e-3)
        return overlaps[torch.from_numpy(steps < self.remaining[starts])].mean()


def _area(sides: torch.Tensor) -> torch.Tensor:
    return (sides[..., :2] + sides[..., 2:]).clamp(min=0).prod(-1)


def fit_blend(
    stretches: Stretches, weights: np.ndarray, steps: int, start: Sequence[Layer] = ()
) -> list[Layer]:
    """`weights` say how often each frame begins a stretch."""
    torch.manual_seed(0)
    weights = weights * np.minimum(stretches.remaining, _STRETCH_FRAMES)
    random = np.random.default_rng(0)
    batches = iter(random.choice(len(weights), (steps, _BATCH), p=weights / weights.sum()))
    inputs = 4 * len(Source) + 2 * OPTIONS + stretches.table["context"].shape[-1]
    layers = [Layer(*(torch.tensor(a, requires_grad=True) for a in layer)) for layer in start]
    if not layers:
        layers = new_layers(inputs, _WIDTH, 2 * OPTIONS)
        layers[-1].weights.data *= 0.1

    def batch_loss() -> torch.Tensor:
        return -10 * stretches.replay(layers, next(batches), _STRETCH_FRAMES, _CONTEXT_NOISE)

    minimise(parameters_of(layers), batch_loss, steps, rate=8e-3, decay=0.3)
    return as_arrays(layers)
