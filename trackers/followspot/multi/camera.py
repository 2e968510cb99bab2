"""The camera's motion, measured once a frame for all tracks."""

from dataclasses import dataclass

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.propose.optical_flow import fit_motion, follow_points, pyramid
from followspot.picture import Picture
from followspot.state import stored, zeros

STILL = np.eye(2, 3)

_THUMBNAIL_PX = 160
_ACROSS = np.linspace(0.08, 0.92, 8) * _THUMBNAIL_PX
_POINTS = np.array([(x, y) for y in _ACROSS for x in _ACROSS])
_TOLERANCE_PX = 0.3  # of the thumbnail
_WEIGHT_ON_OBJECT = 0.02
_LEAST_AGREEMENT = 0.25
_TAPER = cv2.createHanningWindow((_THUMBNAIL_PX // 4,) * 2, cv2.CV_32F)


@dataclass
class Camera:
    thumbnail: np.ndarray = zeros("thumbnail", _THUMBNAIL_PX, _THUMBNAIL_PX, dtype=np.uint8)
    has_thumbnail: bool = stored("has_thumbnail", default=False)

    def follow(self, picture: Picture, boxes_xywh: np.ndarray) -> np.ndarray:
        """The 2×3 map from the last frame to this one. What lies in the boxes moves by itself."""
        last, comparable = self.thumbnail, self.has_thumbnail and picture.is_whole
        reduced = picture.crop(Box(0, 0, *picture.size_wh), (_THUMBNAIL_PX,) * 2, rough=True)
        self.thumbnail = cv2.cvtColor(reduced, cv2.COLOR_BGR2GRAY)
        self.has_thumbnail = picture.is_whole
        if not comparable:
            return STILL
        before, after = pyramid(last), pyramid(self.thumbnail)
        coarsest = (levels[2].astype(np.float32) for levels in (before, after))
        pan_xy = 4 * np.array(cv2.phaseCorrelate(*coarsest, _TAPER)[0])  # type: ignore[call-overload]
        ends = np.array((_POINTS, _POINTS + np.nan_to_num(pan_xy)))
        for depth in (1, 0):
            ends = follow_points(before[depth], after[depth], 2**depth, _POINTS, ends)
        pixel_wh = np.divide(picture.size_wh, _THUMBNAIL_PX)
        starts = (_POINTS + 0.5) * pixel_wh
        offsets = starts[:, None] - boxes_xywh[:, :2]
        on_object = ((offsets > 0) & (offsets < boxes_xywh[:, 2:])).all(axis=2).any(axis=1)
        motion = fit_motion(
            starts,
            (ends[0, :, :2] + 0.5) * pixel_wh,
            ends[0, :, 2],
            np.where(on_object, _WEIGHT_ON_OBJECT, 1.0),
            _TOLERANCE_PX * pixel_wh.mean(),
            (0.0, 0.0),
        )
        if motion.agreement < _LEAST_AGREEMENT:
            return STILL
        return np.ascontiguousarray(np.linalg.inv(motion.backwards())[:2])
