"""Fits the network that reads a box from evidence maps."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from followspot.fused.layers import Layer
from followspot.fused.propose.outline import (
    MAP_PX,
    MAPS,
    PLACES,
    PROFILE_DILATIONS,
    STRIDES_AND_DILATIONS,
    side_logits,
)
from training.optimise import as_arrays, minimise
from training.recording import MAP_LEVELS

_TAPS, _WIDTHS = (2, 4, 3, 3), (MAPS, 16, 32, 32, 32)
_PROFILE_TAPS, _PROFILE_WIDTH = (5, 5, 1), 48
_BATCH = 64
_PLACES = torch.from_numpy(PLACES)


class Network(nn.Module):
    """`side_logits`, with batch normalisation that is folded into the weights afterwards."""

    def __init__(self) -> None:
        super().__init__()
        self.over_maps = nn.Sequential()
        for index, (stride, dilation) in enumerate(STRIDES_AND_DILATIONS):
            (inputs, outputs), taps = _WIDTHS[index : index + 2], _TAPS[index]
            padding = (dilation * (taps - 1) + 2 - stride) // 2
            convolution = nn.Conv2d(inputs, outputs, taps, stride, padding, dilation, bias=False)
            self.over_maps += nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(True))
        widths = _WIDTHS[-1] + 2, _PROFILE_WIDTH, _PROFILE_WIDTH, 8
        self.along_axes = nn.Sequential()
        for index, (taps, dilation) in enumerate(
            zip(_PROFILE_TAPS, PROFILE_DILATIONS, strict=True)
        ):
            inputs, outputs = widths[index : index + 2]
            padding = 0, dilation * (taps // 2)
            self.along_axes.append(nn.Conv2d(inputs, outputs, (1, taps), 1, padding, dilation))
            if taps > 1:
                self.along_axes += nn.Sequential(nn.BatchNorm2d(outputs), nn.ReLU(True))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        features = self.over_maps(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        profiles = torch.stack((features.mean(1), features.mean(2)), 1)
        side = profiles.shape[2]
        marks = torch.stack(
            torch.meshgrid(torch.arange(2.0), torch.linspace(-1, 1, side), indexing="ij"), -1
        )
        profiles = torch.cat((profiles, marks.to(profiles).expand(len(maps), -1, -1, -1)), -1)
        logits = self.along_axes(profiles.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float()
        return logits.reshape(-1, 2, MAP_PX, 2).permute(0, 3, 1, 2).reshape(-1, 4, MAP_PX)

    def layers(self) -> list[Layer]:
        modules = [*self.eval().over_maps, *self.along_axes, None]
        convolutions = [
            fuse_conv_bn_eval(module, after) if isinstance(after, nn.BatchNorm2d) else module
            for module, after in pairwise(modules)
            if isinstance(module, nn.Conv2d)
        ]
        return as_arrays((c.weight.permute(2, 3, 1, 0), c.bias) for c in convolutions)


def _varied(
    maps: np.ndarray, places: np.ndarray, random: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Mirrored, turned and recoloured, so that the network learns no object by heart."""
    pixels, parts = maps.view(np.int64), np.array_split(np.arange(len(maps)), 8)
    for part in parts:
        if random.random() < 0.5:
            pixels[part] = pixels[part, :, ::-1]
            places[part, ::2] = 1 - places[part, 2::-2]
        if random.random() < 0.25:
            pixels[part] = pixels[part, ::-1]
            places[part, 1::2] = 1 - places[part, 3::-2]
        if random.random() < 0.25:
            pixels[part] = pixels[part].transpose(0, 2, 1, 3)
            places[part] = places[part][:, (1, 0, 3, 2)]
    gains = random.uniform(0.75, 1.25, (len(maps), 1, MAPS)).astype(np.float32) / MAP_LEVELS
    gains[..., 4:7] *= random.choice((-1, 1), (len(maps), 1, 3))
    row_gains = torch.from_numpy(np.tile(gains, MAP_PX)).bfloat16()
    mixed = torch.from_numpy(maps).flatten(2).bfloat16() * row_gains
    return mixed.view(maps.shape), torch.from_numpy(places).clamp(PLACES[0], PLACES[-1])


def fit_outline(maps: np.ndarray, places: np.ndarray, rows: np.ndarray, steps: int) -> list[Layer]:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = Network().to(memory_format=torch.channels_last)

    def batch_loss() -> torch.Tensor:
        batch = rows[random.integers(len(rows), size=_BATCH)]
        inputs, wanted = _varied(maps[batch], places[batch], random)
        with torch.autocast("cpu"):
            logs = network(inputs).log_softmax(-1)
        labels = (-(((_PLACES - wanted[..., None]) * MAP_PX) ** 2)).softmax(-1)
        return -(labels * logs).sum(-1).mean() + 15 * (logs.exp() @ _PLACES - wanted).abs().mean()

    minimise(network.parameters(), batch_loss, steps, rate=6e-3, decay=0.3)
    layers, example = network.layers(), maps[rows[0]].astype(np.float32) / MAP_LEVELS
    expected = network(torch.from_numpy(example[None]))[0].detach().numpy()
    np.testing.assert_allclose(side_logits(layers, example), expected, atol=0.01)
    return layers
