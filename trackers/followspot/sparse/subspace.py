"""Incremental PCA, and projection onto its basis with a sparse error."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from followspot.jit import kernel
from followspot.sparse.products import inner_products
from followspot.state import within

_NOISE_FLOOR = 1e-5  # of the largest eigenvalue: what float32 products can resolve
_MAX_ROUNDS = 200
_LIMIT = 1e6  # keeps the rounds finite on a stored basis that is not orthonormal


@dataclass
class Subspace:
    """PCA with a moving mean and forgetting (Ross, Lim, Lin and Yang, 2008).

    Attributes:
        basis: float32 (rank, length); orthonormal rows, then zero rows while data is scarce.
        singular_values: float32 (rank,).
        mean: float32 (length,).
        weight: the number of samples seen, less what has been forgotten.
    """

    basis: np.ndarray = within("basis", -2, 2)
    singular_values: np.ndarray = within("singular_values", 0, 1e6)
    mean: np.ndarray = within("mean", -1e3, 1e3)
    weight: float = within("weight", 0, 1e15, default=0.0)

    @classmethod
    def blank(cls, rank: int, length: int) -> Self:
        basis = np.zeros((rank, length), np.float32)
        return cls(basis, np.zeros(rank, np.float32), np.zeros(length, np.float32))

    def absorb(self, samples: np.ndarray, forgetting: float = 1.0) -> None:
        """Take in float32 (count, length). Earlier samples are scaled by `forgetting`."""
        count, kept = len(samples), forgetting * self.weight
        mean = samples.mean(axis=0)
        mean_shift = math.sqrt(count * kept / (count + kept)) * (mean - self.mean)
        earlier = forgetting * self.singular_values[:, None] * self.basis
        rows = np.vstack((earlier, samples - mean, mean_shift))
        # There are far fewer rows than columns, so their Gram matrix gives the SVD cheaply.
        energies, mixtures = np.linalg.eigh(inner_products(rows, rows).astype(np.float64))
        rank = len(self.basis)
        energies, mixtures = energies[::-1][:rank], mixtures.T[::-1][:rank]
        real = energies > max(_NOISE_FLOOR * energies[0], 1e-8)
        lengths = np.sqrt(np.where(real, energies, 1.0))
        mixtures = np.ascontiguousarray(mixtures * (real / lengths)[:, None], np.float32)
        self.basis = inner_products(mixtures, np.ascontiguousarray(rows.T))
        self.singular_values = (lengths * real).astype(np.float32)
        self.mean += count / (count + kept) * (mean - self.mean)
        self.weight = count + kept

    def project(
        self, sample: np.ndarray, error_penalty: float, coefficient_penalty: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Split a sample into mean + Uq and a sparse error e, and give both.

        It minimises ½‖p − mean − Uq − e‖² + error_penalty · ‖e‖₁ + coefficient_penalty · ‖q‖₁.
        """
        centred = sample - self.mean
        fit, error = np.zeros_like(centred), np.zeros_like(centred)
        coefficients = np.zeros(len(self.basis), np.float32)
        _alternate(
            self.basis, centred, error_penalty, coefficient_penalty, coefficients, fit, error
        )
        return self.mean + fit, error


@kernel("void(f4[:, ::1], f4[::1], f4, f4, f4[::1], f4[::1], f4[::1])")
def _alternate(
    basis: np.ndarray,
    sample: np.ndarray,
    error_penalty: float,
    coefficient_penalty: float,
    coefficients: np.ndarray,
    fit: np.ndarray,
    error: np.ndarray,
) -> None:
    rank, length = basis.shape
    for _ in range(_MAX_ROUNDS):
        change = 0.0
        for k in range(rank):
            total = np.float32(0)
            for i in range(length):
                total += basis[k, i] * (sample[i] - error[i])
            value = float(total)
            value -= min(max(value, -coefficient_penalty), coefficient_penalty)
            value = min(max(value, -_LIMIT), _LIMIT)
            step = np.float32(value - coefficients[k])
            coefficients[k] = value
            change = max(change, abs(float(step)))
            for i in range(length):
                fit[i] += step * basis[k, i]
        for i in range(length):
            rest = sample[i] - fit[i]
            error[i] = rest - min(max(rest, -error_penalty), error_penalty)
        if change < 1e-4:
            break
