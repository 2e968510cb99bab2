"""The loop, and the conversions, that the three fits share."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
import torch

from followspot.fused.layers import Layer


def minimise(
    parameters: Iterable[torch.Tensor],
    batch_loss: Callable[[], torch.Tensor],
    steps: int,
    rate: float,
    decay: float,
) -> float:
    """Gives the mean loss over the last tenth of the steps."""
    parameters = list(parameters)
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.15)
    losses = []
    for _ in range(steps):
        optimiser.zero_grad()
        (loss := batch_loss()).backward()
        if not loss.isfinite():
            raise ArithmeticError("the loss is not a number: look for NaN in the recordings")
        torch.nn.utils.clip_grad_norm_(parameters, 2.0, foreach=True)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return float(np.mean(losses[-steps // 10 :]))


def new_layers(*widths: int) -> list[Layer]:
    return [
        Layer((0.7 * torch.randn(a, b) / a**0.5).requires_grad_(), torch.zeros(b).requires_grad_())
        for a, b in pairwise(widths)
    ]


def parameters_of(layers: Sequence[Layer]) -> list[torch.Tensor]:
    return [tensor for layer in layers for tensor in layer]


def as_arrays(layers: Iterable[Sequence[torch.Tensor]]) -> list[Layer]:
    return [Layer(*(t.detach().float().contiguous().numpy() for t in layer)) for layer in layers]
