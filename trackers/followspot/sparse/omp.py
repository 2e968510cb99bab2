"""Orthogonal matching pursuit on a Gram matrix.

Batch-OMP: Rubinstein, Zibulevsky and Elad, "Efficient Implementation of the K-SVD Algorithm
using Batch Orthogonal Matching Pursuit", 2008.
"""

from typing import NamedTuple

import numpy as np

from followspot.jit import kernel

# An atom that correlates less than this with the residual, or lies this close to the span of
# those already chosen, would only fit float32 rounding.
_NEGLIGIBLE = 1e-5


class Codes(NamedTuple):
    """Sparse codes, both arrays (signals, sparsity). An unused place has the coefficient 0."""

    atoms: np.ndarray
    coefficients: np.ndarray

    def dense(self, atom_count: int) -> np.ndarray:
        """The codes as a matrix, (signals, atom_count)."""
        matrix = np.zeros((len(self.atoms), atom_count), np.float32)
        np.add.at(matrix, (np.arange(len(matrix))[:, None], self.atoms), self.coefficients)
        return matrix


def omp(gram: np.ndarray, correlations: np.ndarray, sparsity: int) -> Codes:
    """Code each signal with at most `sparsity` atoms of unit length.

    Args:
        gram: float32 (atoms, atoms), the atoms' products with each other.
        correlations: float32 (signals, atoms), the signals' products with the atoms.
    """
    shape = len(correlations), sparsity
    codes = Codes(np.zeros(shape, np.int64), np.zeros(shape, np.float32))
    directions = np.empty((sparsity, len(gram)), np.float32)
    _pursue(gram, correlations.copy(), directions, *codes)
    return codes


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[:, ::1], f4[:, ::1])")
def _pursue(
    gram: np.ndarray,
    remaining: np.ndarray,
    directions: np.ndarray,
    chosen: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Row k of `directions` is every atom's product with the k-th orthonormalised choice."""
    atom_count = gram.shape[0]
    for signal in range(remaining.shape[0]):
        used = 0
        for step in range(chosen.shape[1]):
            best, largest = 0, np.float32(_NEGLIGIBLE)
            for atom in range(atom_count):
                if abs(remaining[signal, atom]) > largest:
                    best, largest = atom, abs(remaining[signal, atom])
            for atom in range(atom_count):
                directions[step, atom] = gram[best, atom]
            for earlier in range(step):
                overlap = directions[earlier, best]
                for atom in range(atom_count):
                    directions[step, atom] -= overlap * directions[earlier, atom]
            if not (largest > np.float32(_NEGLIGIBLE) and directions[step, best] > _NEGLIGIBLE):
                break
            inverse_length = np.float32(1) / np.sqrt(directions[step, best])
            projection = remaining[signal, best] * inverse_length
            for atom in range(atom_count):
                directions[step, atom] *= inverse_length
                remaining[signal, atom] -= projection * directions[step, atom]
            chosen[signal, step], coefficients[signal, step] = best, projection
            used += 1
        for step in range(used - 1, -1, -1):
            value = coefficients[signal, step]
            for later in range(step + 1, used):
                value -= directions[step, chosen[signal, later]] * coefficients[signal, later]
            coefficients[signal, step] = value / directions[step, chosen[signal, step]]


@kernel("void(f4[:, ::1], f4[:, ::1], i8[:, ::1], f4[:, ::1])")
def _subtract(
    signals: np.ndarray, atoms: np.ndarray, chosen: np.ndarray, coefficients: np.ndarray
) -> None:
    for signal in range(signals.shape[0]):
        for place in range(chosen.shape[1]):
            atom, coefficient = chosen[signal, place], coefficients[signal, place]
            if atom < atoms.shape[0]:
                for k in range(signals.shape[1]):
                    signals[signal, k] -= coefficient * atoms[atom, k]


def residuals(signals: np.ndarray, atoms: np.ndarray, codes: Codes) -> np.ndarray:
    """What the codes leave of the signals. Codes of atoms past the last one given count as 0."""
    left = signals.copy()
    _subtract(left, atoms, *codes)
    return left


def row_lengths(rows: np.ndarray) -> np.ndarray:
    """Euclidean lengths, kept above zero so that they can divide."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows) + np.float32(1e-12))
