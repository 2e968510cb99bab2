"""FFmpeg's frames as upright pixels."""

import errno
import os
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from followspot_client.errors import SourceError
from followspot_client.sources.base import Display

# One core is left to whatever takes the frames: on two cores, that makes `track` a fifth faster.
THREADS = min(max((os.cpu_count() or 1) - 1, 1), 8)

_DEEP_GREY_FORMATS = ("gray10", "gray12", "gray14", "gray16")
_UNCONVERTED_MATRICES = {
    8: "YCgCo",
    10: "BT.2020 constant-luminance",
    11: "SMPTE 2085",
    12: "chroma-derived",
    13: "chroma-derived",
    14: "ICtCp",
    15: "IPT",
    16: "YCgCo-R",
    17: "YCgCo-R",
}
_RESERVED_MATRIX = 3


def upright_pixels(frame: av.VideoFrame, reformatter: VideoReformatter, name: str) -> np.ndarray:
    """BGR, or 16-bit grey, turned and mirrored as a player shows it. `name` is for messages."""
    layout = "gray16le" if frame.format.name.startswith(_DEEP_GREY_FORMATS) else "bgr24"
    try:
        pixels = reformatter.reformat(
            frame,
            format=layout,
            src_colorspace=Colorspace.DEFAULT if frame.colorspace == _RESERVED_MATRIX else None,
            interpolation="BICUBIC",
            threads=THREADS,
        ).to_ndarray()
    except av.FFmpegError as error:
        if error.errno not in (errno.ENOTSUP, errno.ENOSYS, errno.EINVAL):
            raise
        colours = _UNCONVERTED_MATRICES.get(frame.colorspace, frame.format.name)
        raise SourceError(
            f"{name} has {colours} colours, which cannot be converted: encode it as BT.709"
        ) from None
    transposed, step_x, step_y = _orientation(frame)
    pixels = pixels.swapaxes(0, 1) if transposed else pixels
    return np.ascontiguousarray(pixels[::step_y, ::step_x])


def display_of(frame: av.VideoFrame, stream: av.VideoStream) -> Display:
    stated = stream.sample_aspect_ratio
    aspect = Fraction(stated.numerator, stated.denominator) if stated else Fraction(1)
    transposed, _, _ = _orientation(frame)
    return Display(1 / aspect if transposed else aspect, frame.color_primaries, frame.color_trc)


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether rows become columns, and then the direction of x and of y."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    # A stored (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    along_x, along_y = (c, b) if transposed else (a, d)
    return transposed, -1 if along_x < 0 else 1, -1 if along_y < 0 else 1
