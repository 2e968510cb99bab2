"""Image files to pixels and back."""

import struct
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from followspot_client.errors import BadFrameError
from followspot_protocol.images import DamagedImageError, decode_file, rotates

MAX_PIXELS = 8192 * 8192
# What Pillow raises for a damaged file.
PILLOW_ERRORS = (
    OSError,
    ValueError,
    TypeError,
    KeyError,
    SyntaxError,
    struct.error,
    Image.DecompressionBombError,
)


def decode_image(encoded: bytes, name: str = "the frame") -> np.ndarray:
    """Upright grey or BGR pixels at the file's own depth."""
    try:
        image = Image.open(BytesIO(encoded))
    except Image.DecompressionBombError:
        image = None
    except (OSError, ValueError):
        raise BadFrameError(f"{name} is {'not an image' if encoded else 'empty'}") from None
    if image is None or image.width * image.height > MAX_PIXELS:
        raise BadFrameError(f"{name} declares more than {MAX_PIXELS:,} pixels")
    try:
        pixels = decode_file(encoded, rotated=rotates(image.info.get("exif", b"")))
    except DamagedImageError:
        raise BadFrameError(f"{name} is cut short or damaged") from None
    return _of_usable_depth(pixels, name)


def page_pixels(image: Image.Image, page: int, name: str) -> np.ndarray:
    """Upright grey or BGR pixels of one page. Pillow gives colour in 8 bits."""
    try:
        image.seek(page)
        if image.width * image.height > MAX_PIXELS:
            raise BadFrameError(f"{name} declares more than {MAX_PIXELS:,} pixels")
        if image.mode.partition(";")[0] not in ("L", "I", "F"):
            return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
        pixels = np.asarray(image)
    except (*PILLOW_ERRORS, EOFError):
        raise BadFrameError(f"{name} is cut short or damaged") from None
    return _of_usable_depth(pixels.astype(pixels.dtype.newbyteorder("=")), name)


def _of_usable_depth(pixels: np.ndarray, name: str) -> np.ndarray:
    if pixels.dtype not in (np.uint8, np.uint16):
        raise BadFrameError(f"{name} holds {pixels.dtype} values: save it with 8 or 16 bits")
    return pixels


def to_display(pixels: np.ndarray) -> np.ndarray:
    """A new 8-bit BGR copy for people to look at, with 16-bit contrast stretched."""
    if pixels.dtype == np.uint16:
        low, high = np.percentile(pixels[::4, ::4], (0.1, 99.9)).tolist()
        gain = 255 / max(high - low, 1.0)
        pixels = cv2.addWeighted(pixels, gain, pixels, 0, -gain * low, dtype=cv2.CV_8U)
    if pixels.shape[2:] in ((), (1,)):
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    return pixels[..., :3].copy()


def to_jpeg(pixels: np.ndarray, quality: int = 95) -> bytes:
    """A file for people to look at, or for a detector to learn from."""
    _, encoded = cv2.imencode(".jpg", to_display(pixels), (cv2.IMWRITE_JPEG_QUALITY, quality))
    return encoded.tobytes()
