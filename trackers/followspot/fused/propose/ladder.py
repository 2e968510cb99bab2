"""Changes of size, from a 1-D correlation filter.

The target is resampled at a ladder of sizes, and a filter along the ladder finds the rung that
matches the past (Danelljan et al., 2014).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from followspot.features.gradients import CELL_PX, GRADIENT_CHANNELS, gradient_cells
from followspot.fused.pose import Pose
from followspot.picture import Picture
from followspot.state import zeros

LOG_STEP = 0.05
_RUNGS = 11
_PATCH_CELLS = 8
_PATCH_PX = _PATCH_CELLS * CELL_PX
_FEATURES = GRADIENT_CHANNELS * _PATCH_CELLS**2
_PATCH_SPAN, _SOURCE_SPAN, _SOURCE_PX = 1.05, 1.6, 64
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


def _ladder_map() -> np.ndarray:
    """Where in the source crop each pixel of the rungs, laid side by side, comes from."""
    along = ((np.arange(_PATCH_PX) + 0.5) / _PATCH_PX - 0.5) * _PATCH_SPAN / _SOURCE_SPAN
    grid = np.dstack(np.meshgrid(along * _SOURCE_PX, along * _SOURCE_PX))
    rungs = np.hstack([growth * grid for growth in np.exp(_OFFSETS * LOG_STEP)])
    return (rungs + (_SOURCE_PX - 1) / 2).astype(np.float32)


_TAPER, _LADDER_MAP = _taper(), _ladder_map()


def sample_rungs(picture: Picture, pose: Pose) -> np.ndarray:
    """Features of every rung: float32 (_RUNGS, _FEATURES)."""
    area = pose.area(_SOURCE_SPAN, _SOURCE_SPAN)
    source = picture.crop_grey(area, (_SOURCE_PX, _SOURCE_PX), pose.angle_rad)
    strip = cv2.remap(source, _LADDER_MAP, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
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

    def measure(self, rungs: np.ndarray) -> tuple[float, float]:
        """By how many rungs the target has moved, and the match there."""
        cross = _cross_spectrum(self.template + np.float32(_FIRST_FRAME_WEIGHT) * self.first, rungs)
        response = (_TO_RESPONSE @ (cross / (self.energy + 0.01))).real
        match = float(response[best := response.argmax()])
        return (float(_FINE_RUNGS[best]), min(2 * match, 2)) if match > 1e-6 else (0.0, 0.0)

    def learn(self, rungs: np.ndarray, true_rung: float, rate: float) -> None:
        phases = _MULTIPLICITY * np.exp(2j * np.pi * true_rung * _FREQUENCIES)
        centring = (rate * phases @ _LAG_PHASES).real.astype(np.float32).reshape(_RUNGS, _RUNGS)
        self.template *= np.float32(1 - rate)
        self.template += centring @ rungs
        self.energy += rate * (np.abs(_cross_spectrum(rungs, rungs)) - self.energy)
