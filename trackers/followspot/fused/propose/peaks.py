"""The best separate matches in a response map."""

import numpy as np

from followspot.jit import inlined, kernel


@inlined
def _vertex(before: float, at: float, after: float) -> float:
    """Where a parabola through three samples peaks, relative to the middle one."""
    curvature = 2 * at - before - after
    return min(max((after - before) / (2 * curvature), -0.5), 0.5) if curvature > 1e-9 else 0.0


@kernel("float64[:, ::1](float32[:, ::1], float32[:, ::1], int64, float64, float64)")
def find_peaks(
    response: np.ndarray, prior: np.ndarray, count: int, apart_x: float, apart_y: float
) -> np.ndarray:
    """Rows of x and y for the local maxima that rank highest when times `prior`.

    There is always one row, and up to `count`; a lesser peak nearer than `apart` is left out.
    """
    rows, columns = response.shape
    maxima = np.empty((rows * columns, 3))
    total = 0
    for y in range(1, rows - 1):
        for x in range(1, columns - 1):
            at = response[y, x]
            beside = max(max(response[y, x - 1], response[y, x + 1]), np.float32(0))
            if at > max(beside, max(response[y - 1, x], response[y + 1, x])):
                maxima[total, 0], maxima[total, 1], maxima[total, 2] = x, y, at * prior[y, x]
                total += 1
    peaks = np.empty((count, 2))
    peaks[0, 0], peaks[0, 1] = columns // 2, rows // 2
    found = 0
    while found < count:
        best, rank = -1, 0.0
        for index in range(total):
            if maxima[index, 2] > rank:
                best, rank = index, maxima[index, 2]
        if best < 0:
            break
        x, y = int(maxima[best, 0]), int(maxima[best, 1])
        peaks[found, 0] = x + _vertex(response[y, x - 1], response[y, x], response[y, x + 1])
        peaks[found, 1] = y + _vertex(response[y - 1, x], response[y, x], response[y + 1, x])
        found += 1
        for index in range(total):
            if ((maxima[index, 0] - x) / apart_x) ** 2 + (
                (maxima[index, 1] - y) / apart_y
            ) ** 2 < 1:
                maxima[index, 2] = 0.0
    return peaks[: max(found, 1)]
