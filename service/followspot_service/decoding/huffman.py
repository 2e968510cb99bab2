"""Kernels that step over, and copy, the blocks of a baseline JPEG scan (ITU-T T.81, annex F).

The scan is untrusted, so these kernels check every index. No input should trip a check, as numba
leaks a kernel's arrays when it raises: a block takes at most 64 codes of at most 31 bits, so one
test for each block and `_PADDING` bytes after the scan keep every read inside.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba import uint64

from followspot.jit import inlined

_PADDING = 512
_BYTES = "Array(uint8, 1, 'C', readonly=True)"

# A table has three parts. The first is looked up by the next _SHORT_BITS bits, and steps over one
# code. The second steps over all the codes in those bits, while fewer than _GROUP_REACH
# coefficients come before the last. The third has the longer codes, by 16 bits.
_SHORT_BITS = 12
_GROUP_REACH = 16
_GROUPS = 1 << _SHORT_BITS
_LONG_START = 2 << _SHORT_BITS
TABLE_SIZE = _LONG_START + (1 << 16)
# An entry's low byte is the bits to step over. Its high byte is, for DC, how many of those hold
# the value, and for AC, how many coefficients they cover. An entry of 0 is no code.
_END_OF_BLOCK = 64
_MAX_DC_BITS = 12
_BIT_LENGTHS = np.array([value.bit_length() for value in range(1 << _MAX_DC_BITS)], np.int8)


def _checked_kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
        dispatcher = numba.njit(function, nogil=True, boundscheck=True)
        with suppress(RuntimeError):  # no folder may be written
            dispatcher.enable_caching()
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    return compile_kernel


@_checked_kernel(f"boolean({_BYTES}, boolean, uint16[::1])")
def fill_table(definition: np.ndarray, is_ac: bool, table: np.ndarray) -> bool:
    """`definition` is the count of codes of each length from 1 to 16, then their symbols.

    False if libjpeg would refuse it.
    """
    code, position = 0, 16
    lengths = np.zeros(_GROUPS, np.int64)
    for length in range(1, 17):
        for _ in range(definition[length - 1]):
            run, size = definition[position] >> 4, definition[position] & 15
            covered = run + 1 if size or run == 15 else _END_OF_BLOCK
            entry = (length + size) | ((covered if is_ac else size) << 8)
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
    for pattern in range(_GROUPS):
        used = covered = 0
        while covered < _GROUP_REACH and used < _SHORT_BITS:
            rest = (pattern << used) & (_GROUPS - 1)
            if not 0 < lengths[rest] <= _SHORT_BITS - used:
                break
            used += table[rest] & 255
            covered += table[rest] >> 8
        table[_GROUPS + pattern] = used | (covered << 8)
    return True


@_checked_kernel(f"uint8[::1]({_BYTES}, int64[::1])")
def unescape(scan: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The scan's bits without stuffed zeros and markers, then padding.

    `ends` gets the bit at which each restart interval ends. The data stops at any marker that is
    not the next restart, and the intervals after it keep their value. A segment in the scan, which
    libjpeg may refuse, leaves every interval empty.
    """
    bits = np.empty(len(scan) + _PADDING, np.uint8)
    source, size, one, length = uint64(0), uint64(0), uint64(1), uint64(len(scan))
    interval = 0
    while source < length:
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
def _peek(bits: np.ndarray, position: np.uint64) -> np.uint64:
    """At least 57 bits from `position`, at the top of a word. This compiles to one load."""
    start = position >> uint64(3)
    word = uint64(0)
    for offset in range(7, -1, -1):  # the last byte's bounds check stands for the others
        word |= uint64(bits[start + uint64(offset)]) << uint64(56 - 8 * offset)
    return word << (position & uint64(7))


@_checked_kernel(
    "boolean(uint8[::1], int64[::1], uint16[:, ::1], int64[::1], int64, int32[:, :, :, ::1])"
)
def index_blocks(
    bits: np.ndarray,
    ends: np.ndarray,
    steps: np.ndarray,
    channels: np.ndarray,
    interval_tiles: int,
    index: np.ndarray,
) -> bool:
    """Fill `index[row, column, block]` with the DC value, and the first and last bit of the AC.

    `channels` has the channel of each block of a tile. False if the scan is not well formed.
    """
    if 8 * len(bits) >= 2**31:
        return False
    position, low_byte, eight = uint64(0), uint64(255), uint64(8)
    # Look-ups stand inline: around a helper with a branch, numba counts references for each code.
    to_short, to_long, long_codes = uint64(64 - _SHORT_BITS), uint64(48), uint64(_LONG_START)
    values = np.zeros(3, np.int64)
    interval = since_restart = 0
    for row in range(index.shape[0]):
        for column in range(index.shape[1]):
            if since_restart == interval_tiles:
                position = uint64(ends[interval])  # past any stray bytes before the marker
                interval += 1
                values[:] = 0
                since_restart = 0
            since_restart += 1
            for block in range(len(channels)):
                channel = uint64(channels[block])
                dc_table = uint64(2) * channel
                ac_table = dc_table + uint64(1)
                word = _peek(bits, position)
                entry = uint64(steps[dc_table, word >> to_short])
                if entry == 0:
                    entry = uint64(steps[dc_table, long_codes + (word >> to_long)])
                    if entry == 0:
                        return False
                size, used = entry >> eight, entry & low_byte
                mask = np.int64((uint64(1) << size) - uint64(1))
                difference = np.int64(word >> (uint64(64) - used)) & mask
                values[channel] += difference - mask * (2 * difference <= mask)
                position += used
                word <<= used
                start, covered = position, uint64(1)
                # Two loops: choosing the part by `covered` would lengthen each look-up's wait.
                for part, until in ((_GROUPS, 64 - _GROUP_REACH), (0, 64)):
                    while covered < uint64(until):
                        entry = uint64(steps[ac_table, uint64(part) + (word >> to_short)])
                        if entry == 0:
                            entry = uint64(steps[ac_table, long_codes + (word >> to_long)])
                            if entry == 0:
                                return False
                        # Loaded from the old position, so that it need not wait for the look-up.
                        word = _peek(bits, position) << (entry & low_byte)
                        position += entry & low_byte
                        covered += entry >> eight
                overran = np.int64(position) > ends[interval]
                if overran or abs(values[channel]) >= 1 << (_MAX_DC_BITS - 1):
                    return False
                index[row, column, block, 0] = values[channel]
                index[row, column, block, 1] = start
                index[row, column, block, 2] = position
    return True


@inlined
def _put(plain: np.ndarray, size: int, held: int, count: int) -> tuple[int, int]:
    """Write the last `count` bits of `held`; give the whole bytes so far, and the bits left."""
    word = uint64(held) << uint64(64 - count)
    for offset in range(7, -1, -1):  # one store, as in `_peek`
        plain[uint64(size) + uint64(offset)] = word >> uint64(56 - 8 * offset)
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
