"""What an access unit of H.264 or H.265 says about itself, read without decoding it.

Section numbers are those of ITU-T H.264 and H.265, whose annex B gives the framing.
"""

from collections.abc import Iterator
from typing import NamedTuple

from followspot_protocol.header import Encoding

_START = b"\0\0\1"
_MAX_NAL_UNITS = 10_000
_MAX_SETS_BYTES = 2**16
_MAX_PADDING_PX = 63
"""A coded picture is padded to whole blocks. One that crops more than this is still as large."""
_H264_SLICES, _H264_IDR, _H264_SEI, _H264_SPS, _H264_PPS = (1, 2, 5), 5, 6, 7, 8
_H264_INTRA_SLICES, _RECOVERY_POINT = (2, 4), 6
_H264_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
_H265_ENTRIES, _H265_VPS, _H265_SPS, _H265_PPS = range(16, 24), 32, 33, 34


class VideoError(ValueError):
    """The message says what is wrong with the access unit."""


class Layout(NamedTuple):
    """From a sequence parameter set.

    Attributes:
        picture_bytes: of one decoded picture.
        references: how many pictures a decoder keeps.
        counter: where H.264's count of reference pictures lies in a slice header, as the bits
            before it and its own. None if the stream does not promise to count without gaps.
    """

    size_wh: tuple[int, int]
    picture_bytes: int
    references: int
    counter: tuple[int, int] | None = None


class Unit(NamedTuple):
    """Attributes:
    parameter_sets: those that it carries, by type.
    layout: of the largest sequence among them.
    pictures: how many begin in it.
    is_key: a decoder can start here.
    is_intra: its picture needs no other. A key frame that is not takes some frames to build up.
    slice_head: the start of an H.264 picture's first slice.
    """

    parameter_sets: dict[int, bytes]
    layout: Layout | None
    pictures: int
    is_key: bool
    is_intra: bool
    slice_head: bytes

    def counts(self, layout: Layout) -> tuple[int, int] | None:
        """This picture's `frame_num` (H.264, 7.4.3), and the one that the next must have."""
        if not layout.counter:
            return None
        bits, (before, width) = _Bits(self.slice_head[1:]), layout.counter
        bits.skip_codes(3)
        count = bits.read(before + width) % 2**width
        is_reference = bool(self.slice_head[0] & 0x60)
        return count, (count + is_reference) % 2**width


def read_unit(encoding: Encoding, data: bytes) -> Unit:
    is_h264 = encoding is Encoding.H264
    sets: dict[int, bytes] = {}
    layouts, pictures, slice_head = [], 0, b""
    is_key = is_intra = False
    for nal in _nal_units(data):
        kind, body = (nal[0] & 31, nal[1:]) if is_h264 else (nal[0] >> 1 & 63, nal[2:])
        if not body or (not is_h264 and (nal[0] & 1 or nal[1] >> 3)):  # or of a further layer
            continue
        if kind in ((_H264_SPS, _H264_PPS) if is_h264 else (_H265_VPS, _H265_SPS, _H265_PPS)):
            sets[kind] = sets.get(kind, b"") + b"\0" + _START + bytes(nal).rstrip(b"\0")
            if len(sets[kind]) > _MAX_SETS_BYTES:
                raise VideoError(f"parameter sets are limited to {_MAX_SETS_BYTES:,} bytes")
            if kind in (_H264_SPS, _H265_SPS):
                layouts.append((_h264_layout if is_h264 else _h265_layout)(_Bits(body)))
        elif is_h264 and kind == _H264_SEI:
            is_key |= _RECOVERY_POINT in _sei_types(body)
        elif (kind in _H264_SLICES if is_h264 else kind < _H265_VPS) and body[0] & 0x80:
            pictures, slice_head = pictures + 1, bytes(nal[:16])
            is_intra = _is_intra_slice(slice_head) if is_h264 else kind in _H265_ENTRIES
            # Some cameras mark an entry only by putting parameter sets before an intra picture.
            is_key |= is_intra and (not is_h264 or kind == _H264_IDR or bool(layouts))
    layout = max(layouts, key=lambda one: one.size_wh[0] * one.size_wh[1], default=None)
    return Unit(sets, layout, pictures, is_key, is_intra, slice_head)


def missing_sets(unit: Unit, known: dict[int, bytes]) -> bytes:
    """What to put before a key frame, so that a decoder needs nothing earlier."""
    if unit.parameter_sets.keys() >= known.keys():
        return b""
    return b"".join(sets for _, sets in sorted((known | unit.parameter_sets).items()))


def _nal_units(data: bytes) -> Iterator[memoryview]:
    start = data.find(_START)
    if start < 0 or data[:start].strip(b"\0"):
        raise VideoError("it does not begin with a start code, as Annex B form does")
    for _ in range(_MAX_NAL_UNITS):
        end = data.find(_START, start := start + len(_START))
        if nal := memoryview(data)[start : len(data) if end < 0 else end]:
            yield nal
        if (start := end) < 0:
            return
    raise VideoError(f"an access unit is limited to {_MAX_NAL_UNITS:,} NAL units")


def _unescaped(body: bytes | memoryview) -> bytes:
    """Headers and the messages that matter here come early."""
    return bytes(body[:2048]).replace(b"\0\0\3", b"\0\0")


class _Bits:
    def __init__(self, body: bytes | memoryview) -> None:
        data = _unescaped(body)
        self._rest, self._left = int.from_bytes(data), 8 * len(data)

    def read(self, count: int) -> int:
        if count > self._left:
            raise VideoError("a header is damaged or cut short")
        self._left -= count
        value = self._rest >> self._left
        self._rest -= value << self._left
        return value

    def code(self) -> int:
        """An unsigned Exp-Golomb code (9.1)."""
        zeros = self._left - self._rest.bit_length()
        if zeros > 32:
            raise VideoError("a header is damaged")
        return self.read(2 * zeros + 1) - 1

    def skip_codes(self, count: int) -> None:
        for _ in range(count):
            self.code()


def _is_intra_slice(head: bytes) -> bool:
    bits = _Bits(head[1:])
    bits.code()
    return bits.code() % 5 in _H264_INTRA_SLICES


def _sei_types(body: memoryview) -> Iterator[int]:
    """7.3.2.3.1. A number goes on for as long as its bytes are 255."""
    rest = _unescaped(body)
    while len(rest) > 2:
        numbers = []
        for _ in ("type", "size"):
            last = rest.lstrip(b"\xff")
            numbers.append(255 * (len(rest) - len(last)) + sum(last[:1]))
            rest = last[1:]
        yield numbers[0]
        rest = rest[numbers[1] :]


def _h264_layout(bits: _Bits) -> Layout:
    """7.3.2.1.1"""
    profile, chroma, extra_depth, planes_apart = bits.read(24) >> 16, 1, 0, 0
    bits.code()
    if profile in _H264_HIGH_PROFILES:
        chroma = bits.code()
        planes_apart = chroma == 3 and bits.read(1)
        extra_depth = max(bits.code(), bits.code())
        if bits.read(2) & 1:
            for index in range(12 if chroma == 3 else 8):
                _skip_scaling_list(bits, 16 if index < 6 else 64)
    counter_bits, order_type = bits.code() + 4, bits.code()
    if order_type == 0:
        bits.code()
    elif order_type == 1:
        bits.read(1)
        bits.skip_codes(2)
        bits.skip_codes(bits.code())
    references, may_have_gaps = bits.code(), bits.read(1)
    width, height, has_fields = 16 * (bits.code() + 1), 16 * (bits.code() + 1), 1 - bits.read(1)
    bits.read(1 + has_fields)
    if counter_bits > 16:
        raise VideoError("a header is damaged")
    coded_wh = width, height << has_fields
    return Layout(
        _cropped(bits, coded_wh, chroma, has_fields),
        _picture_bytes(coded_wh, chroma, extra_depth),
        references,
        None if may_have_gaps else (2 * planes_apart, counter_bits),
    )


def _skip_scaling_list(bits: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length * bits.read(1)):
        code = bits.code()
        if not (scale := (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256):
            return


def _h265_layout(bits: _Bits) -> Layout:
    """7.3.2.2.1"""
    sub_layers = bits.read(8) >> 1 & 7
    bits.read(96)
    present = [bits.read(2) for _ in range(8 if sub_layers else 0)][:sub_layers]
    bits.read(sum(88 * (flags >> 1) + 8 * (flags & 1) for flags in present))
    bits.code()
    chroma = bits.code()
    bits.read(chroma == 3)
    coded_wh = bits.code(), bits.code()
    size_wh = _cropped(bits, coded_wh, chroma, 0)
    extra_depth = max(bits.code(), bits.code())
    bits.code()
    bits.skip_codes(3 * sub_layers * bits.read(1))
    return Layout(size_wh, _picture_bytes(coded_wh, chroma, extra_depth), bits.code())


def _cropped(
    bits: _Bits, coded_wh: tuple[int, int], chroma: int, has_fields: int
) -> tuple[int, int]:
    if not bits.read(1):
        return coded_wh
    steps = 2 if chroma in (1, 2) else 1, (2 if chroma == 1 else 1) << has_fields
    width, height = (
        max(side - min(step * (bits.code() + bits.code()), _MAX_PADDING_PX), 0)
        for side, step in zip(coded_wh, steps, strict=True)
    )
    return width, height


def _picture_bytes(coded_wh: tuple[int, int], chroma: int, extra_depth: int) -> int:
    samples_a_pixel = 1.5 if chroma <= 1 else 2 if chroma == 2 else 3
    return int(coded_wh[0] * coded_wh[1] * samples_a_pixel * (2 if extra_depth else 1))
