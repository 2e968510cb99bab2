"""A linear guess at a box's weight (eq. 2), so that only promising boxes need sparse codes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from followspot.jit import kernel
from followspot.sparse.products import inner_products
from followspot.state import within

_RIDGE = 1e-3
_PASSES = 4
_FIRST_PASSES = 40


@dataclass
class Screen:
    """Ridge regression on running moments of the samples, which keeps no sample.

    Attributes:
        moments: the mean of x xᵀ over samples x, each with a constant appended.
        pull: the mean of x times its weight.
        slope: the solution, with the offset last.
    """

    moments: np.ndarray = within(-2, 2)
    pull: np.ndarray = within(-2, 2)
    slope: np.ndarray = within(-1e3, 1e3)

    @classmethod
    def blank(cls, size: int) -> Self:
        moments = np.zeros((size + 1, size + 1), np.float32)
        return cls(moments, moments[0].copy(), moments[0].copy())

    def learn(self, vectors: np.ndarray, weights: np.ndarray, rate: float) -> None:
        """Blend in new samples; a rate of 1 forgets all earlier ones."""
        columns = np.ones((len(self.pull), len(vectors)), np.float32)
        columns[:-1] = vectors.T
        fresh = inner_products(columns, columns)
        fresh *= rate / len(vectors)
        self.moments *= 1 - rate
        self.moments += fresh
        pull = inner_products(weights[None].astype(np.float32), columns)[0] / len(vectors)
        self.pull += rate * (pull - self.pull)
        _relax(self.moments, self.pull, self.slope, _RIDGE, _FIRST_PASSES if rate == 1 else _PASSES)

    def rate(self, vectors: np.ndarray) -> np.ndarray:
        return inner_products(self.slope[None, :-1], vectors)[0] + self.slope[-1]


@kernel("void(f4[:, ::1], f4[::1], f4[::1], f4, i8)")
def _relax(
    moments: np.ndarray, pull: np.ndarray, slope: np.ndarray, ridge: float, passes: int
) -> None:
    """Gauss-Seidel from the previous solution."""
    for _ in range(passes):
        for i in range(len(slope)):
            total = ridge * slope[i]
            for k in range(len(slope)):
                total += moments[i, k] * slope[k]
            value = slope[i] + (pull[i] - total) / (abs(moments[i, i]) + ridge)
            slope[i] = min(max(value, -1e3), 1e3)
