"""Checks a payload's size from its header, and decodes it no further than is asked."""

import math
import struct
from typing import cast

import numpy as np

from followspot import Frame, FrameError, Region
from followspot_protocol import Encoding, ErrorCode, FrameHeader, ProtocolError, Window
from followspot_protocol.images import JPEG_SIGNATURE, DamagedImageError, decode_file
from followspot_service.decoding.jpeg import Jpeg, Part, Pixels, Plan

_SMALL_PIXELS = 160_000
"""Up to here a partial decode saves next to nothing."""
_PLAIN_BYTES_A_PIXEL = 4
WORST_BYTES_A_PIXEL = 12
"""A progressive JPEG's coefficients, its pixels and a turned copy; or 16 bits, twice."""
# For each first chunk: the width's offset, its bits, the bits until the height, and what 0 means.
_WEBP_SIZE_FIELDS = {b"VP8 ": (26, 14, 16, 0), b"VP8L": (21, 14, 14, 1), b"VP8X": (24, 24, 24, 1)}


class Payload:
    """Made from the header alone, so that memory can be set aside before `decode`.

    Each of `needs` is a region, or None for all of the payload. They refer to a picture of
    `needs_size_wh`; one of another size is decoded whole.
    """

    def __init__(
        self,
        header: FrameHeader,
        data: memoryview,
        needs: list[Region | None],
        needs_size_wh: tuple[int, int] | None,
        max_pixels: int,
    ) -> None:
        self._header, self._data, self._max_pixels = header, data, max_pixels
        self._is_file = header.encoding is Encoding.IMAGE
        self._jpeg = jpeg = Jpeg(data) if self._is_file and data[:3] == JPEG_SIGNATURE else None
        self._size_wh = jpeg.head.size_wh if jpeg else _declared_size(header, data)
        check_size(self._size_wh, max_pixels)
        self._pixels = math.prod(self._size_wh)
        in_parts = self._size_wh == needs_size_wh and self._pixels > _SMALL_PIXELS
        self._plans: list[Plan | None] = [None] * len(needs)
        if jpeg and in_parts and not header.window:
            self._plans = jpeg.plan(needs)

    @property
    def decoding_bytes(self) -> int:
        """At most. Any part may turn out to need a whole decode."""
        if not self._jpeg:
            return self._is_file * WORST_BYTES_A_PIXEL * self._pixels
        whole = (
            _PLAIN_BYTES_A_PIXEL if self._jpeg.head.is_plain else WORST_BYTES_A_PIXEL
        ) * self._pixels
        return whole + 3 * sum(map(self._jpeg.pixels_in, filter(None, set(self._plans))))

    def decode(self) -> tuple[tuple[int, int], list[Frame]]:
        """The full picture's size, and a frame that covers each need.

        What one need gets never depends on the others, so no target affects another's results.
        """
        header, jpeg = self._header, self._jpeg

        def framed(pixels: Pixels, window: Window | None) -> Frame:
            origin_xy, scale, full_size_wh = window or ((0, 0), 1.0, None)
            return Frame(
                cast(np.ndarray, pixels), header.timestamp_s, origin_xy, scale, full_size_wh
            )

        parts = jpeg.decode_parts(self._plans) if jpeg else [None] * len(self._plans)
        if parts and all(parts):
            return self._size_wh, [framed(*part) for part in parts if part]
        pixels = _decode_file(self._data, jpeg) if self._is_file else _raw(header, self._data)
        if header.window:
            _check_window(header.window, pixels, self._max_pixels)
        whole = framed(pixels, header.window)
        return whole.size_wh, [framed(*part) if part else whole for part in parts]


def deferred_seconds(frames: list[Frame]) -> float:
    """The time that has gone into decoding them since, as their pixels were read."""
    shown: list[Pixels] = [frame.pixels for frame in frames]
    return sum(part.spent_s for part in {one for one in shown if isinstance(one, Part)})


def _declared_size(header: FrameHeader, payload: memoryview) -> tuple[int, int]:
    if header.encoding.is_video:
        raise FrameError("an access unit cannot stand alone: give an image or raw pixels")
    if header.encoding is not Encoding.IMAGE:
        return header.size_wh
    if payload[:16] == b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" and len(payload) >= 24:
        return struct.unpack_from(">II", payload, 16)
    if payload[:4] == b"RIFF" and payload[8:12] == b"WEBP":
        return _webp_size(payload)
    if not payload:
        raise FrameError("the frame is empty")
    raise FrameError("the frame is not a JPEG, PNG or WebP image, or raw pixels behind a header")


def _webp_size(payload: memoryview) -> tuple[int, int]:
    """RFC 9649. Pillow would set aside the whole canvas before it told the size."""
    if len(payload) < 30 or (kind := bytes(payload[12:16])) not in _WEBP_SIZE_FIELDS:
        raise FrameError("the WebP image is damaged or cut short")
    offset, bits, stride, least = _WEBP_SIZE_FIELDS[kind]
    fields, mask = int.from_bytes(payload[offset : offset + 6], "little"), (1 << bits) - 1
    return (fields & mask) + least, (fields >> stride & mask) + least


def check_size(size_wh: tuple[int, int], max_pixels: int) -> None:
    width, height = size_wh
    if width * height > max_pixels:
        raise ProtocolError(
            ErrorCode.TOO_LARGE,
            f"the frame is {width}×{height}, and frames are limited to {max_pixels:,} pixels",
        )
    if not width * height:
        raise FrameError(f"the frame is empty: it declares {width}×{height} pixels")


def _check_window(window: Window, pixels: np.ndarray, max_pixels: int) -> None:
    check_size(window.full_size_wh, max_pixels)
    sides = zip(window.origin_xy, pixels.shape[1::-1], window.full_size_wh, strict=True)
    if any(start + (length - 1) / window.scale > full for start, length, full in sides):
        raise FrameError("the window reaches outside the full picture: check its corner and scale")


def _decode_file(payload: memoryview, jpeg: Jpeg | None) -> np.ndarray:
    if jpeg:
        jpeg.check_restarts()
    try:
        return decode_file(payload, rotated=bool(jpeg and jpeg.head.is_rotated))
    except DamagedImageError:
        raise FrameError("the image is damaged or cut short") from None


def _raw(header: FrameHeader, payload: memoryview) -> np.ndarray:
    (width, height), encoding = header.size_wh, header.encoding
    expected = width * height * encoding.channels * encoding.bytes_per_channel
    if len(payload) != expected:
        raise FrameError(
            f"{width}×{height} {encoding.name} pixels take {expected} bytes, not {len(payload)}"
        )
    pixels = np.frombuffer(payload, f"<u{encoding.bytes_per_channel}")
    return pixels.reshape(height, width, *([encoding.channels] if encoding.channels > 1 else []))
