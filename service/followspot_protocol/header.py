"""The optional header of a binary message."""

import math
import struct
from enum import IntEnum
from typing import NamedTuple

from followspot_protocol.errors import ErrorCode, ProtocolError

MAX_FRAME_NUMBER = 2**52  # JavaScript still counts exactly here

_MAGIC = b"FSFR"
_VERSION = 1
_LAYOUT = struct.Struct("<4sBBHQdHHHHHHd")
_HAS_NUMBER, _HAS_TIMESTAMP, _HAS_WINDOW = 1, 2, 4

HEADER_BYTES = _LAYOUT.size


class Encoding(IntEnum):
    """What follows the header: an image file, rows of little-endian pixels, or an access unit."""

    IMAGE = 0
    GREY8 = 1
    BGR8 = 2
    BGRA8 = 3
    GREY16 = 4
    BGR16 = 5
    BGRA16 = 6
    H264 = 7
    H265 = 8

    @classmethod
    def of_raw(cls, channels: int, bytes_per_channel: int) -> "Encoding":
        return cls((1, 3, 4).index(channels) + (1, 4)[bytes_per_channel - 1])

    @property
    def is_video(self) -> bool:
        return self >= Encoding.H264

    @property
    def channels(self) -> int:
        return (0, 1, 3, 4, 1, 3, 4, 0, 0)[self]

    @property
    def bytes_per_channel(self) -> int:
        return (0, 1, 1, 1, 2, 2, 2, 0, 0)[self]


class Window(NamedTuple):
    """Where a payload lies in the full picture.

    Attributes:
        origin_xy: its top-left corner, in pixels of the full picture.
        scale: payload pixels for each pixel of the full picture.
        full_size_wh: the full picture's size.
    """

    origin_xy: tuple[int, int]
    scale: float
    full_size_wh: tuple[int, int]


class FrameHeader(NamedTuple):
    """A message is `FrameHeader(...).pack() + payload`. Only raw pixels need `size_wh`."""

    frame: int | None = None
    timestamp_s: float | None = None
    encoding: Encoding = Encoding.IMAGE
    size_wh: tuple[int, int] = (0, 0)
    window: Window | None = None

    def pack(self) -> bytes:
        flags = (
            _HAS_NUMBER * (self.frame is not None)
            | _HAS_TIMESTAMP * (self.timestamp_s is not None)
            | _HAS_WINDOW * (self.window is not None)
        )
        origin_xy, scale, full_size_wh = self.window or ((0, 0), 0.0, (0, 0))
        identity = _MAGIC, _VERSION, self.encoding, flags, self.frame or 0, self.timestamp_s or 0.0
        try:
            return _LAYOUT.pack(*identity, *self.size_wh, *origin_xy, *full_size_wh, scale)
        except struct.error as error:
            raise _bad(f"a field does not fit the frame header: {error}") from None


class HeaderError(ProtocolError):
    """`frame` is the number that the faulty header carried, if that much could be read."""

    frame: int | None = None


_BARE = FrameHeader()


def split_frame(message: bytes | memoryview) -> tuple[FrameHeader, memoryview]:
    """A binary message's header, which is empty for a bare image, and its payload."""
    if message[:4] != _MAGIC:
        return _BARE, memoryview(message)
    if len(message) < HEADER_BYTES:
        raise _bad(f"the frame header is cut short: it takes {HEADER_BYTES} bytes")
    _, version, encoding, flags, number, timestamp_s, *sides, scale = _LAYOUT.unpack_from(message)
    if version != _VERSION:
        raise _bad(f"frame header version {version} is unknown: this server reads {_VERSION}")
    frame = number if flags & _HAS_NUMBER else None
    if frame is not None and frame > MAX_FRAME_NUMBER:
        raise _bad(f"frame numbers are limited to {MAX_FRAME_NUMBER}")
    if flags > _HAS_NUMBER | _HAS_TIMESTAMP | _HAS_WINDOW or encoding > Encoding.H265:
        raise _bad("the frame header has an unknown flag or encoding", frame)
    if flags & _HAS_TIMESTAMP and not math.isfinite(timestamp_s):
        raise _bad("the timestamp must be a finite number of seconds", frame)
    width, height, x, y, full_w, full_h = sides
    if flags & _HAS_WINDOW and not (x < full_w and y < full_h and 0 < scale <= 1):
        raise _bad("a window starts inside the full picture, at a scale from 0 to 1", frame)
    header = FrameHeader(
        frame,
        timestamp_s if flags & _HAS_TIMESTAMP else None,
        Encoding(encoding),
        (width, height),
        Window((x, y), scale, (full_w, full_h)) if flags & _HAS_WINDOW else None,
    )
    return header, memoryview(message)[HEADER_BYTES:]


def _bad(message: str, frame: int | None = None) -> HeaderError:
    error = HeaderError(ErrorCode.BAD_FRAME, message)
    error.frame = frame
    return error
