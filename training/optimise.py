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
    """Gives the mean loss over the last tenth of the steps.

    Muon fits the hidden layers in fewer steps than Adam, which takes the rest.
    """
    parameters = list(parameters)
    *hidden, last = (p for p in parameters if p.ndim > 1)
    # Muon takes matrices alone. With channels last, a convolution's weights can be viewed as one.
    matrices = [p.detach().movedim(1, -1).view(len(p), -1) for p in hidden]
    optimisers = (
        torch.optim.Muon(matrices, rate, decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam([last, *(p for p in parameters if p.ndim <= 1)], rate, fused=True),
    )
    losses = []
    for step in range(steps):
        (loss := batch_loss()).backward()
        if not loss.isfinite():
            raise ArithmeticError("the loss is not a number: look for NaN in the recordings")
        torch.nn.utils.clip_grad_norm_(parameters, 2.0, foreach=True)
        for matrix, weights in zip(matrices, hidden, strict=True):
            matrix.grad = weights.grad.movedim(1, -1).flatten(1)
        done = (step + 0.5) / steps
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(20 * done, 1.25 * (1 - done), 1)
            optimiser.step()
        for weights in parameters:
            weights.grad = None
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
