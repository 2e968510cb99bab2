"""A background-aware, spatially regularised correlation filter.

The filter covers little more than the target, so every other shift in the search grid is a real
negative example (Galoogahi et al., 2017), and its rim is penalised (Danelljan et al., 2015).
All past frames enter one least-squares problem through their channel covariance at each
frequency, and each update takes a few conjugate-gradient steps from the last solution.
"""

from dataclasses import dataclass

import numpy as np

from followspot.fused.fourier import FREQUENCIES, gaussian_spectrum, transform
from followspot.fused.view import CHANNELS
from followspot.jit import kernel
from followspot.state import derived, within, zeros

RESPONSE_REACH = 36
"""A response has two samples for each cell, and this many on each side of its middle."""
_RESPONSE_SIDE = 2 * RESPONSE_REACH + 1
_MAX_SUPPORT = 22
_LABEL_SIGMA_CELLS = 1.1
_PENALTY, _RIM_PENALTY = 1.0, 10.0


@dataclass
class CorrelationFilter:
    """Weights over the target, and the sums that they are solved from.

    Attributes:
        target_cells_wh: the target's size on the grid, fixed at the start.
        covariance: Hermitian, so real parts are kept above the diagonal and imaginary ones below.
        padded_weights: the eager weights, then the trusted ones, in the top-left corner.
    """

    target_cells_wh: np.ndarray = within(
        "target_cells_wh", 4, 21, default_factory=lambda: np.full(2, 10.0)
    )
    covariance: np.ndarray = zeros(
        "covariance", CHANNELS, CHANNELS, FREQUENCIES, low=-1e7, high=1e7
    )
    label_correlation: np.ndarray = zeros(
        "label_correlation", CHANNELS, 2, FREQUENCIES, low=-1e5, high=1e5
    )
    padded_weights: np.ndarray = zeros(
        "padded_weights", 2, CHANNELS, _MAX_SUPPORT, _MAX_SUPPORT, low=-1e3, high=1e3
    )
    _penalty: np.ndarray = derived(init=False)
    _spectra: list[np.ndarray] = derived(init=False)

    def rebuild(self) -> None:
        """Call after changing the target's size or the weights from outside."""
        width, height = self.target_cells_wh.tolist()
        columns, rows = (2 * round(side / 2 + 0.5) for side in (width, height))
        x = (np.arange(columns) - (columns - 1) / 2) / (width / 2)
        y = (np.arange(rows) - (rows - 1) / 2) / (height / 2)
        self._penalty = (_PENALTY + _RIM_PENALTY * (x**2 + y[:, None] ** 2) ** 2).astype(np.float32)
        self._spectra = [transform(rows, columns).forward(weights) for weights in self._weights]

    @property
    def _weights(self) -> np.ndarray:
        rows, columns = self._penalty.shape
        return self.padded_weights[..., :rows, :columns]

    def respond(self, features_spectrum: np.ndarray) -> np.ndarray:
        """The eager and the trusted weights' matches, (2, side, side); about 0.7 on a copy."""
        both = np.concatenate([correlate(features_spectrum, h) for h in self._spectra])
        return transform(_RESPONSE_SIDE, _RESPONSE_SIDE, 2).inverse(both)

    def trust(self, rate: float) -> None:
        """Move the trusted weights towards the eager ones."""
        eager, trusted = self._weights
        trusted += np.float32(rate) * (eager - trusted)
        self._spectra[1] = transform(*self._penalty.shape).forward(trusted)

    def revert(self) -> None:
        self.padded_weights[0] = self.padded_weights[1]
        self.rebuild()

    def remember(
        self, features_spectrum: np.ndarray, offset_xy: tuple[float, float], rate: float
    ) -> None:
        """Blend in a frame whose target lies `offset_xy` cells from the grid's middle."""
        label = gaussian_spectrum(offset_xy, _LABEL_SIGMA_CELLS)
        _accumulate(self.covariance, self.label_correlation, features_spectrum, label, rate)

    def solve(self, iterations: int) -> None:
        support, weights = transform(*self._penalty.shape), self._weights[0]
        unexplained = self.label_correlation - _multiply(self.covariance, self._spectra[0])
        residual = support.inverse(unexplained) - self._penalty * weights
        energy = np.abs(self.covariance.diagonal().mean(axis=0))[:, None, None]
        preconditioner = 1 / (self._penalty + np.float32(0.3) * energy)
        direction, previous = np.zeros_like(residual), 1.0
        for _ in range(iterations):
            scaled = residual * preconditioner
            progress = float(np.vdot(residual, scaled))
            direction = scaled + (progress / previous) * direction
            curved = support.inverse(_multiply(self.covariance, support.forward(direction)))
            curved += self._penalty * direction
            curvature = float(np.vdot(direction, curved))
            if not 1e-12 < curvature < 1e12:
                break
            weights += progress / curvature * direction
            residual -= progress / curvature * curved
            previous = progress
        self._spectra[0] = support.forward(weights)


_SPECTRUM = "float32[:, :, ::1]"
# Grey video leaves channels at zero, and sums that decay into denormal numbers are slow.
_TINY = np.float32(1e-12)


@kernel(f"{_SPECTRUM}({_SPECTRUM}, {_SPECTRUM})")
def correlate(x: np.ndarray, h: np.ndarray) -> np.ndarray:
    """The sum over channels of x times the conjugate of h."""
    total = np.zeros((1, 2, x.shape[2]), np.float32)
    for c in range(len(x)):
        for k in range(x.shape[2]):
            total[0, 0, k] += x[c, 0, k] * h[c, 0, k] + x[c, 1, k] * h[c, 1, k]
            total[0, 1, k] += x[c, 1, k] * h[c, 0, k] - x[c, 0, k] * h[c, 1, k]
    return total


@kernel(f"void({_SPECTRUM}, {_SPECTRUM}, {_SPECTRUM}, float32[:, ::1], float32)")
def _accumulate(
    covariance: np.ndarray, correlation: np.ndarray, x: np.ndarray, y: np.ndarray, rate: float
) -> None:
    keep = np.float32(1) - rate
    for c in range(len(x)):
        for k in range(x.shape[2]):
            real = x[c, 0, k] * y[0, k] + x[c, 1, k] * y[1, k]
            imaginary = x[c, 1, k] * y[0, k] - x[c, 0, k] * y[1, k]
            correlation[c, 0, k] = keep * correlation[c, 0, k] + (rate * real + _TINY)
            correlation[c, 1, k] = keep * correlation[c, 1, k] + (rate * imaginary + _TINY)
        for d in range(c, len(x)):
            for k in range(x.shape[2]):
                real = x[c, 0, k] * x[d, 0, k] + x[c, 1, k] * x[d, 1, k]
                covariance[c, d, k] = keep * covariance[c, d, k] + (rate * real + _TINY)
        for d in range(c + 1, len(x)):
            for k in range(x.shape[2]):
                imaginary = x[c, 1, k] * x[d, 0, k] - x[c, 0, k] * x[d, 1, k]
                covariance[d, c, k] = keep * covariance[d, c, k] + (rate * imaginary + _TINY)


@kernel(f"{_SPECTRUM}({_SPECTRUM}, {_SPECTRUM})")
def _multiply(covariance: np.ndarray, h: np.ndarray) -> np.ndarray:
    product = np.zeros(h.shape, np.float32)
    for c in range(len(h)):
        for k in range(h.shape[2]):
            product[c, 0, k] += covariance[c, c, k] * h[c, 0, k]
            product[c, 1, k] += covariance[c, c, k] * h[c, 1, k]
        for d in range(c + 1, len(h)):
            real, imaginary = covariance[c, d], covariance[d, c]
            for k in range(h.shape[2]):
                product[c, 0, k] += real[k] * h[d, 0, k] - imaginary[k] * h[d, 1, k]
                product[c, 1, k] += real[k] * h[d, 1, k] + imaginary[k] * h[d, 0, k]
            for k in range(h.shape[2]):
                product[d, 0, k] += real[k] * h[c, 0, k] + imaginary[k] * h[c, 1, k]
                product[d, 1, k] += real[k] * h[c, 1, k] - imaginary[k] * h[c, 0, k]
    return product
