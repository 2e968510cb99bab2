"""A ridge-regression template that screens every position near the target at once.

It is about the size of the box and is trained against all shifts of the surrounding window, as a
background-aware correlation filter is. Each lesson is one preconditioned gradient step, taken in
the Fourier domain and then cut back to the template's size.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from followspot.box import Box
from followspot.features.patches import FeatureMap, centred
from followspot.state import derived, within
from followspot.walsa.descriptors import VIEW_SHAPES

CELLS = 32
_MIDDLE = CELLS // 2
_SPECTRUM_SHAPE = (CELLS, _MIDDLE + 1, VIEW_SHAPES["gradients"][2])

_MARGIN = 2.5  # what the window adds to each of the box's sides, in mean sides
_SPAN_RANGE = (2.0, 6.0)
_TEMPLATE_SPAN = 1.2
_PEAK_WIDTH = 1 / 14
_DAMPING = 2000.0
_POWER_RATE = 0.05
_STEP = 0.35
_FIRST_ROUNDS = 10
_MAX_PEAKS = 3
_RIVAL_SHARE = 0.5

_SHIFTS = np.arange(CELLS, dtype=np.float32) - _MIDDLE
_SQUARED_SHIFTS = _SHIFTS[:, None] ** 2 + _SHIFTS**2
_NEARNESS = np.exp(-_SQUARED_SHIFTS / (2 * (1.2 * _MIDDLE) ** 2))
_SINE = np.sin(np.pi * np.arange(1, CELLS + 1) / (CELLS + 1)).astype(np.float32)
_TAPER = np.outer(_SINE, _SINE)[..., None].repeat(_SPECTRUM_SHAPE[2], axis=2)
_PEAK_NEIGHBOURS = np.ones((5, 5), np.uint8)


class Peak(NamedTuple):
    box: Box
    height: float


@dataclass
class Screen:
    """Call `rebuild` after restoring.

    Attributes:
        span_wh: the window's size, in boxes.
        template: its spectrum.
        power: the windows' running power at each frequency, which sets the step there.
    """

    span_wh: np.ndarray = within("span_wh", *_SPAN_RANGE, default_factory=lambda: np.full(2, 3.0))
    template: np.ndarray = within(
        "template", 0, 1e6, default_factory=lambda: np.zeros(_SPECTRUM_SHAPE, np.complex64)
    )
    power: np.ndarray = within(
        "power", 0, 1e15, default_factory=lambda: np.zeros(_SPECTRUM_SHAPE[:2], np.float32)
    )
    _support: np.ndarray = derived(default_factory=lambda: np.empty(0))
    _wanted: np.ndarray = derived(default_factory=lambda: np.empty(0))

    def fit_window(self, box: Box) -> None:
        """A thin box gets more room across than along, since it may move either way."""
        self.span_wh = np.clip(1 + _MARGIN * box.mean_side / np.array(box[2:]), *_SPAN_RANGE)
        self.rebuild()

    def rebuild(self) -> None:
        width, height = (CELLS / self.span_wh).tolist()
        across, down = (
            np.clip(_TEMPLATE_SPAN * side / 2 + 0.5 - np.abs(_SHIFTS + 0.5), 0, 1)
            for side in (width, height)
        )
        self._support = np.outer(down, across)[..., None].repeat(_SPECTRUM_SHAPE[2], axis=2)
        peak = np.exp(-_SQUARED_SHIFTS / (2 * _PEAK_WIDTH**2 * width * height))
        self._wanted = _spectrum(fft.ifftshift(peak))

    def window(self, box: Box) -> Box:
        span_w, span_h = self.span_wh.tolist()
        return Box.around(*box.center_xy, span_w * box.w, span_h * box.h)

    def learn(self, features: FeatureMap, box: Box, first: bool = False) -> None:
        sample = self._sample(features, box)
        power = np.vecdot(sample, sample).real
        self.power += (1 if first else _POWER_RATE) * (power - self.power)
        steps = (1 if first else _STEP) / (np.maximum(self.power, power) + _DAMPING)
        for _ in range(_FIRST_ROUNDS if first else 1):
            miss = (self._wanted - np.vecdot(self.template, sample)).conj() * steps
            stepped = _values(self.template + sample * miss[..., None])
            self.template = _spectrum(stepped * self._support)

    def peaks(self, features: FeatureMap, box: Box) -> list[Peak]:
        """The best match in the window around `box`, then its close rivals. Never empty."""
        matches = fft.fftshift(_values(np.vecdot(self.template, self._sample(features, box))))
        heights = matches * _NEARNESS
        floor = max(_RIVAL_SHARE * float(heights.max()), 1e-4)
        summits = (heights >= cv2.dilate(heights, _PEAK_NEIGHBOURS)) & (heights > floor)
        rows, columns = np.nonzero(summits)
        window, peaks = self.window(box), []
        for index in np.argsort(-heights[rows, columns], kind="stable")[:_MAX_PEAKS]:
            row, column = rows[index], columns[index]
            dx = _vertex(matches[row], column) * window.w / CELLS
            dy = _vertex(matches[:, column], row) * window.h / CELLS
            peaks.append(Peak(box.moved(dx, dy), float(heights[row, column])))
        return peaks or [Peak(box, 0.0)]

    def _sample(self, features: FeatureMap, box: Box) -> np.ndarray:
        cells = features.views(centred(self.window(box)), CELLS)[0]
        means = cells.sum(axis=0).sum(axis=0) * np.float32(1 / CELLS**2)
        cells -= np.tile(means, (CELLS, 1))
        cells *= _TAPER
        return _spectrum(cells)


def _vertex(line: np.ndarray, index: int) -> float:
    """The top of the parabola through a sample and its neighbours, in cells from the middle."""
    before, here, after = line.take((index - 1, index, index + 1), mode="wrap").tolist()
    curvature = 2 * here - before - after
    offset = (after - before) / (2 * curvature) if curvature > 1e-9 else 0.0
    return index - _MIDDLE + min(max(offset, -0.5), 0.5)


def _spectrum(values: np.ndarray) -> np.ndarray:
    return fft.rfft2(values, axes=(0, 1))


def _values(spectrum: np.ndarray) -> np.ndarray:
    return fft.irfft2(spectrum, axes=(0, 1))
