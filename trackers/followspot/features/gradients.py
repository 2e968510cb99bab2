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
_NOISE_FLOOR, _CLIP, _POLARITY_WEIGHT = _f32(12), _f32(0.5), _f32(0.7)


def gradient_cells(grey: np.ndarray) -> np.ndarray:
    """uint8 (4 rows, 4 columns) to float32 (12, rows, columns), normalised for contrast.

    Channels 0 to 5 hold each orientation's strength, and 6 to 11 its polarity.
    """
    cells = _vote(grey)
    _normalise(cells)
    return cells


@kernel("void(uint8[:, ::1], int64, float32[:, :, ::1])")
def _differentiate(grey: np.ndarray, top: int, band: np.ndarray) -> None:
    """Fill `band` with dx, dy and their length for four rows; zeros outside the picture."""
    height, width = grey.shape
    for step in range(CELL_PX):
        y, dx, dy, length = top + step, band[0, step], band[1, step], band[2, step]
        if not 0 <= y < height:
            for x in range(width):
                dx[x] = dy[x] = length[x] = 0
            continue
        above, row, below = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
        for x in range(width - 2):
            dx[x + 1] = _f32(row[x + 2]) - _f32(row[x])
        for x in range(width):
            dy[x] = _f32(below[x]) - _f32(above[x])
            length[x] = np.sqrt(dx[x] * dx[x] + dy[x] * dy[x])


@kernel("float32[:, :, ::1](uint8[:, ::1])")
def _vote(grey: np.ndarray) -> np.ndarray:
    """A pixel shares its vote between the two nearest cells on each axis."""
    height, width = grey.shape
    rows, columns = height // CELL_PX, width // CELL_PX
    cells = np.empty((GRADIENT_CHANNELS, rows, columns), _f32)
    band = np.zeros((3, CELL_PX, width), _f32)
    # For each channel: the cell row above the band, with two pixels of margin, and the one below.
    above = np.zeros((GRADIENT_CHANNELS, width + 4), _f32)
    below = np.zeros((GRADIENT_CHANNELS, width), _f32)
    for upper in range(-1, rows):
        _differentiate(grey, CELL_PX * upper + 2, band)
        for strength in range(ORIENTATIONS):
            polarity = strength + ORIENTATIONS
            cos, sin = _COSINES[strength] * _FALLOFF, _SINES[strength] * _FALLOFF
            for x in range(width):
                votes = signed_votes = votes_down = signed_votes_down = _f32(0)
                for step in range(CELL_PX):
                    dx, dy, down = band[0, step, x], band[1, step, x], _f32(0.125 + 0.25 * step)
                    vote = max(band[2, step, x] - abs(dx * sin - dy * cos), _f32(0))
                    signed = np.copysign(vote, dx * cos + dy * sin)
                    votes, votes_down = votes + vote, votes_down + down * vote
                    signed_votes += signed
                    signed_votes_down += down * signed
                above[strength, x + 2] = below[strength, x] + votes - votes_down
                above[polarity, x + 2] = below[polarity, x] + signed_votes - signed_votes_down
                below[strength, x], below[polarity, x] = votes_down, signed_votes_down
        for channel in range(GRADIENT_CHANNELS if upper >= 0 else 0):
            sums, pooled = above[channel], cells[channel, upper]
            for column in range(columns):
                x = CELL_PX * column
                pooled[column] = (
                    _f32(0.125) * (sums[x] + sums[x + 7])
                    + _f32(0.375) * (sums[x + 1] + sums[x + 6])
                    + _f32(0.625) * (sums[x + 2] + sums[x + 5])
                    + _f32(0.875) * (sums[x + 3] + sums[x + 4])
                )
    return cells


@kernel("void(float32[:, :, ::1])")
def _normalise(cells: np.ndarray) -> None:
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
            gain[x] = _f32(1) / np.sqrt(nearby + _NOISE_FLOOR * _NOISE_FLOOR)
        for channel in range(GRADIENT_CHANNELS):
            weight = _f32(1) if channel < ORIENTATIONS else _POLARITY_WEIGHT
            for x in range(columns):
                value = cells[channel, y, x] * gain[x]
                cells[channel, y, x] = weight * max(min(value, _CLIP), -_CLIP)
