"""Maps around a box of what is known of each pixel: its colour, whose that is, and how it moved.

They look much the same for any object, so a hundred clips are enough to fit a network to them.
"""

import cv2
import numpy as np

from followspot.box import Box
from followspot.fused.colour import ColourModel, colour_bins
from followspot.fused.pose import Pose
from followspot.fused.propose.motion import LastView, Movement
from followspot.fused.view import VIEW_PX, View
from followspot.jit import kernel

MAP_PX, SPAN = 48, 2.0
MAPS, APPEARANCE_MAPS = 8, 4
"""The first few do not depend on the last frame, so any two frames can be compared by them."""
_LIMIT = np.float32(1.9)
_f32 = np.float32


def cut_crop(
    view: View, last: LastView, movement: Movement, area: Box, side_px: int, size_wh: tuple
) -> np.ndarray:
    """uint8 (2, side, side, 3). First YCrCb. Then the difference from the last frame if a pixel
    moved with the camera, the same with the target, and whether it is inside the picture."""
    to_picture, to_last = Pose.of(area).from_pixels(side_px), last.extent.to_pixels(VIEW_PX)

    def warp(pixels: np.ndarray, from_picture: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        # Short coefficients make the sums exact, however OpenCV divides the rows among threads.
        matrix = np.ldexp(np.rint(np.ldexp((from_picture @ to_picture)[:2], 20)), -20)
        return cv2.warpAffine(pixels, matrix, (side_px, side_px), None, flags, cv2.BORDER_REPLICATE)

    crop = np.empty((2, side_px, side_px, 3), np.uint8)
    pixels = warp(view.pixels, view.extent.to_pixels(VIEW_PX))
    cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb, crop[0])
    with_camera = warp(last.pixels, to_last @ movement.camera.backwards())
    with_target = warp(last.pixels, to_last @ movement.target.backwards())
    contrast = cv2.meanStdDev(view.grey[40:-40, 40:-40])[1].item() + 6
    _differences(pixels, with_camera, with_target, contrast, to_picture, *size_wh, crop[1])
    return crop


def evidence_maps(crop: np.ndarray, colour: ColourModel) -> np.ndarray:
    """float32 (MAP_PX, MAP_PX, MAPS), within ±2, of a crop of `SPAN` times a box."""
    return _stack(*crop, colour_bins(crop[0]), colour.first_likelihood, colour.likelihood)


_PIXELS = "u1[:, :, ::1]"


@kernel(f"void({f'{_PIXELS}, ' * 3}f4, f8[:, ::1], f8, f8, {_PIXELS})")
def _differences(
    pixels: np.ndarray,
    with_camera: np.ndarray,
    with_target: np.ndarray,
    contrast: float,
    to_picture: np.ndarray,
    width: float,
    height: float,
    out: np.ndarray,
) -> None:
    for y in range(len(pixels)):
        row_inside = 0 <= to_picture[1, 1] * y + to_picture[1, 2] <= height
        for x in range(len(pixels)):
            off_camera = off_target = _f32(0)
            for plane in range(3):
                level = _f32(pixels[y, x, plane])
                off_camera += abs(level - _f32(with_camera[y, x, plane]))
                off_target += abs(level - _f32(with_target[y, x, plane]))
            out[y, x, 0] = _f32(255) * off_camera / (off_camera + contrast)
            out[y, x, 1] = _f32(255) * off_target / (off_target + contrast)
            inside = row_inside and 0 <= to_picture[0, 0] * x + to_picture[0, 2] <= width
            out[y, x, 2] = 255 if inside else 0


@kernel(f"f4[:, :, ::1]({_PIXELS}, {_PIXELS}, u2[:, ::1], f4[::1], f4[::1])")
def _stack(
    ycrcb: np.ndarray,
    differences: np.ndarray,
    bins: np.ndarray,
    first_likelihood: np.ndarray,
    likelihood: np.ndarray,
) -> np.ndarray:
    """Colours are counted from those in the middle, and scaled by the crop's contrast."""
    maps = np.zeros((MAP_PX, MAP_PX, MAPS), _f32)
    middle, total, squares = np.zeros(3, _f32), _f32(0), _f32(0)
    for y in range(MAP_PX):
        for x in range(MAP_PX):
            total += _f32(ycrcb[y, x, 0])
            squares += _f32(ycrcb[y, x, 0]) * _f32(ycrcb[y, x, 0])
    for y in range(MAP_PX // 3, 2 * MAP_PX // 3):
        for x in range(MAP_PX // 3, 2 * MAP_PX // 3):
            for plane in range(3):
                middle[plane] += _f32(ycrcb[y, x, plane]) * _f32(1 / (MAP_PX // 3) ** 2)
    deviation = _f32(np.sqrt(abs(squares / MAP_PX**2 - (total / MAP_PX**2) ** 2)) + 6)
    luma_gain, chroma_gain = _f32(0.6) / deviation, _f32(1) / (_f32(10) + _f32(0.2) * deviation)
    for y in range(MAP_PX):
        for x in range(MAP_PX):
            if differences[y, x, 2] < 128:
                continue
            for plane in range(3):
                gain = chroma_gain if plane else luma_gain
                colour = (_f32(ycrcb[y, x, plane]) - middle[plane]) * gain
                maps[y, x, plane] = min(max(colour, -_LIMIT), _LIMIT)
            maps[y, x, 3] = _f32(2) * first_likelihood[bins[y, x]] - _f32(1)
            maps[y, x, 4] = _f32(2) * likelihood[bins[y, x]] - _f32(1)
            maps[y, x, 5] = _LIMIT / _f32(255) * _f32(differences[y, x, 0])
            maps[y, x, 6] = _LIMIT / _f32(255) * _f32(differences[y, x, 1])
            maps[y, x, 7] = 1
    return maps
