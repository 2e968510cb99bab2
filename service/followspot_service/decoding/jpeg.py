"""Decodes only a part of a JPEG.

A JPEG cannot be entered in the middle, but stepping over its Huffman codes is several times
cheaper than decoding them. One such pass finds the blocks; those under a region are then copied
into a small JPEG of their own, which libjpeg-turbo decodes at the scale that is needed.
"""

import math
import struct
from functools import cache, lru_cache

import cv2
import numpy as np

from followspot import FrameError, Region
from followspot_protocol import Window
from followspot_protocol.images import DamagedImageError, decode_jpeg, rotates

_BASELINE, _HUFFMAN, _SCAN, _QUANTISATION, _RESTARTS = 0xC0, 0xC4, 0xDA, 0xDB, 0xDD
_JFIF, _EXIF, _ADOBE = 0xE0, 0xE1, 0xEE
_FRAME_STARTS = frozenset(range(0xC0, 0xD0)) - {_HUFFMAN, 0xC8, 0xCC}
_END = b"\xff\xd9"
_MAX_SEGMENTS = 1000
_MAX_SCANS = 100  # each scan of a progressive JPEG costs a pass over the whole picture
_COPIED_SHARE = 0.5
"""Past this share of the picture, copying blocks out costs more than it saves."""

# Copied blocks get new DC differences, which the file's own tables may have no code for. In
# these tables, the code of each size is that size in four bits.
_PLAIN_DC_TABLES = b"".join(
    bytes([table, 0, 0, 0, 13, *[0] * 12, *range(13)]) for table in range(4)
)

Tiles = tuple[int, int, int, int]
"""Left, top, right and bottom, counted in minimum coded units."""


class Jpeg:
    """A JPEG's segments, up to its first scan.

    Attributes:
        size_wh: as stored, before any EXIF rotation.
    """

    def __init__(self, payload: memoryview) -> None:
        self._data = data = bytes(payload)
        self._segments, self._scan_start = _read_segments(data)
        starts = [marker for marker in self._segments if marker in _FRAME_STARTS]
        self._frame = self._segments[starts[0]][0] if starts else b""
        if len(self._frame) < 9:
            raise FrameError("the JPEG is damaged: it does not declare its size")
        height, width = struct.unpack_from(">HH", self._frame, 1)
        self.size_wh = width, height
        self._scan_end = data.rfind(_END, self._scan_start)
        if self._scan_end < 0:
            raise FrameError("the JPEG is cut short")
        if starts != [_BASELINE] and data.count(b"\xff\xda", self._scan_start) > _MAX_SCANS:
            raise FrameError(f"a JPEG is limited to {_MAX_SCANS} scans")

    def decode_parts(self, needs: list[Region | None]) -> list[tuple[np.ndarray, Window] | None]:
        """Pixels that cover each need, or None where only an ordinary decode will do."""
        if not any(needs) or not self._is_plain():
            return [None] * len(needs)
        plans = [need and self._plan(need) for need in needs]
        rows = max((plan[0][3] for plan in plans if plan and plan[0]), default=0)
        try:
            blocks = self._find_blocks(rows) if rows else None
            parts = {plan: self._decode(*plan, blocks) for plan in set(plans) if plan}
        except (ValueError, DamagedImageError):  # a whole decode is the judge of such a file
            return [None] * len(needs)
        return [parts[plan] if plan else None for plan in plans]

    @property
    def is_rotated(self) -> bool:
        return any(map(rotates, self._segments.get(_EXIF, ())))

    def _is_plain(self) -> bool:
        """Upright, baseline, and with every channel in the one scan."""
        channels, scan = self._frame[5], self._segments[_SCAN][0]
        return (
            len(self._segments.get(_BASELINE, ())) == 1
            and channels in (1, 3)
            and (len(self._frame), len(scan)) == (6 + 3 * channels, 4 + 2 * channels)
            and self._frame[6::3] == scan[1:-3:2]
            and self._frame[7] in ((0x11, 0x21, 0x12, 0x22) if channels == 3 else (0x11,))
            and self._frame[10::3] in (b"", b"\x11\x11")
            and not self.is_rotated
        )

    @property
    def _tile_wh(self) -> tuple[int, int]:
        return 8 * (self._frame[7] >> 4), 8 * (self._frame[7] & 15)

    def _plan(self, need: Region) -> tuple[Tiles | None, int] | None:
        """The tiles to copy out, if that pays, and by how much to reduce them."""
        (width, height), (tile_w, tile_h) = self.size_wh, self._tile_wh
        left, top = max(need.x, 0), max(need.y, 0)
        right, bottom = min(need.x + need.w, width), min(need.y + need.h, height)
        reduction = 2 ** min(math.floor(math.log2(1 / need.scale) + 1e-9), 3)
        area = max(right - left, 0) * max(bottom - top, 0)
        if not 0 < area < _COPIED_SHARE * width * height:
            return (None, reduction) if reduction > 1 else None
        tiles = left // tile_w, top // tile_h, -(-right // tile_w), -(-bottom // tile_h)
        return tiles, reduction

    def _find_blocks(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The scan without its escapes, and the index of the blocks in its first tile rows."""
        from followspot_service.decoding import huffman

        tile_w, tile_h = self._tile_wh
        channels = [0] * (tile_w * tile_h // 64) + [1, 2][: self._frame[5] - 1]
        tables = b"".join(self._segments.get(_HUFFMAN) or _standard_tables())
        selectors = self._segments[_SCAN][0][2:-3:2]
        restarts = int.from_bytes(self._segments.get(_RESTARTS, [b""])[-1][:2])
        scan = np.frombuffer(self._data, np.uint8)[self._scan_start : self._scan_end]
        bits = huffman.unescape(scan)
        columns = -(-self.size_wh[0] // tile_w)
        index = np.empty((rows, columns, len(channels), 3), np.int32)
        steps = _step_tables(tables, selectors)
        if not huffman.index_blocks(bits, steps, np.array(channels), restarts, index):
            raise ValueError("the scan ends early, or holds a code that its tables lack")
        return bits, index

    def _decode(
        self, tiles: Tiles | None, reduction: int, blocks: tuple[np.ndarray, np.ndarray] | None
    ) -> tuple[np.ndarray, Window]:
        data, origin_xy, (width, height) = self._data, (0, 0), self.size_wh
        if tiles and blocks:
            tile_w, tile_h = self._tile_wh
            origin_xy = tiles[0] * tile_w, tiles[1] * tile_h
            width = min(tiles[2] * tile_w, width) - origin_xy[0]
            height = min(tiles[3] * tile_h, height) - origin_xy[1]
            data = self._cut_out(tiles, (width, height), *blocks)
        shape = -(-height // reduction), -(-width // reduction)
        pixels = decode_jpeg(data, grey=self._frame[5] == 1, min_shape=shape)
        if pixels.shape[:2] != shape:
            raise ValueError("the decoder chose another scale")
        return pixels, Window(origin_xy, 1 / reduction, self.size_wh)

    def _cut_out(
        self, tiles: Tiles, size_wh: tuple[int, int], bits: np.ndarray, index: np.ndarray
    ) -> bytes:
        from followspot_service.decoding import huffman

        left, top, right, bottom = tiles
        tile_w, tile_h = self._tile_wh
        scan = huffman.copy_blocks(bits, index[top:bottom, left:right], tile_w * tile_h // 64)
        kept = [
            (marker, body)
            for marker in (_JFIF, _ADOBE, _QUANTISATION)
            for body in self._segments.get(marker, ())
        ]
        segments = [
            *kept,
            *((_HUFFMAN, body) for body in self._segments.get(_HUFFMAN) or _standard_tables()),
            (_HUFFMAN, _PLAIN_DC_TABLES),
            (_BASELINE, self._frame[:1] + struct.pack(">HH", *size_wh[::-1]) + self._frame[5:]),
            (_SCAN, self._segments[_SCAN][0]),
        ]
        head = [struct.pack(">BBH", 255, marker, len(body) + 2) + body for marker, body in segments]
        return b"".join((b"\xff\xd8", *head, scan.data, _END))


def _read_segments(data: bytes) -> tuple[dict[int, list[bytes]], int]:
    """The bodies under each marker, and where the first scan's data starts."""
    segments: dict[int, list[bytes]] = {}
    position = 2
    for _ in range(_MAX_SEGMENTS):
        position = data.find(b"\xff", position)
        if not 0 <= position <= len(data) - 4:
            break
        marker, length = struct.unpack_from(">BH", data, position + 1)
        if marker in (0, 1, 0xFF) or 0xD0 <= marker <= 0xD9:  # padding, or no body
            position += 1
            continue
        segments.setdefault(marker, []).append(data[position + 4 : position + 2 + length])
        position += 2 + length
        if marker == _SCAN:
            return segments, position
    raise FrameError("the JPEG is cut short")


@cache
def _standard_tables() -> list[bytes]:
    """Webcams leave out the tables of the standard's annex K, which libjpeg writes by default."""
    sample = cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1].tobytes()
    return _read_segments(sample)[0][_HUFFMAN]


@lru_cache(maxsize=32)
def _step_tables(tables: bytes, selectors: bytes) -> np.ndarray:
    """The DC and the AC look-up table of each channel. A camera's are the same in every frame."""
    from followspot_service.decoding import huffman

    defined = {}
    position = 0
    while position + 17 <= len(tables):
        end = position + 17 + sum(tables[position + 1 : position + 17])
        defined[tables[position]] = np.frombuffer(tables[position + 1 : end], np.uint8)
        position = end
    names = [name for selector in selectors for name in (selector >> 4, 16 + (selector & 15))]
    if position != len(tables) or not defined.keys() >= set(names):
        raise ValueError("a Huffman table is missing or cut short")
    steps = np.zeros((len(names), huffman.TABLE_SIZE), np.uint16)
    for row, name in zip(steps, names, strict=True):
        huffman.fill_table(defined[name], name >= 16, row)
    return steps
