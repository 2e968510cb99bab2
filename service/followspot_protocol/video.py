"""Video as pixels, the same at both ends. The caller has checked the declared size."""

import errno
from typing import cast

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from followspot_protocol.annexb import VideoError
from followspot_protocol.header import Encoding

CODECS = {Encoding.H264: "h264", Encoding.H265: "hevc"}
"""FFmpeg's names."""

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


class UnitDecoder:
    """Gives each access unit's own picture at once, and refuses a stream that cannot."""

    def __init__(self, encoding: Encoding) -> None:
        self._codec = cast(av.VideoCodecContext, av.CodecContext.create(CODECS[encoding], "r"))
        self._codec.thread_count = 1
        self._codec.options = {"err_detect": "explode"}  # and not a picture with patches in it

    def decode(self, data: bytes | memoryview) -> av.VideoFrame | None:
        """None while a stream without whole key frames builds up its first picture."""
        packet = av.Packet(len(data))  # with the padding that FFmpeg may read
        packet.update(cast(bytes, data))
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            raise VideoError("it is damaged, or an earlier one was lost") from None
        if self._codec.reorder_depth:
            raise VideoError(
                "the stream reorders its frames, so they cannot be answered one by one: "
                "encode it without B-frames, or send pictures"
            )
        if any(frame.is_corrupt for frame in frames):
            raise VideoError("it is damaged")
        return frames[-1] if frames else None


def upright_pixels(
    frame: av.VideoFrame, reformatter: VideoReformatter, threads: int = 1
) -> np.ndarray:
    """BGR, or 16-bit grey, turned and mirrored as a player shows it."""
    layout = "gray16le" if frame.format.name.startswith(_DEEP_GREY_FORMATS) else "bgr24"
    try:
        pixels = reformatter.reformat(
            frame,
            format=layout,
            src_colorspace=Colorspace.DEFAULT if frame.colorspace == _RESERVED_MATRIX else None,
            interpolation="BICUBIC",
            threads=threads,
        ).to_ndarray()
    except av.FFmpegError as error:
        if error.errno not in (errno.ENOTSUP, errno.ENOSYS, errno.EINVAL):
            raise
        colours = _UNCONVERTED_MATRICES.get(frame.colorspace, frame.format.name)
        raise VideoError(
            f"it has {colours} colours, which cannot be converted: encode it as BT.709"
        ) from None
    transposed, step_x, step_y = orientation(frame)
    pixels = pixels.swapaxes(0, 1) if transposed else pixels
    return np.ascontiguousarray(pixels[::step_y, ::step_x])


def orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether rows become columns, and then the direction of x and of y."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    # A stored (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    along_x, along_y = (c, b) if transposed else (a, d)
    return transposed, -1 if along_x < 0 else 1, -1 if along_y < 0 else 1
