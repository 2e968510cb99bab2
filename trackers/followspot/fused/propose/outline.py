"""The target's extent, from a small fitted network that reads maps of evidence.

The maps say which pixels have the target's colours, and which move with it or with the camera.
They look much the same for any object, so a hundred clips are enough to fit the network.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.colour import colour_bins
from followspot.fused.layers import Layer, convolve
from followspot.fused.pose import Pose
from followspot.fused.propose.protocol import Proposal, Proposer, Sample, Search, Source, excess
from followspot.fused.view import VIEW_PX
from followspot.jit import kernel
from followspot.state import derived, within, zeros

MAP_PX, MAPS, SPAN = 48, 8, 2.0
STRIDES_AND_DILATIONS = (2, 1), (2, 1), (1, 1), (1, 2)
"""Of the layers over the maps. The rest run along each axis, with `PROFILE_DILATIONS`."""
PROFILE_DILATIONS = 1, 2, 1
PLACES = (np.arange(MAP_PX, dtype=np.float32) + 0.5) / MAP_PX
_POWERS = np.stack((PLACES**0, PLACES, PLACES**2), axis=1)
_f32 = np.float32


def evidence_maps(search: Search, around: Box) -> np.ndarray:
    """float32 (MAP_PX, MAP_PX, MAPS) over `SPAN` times the box, within ±2."""
    (view, colour, _), last = search.surveys[0], search.last_view
    to_picture = Pose.of(around.grown(SPAN)).from_pixels(MAP_PX)
    to_last = last.extent.to_pixels(VIEW_PX)

    def warp(pixels: np.ndarray, from_picture: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        # Short coefficients make the sums exact, however OpenCV divides the rows among threads.
        matrix = np.ldexp(np.rint(np.ldexp((from_picture @ to_picture)[:2], 20)), -20)
        return cv2.warpAffine(pixels, matrix, (MAP_PX, MAP_PX), None, flags, cv2.BORDER_REPLICATE)

    pixels = warp(view.pixels, view.extent.to_pixels(VIEW_PX))
    ycrcb = cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb)
    return _stack(
        pixels,
        warp(last.pixels, to_last @ search.movement.camera.backwards()),
        warp(last.pixels, to_last @ search.movement.target.backwards()),
        ycrcb,
        colour_bins(ycrcb),
        colour.likelihood,
        colour.first_likelihood,
        to_picture,
        *search.picture.size_wh,
    )


_PIXELS = "u1[:, :, ::1]"


@kernel(f"f4[:, :, ::1]({f'{_PIXELS}, ' * 4}u2[:, ::1], f4[::1], f4[::1], f8[:, ::1], f8, f8)")
def _stack(
    pixels: np.ndarray,
    with_camera: np.ndarray,
    with_target: np.ndarray,
    ycrcb: np.ndarray,
    bins: np.ndarray,
    likelihood: np.ndarray,
    first_likelihood: np.ndarray,
    to_picture: np.ndarray,
    width: float,
    height: float,
) -> np.ndarray:
    """Two likelihoods, two differences from the last frame, three colours, and where the picture
    ends. Colours are counted from those in the middle, and scaled by the crop's contrast."""
    maps = np.zeros((MAP_PX, MAP_PX, MAPS), _f32)
    middle, total, squares = np.zeros(3, _f32), _f32(0), _f32(0)
    for y in range(MAP_PX):
        for x in range(MAP_PX):
            total += _f32(ycrcb[y, x, 0])
            squares += _f32(ycrcb[y, x, 0]) * _f32(ycrcb[y, x, 0])
    for y in range(MAP_PX // 3, 2 * MAP_PX // 3):
        for x in range(MAP_PX // 3, 2 * MAP_PX // 3):
            for plane in range(3):
                middle[plane] += _f32(ycrcb[y, x, plane]) / _f32((MAP_PX // 3) ** 2)
    deviation = _f32(np.sqrt(abs(squares / MAP_PX**2 - (total / MAP_PX**2) ** 2)) + 6)
    luma_gain, chroma_gain = _f32(0.6) / deviation, _f32(1) / (_f32(10) + _f32(0.2) * deviation)
    for y in range(MAP_PX):
        if not 0 <= to_picture[1, 1] * y + to_picture[1, 2] <= height:
            continue
        for x in range(MAP_PX):
            if not 0 <= to_picture[0, 0] * x + to_picture[0, 2] <= width:
                continue
            maps[y, x, 0] = _f32(2) * likelihood[bins[y, x]] - _f32(1)
            maps[y, x, 1] = _f32(2) * first_likelihood[bins[y, x]] - _f32(1)
            off_camera = off_target = _f32(0)
            for plane in range(3):
                level = _f32(pixels[y, x, plane])
                off_camera += abs(level - _f32(with_camera[y, x, plane]))
                off_target += abs(level - _f32(with_target[y, x, plane]))
                gain = chroma_gain if plane else luma_gain
                colour = (_f32(ycrcb[y, x, plane]) - middle[plane]) * gain
                maps[y, x, 4 + plane] = min(max(colour, _f32(-1.9)), _f32(1.9))
            maps[y, x, 2] = _f32(1.9) * off_camera / (off_camera + deviation)
            maps[y, x, 3] = _f32(1.9) * off_target / (off_target + deviation)
            maps[y, x, 7] = 1
    return maps


def side_logits(layers: Sequence[Layer], maps: np.ndarray) -> np.ndarray:
    """For the left, top, right and bottom: (4, MAP_PX) logits over `PLACES`."""
    for layer, (stride, dilation) in zip(layers, STRIDES_AND_DILATIONS, strict=False):
        maps = convolve(maps, *layer, stride, dilation, 0)
    profiles = _profiles(maps)
    for layer, dilation in zip(layers[-3:], PROFILE_DILATIONS, strict=True):
        profiles = convolve(profiles, *layer, 1, dilation, -np.inf if layer is layers[-1] else 0)
    return profiles.reshape(2, MAP_PX, 2).transpose(2, 0, 1).reshape(4, MAP_PX)


@kernel("f4[:, :, ::1](f4[:, :, ::1])")
def _profiles(features: np.ndarray) -> np.ndarray:
    """The mean of each column and of each row, with its axis and place as two more channels."""
    side, _, channels = features.shape
    profiles = np.zeros((2, side, channels + 2), _f32)
    for y in range(side):
        for x in range(side):
            for k in range(channels):
                profiles[0, x, k] += features[y, x, k] / _f32(side)
                profiles[1, y, k] += features[y, x, k] / _f32(side)
        profiles[1, y, channels] = 1
        profiles[:, y, channels + 1] = 2 * y / (side - 1) - 1
    return profiles


@dataclass
class OutlineProposer(Proposer):
    """Attributes:
    agreement: the running IoU of its boxes with the decided ones.
    """

    layers: Sequence[Layer] = derived()
    bias: np.ndarray = zeros("bias", 4, dtype=np.float64, low=-1, high=1)
    agreement: float = within("agreement", 0, 1.001, default=0.8)

    def start(self, search: Search) -> None:
        box, _ = self._fit(search, search.expected.box)
        self.bias, self.agreement = excess(box, search.expected.box), box.iou(search.expected.box)

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        around = earlier[0].box
        box, spread = self._fit(search, around)
        search.notes[Source.OUTLINE] = box
        scores = self.agreement, 2.5 * sum(spread.tolist()), sum(map(abs, self.bias.tolist())), 0
        return [Proposal(Source.OUTLINE, box, scores, around, spread, self.bias)]

    def learn(self, sample: Sample) -> None:
        if isinstance(box := sample.search.notes.get(Source.OUTLINE), Box):
            self.agreement += 0.1 * (box.iou(sample.box) - self.agreement)

    def _fit(self, search: Search, around: Box) -> tuple[Box, np.ndarray]:
        logits = side_logits(self.layers, evidence_maps(search, around))
        moments = np.exp(logits - logits.max(axis=1, keepdims=True)) @ _POWERS
        _, means, squares = (moments / moments[:, :1]).T
        left, top, right, bottom = means.tolist()
        x, y, w, h = around.grown(SPAN)
        box = Box(x + left * w, y + top * h, max(right - left, 0.1) * w, max(bottom - top, 0.1) * h)
        return box, SPAN * np.sqrt(np.abs(squares - means**2))
