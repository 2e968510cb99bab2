"""The 2-D Fourier transform of the search grid, as two real matrix products.

At this size BLAS beats an FFT, most of all on a filter that covers only part of the grid.
Products go channel by channel: BLAS would spread larger ones over threads, and round differently.
A spectrum is float32 (channels, 2, FREQUENCIES): real parts, then imaginary parts.
"""

from functools import lru_cache

import numpy as np

GRID = 40
# Cells are smooth, so the highest quarter of the frequencies is left out on each axis.
_BAND = 16
_KY, _KX = np.arange(1 - _BAND, _BAND) / GRID, np.arange(_BAND) / GRID
FREQUENCIES = len(_KY) * len(_KX)
# All columns but the first also stand for their mirror images.
_MULTIPLICITY = np.where(_KX > 0, 2.0, 1.0) / GRID**2


class Transform:
    """For arrays of one size, centred on the grid's middle, which is the origin."""

    def __init__(self, rows: int, columns: int, samples_per_cell: int = 1) -> None:
        y = (np.arange(rows) - (rows - 1) / 2) / samples_per_cell
        x = (np.arange(columns) - (columns - 1) / 2) / samples_per_cell
        along_x = np.exp(-2j * np.pi * np.outer(x, _KX))
        along_y = np.exp(-2j * np.pi * np.outer(_KY, y))
        self._rows = rows
        self._x = np.hstack((along_x.real, along_x.imag)).astype(np.float32)
        # Each row of the first product holds its real parts, then its imaginary parts.
        both = np.stack((along_y, 1j * along_y), axis=2).reshape(len(_KY), 2 * rows)
        self._y = np.vstack((both.real, both.imag)).astype(np.float32)
        self._y_back = self._y.T.copy()
        self._x_back = (self._x * np.tile(_MULTIPLICITY, 2)).T.astype(np.float32, order="C")

    def forward(self, values: np.ndarray) -> np.ndarray:
        halfway = (values @ self._x).reshape(-1, 2 * self._rows, _BAND)
        return (self._y @ halfway).reshape(-1, 2, FREQUENCIES)

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        halfway = self._y_back @ spectrum.reshape(-1, 2 * len(_KY), _BAND)
        return halfway.reshape(-1, self._rows, 2 * _BAND) @ self._x_back


transform = lru_cache(maxsize=64)(Transform)


def gaussian_spectrum(center_xy: tuple[float, float], sigma: float) -> np.ndarray:
    """The spectrum, (2, FREQUENCIES), of a Gaussian of height 1; lengths are in cells."""
    along_x, along_y = (
        np.exp(-2 * np.pi * frequencies * (np.pi * sigma**2 * frequencies + 1j * center))
        for frequencies, center in zip((_KX, _KY), center_xy, strict=True)
    )
    spectrum = np.outer(2 * np.pi * sigma**2 * along_y, along_x).ravel()
    return np.array((spectrum.real, spectrum.imag), np.float32)
