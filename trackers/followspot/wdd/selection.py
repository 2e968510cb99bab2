"""Feature fusion and the pyramid selection. Arrays have a row for each feature."""

import numpy as np


def gaussian_weights(distances: np.ndarray, sigma: float) -> np.ndarray:
    """Eq. 2."""
    return np.exp(-0.5 * np.square(distances / sigma, dtype=np.float64))


def fusion_weights(noise_energies: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Eq. 5: the feature that is noisier than usual counts less. A lone feature counts fully."""
    if len(noise_energies) == 1:
        return np.ones(1)
    ratios = (noise_energies + 1e-6) / (thresholds + 1e-6)
    return 1 - ratios / ratios.sum()


def pyramid_select(weights: np.ndarray, errors: np.ndarray, fusion: np.ndarray, groups: int) -> int:
    """Of the candidates with the `groups` highest weights (eq. 4), the least error (eq. 6)."""
    normalised = weights / np.maximum(weights.max(axis=1, keepdims=True), 1e-300)
    fused = (fusion[:, None] * normalised).sum(axis=0)
    lowest_admitted = np.unique(fused)[-groups:][0]
    return int(np.where(fused >= lowest_admitted, errors.prod(axis=0), np.inf).argmin())
