"""An object's colours from top to bottom, which outlast changes of pose that blur a template."""

import math

import numpy as np

from followspot.jit import inlined, kernel
from followspot.multi.templates import AREA

_BANDS, _LEVELS = 4, 6
SHAPE = (_BANDS, _LEVELS, _LEVELS, _LEVELS)
_TOP = _LEVELS - 1.001
# Under this, a chroma is mostly noise.
_GREY_CHROMA = 15.0


@inlined
def _chroma_level(chroma: float) -> float:
    """Finer near grey, where most clothes and cars are."""
    size = 0.55 * abs(chroma) ** (1 / 3) * min(abs(chroma) / _GREY_CHROMA, 1)
    return min(max(_TOP / 2 + math.copysign(size, chroma), 0), _TOP)


@kernel("f4[:, :, :, ::1](f4[:, ::1], f4[::1])")
def histograms(view: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One for each band of a view's rows, with each cell shared among its eight nearest bins."""
    counts = np.zeros(SHAPE, np.float32)
    for cell in range(AREA):
        luma = min(math.sqrt(max(view[0, cell], 0) / 256) * _TOP, _TOP)
        red, blue = _chroma_level(view[1, cell]), _chroma_level(view[2, cell])
        for i in range(int(luma), int(luma) + 2):
            for j in range(int(red), int(red) + 2):
                for k in range(int(blue), int(blue) + 2):
                    share = (1 - abs(luma - i)) * (1 - abs(red - j)) * (1 - abs(blue - k))
                    counts[cell * _BANDS // AREA, i, j, k] += max(share * weights[cell], 0)
    for band in range(_BANDS):
        counts[band] /= counts[band].sum() + np.float32(1e-6)
    return counts


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The mean over the bands of Bhattacharyya's coefficient."""
    return float(np.sqrt(first * second).sum()) / _BANDS
