"""Decodes only a part of a JPEG.

A JPEG cannot be entered in the middle, but stepping over its Huffman codes is several times
cheaper than decoding them. One such pass finds the blocks; those under a region are then copied
into a small JPEG of their own, which libjpeg-turbo decodes at the scale that is needed.
Every pixel equals that of a whole decode, which is also the judge of any irregular file.
"""

import math
import re
import struct
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from followspot import FrameError, Region
from followspot_protocol import Window
from followspot_protocol.images import DamagedImageError, decode_jpeg, rotates

_BASELINE, _HUFFMAN, _SCAN, _RESTARTS, _EXIF = 0xC0, 0xC4, 0xDA, 0xDD, 0xE1
_FRAME_STARTS = frozenset(range(0xC0, 0xD0)) - {_HUFFMAN, 0xC8, 0xCC}
_END = b"\xff\xd9"
_SEGMENT_OR_END = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
_MAX_SEGMENTS = 1000
_MAX_SCANS = 100  # each scan of a progressive JPEG costs a pass over the whole picture
_COPIED_SHARE = 0.5
"""Past this share of the picture, copying blocks out costs more than it saves."""
_RIM_PX = 2
"""Colour is interpolated between blocks, so a copy's own rim differs, and is trimmed off."""

# Copied blocks get new DC differences, which the file's own tables may have no code for. In
# these tables, the code of each size is that size in four bits.
_PLAIN_DC_TABLES = b"".join(
    bytes([table, 0, 0, 0, 13, *[0] * 12, *range(13)]) for table in range(4)
)

Tiles = tuple[int, int, int, int]
"""Left, top, right and bottom, counted in minimum coded units."""
Plan = tuple[Tiles | None, int]
"""The tiles to copy out, or None for the whole picture, and by how much to reduce them."""


class _Segment(NamedTuple):
    """`start` and `end` are the body's place in the file."""

    marker: int
    start: int
    end: int


class Jpeg:
    """A JPEG's segments, up to its first scan.

    Attributes:
        size_wh: as stored, before any EXIF rotation.
    """

    def __init__(self, payload: memoryview) -> None:
        self._data = data = bytes(payload)
        self._bodies: dict[int, list[bytes]] = {}
        self._frame = b""
        segments = _segments_of(data)
        for segment in segments:
            body = data[segment.start : segment.end]
            self._bodies.setdefault(segment.marker, []).append(body)
            if segment.marker in _FRAME_STARTS and not self._frame:
                self._frame, self._frame_segment = body, segment
            if segment.marker == _SCAN:
                self._scan_segment, self._scan = segment, body
                break
        else:
            raise FrameError("the JPEG is cut short")
        if len(self._frame) < 9:
            raise FrameError("the JPEG is damaged: it does not declare its size")
        height, width = struct.unpack_from(">HH", self._frame, 1)
        self.size_wh = width, height
        if self._has_one_scan():
            if data.rfind(_END, self._scan_segment.end) < 0:
                raise FrameError("the JPEG is cut short")
        elif 1 + sum(segment.marker == _SCAN for segment in segments) > _MAX_SCANS:
            raise FrameError(f"a JPEG is limited to {_MAX_SCANS} scans")

    def plan(self, needs: list[Region | None]) -> list[Plan | None]:
        """How to cover each need, or None where only an ordinary decode will do."""
        return [self._plan(need) if need and self.is_plain else None for need in needs]

    def pixels_in(self, plan: Plan) -> int:
        tiles, reduction = plan
        left, top, right, bottom = tiles or (0, 0, *self._grid_wh)
        return (right - left) * (bottom - top) * math.prod(self._tile_wh) // reduction**2

    def decode_parts(self, plans: list[Plan | None]) -> list[tuple[np.ndarray, Window] | None]:
        """The pixels of each plan; of none, if the file is irregular."""
        rows = max((plan[0][3] for plan in plans if plan and plan[0]), default=0)
        try:
            blocks = self._find_blocks(rows) if rows else None
            parts = {plan: self._decode(*plan, blocks) for plan in set(plans) if plan}
        except (ValueError, DamagedImageError):
            return [None] * len(plans)
        return [parts[plan] if plan else None for plan in plans]

    def check_restarts(self) -> None:
        """libjpeg tells only its first warning, so stray bytes would hide a loss after them."""
        if self.is_plain and (intervals := self._interval_count) > 1:
            start = self._scan_segment.end
            markers = _RESTART_MARKER.findall(self._data, start, self._data.find(_END, start))
            if len(markers) < intervals - 1:
                raise FrameError("the JPEG is damaged or cut short")

    @property
    def is_rotated(self) -> bool:
        return any(map(rotates, self._bodies.get(_EXIF, ())))

    def _has_one_scan(self) -> bool:
        return self._frame_segment.marker == _BASELINE and self._scan[:1] == self._frame[5:6]

    @cached_property
    def is_plain(self) -> bool:
        """Upright, baseline, and with every channel in the one scan."""
        channels = self._frame[5]
        return (
            self._has_one_scan()
            and channels in (1, 3)
            and (len(self._frame), len(self._scan)) == (6 + 3 * channels, 4 + 2 * channels)
            and self._frame[6::3] == self._scan[1:-3:2]
            and self._frame[7] in ((0x11, 0x21, 0x12, 0x22) if channels == 3 else (0x11,))
            and self._frame[10::3] in (b"", b"\x11\x11")
            and not self.is_rotated
        )

    @property
    def _tile_wh(self) -> tuple[int, int]:
        return 8 * (self._frame[7] >> 4), 8 * (self._frame[7] & 15)

    @property
    def _grid_wh(self) -> tuple[int, int]:
        (width, height), (tile_w, tile_h) = self.size_wh, self._tile_wh
        return -(-width // tile_w), -(-height // tile_h)

    @property
    def _interval_tiles(self) -> int:
        declared = int.from_bytes(self._bodies.get(_RESTARTS, [b""])[-1][:2])
        return declared or math.prod(self._grid_wh)

    @property
    def _interval_count(self) -> int:
        return -(-math.prod(self._grid_wh) // self._interval_tiles)

    def _plan(self, need: Region) -> Plan | None:
        (width, height), (tile_w, tile_h) = self.size_wh, self._tile_wh
        reduction = 2 ** min(math.floor(math.log2(1 / need.scale) + 1e-9), 3)
        rim = _RIM_PX * reduction
        left, top = max(need.x - rim, 0), max(need.y - rim, 0)
        right, bottom = min(need.x + need.w + rim, width), min(need.y + need.h + rim, height)
        area = (right - left) * (bottom - top)
        if min(right - left, bottom - top) <= 2 * rim or area >= _COPIED_SHARE * width * height:
            return (None, reduction) if reduction > 1 else None
        tiles = left // tile_w, top // tile_h, -(-right // tile_w), -(-bottom // tile_h)
        return tiles, reduction

    def _find_blocks(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The scan without its escapes, and the index of the blocks in its first tile rows."""
        from followspot_service.decoding import huffman

        tile_w, tile_h = self._tile_wh
        channels = [0] * (tile_w * tile_h // 64) + [1, 2][: self._frame[5] - 1]
        steps = _step_tables(b"".join(self._tables), self._scan[2:-3:2])
        ends = np.zeros(self._interval_count, np.int64)
        bits = huffman.unescape(np.frombuffer(self._data, np.uint8)[self._scan_segment.end :], ends)
        index = np.empty((rows, self._grid_wh[0], len(channels), 3), np.int32)
        layout = np.array(channels), self._interval_tiles
        if not huffman.index_blocks(bits, ends, steps, *layout, index):
            raise ValueError("the scan ends early, or holds a code that its tables lack")
        return bits, index

    @property
    def _tables(self) -> list[bytes]:
        return self._bodies.get(_HUFFMAN) or _standard_tables()

    def _decode(
        self, tiles: Tiles | None, reduction: int, blocks: tuple[np.ndarray, np.ndarray] | None
    ) -> tuple[np.ndarray, Window]:
        data, (left, top), (right, bottom) = self._data, (0, 0), self.size_wh
        if tiles and blocks:
            tile_w, tile_h = self._tile_wh
            left, top = tiles[0] * tile_w, tiles[1] * tile_h
            right, bottom = min(tiles[2] * tile_w, right), min(tiles[3] * tile_h, bottom)
            data = self._cut_out(tiles, (right - left, bottom - top), *blocks)
        else:
            self.check_restarts()
        rows, columns = -(-(bottom - top) // reduction), -(-(right - left) // reduction)
        pixels = decode_jpeg(data, grey=self._frame[5] == 1, min_shape=(rows, columns))
        if pixels.shape[:2] != (rows, columns):
            raise ValueError("the decoder chose another scale")
        inner_edges = left > 0, top > 0, right < self.size_wh[0], bottom < self.size_wh[1]
        west, north, east, south = (_RIM_PX * inner for inner in inner_edges)
        window = Window(
            (left + west * reduction, top + north * reduction), 1 / reduction, self.size_wh
        )
        return pixels[north : rows - south, west : columns - east], window

    def _cut_out(
        self, tiles: Tiles, size_wh: tuple[int, int], bits: np.ndarray, index: np.ndarray
    ) -> bytes:
        """It keeps the file's own head, so libjpeg reads or refuses that as it would the whole."""
        from followspot_service.decoding import huffman

        left, top, right, bottom = tiles
        tile_w, tile_h = self._tile_wh
        scan = huffman.copy_blocks(bits, index[top:bottom, left:right], tile_w * tile_h // 64)
        head = bytearray(self._data[: self._scan_segment.start - 4])
        struct.pack_into(">HH", head, self._frame_segment.start + 1, *size_wh[::-1])
        for marker, body in (
            (_HUFFMAN, _PLAIN_DC_TABLES),
            (_RESTARTS, bytes(2)),
            (_SCAN, self._scan),
        ):
            head += struct.pack(">BBH", 255, marker, len(body) + 2) + body
        return b"".join((head, scan.tobytes().replace(b"\xff", b"\xff\0"), _END))


def _segments_of(data: bytes) -> Iterator[_Segment]:
    """Up to the end marker: phones append videos and depth maps, which may hold any bytes."""
    position = 2
    for _ in range(_MAX_SEGMENTS):
        found = _SEGMENT_OR_END.search(data, position)
        if not found:
            raise FrameError("the JPEG is cut short")
        if found[0] == _END:
            return
        start = found.end() + 2
        position = max(found.end() + int.from_bytes(data[found.end() : start]), start)
        yield _Segment(found[0][1], start, position)
    raise FrameError(f"a JPEG is limited to {_MAX_SEGMENTS} segments")


@cache
def _standard_tables() -> list[bytes]:
    """Webcams leave out the tables of the standard's annex K, which libjpeg writes by default."""
    sample = cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1].tobytes()
    return [sample[start:end] for marker, start, end in _segments_of(sample) if marker == _HUFFMAN]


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
        if not huffman.fill_table(defined[name], name >= 16, row):
            raise ValueError("a Huffman table is not valid")
    return steps
