"""Which colours belong to the target, and which to its surroundings."""

from dataclasses import dataclass

import numpy as np

from followspot.jit import kernel
from followspot.state import within

BINS = 16**3
# The first box is the only one known to hold all of the target and little else.
_FIRST_FRAME_SHARE = 0.45
_PRIOR, _UNSEEN_LIKELIHOOD = 1e-3, 0.3


@kernel("uint16[:, ::1](uint8[:, :, ::1])")
def colour_bins(ycrcb: np.ndarray) -> np.ndarray:
    """16 levels of luma, and 16 of each chroma over the middle half of its range."""
    rows, columns, _ = ycrcb.shape
    bins = np.empty((rows, columns), np.uint16)
    for y in range(rows):
        for x in range(columns):
            red = min(max(int(ycrcb[y, x, 1]) - 60, 0), 127) >> 3
            blue = min(max(int(ycrcb[y, x, 2]) - 60, 0), 127) >> 3
            bins[y, x] = (ycrcb[y, x, 0] >> 4) << 8 | red << 4 | blue
    return bins


@kernel("float32[:, ::1](uint16[:, ::1], float32, float32, float32, float32, float32)")
def histograms(
    bins: np.ndarray, center_x: float, center_y: float, half_w: float, half_h: float, margin: float
) -> np.ndarray:
    """Normalised counts, (2, BINS), of a box weighted to its middle, and of a band around it."""
    counts = np.zeros((2, BINS), np.float32)
    inside, outside = np.float32(1e-6), np.float32(1e-6)
    rows, columns = bins.shape
    for y in range(
        max(int(center_y - half_h - margin), 0), min(int(center_y + half_h + margin) + 1, rows)
    ):
        v = (y + 0.5 - center_y) / half_h
        for x in range(
            max(int(center_x - half_w - margin), 0),
            min(int(center_x + half_w + margin) + 1, columns),
        ):
            u = (x + 0.5 - center_x) / half_w
            if max(abs(u), abs(v)) > 1:
                counts[1, bins[y, x]] += 1
                outside += np.float32(1)
            else:
                weight = np.float32(max(1 - u * u - v * v, 0))
                counts[0, bins[y, x]] += weight
                inside += weight
    for index in range(BINS):
        counts[0, index] /= inside
        counts[1, index] /= outside
    return counts


@dataclass
class ColourModel:
    """Two histograms over YCrCb.

    Attributes:
        counts: the target's histogram and the surroundings'.
        first: the target's on the first frame.
        likelihood: for each bin, the chance that such a pixel is the target's.
        first_likelihood: the same by the first frame alone.
    """

    counts: np.ndarray = within(
        "counts", 0, 2, default_factory=lambda: np.zeros((2, BINS), np.float32)
    )
    first: np.ndarray = within("first", 0, 2, default_factory=lambda: np.zeros(BINS, np.float32))
    likelihood: np.ndarray = within(
        "likelihood", 0, 1, default_factory=lambda: np.zeros(BINS, np.float32)
    )
    first_likelihood: np.ndarray = within(
        "first_likelihood", 0, 1, default_factory=lambda: np.zeros(BINS, np.float32)
    )

    def start(self, counts: np.ndarray) -> None:
        self.first = counts[0].copy()
        self.learn(counts, 1)
        self.first_likelihood = self.likelihood.copy()

    def learn(self, counts: np.ndarray, rate: float) -> None:
        # The floor keeps unseen colours from decaying into denormal numbers, which are slow.
        self.counts += np.float32(rate) * (counts + np.float32(1e-12) - self.counts)
        target, surroundings = self.counts
        target = target + _FIRST_FRAME_SHARE * (self.first - target)
        self.likelihood = (target + _UNSEEN_LIKELIHOOD * _PRIOR) / (target + surroundings + _PRIOR)
