"""Image files as pixels, the same at both ends. The caller has checked the declared size."""

import struct
from contextlib import suppress

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

JPEG_SIGNATURE = b"\xff\xd8\xff"


class DamagedImageError(Exception):
    """The file is cut short, or cannot be decoded."""


def decode_file(data: bytes | memoryview, *, rotated: bool) -> np.ndarray:
    """Upright grey or BGR pixels at the file's own depth, as OpenCV gives them.

    `rotated` is for a JPEG: see `rotates`.
    """
    if data[:3] == JPEG_SIGNATURE:
        with suppress(ValueError, KeyError):  # OpenCV is the judge of an unusual file
            colours = simplejpeg.decode_jpeg_header(data, strict=False)[2]
            if not rotated and colours in ("Gray", "YCbCr", "RGB"):
                return decode_jpeg(data, grey=colours == "Gray")  # in half of OpenCV's time
            decode_jpeg(data, grey=False, min_shape=(1, 1))  # OpenCV would fill a gap with grey
    with suppress(cv2.error):
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is not None:
            return pixels
    raise DamagedImageError


def decode_jpeg(
    data: bytes | memoryview, *, grey: bool, min_shape: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """The pixels as stored, reduced as far as `min_shape` allows.

    Raises `ValueError` if the file is irregular. Unless it is strict, simplejpeg takes a fault that
    follows a warning for a warning too, and gives memory that was never written.
    """
    scale = {"min_height": min_shape[0], "min_width": min_shape[1]}
    try:
        pixels = simplejpeg.decode_jpeg(data, "GRAY" if grey else "BGR", **scale, strict=True)
    except ValueError as warning:
        # A camera that loses the rest of a frame may still end it properly, and libjpeg only warns.
        if "premature end" in str(warning).lower():
            raise DamagedImageError from None
        raise
    return pixels[..., 0] if grey else pixels


def rotates(segment: bytes) -> bool:
    """Whether a JPEG's APP1 segment holds an EXIF tag that turns or mirrors the picture."""
    if not segment.startswith(b"Exif"):
        return False
    try:
        exif = Image.Exif()
        exif.load(segment)
        return exif.get(ExifTags.Base.Orientation, 1) != 1
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return True  # OpenCV decides what a damaged tag means
