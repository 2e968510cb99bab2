"""A linear guess at a box's weight (eq. 2), so that only promising boxes need sparse codes."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from followspot.jit import kernel
from followspot.sparse.products import inner_products
from followspot.state import within

RIDGE = 4e-3
_RATE = 0.04
_FIRST_FRAME_RATE = 0.012
_PASSES = 4
_FIRST_PASSES = 40


@dataclass
class Screen:
    """Ridge regression on running moments of the samples, which keeps no sample.

    Attributes:
        moments: the mean of x xᵀ, where x is a sample followed by a constant and its weight.
        first_moments: those of the first frame, which keep a share for ever.
        slope: the solution, with the offset last.
    """

    moments: np.ndarray = within("moments", -2, 2)
    first_moments: np.ndarray = within("first_moments", -2, 2)
    slope: np.ndarray = within("slope", -1e3, 1e3)

    @classmethod
    def blank(cls, size: int) -> Self:
        moments = np.zeros((size + 2, size + 2), np.float32)
        return cls(moments, moments.copy(), np.zeros(size + 1, np.float32))

    def learn(self, vectors: np.ndarray, weights: np.ndarray, earlier_updates: int) -> None:
        """Blend in new samples; with no earlier updates, start afresh."""
        columns = np.ones((len(self.moments), len(vectors)), np.float32)
        columns[:-2], columns[-1] = vectors.T, weights
        columns *= len(vectors) ** -0.5
        fresh = inner_products(columns, columns)
        if earlier_updates:
            rate = max(_RATE, 1 / (earlier_updates + 1))
            cv2.accumulateWeighted(fresh, self.moments, rate)
            cv2.accumulateWeighted(self.first_moments, self.moments, _FIRST_FRAME_RATE)
        else:
            self.moments, self.first_moments = fresh, fresh.copy()
        _relax(self.moments, self.slope, RIDGE, _PASSES if earlier_updates else _FIRST_PASSES)

    def rate(self, vectors: np.ndarray) -> np.ndarray:
        return inner_products(self.slope[None, :-1], vectors)[0] + self.slope[-1]


@kernel("void(f4[:, ::1], f4[::1], f4, i8)")
def _relax(moments: np.ndarray, slope: np.ndarray, ridge: float, passes: int) -> None:
    """Gauss-Seidel from the previous solution."""
    for _ in range(passes):
        for i in range(len(slope)):
            total = ridge * slope[i]
            for k in range(len(slope)):
                total += moments[i, k] * slope[k]
            value = slope[i] + (moments[i, len(slope)] - total) / (abs(moments[i, i]) + ridge)
            slope[i] = min(max(value, -1e3), 1e3)
