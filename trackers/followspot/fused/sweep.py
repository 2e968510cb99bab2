"""Where in the whole picture to look next."""

from dataclasses import dataclass

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.colour import colour_bins
from followspot.fused.pose import Pose
from followspot.picture import Picture
from followspot.state import within

_COLUMNS, _ROWS = 64, 48
_X = (np.arange(_COLUMNS, dtype=np.float32) + 0.5) / _COLUMNS
_Y = (np.arange(_ROWS, dtype=np.float32)[:, None] + 0.5) / _ROWS
# Towards a view's rim the target is cut off, so only its middle counts as searched.
_SEARCHED_SHARE = 0.6


@dataclass
class Sweep:
    """Sends looks where the target is likely and nobody has looked lately.

    Attributes:
        neglect: for each part of the picture, the looks taken since one covered it.
    """

    neglect: np.ndarray = within(
        "neglect", 0, 1e6, default_factory=lambda: np.full((_ROWS, _COLUMNS), 30, np.float32)
    )

    def promise(
        self, picture: Picture, likelihoods: np.ndarray, expected: Pose, spread: float
    ) -> np.ndarray:
        """How likely each part is to hold the target, by its colours and its distance."""
        width, height = picture.size_wh
        pixels = picture.crop(Box(0, 0, width, height), (2 * _COLUMNS, 2 * _ROWS), rough=True)
        likelihood = likelihoods.take(colour_bins(cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb)))
        core_wh = (
            max(round(1.4 * expected.w * _COLUMNS / width), 1),
            max(round(1.4 * expected.h * _ROWS / height), 1),
        )
        colour = cv2.resize(
            cv2.blur(likelihood, core_wh), (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA
        )
        x, y = _X * width, _Y * height
        squared = ((x - expected.x) ** 2 + (y - expected.y) ** 2) / (spread * expected.side) ** 2
        left, top, right, bottom = picture.extent.xyxy
        held = ((x > left) & (x < right)) & ((y > top) & (y < bottom))
        return (colour**3 + 0.01) * (1 / (1 + squared) + 0.03) * held

    def next_xy(self, promise: np.ndarray, size_wh: tuple[int, int]) -> tuple[float, float]:
        row, column = divmod(int((self.neglect * promise).argmax()), _COLUMNS)
        return float(_X[column]) * size_wh[0], float(_Y[row, 0]) * size_wh[1]

    def mark(self, reach: Box, size_wh: tuple[int, int]) -> None:
        searched = reach.grown(_SEARCHED_SHARE).rescaled(_COLUMNS / size_wh[0], _ROWS / size_wh[1])
        left, top, right, bottom = searched.index_xyxy
        np.minimum(self.neglect + 1, 1e6, out=self.neglect)
        self.neglect[top : max(bottom, top + 1), left : max(right, left + 1)] = 0
