"""From a scan's bytes to coefficients (T.81, annexes F and G).

Compiled code checks no index. So no coefficient is written past its band, and reading stops within
one block of the data's end, where SLACK bytes of zeros follow.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.imagefiles.jpeg import huffman
from steglight.imagefiles.jpeg.huffman import QUICK_BITS
from steglight.imagefiles.jpeg.segments import RST0, Band, Damaged, ScanHeader
from steglight.jit import compiled, inlined, int64
from steglight.methods.dct import LARGEST

SLACK = 512  # A block takes at most 64 symbols of 31 bits, and 63 single bits.
INVALID = 1 << 62  # The position after a code that cannot be.
# Some encoders leave a few bytes after the last block. More mean that decoding lost its way.
MOST_STRAY_BYTES = 16


class Remains(NamedTuple):
    """What a scan holds beside its coefficients, for each restart interval."""

    padding: Array  # The last byte's bits after the last block, with ones before them.
    padding_bits: Array
    stray: dict[int, bytes]  # The bytes between the last block and the marker, where there are any.


def decode(
    data: bytes, start: int, header: ScanHeader, tables: Mapping[int, bytes], blocks: Array
) -> tuple[Remains, int]:
    """Add the scan at `start` to `blocks`. Also gives the position after it."""
    units, members, interval = header.order()
    intervals = -(-len(units) // interval)
    clean = np.zeros((len(data) - start + SLACK) // 4 * 4, np.uint8)
    edges, fills, end = _unstuff(np.frombuffer(data, np.uint8), start, intervals, clean)
    if end < 0:
        raise Damaged("a scan ends early, or lacks a restart marker")
    words = clean[: (edges[-1] + SLACK) // 4 * 4].view(">u4").astype(np.uint32)
    if not header.slots() <= set(tables):
        raise Damaged("a scan uses a Huffman table that is missing")
    lookups = huffman.lookups({slot: tables[slot] for slot in header.slots()})
    runs = header.frame.progressive
    stops = _decode(words, edges, lookups, units, members, interval, header.band, runs, blocks)
    if (stops > 8 * edges[1:]).any():
        raise Damaged("a scan's data does not decode")

    ends, spare = -(-stops // 8), -stops % 8
    stray = {}
    for index in np.flatnonzero((ends < edges[1:]) | (fills > 0)).tolist():
        left = clean[ends[index] : edges[index + 1]].tobytes()
        if len(left.strip(b"\0")) > MOST_STRAY_BYTES:
            raise Damaged("a scan has more data than blocks")
        stray[index] = left.replace(b"\xff", b"\xff\0") + b"\xff" * fills[index]
    return Remains((clean[ends - 1] | 0xFF << spare).astype(np.uint8), spare, stray), end


@compiled
def _unstuff(data: Array, position: int, intervals: int, clean: Array) -> tuple[Array, Array, int]:
    """Copy the scan without its markers, and without the zero that follows each byte 0xFF.

    Gives the intervals' edges in `clean`, the fill bytes after each, and the scan's end or -1.
    """
    edges, fills = np.zeros(intervals + 1, np.int64), np.zeros(intervals, np.int64)
    size = index = 0
    while position + 1 < len(data):
        byte = data[np.uint64(position)]
        if byte != 0xFF or data[position + 1] == 0:
            clean[np.uint64(size)] = byte
            size += 1
            position += 1
            if byte == 0xFF:
                position += 1
            continue
        while position + 2 < len(data) and data[position + 1] == 0xFF:
            fills[index] += 1
            position += 1
        edges[index + 1] = size
        if index + 1 == intervals:
            return edges, fills, position
        if data[position + 1] != RST0 + index % 8:
            break
        index += 1
        position += 2
    return edges, fills, -1


@inlined
def _peek(words: Array, position: int) -> int:
    """The next 32 bits."""
    at = np.uint64(position >> 5)
    pair = int64(words[at]) << 32 | int64(words[at + np.uint64(1)])
    return pair >> 32 - (position & 31) & 0xFFFFFFFF


@inlined
def _symbol(lookups: Array, slot: int, ahead: int) -> tuple[int, int]:
    """The symbol that `ahead` starts with, and its code's length: 0 if there is none."""
    entry = int64(lookups[np.uint64(slot), np.uint64(ahead >> 32 - QUICK_BITS)])
    if not entry:
        entry = int64(lookups[np.uint64(slot), np.uint64((1 << QUICK_BITS) + (ahead >> 16))])
    return entry & 255, entry >> 8


@inlined
def _field(ahead: int, skip: int, size: int) -> int:
    return ahead >> 32 - skip - size & (1 << size) - 1


@inlined
def _signed(field: int, size: int) -> int:
    """A field that starts with a zero stands for a negative number."""
    return field - ((1 << size) - 1 & (2 * field - (1 << size)) >> 63)


@compiled
def _decode(
    words: Array,
    edges: Array,
    lookups: Array,
    units: Array,
    members: Array,
    interval: int,
    band: Band,
    runs: bool,
    blocks: Array,
) -> Array:
    """Gives the bit at which each interval stopped. With `runs`, one symbol can end many blocks."""
    stops = np.full(len(edges) - 1, INVALID)
    predictions = np.zeros(4, np.int64)
    first, last, shift, refines = band
    for index in range(len(stops)):
        position, end = 8 * edges[index], 8 * edges[index + 1]
        predictions[:] = 0
        ended = 0  # The blocks that an end-of-band run has yet to cover.
        for unit in range(index * interval, min((index + 1) * interval, len(units))):
            for n in range(len(members)):
                block = np.uint64(units[unit, n])
                if first == 0 and refines:
                    blocks[block, 0] |= _peek(words, position) >> 31 << shift
                    position += 1
                elif first == 0:
                    ahead = _peek(words, position)
                    size, length = _symbol(lookups, members[n, 1], ahead)
                    if not length or size > 15:
                        return stops
                    position += length + size
                    predictions[members[n, 0]] += _signed(_field(ahead, length, size), size)
                    value = predictions[members[n, 0]] << shift
                    if abs(value) > 1 << 13:
                        return stops
                    blocks[block, 0] = value

                k, slot = max(first, 1), members[n, 2]
                if last and refines:
                    position, ended = _refine(
                        words, position, lookups, slot, blocks[block], band, ended
                    )
                elif ended:
                    ended -= 1
                else:
                    while k <= last:
                        ahead = _peek(words, position)
                        symbol, length = _symbol(lookups, slot, ahead)
                        zeros, size = symbol >> 4, symbol & 15
                        position += length + size
                        k += zeros
                        if size:
                            value = _signed(_field(ahead, length, size), size) << shift
                            if k > last or abs(value) > LARGEST:
                                return stops
                            blocks[block, np.uint64(k)] = value
                        elif zeros < 15:
                            if not length or (zeros and not runs):
                                return stops
                            ended = (1 << zeros) + _field(ahead, length, zeros) - 1
                            position += zeros
                            break
                        k += 1
                if position > end:
                    return stops
        stops[index] = position
    return stops


@inlined
def _refine(
    words: Array, position: int, lookups: Array, slot: int, block: Array, band: Band, ended: int
) -> tuple[int, int]:
    """One more bit of a block's AC coefficients. Symbols place those that become ±1, and each that
    was not zero before has a plain bit.
    """
    k, last, one = band.first, band.last, 1 << band.shift
    while k <= last:
        zeros, value = 64, 0
        if not ended:
            ahead = _peek(words, position)
            symbol, length = _symbol(lookups, slot, ahead)
            zeros, size = symbol >> 4, symbol & 15
            if not length or size > 1 or (size and one > LARGEST):
                return INVALID, 0
            position += length + size
            if size:
                value = _signed(_field(ahead, length, 1), 1) * one
            elif zeros < 15:
                ended = (1 << zeros) + _field(ahead, length, zeros)
                position += zeros
                zeros = 64
        while k <= last:
            old = block[np.uint64(k)]
            if old:
                block[np.uint64(k)] += (_peek(words, position) >> 31) * (one if old > 0 else -one)
                position += 1
            elif zeros:
                zeros -= 1
            else:
                break
            k += 1
        if value:
            if k > last:
                return INVALID, 0
            block[k] = value
        k += 1
    return position, max(ended - 1, 0)
