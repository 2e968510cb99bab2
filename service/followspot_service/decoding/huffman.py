"""Kernels that step over, and copy, the blocks of a baseline JPEG scan (ITU-T T.81, annex F).

Each look-up must wait for the one before, which leaves most of a core idle. So several lanes step
through different parts of the scan at once, each from a guess. A Huffman code mostly falls into
step by itself, and from then on a lane finds true blocks. What the lanes find are only hints: one
pass from the start takes those that it really arrives at, and steps over the other blocks itself.

The scan is untrusted, so these kernels check every index. No input should trip a check, as numba
leaks a kernel's arrays when it raises: a block takes at most 64 steps of at most 31 bits, so one
test for every 64 steps and `_PADDING` bytes after the scan keep every read inside.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba import uint64
from numba.core import cgutils
from numba.extending import intrinsic

from followspot.jit import inlined

_PADDING = 512
_BYTES = "Array(uint8, 1, 'C', readonly=True)"
_ONES = np.uint64(0x0101010101010101)

# A table has three parts. The first is looked up by the next _SHORT_BITS bits, and steps over one
# code. The second steps over all the codes in those bits, while fewer than _GROUP_REACH
# coefficients come before the last. The third has the longer codes, by 16 bits.
_SHORT_BITS = 12
_GROUP_REACH = 16
_GROUPS = 1 << _SHORT_BITS
_LONG_START = 2 << _SHORT_BITS
_TABLE_SIZE = _LONG_START + (1 << 16)
_END_OF_BLOCK = 64
_MAX_DC_BITS = 12
_BIT_LENGTHS = np.array([value.bit_length() for value in range(1 << _MAX_DC_BITS)], np.int8)

# A cursor is one word, so that a step is one sum. From the top: the blocks that it has begun, its
# position in bits, its block's place in the tile, and the coefficients that it has covered there.
# The last two are its state. A table's entry has the same form, with 0 for no code. For one DC
# code, though, it has the size of the value in place of the coefficients.
_COUNT, _POSITION, _BLOCK = np.uint64(44), np.uint64(11), np.uint64(8)
_STATES = 1 << 11
_STATE_MASK, _PLACE_MASK = np.uint64(_STATES - 1), np.uint64((1 << 44) - 1)

_LANES, _LANE_HINTS, _STRIDE = 5, 1 << 12, 64
_MOST_SCOUTED_BITS, _LEAST_SCOUTED_BITS, _OVERLAP_BITS = _LANES << 15, _LANES << 11, 1 << 10
_NO_HINT, _LAST_HINT = np.uint64(1), _PLACE_MASK


def _checked_kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
        dispatcher = numba.njit(function, nogil=True, boundscheck=True)
        with suppress(RuntimeError):  # no folder may be written
            dispatcher.enable_caching()
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    return compile_kernel


_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _word_pointer(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array)
    for byte in (start, builder.add(start, start.type(7))):
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", byte, data.nitems)):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.bitcast(builder.gep(data.data, [start]), start.type.as_pointer())


def _big_endian(builder: Any, word: Any) -> Any:
    return builder.bswap(word) if sys.byteorder == "little" else word


@_intrinsic
def _load(_: Any, data: Any, start: Any) -> Any:
    """Eight bytes, the first at the top. Indexing would check and move each by itself."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = _word_pointer(context, builder, data, *arguments)
        return _big_endian(builder, builder.load(pointer, align=1))

    return uint64(data, uint64), generate


@_intrinsic
def _store(_: Any, data: Any, start: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer = _word_pointer(context, builder, data, *arguments[:2])
        builder.store(_big_endian(builder, arguments[2]), pointer, align=1)

    return numba.void(data, uint64, uint64), generate


@_intrinsic
def _leading_zeros(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], cgutils.false_bit)

    return uint64(uint64), generate


@inlined
def _peek(bits: np.ndarray, position: np.uint64) -> np.uint64:
    """At least 57 bits from `position`, at the top of a word."""
    return _load(bits, position >> uint64(3)) << (position & uint64(7))


def tables_for(definitions: list[tuple[bytes, bytes]]) -> tuple[np.ndarray, np.ndarray]:
    """The look-up tables and the states for a tile, given each block's DC and AC definition.

    A definition is the count of codes of each length from 1 to 16, then their symbols.
    """
    pairs = list(dict.fromkeys(definitions))
    steps = np.zeros((len(pairs), 2, _TABLE_SIZE), np.uint16)
    for tables, pair in zip(steps, pairs, strict=True):
        lengths = np.zeros((2, _GROUPS), np.uint8)
        for is_ac, definition in enumerate(pair):
            codes = np.frombuffer(definition, np.uint8)
            if not _fill_codes(codes, bool(is_ac), tables[is_ac], lengths[is_ac]):
                raise ValueError("a Huffman table is not valid")
        _fill_groups(tables, lengths)
    dc_tables = np.array([2 * _TABLE_SIZE * pairs.index(pair) for pair in definitions])
    return steps.ravel(), _states(dc_tables)


def _states(dc_tables: np.ndarray) -> np.ndarray:
    """For each state: what to add to a cursor before its next step, and where to look that up."""
    states = np.arange(_STATES)
    block, covered = np.divmod(states, 1 << int(_BLOCK))
    begins = (covered == 0) | (covered >= _END_OF_BLOCK)
    block = (block + (covered >= _END_OF_BLOCK)) % len(dc_tables)
    changes = begins * ((1 << int(_COUNT)) + (block << int(_BLOCK)) - states)
    groups = begins | (covered < _END_OF_BLOCK - _GROUP_REACH)
    tables = dc_tables[block] + _TABLE_SIZE * ~begins + _GROUPS * groups
    return np.array([changes, tables], np.uint64)


@_checked_kernel(f"boolean({_BYTES}, boolean, uint16[::1], uint8[::1])")
def _fill_codes(
    definition: np.ndarray, is_ac: bool, table: np.ndarray, lengths: np.ndarray
) -> bool:
    """False if libjpeg would refuse the definition."""
    code, position = 0, 16
    for length in range(1, 17):
        for _ in range(definition[length - 1]):
            run, size = definition[position] >> 4, definition[position] & 15
            covered = run + 1 if size or run == 15 else _END_OF_BLOCK
            entry = (length + size) * _STATES + (covered if is_ac else size)
            width, start = (_SHORT_BITS, 0) if length <= _SHORT_BITS else (16, _LONG_START)
            if code + 1 >= 1 << length or (run and not is_ac):
                return False
            spare = width - length
            table[start + (code << spare) : start + ((code + 1) << spare)] = entry
            if length <= _SHORT_BITS:
                lengths[code << spare : (code + 1) << spare] = length
            code += 1
            position += 1
        code <<= 1
    return True


@_checked_kernel("void(uint16[:, ::1], uint8[:, ::1])")
def _fill_groups(tables: np.ndarray, lengths: np.ndarray) -> None:
    """A group of the DC table goes on with AC codes."""
    for first in range(2):
        for pattern in range(_GROUPS):
            used = covered = 0
            table = first
            while covered < _GROUP_REACH and used < _SHORT_BITS:
                rest = (pattern << used) & (_GROUPS - 1)
                if not 0 < lengths[table, rest] <= _SHORT_BITS - used:
                    break
                code_bits, coefficients = divmod(int(np.int64(tables[table, rest])), _STATES)
                used += code_bits
                covered += coefficients if table else 1
                table = 1
            tables[first, _GROUPS + pattern] = used * _STATES + covered


@_checked_kernel(f"uint8[::1]({_BYTES}, int64[::1])")
def unescape(scan: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The scan's bits without stuffed zeros and markers, then padding.

    `ends` gets the bit at which each restart interval ends. The data stops at any marker that is
    not the next restart, and the intervals after it keep their value. A segment in the scan, which
    libjpeg may refuse, leaves every interval empty.
    """
    bits = np.empty(len(scan) + _PADDING, np.uint8)
    source, size, one, length = uint64(0), uint64(0), uint64(1), uint64(len(scan))
    interval, eight = 0, uint64(8)
    while source < length:
        if source + eight <= length:
            word = _load(scan, source)
            _store(bits, size, word)
            marks = (~word - _ONES) & word & (_ONES << uint64(7))  # on each 255, and a 254 before
            if not marks:
                source, size = source + eight, size + eight
                continue
            plain = _leading_zeros(marks) >> uint64(3)
            source, size = source + plain, size + plain
        byte = scan[source]
        bits[size] = byte
        source += one
        if byte != 255:
            size += one
        elif source < length and scan[source] == 0:
            source += one
            size += one
        else:
            while source < length and scan[source] == 255:
                source += one
            if interval + 1 == len(ends) or source == length or scan[source] != 0xD0 + interval % 8:
                break
            ends[interval] = 8 * size
            interval += 1
            source += one
    ends[interval] = 8 * size
    if source < length and not 0xD0 <= scan[source] <= 0xD9:
        ends[:] = 0
    bits = bits[: np.int64(size) + _PADDING]
    bits[size:] = 0
    return bits


@inlined
def _long_code(table: np.uint64, word: np.uint64) -> np.uint64:
    """Where to look up a code that its part of a table is too short for."""
    return table - table % uint64(_TABLE_SIZE) + uint64(_LONG_START) + (word >> uint64(48))


@inlined
def _short_code(table: np.uint64, word: np.uint64) -> np.uint64:
    return table + (word >> uint64(64 - _SHORT_BITS))


@inlined
def _position(cursor: np.uint64) -> np.uint64:
    return uint64(np.uint32(cursor >> _POSITION))


@_checked_kernel("uint64(uint8[::1], uint16[::1], uint64[:, ::1], int64[::1], uint64[::1])")
def _scout(
    bits: np.ndarray,
    steps: np.ndarray,
    states: np.ndarray,
    bounds: np.ndarray,
    hints: np.ndarray,
) -> np.uint64:
    """Fill `hints` for the bits between `bounds`, a lane for each two, and give their count.

    A hint is a cursor without its count. A block that begins there ends at the next hint, unless
    that is `_NO_HINT`, as after a lane's last. `_LAST_HINT`, past any cursor, follows them all.
    """
    if states.shape != (2, _STATES) or len(hints) != _LANES * _LANE_HINTS:
        raise ValueError("wrong shapes")  # knowing them spares most checks
    cursors = np.empty(_LANES, np.uint64)
    for lane in range(_LANES):
        cursors[lane] = uint64(lane * _LANE_HINTS) << _COUNT | uint64(bounds[lane]) << _POSITION
    while True:
        for _ in range(_STRIDE):
            for lane in range(_LANES):
                before = cursors[lane]
                word, state = _peek(bits, _position(before)), before & _STATE_MASK
                cursor, table = before + states[0, state], states[1, state]
                hints[before >> _COUNT] = cursor
                entry = uint64(steps[_short_code(table, word)])
                if entry == 0:
                    entry = uint64(steps[_long_code(table, word)])
                    if entry == 0:  # that was no block, so the lane begins anew
                        hints[cursor >> _COUNT] = _NO_HINT
                        entry = uint64(1) << _COUNT | uint64(_STATES + _END_OF_BLOCK)
                    elif cursor != before:
                        entry = entry & ~_STATE_MASK | uint64(1)
                cursors[lane] = cursor + entry
        arrived = blocked = 0
        for lane in range(_LANES):
            position, count = np.int64(_position(cursors[lane])), np.int64(cursors[lane] >> _COUNT)
            arrived += int(position >= bounds[lane + 1])
            blocked += int(position >= 8 * (len(bits) - _PADDING))
            blocked += int(count + 2 * _STRIDE + 1 >= (lane + 1) * _LANE_HINTS)
        if arrived == _LANES or blocked:
            break
    size = uint64(0)
    for lane in range(_LANES):
        # Past a restart a lane is out of step, and its hints would hide the next lane's.
        limit = uint64(bounds[lane + 1] + _OVERLAP_BITS) << _POSITION
        for at in range(uint64(lane * _LANE_HINTS), cursors[lane] >> _COUNT):
            hints[size] = place = hints[at] & _PLACE_MASK
            if place > limit:
                break
            size += uint64(1)
        hints[size] = _NO_HINT
        size += uint64(1)
    hints[size] = _LAST_HINT
    return size


@_checked_kernel("int64(int64, int64, int64[::1], int64[::1])")
def _share_out(start: int, wanted_bits: int, ends: np.ndarray, bounds: np.ndarray) -> int:
    """Give each lane a restart interval, or else a part of this one. Gives the bits of all."""
    by_intervals = len(ends) >= _LANES and 0 < ends[_LANES - 1] - start <= 2 * _MOST_SCOUTED_BITS
    lane_bits = min(wanted_bits, ends[0] - start, _MOST_SCOUTED_BITS) // _LANES
    for lane in range(_LANES + 1):
        bounds[lane] = ends[lane - 1] if lane and by_intervals else start + lane * lane_bits
    return bounds[_LANES] - start


@_checked_kernel(
    "boolean(uint8[::1], int64[::1], uint16[::1], uint64[:, ::1], int64, int32[:, :, :, ::1])"
)
def index_blocks(
    bits: np.ndarray,
    ends: np.ndarray,
    steps: np.ndarray,
    states: np.ndarray,
    interval_tiles: int,
    index: np.ndarray,
) -> bool:
    """Fill `index[row, column, block]` with the DC value, and the first and last bit of the AC.

    False if the scan is not well formed.
    """
    scan_bits, one = 8 * (len(bits) - _PADDING), uint64(1)
    if 8 * len(bits) >= 2**31 or states.shape != (2, _STATES):
        return False
    tiles, blocks = index.shape[0] * index.shape[1], index.shape[2]
    found, luma_blocks = index.reshape(-1, 3), max(blocks - 2, 1)
    values, hints = np.zeros(4, np.int64), np.empty(_LANES * _LANE_HINTS, np.uint64)
    bounds = np.empty(_LANES + 1, np.int64)
    position = at = hint = hint_count = uint64(0)
    expected, interval, since_restart, scouted_to = _LAST_HINT, 0, 0, 0
    for tile in range(tiles):
        if since_restart == interval_tiles:
            position = uint64(ends[interval])  # past any stray bytes before the marker
            interval += 1
            values[:] = 0
            since_restart = 0
        since_restart += 1
        end, done_bits = ends[interval], int(np.int64(position))
        if hint + uint64(8) >= hint_count and done_bits >= scouted_to:
            # The index may end well before the scan does, so scout only what it seems to need.
            wanted_bits = done_bits * (tiles - tile) // tile if tile else scan_bits // 4
            span_bits = _share_out(done_bits, wanted_bits, ends[interval:], bounds)
            scouted_to = done_bits + max(span_bits, _LEAST_SCOUTED_BITS) // 2
            if span_bits >= _LEAST_SCOUTED_BITS:
                hint_count = _scout(bits, steps, states, bounds, hints)
                hint, expected = uint64(0), hints[0]
        for block in range(blocks):
            # Look-ups stand inline: around a helper with a branch, numba counts references.
            word, state = _peek(bits, position), uint64(block) << _BLOCK & _STATE_MASK
            table = states[1, state] - uint64(_GROUPS)
            entry = uint64(steps[_short_code(table, word)])
            if entry == 0:
                entry = uint64(steps[_long_code(table, word)])
                if entry == 0:
                    return False
            size, used = entry & _STATE_MASK, entry >> _POSITION
            mask = np.int64((one << size) - one)
            difference = np.int64(word >> (uint64(64) - used)) & mask
            channel = uint64(max(block - luma_blocks + 1, 0)) & uint64(3)
            value = values[channel] + difference - mask * (2 * difference <= mask)
            cursor = position << _POSITION | state
            while expected < cursor:
                hint += one
                expected = hints[hint]
            if expected == cursor and hints[hint + one] != _NO_HINT:
                hint += one
                cursor = expected = hints[hint]
            else:
                cursor += used << _POSITION | one
                word <<= used
                while states[0, cursor & _STATE_MASK] == 0:
                    table = states[1, cursor & _STATE_MASK]
                    entry = uint64(steps[_short_code(table, word)])
                    if entry == 0:
                        entry = uint64(steps[_long_code(table, word)])
                        if entry == 0:
                            return False
                    # Loaded from the old position, so that it need not wait for the look-up.
                    word = _peek(bits, _position(cursor)) << (entry >> _POSITION)
                    cursor += entry
            start, position = position + used, _position(cursor)
            if np.int64(position) > end or abs(value) >= 1 << (_MAX_DC_BITS - 1):
                return False
            values[channel] = found[at, 0] = value
            found[at, 1], found[at, 2] = start, position
            at += one
    return True


@inlined
def _put(plain: np.ndarray, size: int, held: int, count: int) -> tuple[int, int]:
    """Write the last `count` bits of `held`; give the whole bytes so far, and the bits left."""
    _store(plain, uint64(size), uint64(held) << uint64(64 - count))
    return size + (count >> 3), count & 7


@_checked_kernel("uint8[::1](uint8[::1], int32[:, :, :, :], int64)")
def copy_blocks(bits: np.ndarray, index: np.ndarray, luma_blocks: int) -> np.ndarray:
    """An unescaped scan of the indexed blocks, whose DC sizes are written plainly in four bits."""
    rows, columns, blocks, _ = index.shape
    ac_bits = 0
    for row in range(rows):
        ac_bits += index[row, -1, -1, 2] - index[row, 0, 0, 1]
    plain = np.empty(ac_bits // 8 + 2 * rows * columns * blocks + 16, np.uint8)
    values = np.zeros(3, np.int64)
    size = held = count = 0
    for row in range(rows):
        for column in range(columns):
            for block in range(blocks):
                channel = max(block - luma_blocks + 1, 0)
                difference = index[row, column, block, 0] - values[channel]
                values[channel] += difference
                width = int(np.int64(_BIT_LENGTHS[abs(difference)]))
                coded = (difference - (difference < 0)) & ((1 << width) - 1)
                held = (((held << 4) | width) << width) | coded
                size, count = _put(plain, size, held, count + 4 + width)
                end = index[row, column, block, 2]
                for position in range(index[row, column, block, 1], end, 56):
                    width = min(end - position, 56)
                    taken = _peek(bits, uint64(position)) >> uint64(64 - width)
                    held = (held << width) | np.int64(taken)
                    size, count = _put(plain, size, held, count + width)
    size, _ = _put(plain, size, (held << 7) | 127, count + 7)
    return plain[:size]
