"""A ridge-regression template that screens every position near the target at once.

It is the size of the box and is trained against all shifts of the surrounding window, as in
background-aware correlation filters (Kiani Galoogahi, Fagg and Lucey, 2017).
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np
from scipy import fft

from followspot.box import Box
from followspot.features.patches import FeatureMap, centred
from followspot.state import within

CELLS = 32
_CHANNELS = 16
T = dict(
    pad=2.2,
    sig=1 / 14,
    mu=1.0,
    step=1.0,
    mask=1.1,
    rate=0.02,
    prate=0.05,
    mode="avg",
    iters=1,
    decay=0.0,
    taper=0.5,
)

_OFFSETS = np.fft.fftfreq(CELLS, 1 / CELLS).astype(np.float32)


@cache
def _taper(p):
    return (np.outer(*[np.hanning(CELLS + 2)[1:-1]] * 2) ** p).astype(np.float32)[..., None]


def _spectrum(values: np.ndarray) -> np.ndarray:
    return fft.rfft2(values, axes=(0, 1))


def _values(spectrum: np.ndarray) -> np.ndarray:
    return fft.irfft2(spectrum, (CELLS, CELLS), axes=(0, 1))


@dataclass
class Screen:
    """Attributes:
    span_wh: the window's size, in boxes.
    """

    span_wh: np.ndarray = within(1.5, 8)
    template: np.ndarray = within(-1e6, 1e6)
    appearance: np.ndarray = within(-1e6, 1e6)
    power: np.ndarray = within(0, 1e15)

    @classmethod
    def blank(cls) -> Self:
        shape = CELLS, CELLS // 2 + 1, _CHANNELS
        return cls(
            np.full(2, 3.0),
            np.zeros(shape, np.complex64),
            np.zeros(shape, np.complex64),
            np.zeros(shape[:2], np.float32),
        )

    def fit_window(self, box: Box) -> None:
        self.span_wh = np.clip(1 + T["pad"] * box.mean_side / np.array((box.w, box.h)), 2.0, 6.0)

    def window(self, box: Box) -> Box:
        return Box.around(*box.center_xy, *(self.span_wh * (box.w, box.h)))

    def _sample(self, features: FeatureMap, box: Box) -> np.ndarray:
        v = features.views(centred(self.window(box)), CELLS)[0]
        v -= np.float32(cv2.reduce(v.reshape(-1, _CHANNELS), 0, cv2.REDUCE_AVG))
        v *= _taper(T["taper"])
        return _spectrum(v)

    def response(self, features: FeatureMap, box: Box) -> np.ndarray:
        r = np.vecdot(self.template, self._sample(features, box))
        return fft.fftshift(_values(r))

    def learn(self, features: FeatureMap, box: Box, rate: float, rounds: int = 1) -> None:
        x = self._sample(features, box)
        self.appearance += np.float32(rate) * (x - self.appearance)
        if T["mode"] == "avg":
            x = self.appearance
        energy = np.vecdot(x, x).real
        self.power += np.float32(max(rate, T["prate"])) * (energy - self.power)
        mask, wanted = _geometry(*self.span_wh, T["sig"], T["mask"])
        step = T["step"] if rate < 1 else 1
        gain = step / (np.maximum(self.power, energy) + T["mu"] * 1000)
        for _ in range(rounds):
            self.template *= np.float32(1 - T["decay"])
            miss = (wanted - np.vecdot(self.template, x)).conj() * gain
            self.template = _spectrum(_values(self.template + x * miss[..., None]) * mask)


@cache
def _geometry(span_w, span_h, sig, m):
    w, h = CELLS / span_w, CELLS / span_h
    away = np.abs(np.arange(CELLS) - (CELLS - 1) / 2)
    mask = np.outer(np.clip(m * h / 2 + 0.5 - away, 0, 1), np.clip(m * w / 2 + 0.5 - away, 0, 1))
    wanted = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / (2 * sig**2 * w * h))
    return mask.astype(np.float32)[..., None], _spectrum(wanted.astype(np.float32))
