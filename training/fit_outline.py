"""Fits the network that reads a box from maps of evidence."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from torch.nn.utils.fusion import fuse_conv_bn_eval

from followspot.fused.layers import Layer
from followspot.fused.propose import outline_network as plan
from followspot.fused.propose.evidence import APPEARANCE_MAPS, MAP_PX
from followspot.fused.propose.outline_network import CELLS, PARTS, Shape
from training.crops import Track
from training.optimise import as_arrays, minimise
from training.outline_examples import Batch, batches

_BATCH = 48
_DISTANCE_WEIGHT, _QUALITY_WEIGHT = 15, 2
_HIDDEN_AND_SEEN = 0.15, 0.6
_PLACES, _CELL_XY = torch.from_numpy(plan.PLACES), torch.from_numpy(plan.CELL_XY).flatten(0, 1)


def _stack(shapes: tuple[Shape, ...], one_axis: bool) -> nn.Sequential:
    modules: list[nn.Module] = []
    for inputs, outputs, taps, stride, dilation, rectified in shapes:
        padding = (dilation * (taps - 1) + 2 - stride) // 2
        size, margins = ((1, taps), (0, padding)) if one_axis else (taps, padding)
        modules.append(nn.Conv2d(inputs, outputs, size, stride, margins, dilation, bias=taps == 1))
        modules += [nn.BatchNorm2d(outputs)] * (taps > 1) + [nn.ReLU(True)] * rectified
    return nn.Sequential(*modules)


class Network(nn.Module):
    """`outline_network.Network`, with batch normalisation that is folded in afterwards."""

    def __init__(self) -> None:
        super().__init__()
        self.parts = nn.ModuleDict({name: _stack(PARTS[name], name == "profile") for name in PARTS})

    def forward(self, maps: torch.Tensor, first_maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The first two answers of `read`, and each cell's `matches`."""
        count = len(maps)
        both = self._run("embedding", torch.cat((maps[..., :APPEARANCE_MAPS], first_maps)))
        queries, keys = both.chunk(2)
        keys = pad(plan.KEY_GAIN * keys[:, 1:-1, 1:-1].flatten(1, 2), (0, 0, 0, 1))
        tables = plan.PRIOR, plan.VALUES, plan.OWN_PLACES
        prior, values, own_places = (torch.from_numpy(t).flatten(0, -2).to(keys) for t in tables)
        attended = (queries.flatten(1, 2) @ keys.mT + prior).softmax(-1) @ values
        matches = plan.matches(attended, own_places)
        cells = torch.cat((self._run("evidence", maps), matches.unflatten(1, (CELLS, CELLS))), -1)
        cells = self._run("joint", cells)
        axes = torch.arange(2.0), torch.linspace(-1, 1, CELLS)
        marks = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).expand(count, -1, -1, -1)
        profiles = torch.stack((cells.mean(1), cells.mean(2)), 1)
        outputs = self._run("profile", torch.cat((profiles, marks.to(profiles)), -1)).float()
        sides = outputs[..., :-1].reshape(count, 2, MAP_PX, 2).permute(0, 3, 1, 2).flatten(1, 2)
        return sides, outputs[..., -1].mean((1, 2)), matches.float()

    def _run(self, part: str, values: torch.Tensor) -> torch.Tensor:
        return self.parts[part](values.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def layers(self) -> list[Layer]:
        modules = [*(module for part in self.eval().parts.values() for module in part), None]
        convolutions = [
            fuse_conv_bn_eval(module, after) if isinstance(after, nn.BatchNorm2d) else module
            for module, after in pairwise(modules)
            if isinstance(module, nn.Conv2d)
        ]
        return as_arrays((c.weight.permute(2, 3, 1, 0), c.bias) for c in convolutions)


def _matching_loss(matches: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """A cell should match about the same place in the first box. This gets attention started."""
    near, far = wanted[:, None, :2], wanted[:, None, 2:]
    cells = (_CELL_XY * (CELLS - 1) / CELLS + 1) / 2
    in_box = (cells - (near + far) / 2) / (far - near + 0.01) * CELLS / (CELLS - 1)
    inside = (in_box.abs().amax(-1, keepdim=True) < 0.5).float()
    moves = (matches[..., 2:4] / 3 - (in_box - _CELL_XY)).abs() * inside
    return (4 * moves + (matches[..., :1] / 2 - inside) ** 2).mean((1, 2))


def _overlaps(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    def area(near: torch.Tensor, far: torch.Tensor) -> torch.Tensor:
        return (far[:, 2:] - near[:, :2]).clamp(min=0).prod(-1)

    common = area(torch.maximum(one, other), torch.minimum(one, other))
    return common / (area(one, one) + area(other, other) - common + 1e-6)


def _loss(network: Network, batch: Batch) -> torch.Tensor:
    maps, first_maps, wanted, visible = map(torch.from_numpy, batch)
    with torch.autocast("cpu"):
        logits, log_odds, matches = network(maps.bfloat16(), first_maps.bfloat16())
    wanted, logs = wanted.clamp(_PLACES[0], _PLACES[-1]), logits.log_softmax(-1)
    labels = (-(((_PLACES - wanted[..., None]) * MAP_PX) ** 2)).clamp(min=-30).softmax(-1)
    found = logs.exp() @ _PLACES
    sides = (_DISTANCE_WEIGHT * (found - wanted).abs() - (labels * logs).sum(-1)).mean(-1)
    seen = torch.from_numpy(np.interp(batch.visible, _HIDDEN_AND_SEEN, (0, 1))).float()
    quality = binary_cross_entropy_with_logits(
        log_odds, _overlaps(found.detach(), wanted) * visible
    )
    return (seen * (sides + _matching_loss(matches, wanted))).mean() + _QUALITY_WEIGHT * quality


def fit_outline(tracks: list[Track], steps: int) -> list[Layer]:
    torch.manual_seed(0)
    network, examples = Network().to(memory_format=torch.channels_last), batches(tracks, _BATCH)
    minimise(network.parameters(), lambda: _loss(network, next(examples)), steps, 0.012, decay=0.1)
    layers, (maps, first_maps, *_) = network.layers(), next(examples)
    expected, *_ = network(torch.from_numpy(maps[:1]), torch.from_numpy(first_maps[:1]))
    shipped = plan.Network(layers)
    logits, *_ = shipped.read(maps[0], shipped.keys(first_maps[0]))
    np.testing.assert_allclose(logits, expected[0].detach().numpy(), atol=0.01)
    return layers
