"""Changes of size, aspect and angle, each from a 1-D correlation filter.

The target is resampled at a ladder of sizes, and a filter along the ladder finds the rung that
matches the past (Danelljan et al., 2014). Aspect and angle get a ladder each in the same way.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np

from followspot.features.gradients import CELL_PX, GRADIENT_CHANNELS, gradient_cells
from followspot.fused.pose import Pose
from followspot.picture import Picture
from followspot.state import within, zeros

_RUNGS = 11
_PATCH_CELLS = 8
_PATCH_PX = _PATCH_CELLS * CELL_PX
_FEATURES = GRADIENT_CHANNELS * _PATCH_CELLS**2
_PATCH_SPAN, _SOURCE_SPAN, _SOURCE_PX = 1.05, 1.6, 64

_SIZE, _ASPECT, _ANGLE = range(3)
# One rung of each ladder, as changes of log width, log height and angle.
_STEPS = np.array(((0.05, 0.05, 0), (0.05, -0.05, 0), (0, 0, 0.1)))
# Aspect and angle are measured less surely than size, so they move less and fade back.
_GAINS = 1.0, 0.5, 0.6
_ANGLE_RETAINED = 0.98
_MAX_LOG_STRETCH = math.log(3)
_RATE = 0.025
_FIRST_FRAME_WEIGHT = 0.15

_OFFSETS = np.arange(_RUNGS) - _RUNGS // 2
_FREQUENCIES = np.fft.rfftfreq(_RUNGS)
_LAGS = _OFFSETS[:, None] - _OFFSETS
_LAG_PHASES = np.exp(2j * np.pi * np.outer(_FREQUENCIES, _LAGS))
_MULTIPLICITY = np.where(_FREQUENCIES > 0, 2, 1) / _RUNGS
_FINE_RUNGS = np.linspace(-3.5, 3.5, 141)
_LABEL = np.exp(-2 * (np.pi * 0.8 * _FREQUENCIES) ** 2)
_TO_RESPONSE = np.exp(2j * np.pi * np.outer(_FINE_RUNGS, _FREQUENCIES)) * _MULTIPLICITY * _LABEL


def _taper() -> np.ndarray:
    """Weights that fade the ladder's ends, and each patch's rim, which is mostly background."""
    across = np.hanning(_PATCH_CELLS + 2)[1:-1] ** 0.5
    patch = np.tile(np.outer(across, across), (GRADIENT_CHANNELS, 1))
    return (np.hanning(_RUNGS + 2)[1:-1, None, None] * patch).astype(np.float32)


_TAPER = _taper()


@lru_cache(maxsize=32)
def _ladder_map(axis: int, log_aspect: float) -> np.ndarray:
    """Where in the source crop each pixel of the rungs, laid side by side, comes from."""
    along = ((np.arange(_PATCH_PX) + 0.5) / _PATCH_PX - 0.5) * _PATCH_SPAN / _SOURCE_SPAN
    u, v = np.meshgrid(along * _SOURCE_PX, along * _SOURCE_PX)
    aspect, rungs = math.exp(log_aspect), []
    for log_w, log_h, angle in np.outer(_OFFSETS, _STEPS[axis]):
        x = math.exp(log_w) * (math.cos(angle) * u - math.sin(angle) * v / aspect)
        y = math.exp(log_h) * (math.sin(angle) * u * aspect + math.cos(angle) * v)
        rungs.append(np.dstack((x, y)))
    return (np.hstack(rungs) + (_SOURCE_PX - 1) / 2).astype(np.float32)


def _source(picture: Picture, pose: Pose) -> np.ndarray:
    area = pose.area(_SOURCE_SPAN, _SOURCE_SPAN)
    return picture.crop_grey(area, (_SOURCE_PX, _SOURCE_PX), pose.angle_rad)


def _rungs(source: np.ndarray, pose: Pose, axis: int) -> np.ndarray:
    """Features of every rung: float32 (_RUNGS, _FEATURES)."""
    log_aspect = round(4 * math.log(pose.w / pose.h)) / 4 if axis == _ANGLE else 0.0
    strip = cv2.remap(
        source,
        _ladder_map(axis, log_aspect),
        None,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )  # type: ignore[call-overload]
    cells = gradient_cells(strip).reshape(-1, _RUNGS, _PATCH_CELLS).transpose(1, 0, 2)
    return np.multiply(cells, _TAPER, order="C").reshape(_RUNGS, _FEATURES)


def _cross_spectrum(template: np.ndarray, rungs: np.ndarray) -> np.ndarray:
    """Summed over features, which takes only the small matrix of rung-by-rung products."""
    return _LAG_PHASES @ (template @ rungs.T).ravel()


@dataclass
class Ladder:
    template: np.ndarray = zeros(_RUNGS, _FEATURES, low=-100, high=100)
    first: np.ndarray = zeros(_RUNGS, _FEATURES, low=-100, high=100)
    energy: np.ndarray = zeros(len(_FREQUENCIES), dtype=np.float64, low=0)

    def measure(self, rungs: np.ndarray) -> float:
        """By how many rungs the target has moved."""
        cross = _cross_spectrum(self.template + np.float32(_FIRST_FRAME_WEIGHT) * self.first, rungs)
        response = (_TO_RESPONSE @ (cross / (self.energy + 0.01))).real
        return float(_FINE_RUNGS[response.argmax()]) if response.max() > 1e-6 else 0.0

    def learn(self, rungs: np.ndarray, true_rung: float, rate: float) -> None:
        phases = _MULTIPLICITY * np.exp(2j * np.pi * true_rung * _FREQUENCIES)
        centring = (rate * phases @ _LAG_PHASES).real.astype(np.float32).reshape(_RUNGS, _RUNGS)
        self.template *= np.float32(1 - rate)
        self.template += centring @ rungs
        self.energy += rate * (np.abs(_cross_spectrum(rungs, rungs)) - self.energy)


@dataclass
class Shape:
    ladders: list[Ladder] = field(default_factory=lambda: [Ladder() for _ in _STEPS])
    first_log_aspect: float = within(-20, 20, default=0.0)

    def start(self, picture: Picture, pose: Pose) -> None:
        source = _source(picture, pose)
        for axis, ladder in enumerate(self.ladders):
            ladder.first = _rungs(source, pose, axis)
            ladder.learn(ladder.first, 0, 1)
        self.first_log_aspect = math.log(pose.w / pose.h)

    def resize(self, picture: Picture, pose: Pose) -> Pose:
        """The pose at the size that fits best. Nothing is learned."""
        moved = self.ladders[_SIZE].measure(_rungs(_source(picture, pose), pose, _SIZE))
        return pose.at(pose.x, pose.y, math.exp(moved * _STEPS[_SIZE, 0]))

    def follow(
        self, picture: Picture, pose: Pose, turn: int, rigid: bool, hint: np.ndarray, match: float
    ) -> Pose:
        """Measure and learn size and, by turns, aspect or angle.

        `hint` is a correction of the pose from elsewhere, which the ladders slowly take on.
        """
        source, change = _source(picture, pose), np.zeros(3)
        log_w, log_h = hint[2:].tolist()
        hinted = (log_w + log_h) / 2 / _STEPS[_SIZE, 0], (log_w - log_h) / 2 / _STEPS[_ASPECT, 0], 0
        for axis in (_SIZE,) if rigid else (_SIZE, (_ASPECT, _ANGLE)[turn % 2]):
            rungs = _rungs(source, pose, axis)
            moved = self.ladders[axis].measure(rungs) * _GAINS[axis]
            if axis == _ANGLE:  # a poor match is seldom a turn, and a false turn makes it poorer
                moved *= min(max((match - 0.2) / 0.2, 0), 1)
            self.ladders[axis].learn(rungs, moved + min(max(hinted[axis], -1), 1), _RATE)
            change += moved * _STEPS[axis]
        log_w, log_h, angle_rad = change.tolist()
        # Stripes and edges say nothing about the length along them, which would then run away.
        stretch = math.log(pose.w / pose.h) + log_w - log_h - self.first_log_aspect
        excess = (stretch - min(max(stretch, -_MAX_LOG_STRETCH), _MAX_LOG_STRETCH)) / 2
        w, h = pose.w * math.exp(log_w - excess), pose.h * math.exp(log_h + excess)
        return Pose(pose.x, pose.y, w, h, (pose.angle_rad + angle_rad) * _ANGLE_RETAINED)
