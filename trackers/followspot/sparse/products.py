"""A matrix product whose rounding, unlike that of BLAS, never depends on a thread count."""

import numpy as np

from followspot.jit import kernel


def inner_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T` for C-ordered float32 rows of one length."""
    if left.shape[1] != right.shape[1]:
        raise ValueError("the rows differ in length")
    products = np.empty((len(left), len(right)), np.float32)
    _multiply(left, right, products)
    return products


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    # Blocks of 3×3 keep nine sums in vector registers. An edge block repeats its last row.
    rows, columns = out.shape
    for i0 in range(0, rows, 3):
        i1, i2 = min(i0 + 1, rows - 1), min(i0 + 2, rows - 1)
        for j0 in range(0, columns, 3):
            j1, j2 = min(j0 + 1, columns - 1), min(j0 + 2, columns - 1)
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = np.float32(0)
            for k in range(left.shape[1]):
                a0, a1, a2 = left[i0, k], left[i1, k], left[i2, k]
                b0, b1, b2 = right[j0, k], right[j1, k], right[j2, k]
                s00, s01, s02 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2
                s10, s11, s12 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2
                s20, s21, s22 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2
            out[i0, j0], out[i0, j1], out[i0, j2] = s00, s01, s02
            out[i1, j0], out[i1, j1], out[i1, j2] = s10, s11, s12
            out[i2, j0], out[i2, j1], out[i2, j2] = s20, s21, s22
