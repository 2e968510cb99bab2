"""Dense gradient-orientation features on a grid of 4×4-pixel cells.

Like HOG, but every pixel votes in every orientation through a triangular weight. That is more
arithmetic than picking a bin, and several times faster, because it vectorises.
"""

import numpy as np

from followspot.jit import kernel

CELL_PX = 4
ORIENTATIONS = 6
GRADIENT_CHANNELS = 2 * ORIENTATIONS

_f32 = np.float32
_ANGLES = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
_COSINES, _SINES = np.cos(_ANGLES).astype(_f32), np.sin(_ANGLES).astype(_f32)
_FALLOFF = _f32(1 / np.sin(np.pi / ORIENTATIONS))


def gradient_cells(grey: np.ndarray) -> np.ndarray:
    """uint8 (4 rows, 4 columns) to float32 (12, rows, columns), normalised for contrast.

    Channels 0 to 5 hold each orientation's strength, and 6 to 11 its polarity.
    """
    cells = _vote(grey)
    _normalise(cells, 12.0, 0.5, 0.7)
    return cells


@kernel("float32[:, :, ::1](uint8[:, ::1])")
def _vote(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape
    rows, columns = height // CELL_PX, width // CELL_PX
    cells = np.empty((GRADIENT_CHANNELS, rows, columns), _f32)
    dx, dy = np.zeros((height, width), _f32), np.empty((height, width), _f32)
    magnitude = np.empty((height, width), _f32)
    for y in range(height):
        above, row, below = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
        for x in range(width - 2):
            dx[y, x + 1] = _f32(row[x + 2]) - _f32(row[x])
        for x in range(width):
            dy[y, x] = _f32(below[x]) - _f32(above[x])
        for x in range(width):
            magnitude[y, x] = np.sqrt(dx[y, x] * dx[y, x] + dy[y, x] * dy[y, x])
    # A pixel shares its vote between the two nearest cell rows; sums have two pixels of margin.
    strength, polarity = np.zeros((2, width + 4), _f32), np.zeros((2, width + 4), _f32)
    for orientation in range(ORIENTATIONS):
        cos, sin = _COSINES[orientation] * _FALLOFF, _SINES[orientation] * _FALLOFF
        for upper in range(-1, rows):
            strength_up, strength_down = strength[upper & 1], strength[~upper & 1]
            polarity_up, polarity_down = polarity[upper & 1], polarity[~upper & 1]
            for x in range(width + 4):
                strength_down[x] = polarity_down[x] = 0
            for y in range(max(4 * upper + 2, 0), min(4 * upper + 6, height)):
                down = _f32(y - 4 * upper - 1.5) / _f32(4)
                up = _f32(1) - down
                for x in range(width):
                    across = abs(dx[y, x] * sin - dy[y, x] * cos)
                    vote = max(magnitude[y, x] - across, _f32(0))
                    signed = np.copysign(vote, dx[y, x] * cos + dy[y, x] * sin)
                    strength_up[x + 2] += up * vote
                    strength_down[x + 2] += down * vote
                    polarity_up[x + 2] += up * signed
                    polarity_down[x + 2] += down * signed
            if upper < 0:
                continue
            for channel, sums in (
                (orientation, strength_up),
                (orientation + ORIENTATIONS, polarity_up),
            ):
                pooled = cells[channel, upper]
                for column in range(columns):
                    x = 4 * column
                    pooled[column] = (
                        _f32(0.125) * (sums[x] + sums[x + 7])
                        + _f32(0.375) * (sums[x + 1] + sums[x + 6])
                        + _f32(0.625) * (sums[x + 2] + sums[x + 5])
                        + _f32(0.875) * (sums[x + 3] + sums[x + 4])
                    )
    return cells


@kernel("void(float32[:, :, ::1], float32, float32, float32)")
def _normalise(cells: np.ndarray, floor: float, clip: float, polarity_weight: float) -> None:
    _, rows, columns = cells.shape
    energy = np.zeros((rows, columns + 2), _f32)
    for y in range(rows):
        for channel in range(ORIENTATIONS):
            for x in range(columns):
                energy[y, x + 1] += cells[channel, y, x] * cells[channel, y, x]
        energy[y, 0], energy[y, columns + 1] = energy[y, 1], energy[y, columns]
    summed, gain = np.empty(columns + 2, _f32), np.empty(columns, _f32)
    for y in range(rows):
        above, below = energy[max(y - 1, 0)], energy[min(y + 1, rows - 1)]
        for x in range(columns + 2):
            summed[x] = above[x] + _f32(2) * energy[y, x] + below[x]
        for x in range(columns):
            nearby = (summed[x] + _f32(2) * summed[x + 1] + summed[x + 2]) / _f32(16)
            gain[x] = _f32(1) / np.sqrt(nearby + floor * floor)
        for channel in range(GRADIENT_CHANNELS):
            weight = _f32(1) if channel < ORIENTATIONS else polarity_weight
            for x in range(columns):
                value = cells[channel, y, x] * gain[x]
                cells[channel, y, x] = weight * max(min(value, clip), -clip)
