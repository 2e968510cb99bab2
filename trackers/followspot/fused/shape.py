"""Changes of size, aspect and angle, each from a 1-D correlation filter.

The target is resampled at a ladder of sizes, and a filter along the ladder finds the rung that
matches the past (Danelljan et al., 2014). Aspect and angle get a ladder each in the same way.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from followspot.features.gradients import CELL_PX, GRADIENT_CHANNELS, gradient_cells
from followspot.fused.pose import Pose
from followspot.fused.ramp import ramp
from followspot.picture import Picture
from followspot.state import stored, within, zeros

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
_STRETCH_RETAINED, _ANGLE_RETAINED = 0.97, 0.98
# A ladder that has been still is measured less often.
_SHARE_OF_FRAMES = np.array((1, 0.5, 0.5))
_BUSY_RUNGS, _CALM_SHARE = 0.2, 0.4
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
    )
    cells = gradient_cells(strip).reshape(-1, _RUNGS, _PATCH_CELLS).transpose(1, 0, 2)
    return np.multiply(cells, _TAPER, order="C").reshape(_RUNGS, _FEATURES)


def _cross_spectrum(template: np.ndarray, rungs: np.ndarray) -> np.ndarray:
    """Summed over features, which takes only the small matrix of rung-by-rung products."""
    return _LAG_PHASES @ (template @ rungs.T).ravel()


@dataclass
class Ladder:
    template: np.ndarray = zeros("template", _RUNGS, _FEATURES, low=-100, high=100)
    first: np.ndarray = zeros("first", _RUNGS, _FEATURES, low=-100, high=100)
    energy: np.ndarray = zeros("energy", len(_FREQUENCIES), dtype=np.float64, low=0)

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
    """The three ladders.

    Attributes:
        activity: for each ladder, the running mean of the rungs moved.
        due: each is measured when this reaches 1.
    """

    ladders: list[Ladder] = stored("ladders", default_factory=lambda: [Ladder() for _ in _STEPS])
    first_size_wh: np.ndarray = within("first_size_wh", 1, 1e6, default_factory=lambda: np.ones(2))
    activity: np.ndarray = within("activity", 0, 10, default_factory=lambda: np.full(3, 0.35))
    due: np.ndarray = within("due", 0, 1, default_factory=lambda: np.array((0, 0.5, 0)))

    def start(self, picture: Picture, pose: Pose) -> None:
        source = _source(picture, pose)
        for axis, ladder in enumerate(self.ladders):
            ladder.first = _rungs(source, pose, axis)
            ladder.learn(ladder.first, 0, 1)
        self.first_size_wh[:] = pose.w, pose.h

    def relearn(self, picture: Picture, pose: Pose) -> None:
        """Take `pose` as right, so that the ladders do not pull it back to where it was."""
        source = _source(picture, pose)
        for axis, ladder in enumerate(self.ladders):
            ladder.learn(_rungs(source, pose, axis), 0, 0.7)

    def resize(self, picture: Picture, pose: Pose) -> Pose:
        """The pose at the size that fits best. Nothing is learned."""
        moved = self.ladders[_SIZE].measure(_rungs(_source(picture, pose), pose, _SIZE))
        return pose.at(pose.x, pose.y, math.exp(moved * _STEPS[_SIZE, 0]))

    def follow(
        self, picture: Picture, pose: Pose, match: float, hint: np.ndarray, size_only: bool
    ) -> Pose:
        """Measure and learn the ladders that are due.

        `hint` is a correction of the pose from elsewhere, which the ladders slowly take on.
        """
        self.due += np.clip(self.activity / _BUSY_RUNGS, _CALM_SHARE, 1) * _SHARE_OF_FRAMES
        axes = [axis for axis in ((_SIZE,) if size_only else range(3)) if self.due[axis] >= 1]
        self.due %= 1
        if not axes:
            return pose
        source, change = _source(picture, pose), np.zeros(3)
        log_w, log_h = hint[2:].tolist()
        hinted = (log_w + log_h) / 2 / _STEPS[_SIZE, 0], (log_w - log_h) / 2 / _STEPS[_ASPECT, 0], 0
        for axis in axes:
            ladder, rungs = self.ladders[axis], _rungs(source, pose, axis)
            moved = ladder.measure(rungs) * _gain(axis, match)
            ladder.learn(rungs, moved + min(max(hinted[axis], -1), 1), _RATE)
            self.activity[axis] += 0.4 * (abs(moved) - self.activity[axis])
            change += moved * _STEPS[axis]
        first_w, first_h = self.first_size_wh.tolist()
        log_w, log_h, angle_rad = (
            change + self._restoring_growth(pose, match) * np.array((1, 1, 0))
        ).tolist()
        if size_only:
            return pose.at(pose.x, pose.y, math.exp(log_w))
        stretch = math.log(pose.w / pose.h) + log_w - log_h - math.log(first_w / first_h)
        # Stripes and edges say nothing about the length along them, which would then run away.
        kept = min(max(stretch * _STRETCH_RETAINED, -_MAX_LOG_STRETCH), _MAX_LOG_STRETCH)
        w = pose.w * math.exp(log_w + (kept - stretch) / 2)
        h = pose.h * math.exp(log_h - (kept - stretch) / 2)
        return Pose(pose.x, pose.y, w, h, (pose.angle_rad + angle_rad) * _ANGLE_RETAINED)

    def _restoring_growth(self, pose: Pose, match: float) -> float:
        """A box that has shrunk onto a part sees no reason to grow again, so it is given one."""
        shrinkage = max(math.log(math.sqrt(self.first_size_wh.prod()) / pose.side), 0)
        doubt = ramp(match, 0.55, 0.3)
        # Small boxes hold too little detail to measure their own size.
        smallness = ramp(pose.side, 32, 20, least=0.2)
        return 0.04 * doubt * smallness * min(shrinkage, 0.5)


def _gain(axis: int, match: float) -> float:
    """On a poor match a change is mostly noise, and following it makes the match poorer."""
    trust = ramp(match, 0, 0.2, least=0.2) ** 2
    if axis == _ANGLE:
        trust *= ramp(match, 0.2, 0.4)
    return _GAINS[axis] * trust
