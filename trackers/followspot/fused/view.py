"""One square of the picture around a pose, as the filter's features."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from followspot.box import Box
from followspot.features.gradients import CELL_PX, GRADIENT_CHANNELS, gradient_cells
from followspot.features.patches import FeatureMap
from followspot.fused.colour import colour_bins, histograms
from followspot.fused.fourier import GRID, transform
from followspot.fused.pose import Pose
from followspot.jit import kernel
from followspot.picture import Picture

CHANNELS = 16
VIEW_PX = GRID * CELL_PX
_SURROUNDINGS_SAMPLES = 12
_FROM_RIM = np.minimum(np.arange(GRID) + 0.5, GRID - 0.5 - np.arange(GRID))
_TAPER = np.sin(np.pi / 2 * np.minimum(_FROM_RIM / 8, 1)) ** 2
_WINDOW = np.outer(_TAPER, _TAPER).astype(np.float32)
# The weight of brightness, of the two chromas and of the colour likelihood, beside gradients.
_COLOUR_GAINS = np.array((0.05, 0.1, 0.1, 0.5), np.float32)


@dataclass
class View:
    """Features on a grid of GRID × GRID cells.

    Attributes:
        pose: the target's size and angle, at the view's middle.
        pixels: BGR, VIEW_PX wide.
        bins: colour bins, at two samples for each cell.
        likelihood: the colour model's answer for `bins`.
        cells: features, float32 (CHANNELS, GRID, GRID).
    """

    pose: Pose
    target_cells_wh: tuple[float, float]
    pixels: np.ndarray
    grey: np.ndarray
    bins: np.ndarray
    likelihood: np.ndarray
    cells: np.ndarray
    spectrum: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.spectrum = transform(GRID, GRID).forward(self.cells)

    @property
    def extent(self) -> Pose:
        return reach(self.pose, self.target_cells_wh)

    def place(self, pose: Pose) -> tuple[float, float, float, float]:
        """A pose in cells: its centre from the view's middle, its width and its height."""
        cells_w, cells_h = self.target_cells_wh
        along_w, along_h = self.pose.offset_to(pose)
        w, h = pose.w / self.pose.w, pose.h / self.pose.h
        return along_w * cells_w, along_h * cells_h, w * cells_w, h * cells_h

    def remoteness(self, pose: Pose) -> float:
        """How far a pose's centre is from the view's middle, where 1 is its rim."""
        x, y, _, _ = self.place(pose)
        return max(abs(x), abs(y)) / (GRID / 2)

    def colour_counts(self, pose: Pose) -> np.ndarray:
        """The histograms of a pose and of its surroundings."""
        x, y, w, h = self.place(pose)
        return histograms(self.bins, GRID + 2 * x, GRID + 2 * y, w, h, _SURROUNDINGS_SAMPLES)

    def resample(self, poses: list[Pose], side: int) -> np.ndarray:
        """The features under each pose, float32 (poses, side, side, CHANNELS)."""
        return self.feature_map.views(np.array([self.place(pose) for pose in poses]), side)

    @cached_property
    def feature_map(self) -> FeatureMap:
        return FeatureMap(self.cells.transpose(1, 2, 0).copy(), Box.around(0, 0, GRID, GRID))


def reach(pose: Pose, target_cells_wh: tuple[float, float]) -> Pose:
    """What a look around `pose` reads."""
    cells_w, cells_h = target_cells_wh
    return Pose(pose.x, pose.y, pose.w * GRID / cells_w, pose.h * GRID / cells_h, pose.angle_rad)


def look(
    picture: Picture,
    pose: Pose,
    target_cells_wh: tuple[float, float],
    likelihood_of_bin: np.ndarray,
) -> View:
    area = reach(pose, target_cells_wh).area()
    pixels = picture.crop(area, (VIEW_PX, VIEW_PX), pose.angle_rad, rough=True)
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    halved = cv2.resize(pixels, (2 * GRID, 2 * GRID), interpolation=cv2.INTER_AREA)
    ycrcb = cv2.cvtColor(halved, cv2.COLOR_BGR2YCrCb)
    bins = colour_bins(ycrcb)
    likelihood = likelihood_of_bin.take(bins)
    cells = _stack(gradient_cells(grey), ycrcb, likelihood, _WINDOW, _COLOUR_GAINS)
    return View(pose, target_cells_wh, pixels, grey, bins, likelihood, cells)


@kernel("f4[:, :, ::1](f4[:, :, ::1], u1[:, :, ::1], f4[:, ::1], f4[:, ::1], f4[::1])")
def _stack(
    gradients: np.ndarray,
    ycrcb: np.ndarray,
    likelihood: np.ndarray,
    window: np.ndarray,
    colour_gains: np.ndarray,
) -> np.ndarray:
    """All channels with their means removed, colours scaled by their spread, and tapered."""
    cells = np.zeros((CHANNELS, GRID, GRID), np.float32)
    quarter = np.float32(0.25)
    for y in range(2 * GRID):
        for x in range(GRID):
            for plane in range(3):
                pair = np.float32(ycrcb[y, 2 * x, plane]) + np.float32(ycrcb[y, 2 * x + 1, plane])
                cells[GRADIENT_CHANNELS + plane, y >> 1, x] += quarter * pair
            pair = likelihood[y, 2 * x] + likelihood[y, 2 * x + 1]
            cells[CHANNELS - 1, y >> 1, x] += quarter * pair
    for channel in range(CHANNELS):
        colour = channel - GRADIENT_CHANNELS
        source = gradients[channel] if colour < 0 else cells[channel]
        total, squares = np.float32(0), np.float32(0)
        for y in range(GRID):
            for x in range(GRID):
                total += source[y, x]
                squares += source[y, x] * source[y, x]
        mean = total / np.float32(GRID * GRID)
        gain = np.float32(1) if colour < 0 else colour_gains[colour]
        if 0 <= colour < 3:
            variance = max(squares / np.float32(GRID * GRID) - mean * mean, np.float32(0))
            gain /= np.sqrt(variance) + np.float32(6)
        for y in range(GRID):
            for x in range(GRID):
                cells[channel, y, x] = (source[y, x] - mean) * gain * window[y, x]
    return cells
