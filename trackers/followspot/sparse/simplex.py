"""Non-negative coding, on the simplex or with an L1 penalty, by one active-set method.

Both need only the dictionary's Gram matrix (atoms, atoms) and each signal's correlations with the
atoms (signals, atoms), as float32, for atoms and signals of at most unit length.
Both give the codes (signals, atoms), and how far each code lowers its signal's squared error:
‖y − Dα‖² = ‖y‖² − gain.
"""

import math

import numpy as np

from followspot.jit import inlined, kernel

MAX_ATOMS = 256

_MAX_STEPS = 200
_RIDGE = 1e-6  # keeps the factor regular when atoms repeat


def code_on_simplex(
    gram: np.ndarray, correlations: np.ndarray, tolerance: float = 1e-5
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ‖y − Dα‖² with α ≥ 0 and Σα = 1, to within twice `tolerance`."""
    return _code(gram, correlations, True, 0.0, tolerance)


def code_nonnegative(
    gram: np.ndarray, correlations: np.ndarray, penalty: float, tolerance: float = 1e-5
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ‖y − Dα‖² + penalty · Σα with α ≥ 0."""
    return _code(gram, correlations, False, penalty / 2, tolerance)


def _code(
    gram: np.ndarray, correlations: np.ndarray, simplex: bool, shift: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    count, atoms = correlations.shape
    if gram.shape != (atoms, atoms) or not 0 < atoms <= MAX_ATOMS:
        raise ValueError(f"the Gram matrix must fit the correlations, with 1 to {MAX_ATOMS} atoms")
    codes, gains = np.zeros_like(correlations), np.empty(count, np.float32)
    scratch = np.empty((atoms, atoms)), np.empty((5, atoms)), np.empty(atoms, np.uint64)
    descent = np.empty(atoms, np.float32)
    _solve(
        gram, correlations, simplex, shift, tolerance, codes, gains,
        *scratch, descent, descent.view(np.int32),
    )  # fmt: skip
    return codes, gains


# Rows of the solver's table, which has a column for each atom in use. With G = LLᵀ on those
# atoms, _FIT is L⁻¹b and _ONES is L⁻¹1, so a new atom adds one entry to each.
_CODE, _TRIAL, _FIT, _ONES, _PIVOT = range(5)


@inlined
def _first_largest(bits: np.ndarray) -> int:
    """Positive floats order as their bits do, and an integer maximum vectorises.

    The lowest byte carries the index.
    """
    largest = np.int32(0)
    for atom in range(len(bits)):
        largest = max(largest, np.int32((bits[atom] & -256) | (255 - atom)))
    return min(255 - int(largest & 255), len(bits) - 1)


@kernel(
    "void(f4[:, ::1], f4[:, ::1], b1, f8, f8, f4[:, ::1], f4[::1],"
    " f8[:, ::1], f8[:, ::1], u8[::1], f4[::1], i4[::1])"
)
def _solve(
    gram: np.ndarray,
    correlations: np.ndarray,
    simplex: bool,
    shift: float,
    tolerance: float,
    codes: np.ndarray,
    gains: np.ndarray,
    factor: np.ndarray,
    table: np.ndarray,
    used: np.ndarray,
    descent: np.ndarray,
    descent_bits: np.ndarray,
) -> None:
    atoms = len(gram)
    for signal in range(len(correlations)):
        size = factored = 0
        # The multiplier of Σα = 1. It starts low enough for some atom to enter.
        level = -2.0 if simplex else shift
        settled = True
        for _ in range(_MAX_STEPS):
            if settled:
                for atom in range(atoms):
                    descent[atom] = correlations[signal, atom] - np.float32(level)
                for i in range(size):
                    share, row = np.float32(table[_CODE, i]), used[i]
                    for atom in range(atoms):
                        descent[atom] -= share * gram[row, atom]
                for i in range(size):
                    descent[used[i]] = 0
                entering = _first_largest(descent_bits)
                if not descent[entering] > tolerance:
                    break
                used[size], table[_CODE, size] = entering, 0.0
                size += 1

            for i in range(factored, size):
                pivot = gram[used[i], used[i]] + _RIDGE
                fit, ones = np.float64(correlations[signal, used[i]]), 1.0
                for j in range(i):
                    factor[i, j] = gram[used[i], used[j]]
                for j in range(i):
                    entry = factor[i, j] * table[_PIVOT, j]
                    factor[i, j] = entry
                    for k in range(j + 1, i):
                        factor[i, np.uint64(k)] -= entry * factor[np.uint64(k), j]
                    pivot -= entry * entry
                    fit -= entry * table[_FIT, j]
                    ones -= entry * table[_ONES, j]
                inverse = 1 / math.sqrt(max(pivot, _RIDGE))
                table[_PIVOT, i], table[_FIT, i] = inverse, fit * inverse
                table[_ONES, i] = ones * inverse
            factored = size

            if simplex:
                excess, norm = -1.0, 0.0
                for i in range(size):
                    excess += table[_ONES, i] * table[_FIT, i]
                    norm += table[_ONES, i] * table[_ONES, i]
                level = excess / norm
            for i in range(size):
                table[_TRIAL, i] = table[_FIT, i] - level * table[_ONES, i]
            step, leaving = 1.0, -1
            for back in range(size):
                last = np.uint64(size - 1 - back)
                trial = table[_TRIAL, last] * table[_PIVOT, last]
                table[_TRIAL, last] = trial
                for j in range(size - 1 - back):
                    table[_TRIAL, j] -= trial * factor[last, j]
                if trial < 0 and table[_CODE, last] < step * (table[_CODE, last] - trial):
                    step = table[_CODE, last] / (table[_CODE, last] - trial)
                    leaving = size - 1 - back

            # Go towards the best code on these atoms, as far as every share stays positive.
            for i in range(size):
                table[_CODE, i] += step * (table[_TRIAL, i] - table[_CODE, i])
            settled = leaving < 0
            if not settled:
                size, factored = size - 1, leaving
                for i in range(leaving, size):
                    used[i], table[_CODE, i] = used[i + 1], table[_CODE, i + 1]

        gain = 0.0
        for i in range(size):
            codes[signal, used[i]] = max(table[_CODE, i], 0.0)
            gain += table[_CODE, i] * (correlations[signal, used[i]] + level)
        gains[signal] = gain
