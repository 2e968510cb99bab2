"""The target's extent from its colours, for objects that change shape faster than templates do."""

import math
from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.fourier import GRID
from followspot.fused.pose import Pose
from followspot.fused.ramp import ramp
from followspot.fused.view import View
from followspot.state import stored, within

_MARGIN = 18
_RATE = 0.18
_TARGET_LIKELIHOOD = 0.62
_UNIT_BOX = Box.around(0, 0, 1, 1)


class _Blob(NamedTuple):
    """Connected pixels in the target's colours.

    Attributes:
        box: in multiples of the pose's sides, from its centre.
        purity: the blob's share of the target-coloured pixels nearby.
    """

    box: Box
    purity: float

    @property
    def correction(self) -> np.ndarray:
        return np.array((*self.box.center_xy, math.log(self.box.w), math.log(self.box.h)))


def _find_blob(view: View, pose: Pose) -> _Blob | None:
    """The target-coloured parts under the pose; None if they run off into the surroundings."""
    x, y, w, h = view.place(pose)
    target = Box.around(GRID + 2 * x, GRID + 2 * y, 2 * w, 2 * h)
    with_margin = Box.around(*target.center_xy, 2 * (w + _MARGIN), 2 * (h + _MARGIN))
    left, top, right, bottom = with_margin.index_xyxy
    nearby = view.likelihood[top:bottom, left:right]
    if not nearby.size:
        return None
    mask = (cv2.GaussianBlur(nearby, (3, 3), 0) > _TARGET_LIKELIHOOD).view(np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    target = target.moved(-left, -top)
    left, top, right, bottom = target.index_xyxy
    under = np.bincount(labels[top:bottom, left:right].ravel(), minlength=count)[1:]
    if not under.any():
        return None
    xs, ys, ws, hs, areas = zip(*stats[1:][under >= 0.15 * under.max()].tolist(), strict=True)
    left, top, right, bottom = min(xs), min(ys), max(map(add, xs, ws)), max(map(add, ys, hs))
    if min(left, top, mask.shape[1] - right, mask.shape[0] - bottom) == 0:
        return None
    center_x, center_y = target.center_xy
    box = Box(left - center_x, top - center_y, right - left, bottom - top)
    return _Blob(box.rescaled(1 / target.w, 1 / target.h), sum(areas) / cv2.countNonZero(mask))


@dataclass
class Outline:
    """Follows the blob, and how far it can be believed.

    Attributes:
        first_fit: the IoU of the first blob and the box that the caller drew.
        first_correction: how they differed, which is mostly how the caller draws boxes.
        match: the filter's, as a running mean.
        steadiness: the running IoU of each blob with the one before.
    """

    first_fit: float = within("first_fit", 0, 2, default=0.0)
    first_correction: np.ndarray = within(
        "first_correction", -10, 10, default_factory=lambda: np.zeros(4)
    )
    last_box: Box = stored("last_box", default=_UNIT_BOX)
    match: float = within("match", 0, 1, default=0.65)
    steadiness: float = within("steadiness", 0, 2, default=0.0)
    purity: float = within("purity", 0, 2, default=0.0)

    def start(self, view: View) -> None:
        if blob := _find_blob(view, view.pose):
            self.first_fit = self.steadiness = blob.box.iou(_UNIT_BOX)
            self.first_correction, self.last_box, self.purity = (
                blob.correction,
                blob.box,
                blob.purity,
            )

    def correction(self, view: View, pose: Pose, match: float) -> np.ndarray:
        """For `Pose.corrected`: small unless the blob is clean and the filter is struggling."""
        suitability = ramp(self.first_fit, 0.5, 0.8)
        if not suitability:
            return np.zeros(4)
        blob = _find_blob(view, pose)
        self.match += 0.1 * (min(match, 1) - self.match)
        self.steadiness += _RATE * ((blob.box.iou(self.last_box) if blob else 0) - self.steadiness)
        self.purity += _RATE * ((blob.purity if blob else 0) - self.purity)
        if not blob:
            return np.zeros(4)
        self.last_box = blob.box
        wanted = blob.correction - 0.9 * self.first_correction
        # A filter that has locked onto a part matches well, but the blob is then much larger.
        need = max(ramp(self.match, 0.55, 0.25), 0.5 * ramp(wanted[2:].sum(), 0.2, 0.9))
        cleanness = ramp(self.steadiness, 0.5, 0.82) * ramp(self.purity, 0.6, 1.1)
        return min(3 * suitability * need * cleanness, 1) * wanted
