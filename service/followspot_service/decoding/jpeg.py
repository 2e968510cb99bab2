"""Decodes only a part of a JPEG.

A JPEG cannot be entered in the middle, but stepping over its Huffman codes is several times
cheaper than decoding them. One such pass finds the blocks; those under a region are then copied
into a small JPEG of their own, which libjpeg-turbo decodes at the scale that is needed, and only
once a tracker reads them.
Every pixel equals that of a whole decode, which is also the judge of any irregular file.
"""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from time import perf_counter
from typing import NamedTuple

import cv2
import numpy as np

from followspot import FrameError, Region
from followspot.frame import DeferredPixels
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
_FIRST_SHARE = 0.6
"""A larger first read of a part is mostly followed by others."""
_LEAST_TILES, _LEAST_DEFERRED_TILES = 9, 36
"""Fewer may have the same size at two of libjpeg's scales; and are not worth putting off."""
_KNOWN_HEAD_BYTES = 4096
_RIM_PX = 2
"""Colour is interpolated between blocks, so a copy's own rim differs, and is trimmed off."""


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 255, marker, len(body) + 2) + body


# Copied blocks get new DC differences, which the file's own tables may have no code for. In
# these tables, the code of each size is that size in four bits.
_PLAIN_DC_TABLES = b"".join(
    bytes([table, 0, 0, 0, 13, *[0] * 12, *range(13)]) for table in range(4)
)
_COPY_SEGMENTS = _segment(_HUFFMAN, _PLAIN_DC_TABLES) + _segment(_RESTARTS, bytes(2))
_COPY_END = _END + bytes(3072)
"""libjpeg takes its fast path only while that much lies ahead."""

Pixels = np.ndarray | DeferredPixels
Tiles = tuple[int, int, int, int]
"""Left, top, right and bottom, counted in minimum coded units."""
Plan = tuple[Tiles | None, int]
"""The tiles to copy out, or None for the whole picture, and by how much to reduce them."""
Cover = tuple[Tiles | None, int]
"""The tiles that an area and its rim take, and the pixels in those two."""


class _Layout(NamedTuple):
    """Some tiles: their size as stored, their shape once reduced, and what is not their rim."""

    size_wh: tuple[int, int]
    shape: tuple[int, int]
    kept: tuple[slice, slice]
    origin_xy: tuple[int, int]


class _Segment(NamedTuple):
    """`start` and `end` are the body's place in the file."""

    marker: int
    start: int
    end: int


class Head:
    """A JPEG up to its first scan's data. A camera's is the same in every frame.

    Attributes:
        size_wh: as stored, before any EXIF rotation.
        is_plain: upright, baseline, and with every channel in the one scan.
        is_accepted: libjpeg has decoded a copy of some blocks under it.
    """

    def __init__(self, data: bytes) -> None:
        self._bodies: dict[int, list[bytes]] = {}
        frame = b""
        for marker, start, end in _segments_of(data):
            self._bodies.setdefault(marker, []).append(body := data[start:end])
            if marker in _FRAME_STARTS and not frame:
                frame, frame_marker, self._size_at = body, marker, start + 1
            if marker == _SCAN:
                break
        else:
            raise FrameError("the JPEG is cut short")
        if len(frame) < 9:
            raise FrameError("the JPEG is damaged: it does not declare its size")
        self.end, self._before_scan, self._scan = end, data[: start - 4], body
        height, width, channels = struct.unpack_from(">HHB", frame, 1)
        self.size_wh, self.is_grey, self.is_accepted = (width, height), channels == 1, False
        self.tile_wh = 8 * (frame[7] >> 4), 8 * (frame[7] & 15)
        self.is_rotated = any(map(rotates, self._bodies.get(_EXIF, ())))
        self.has_one_scan = frame_marker == _BASELINE and body[:1] == frame[5:6]
        self.is_plain = (
            self.has_one_scan
            and channels in (1, 3)
            and (len(frame), len(body)) == (6 + 3 * channels, 4 + 2 * channels)
            and frame[6::3] == body[1:-3:2]
            and frame[7] in ((0x11, 0x21, 0x12, 0x22) if channels == 3 else (0x11,))
            and frame[10::3] in (b"", b"\x11\x11")
            and not self.is_rotated
        )

    @cached_property
    def grid_wh(self) -> tuple[int, int]:
        (width, height), (tile_w, tile_h) = self.size_wh, self.tile_wh
        return -(-width // tile_w), -(-height // tile_h)

    @cached_property
    def interval_tiles(self) -> int:
        declared = int.from_bytes(self._bodies.get(_RESTARTS, [b""])[-1][:2])
        return declared or math.prod(self.grid_wh)

    @cached_property
    def interval_count(self) -> int:
        return -(-math.prod(self.grid_wh) // self.interval_tiles)

    @cached_property
    def luma_blocks(self) -> int:
        return math.prod(self.tile_wh) // 64

    @cached_property
    def coding(self) -> tuple[bytes, bytes]:
        """The Huffman tables, and which of them each block of a tile takes."""
        tables = b"".join(self._bodies.get(_HUFFMAN) or _standard_tables())
        return tables, self._scan[2:3] * self.luma_blocks + self._scan[4:-3:2]

    def for_copy(self, size_wh: tuple[int, int]) -> bytearray:
        """It keeps the file's own, so libjpeg reads or refuses that as it would the whole."""
        head = bytearray(self._before_scan)
        struct.pack_into(">HH", head, self._size_at, size_wh[1], size_wh[0])
        head += _COPY_SEGMENTS + _segment(_SCAN, self._scan)
        return head

    def tiles_under(self, left: int, top: int, right: int, bottom: int, reduction: int) -> Cover:
        """No tiles for an area that is too narrow: libjpeg would interpolate it differently."""
        (width, height), (tile_w, tile_h), rim = self.size_wh, self.tile_wh, _RIM_PX * reduction
        left, top = max(left - rim, 0), max(top - rim, 0)
        right, bottom = min(right + rim, width), min(bottom + rim, height)
        if min(right - left, bottom - top) <= 2 * rim:
            return None, 0
        tiles = left // tile_w, top // tile_h, -(-right // tile_w), -(-bottom // tile_h)
        return tiles, (right - left) * (bottom - top)

    def layout(self, tiles: Tiles | None, reduction: int) -> _Layout:
        (width, height), (tile_w, tile_h) = self.size_wh, self.tile_wh
        left, top, right, bottom = tiles or (0, 0, *self.grid_wh)
        left, top = left * tile_w, top * tile_h
        right, bottom = min(right * tile_w, width), min(bottom * tile_h, height)
        rows, columns = -(-(bottom - top) // reduction), -(-(right - left) // reduction)
        west, north = _RIM_PX * (left > 0), _RIM_PX * (top > 0)
        east, south = _RIM_PX * (right < width), _RIM_PX * (bottom < height)
        return _Layout(
            (right - left, bottom - top),
            (rows, columns),
            (slice(north, rows - south), slice(west, columns - east)),
            (left + west * reduction, top + north * reduction),
        )


_known_head = lru_cache(maxsize=64)(Head)


def _head_of(data: bytes) -> Head:
    if (scan := data.find(b"\xff\xda", 0, _KNOWN_HEAD_BYTES)) > 0:
        end = scan + 2 + int.from_bytes(data[scan + 2 : scan + 4])
        with suppress(FrameError):  # those bytes were in a thumbnail or a comment
            if end <= _KNOWN_HEAD_BYTES and (head := _known_head(data[:end])).end == end:
                return head
    return Head(data)


class Jpeg:
    def __init__(self, payload: memoryview) -> None:
        self._data = data = bytes(payload)
        self.head = head = _head_of(data)
        if head.has_one_scan:
            if data.rfind(_END, head.end) < 0:
                raise FrameError("the JPEG is cut short")
        elif 1 + sum(one.marker == _SCAN for one in _segments_of(data, head.end)) > _MAX_SCANS:
            raise FrameError(f"a JPEG is limited to {_MAX_SCANS} scans")

    def plan(self, needs: list[Region | None]) -> list[Plan | None]:
        """How to cover each need, or None where only an ordinary decode will do."""
        return [self._plan(need) if need and self.head.is_plain else None for need in needs]

    def pixels_in(self, plan: Plan) -> int:
        tiles, reduction = plan
        return (
            _count(tiles or (0, 0, *self.head.grid_wh)) * 64 * self.head.luma_blocks // reduction**2
        )

    def decode_parts(self, plans: list[Plan | None]) -> list[tuple[Pixels, Window] | None]:
        """The pixels of each plan; of none, if the file is irregular."""
        rows = max((plan[0][3] for plan in plans if plan and plan[0]), default=0)
        try:
            if rows:
                self._find_blocks(rows)
            parts = {plan: self._part(*plan) for plan in set(plans) if plan}
        except (ValueError, DamagedImageError):
            return [None] * len(plans)
        return [parts[plan] if plan else None for plan in plans]

    def check_restarts(self) -> None:
        """libjpeg tells only its first warning, so stray bytes would hide a loss after them."""
        if self.head.is_plain and (intervals := self.head.interval_count) > 1:
            start = self.head.end
            markers = _RESTART_MARKER.findall(self._data, start, self._data.find(_END, start))
            if len(markers) < intervals - 1:
                raise FrameError("the JPEG is damaged or cut short")

    def decode(self, tiles: Tiles | None, layout: _Layout) -> np.ndarray:
        """Any tiles have been indexed."""
        data = self._cut_out(tiles, layout.size_wh) if tiles else self._data
        pixels = decode_jpeg(data, grey=self.head.is_grey, min_shape=layout.shape)
        if pixels.shape[:2] != layout.shape:
            raise ValueError("the decoder chose another scale")
        return pixels[layout.kept]

    def _plan(self, need: Region) -> Plan | None:
        x, y, w, h, scale = need
        reduction = 2 ** min(math.floor(math.log2(1 / scale) + 1e-9), 3)
        tiles, area = self.head.tiles_under(x, y, x + w, y + h, reduction)
        if not tiles or area >= _COPIED_SHARE * math.prod(self.head.size_wh):
            return (None, reduction) if reduction > 1 else None
        return tiles, reduction

    def _find_blocks(self, rows: int) -> None:
        """The scan without its escapes, and the index of the blocks in its first tile rows."""
        from followspot_service.decoding import huffman

        head, (_, selectors) = self.head, self.head.coding
        steps, states = _step_tables(*head.coding)
        ends = np.zeros(head.interval_count, np.int64)
        self._bits = huffman.unescape(np.frombuffer(self._data, np.uint8)[head.end :], ends)
        self._index = np.empty((rows, head.grid_wh[0], len(selectors), 3), np.int32)
        if not huffman.index_blocks(
            self._bits, ends, steps, states, head.interval_tiles, self._index
        ):
            raise ValueError("the scan ends early, or holds a code that its tables lack")

    def _part(self, tiles: Tiles | None, reduction: int) -> tuple[Pixels, Window]:
        head, layout = self.head, self.head.layout(tiles, reduction)
        window = Window(layout.origin_xy, 1 / reduction, head.size_wh)
        if not tiles:
            self.check_restarts()
        elif head.is_accepted and _count(tiles) >= _LEAST_DEFERRED_TILES:
            return Part(self, tiles, reduction, layout), window
        pixels = self.decode(tiles, layout)
        head.is_accepted |= bool(tiles)
        return pixels, window

    def _cut_out(self, tiles: Tiles, size_wh: tuple[int, int]) -> bytes:
        from followspot_service.decoding import huffman

        left, top, right, bottom = tiles
        index = self._index[top:bottom, left:right]
        scan = huffman.copy_blocks(self._bits, index, self.head.luma_blocks).tobytes()
        return b"".join((self.head.for_copy(size_wh), scan.replace(b"\xff", b"\xff\0"), _COPY_END))


class Part(DeferredPixels):
    """A plan's pixels, decoded as they are read. On most frames a tracker reads about a third.

    Its head and its blocks have been checked, so reading cannot fail in the middle of an update.

    Attributes:
        spent_s: on decoding so far.
    """

    def __init__(self, jpeg: Jpeg, tiles: Tiles, reduction: int, layout: _Layout) -> None:
        self._jpeg, self._tiles, self._reduction, self._layout = jpeg, tiles, reduction, layout
        rows, columns = layout.kept
        sides = rows.stop - rows.start, columns.stop - columns.start
        self.shape, self.dtype = sides if jpeg.head.is_grey else (*sides, 3), np.dtype(np.uint8)
        self._pixels: np.ndarray | None = None
        self._top = self._left = 0
        self.spent_s = 0.0

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        top, bottom, row_step = key[0].indices(self.shape[0])
        left, right, column_step = key[1].indices(self.shape[1])
        if not self._holds(left, top, right, bottom):
            started_at = perf_counter()
            self._decode(left, top, right, bottom)
            self.spent_s += perf_counter() - started_at
        assert self._pixels is not None
        rows = slice(top - self._top, bottom - self._top, row_step)
        columns = slice(left - self._left, right - self._left, column_step)
        return self._pixels[rows, columns, *key[2:]]

    def _holds(self, left: int, top: int, right: int, bottom: int) -> bool:
        return (
            self._pixels is not None
            and self._top <= top <= bottom <= self._top + self._pixels.shape[0]
            and self._left <= left <= right <= self._left + self._pixels.shape[1]
        )

    def _decode(self, left: int, top: int, right: int, bottom: int) -> None:
        """All of it, unless this is the first read and a small one."""
        head, n, (x, y) = self._jpeg.head, self._reduction, self._layout.origin_xy
        tiles, _ = head.tiles_under(x + n * left, y + n * top, x + n * right, y + n * bottom, n)
        is_small = tiles and _LEAST_TILES <= _count(tiles) < _FIRST_SHARE * _count(self._tiles)
        if is_small and self._pixels is None:
            layout = head.layout(tiles, n)
        else:
            tiles, layout = self._tiles, self._layout
        self._pixels = self._jpeg.decode(tiles, layout)
        self._left, self._top = (layout.origin_xy[0] - x) // n, (layout.origin_xy[1] - y) // n


def _count(tiles: Tiles) -> int:
    left, top, right, bottom = tiles
    return (right - left) * (bottom - top)


def _segments_of(data: bytes, position: int = 2) -> Iterator[_Segment]:
    """Up to the end marker: phones append videos and depth maps, which may hold any bytes."""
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
def _step_tables(tables: bytes, selectors: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The look-up tables, and their states, for a tile whose blocks have these selectors."""
    from followspot_service.decoding import huffman

    defined = {}
    position = 0
    while position + 17 <= len(tables):
        end = position + 17 + sum(tables[position + 1 : position + 17])
        defined[tables[position]] = tables[position + 1 : end]
        position = end
    pairs = [(selector >> 4, 16 + (selector & 15)) for selector in selectors]
    if position != len(tables) or not all(defined.keys() >= set(pair) for pair in pairs):
        raise ValueError("a Huffman table is missing or cut short")
    return huffman.tables_for([(defined[dc], defined[ac]) for dc, ac in pairs])
