"""From coefficients to a scan's bytes (T.81, annexes F and G).

A scan first becomes tokens, so that its symbols can be counted before the tables are chosen.
A token is 12 bits for a slot and a symbol, 4 for the number of plain bits that follow it, and 16
for those.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.imagefiles.jpeg import huffman
from steglight.imagefiles.jpeg.huffman import SLOTS
from steglight.imagefiles.jpeg.segments import RST0, Band, ScanHeader
from steglight.jit import compiled, inlined, int64

# In place of a slot and a symbol: plain bits alone, and the end of a restart interval.
PLAIN, END = 256 * SLOTS, 256 * SLOTS + 1
SIXTEEN_ZEROS = 0xF0
MOST_TOKENS = 70  # For one block.
BIT_LENGTHS = np.frexp(np.arange(1 << 16))[1].astype(np.uint8)


class Runs(NamedTuple):
    """When an encoder ends a run of blocks that have no further symbol."""

    blocks: int
    refinement_bits: int


NO_RUNS = Runs(1, 0)
# libjpeg's rule, which follows the size of a buffer; the longest that can be coded; and none.
RUN_RULES = (Runs(0x7FFF, 937), Runs(0x7FFF, 1 << 30), NO_RUNS)


class Tokens:
    def __init__(self, header: ScanHeader, blocks: Array, runs: Runs) -> None:
        units, members, interval = header.order()
        self.intervals = -(-len(units) // interval)
        # Pages that are never reached take no memory.
        room = np.empty(units.size * (MOST_TOKENS if header.band.last else 2), np.uint32)
        runs = runs if header.frame.progressive else NO_RUNS
        self.tokens = room[: _tokenise(blocks, units, members, interval, header.band, runs, room)]
        self.counts = _count(self.tokens)[:PLAIN].reshape(SLOTS, 256)

    def pack(self, tables: Mapping[int, bytes], padding: bytes, stray: dict[int, bytes]) -> bytes:
        """`padding` has a byte for each interval, whose low bits fill the interval's last byte."""
        codes = np.append(huffman.code_words(tables), [0, 0])
        words = np.empty(len(self.tokens) + 2, np.uint32)
        ends = _pack(self.tokens, codes, np.frombuffer(padding, np.uint8), words)
        clean = words[1 : ends[-1] // 4 + 2].astype(">u4").view(np.uint8)
        room = np.empty(2 * (len(clean) + len(ends)), np.uint8)
        _stuff(clean, ends, room)
        parts: list[memoryview | bytes] = []
        start = 0
        for index, extra in stray.items():
            parts += [room[start : ends[index]].data, extra]
            start = ends[index]
        return b"".join([*parts, room[start : ends[-1]].data])


@inlined
def _token(symbol: int, size: int, bits: int) -> int:
    return symbol << 20 | size << 16 | bits & (1 << size) - 1


@inlined
def _number(symbol: int, value: int) -> int:
    """The symbol gets the value's size. A negative value is written less one."""
    size = int64(BIT_LENGTHS[np.uint64(abs(value))])
    return _token(symbol + size, size, value + (value >> 63))


@compiled
def _tokenise(
    blocks: Array,
    units: Array,
    members: Array,
    interval: int,
    band: Band,
    runs: Runs,
    tokens: Array,
) -> int:
    first, last, shift, refines = band
    predictions, places = np.zeros(4, np.int64), np.zeros(65, np.uint8)
    quads = blocks.view(np.int64)
    count = 0
    for start in range(0, len(units), interval):
        predictions[:] = 0
        # The open end-of-band run: its token, which is rewritten as it grows, its blocks and bits.
        run_at = run = run_bits = 0
        for unit in range(start, min(start + interval, len(units))):
            for n in range(len(members)):
                block = np.uint64(units[unit, n])
                if first == 0:
                    value = int64(blocks[block, 0]) >> shift
                    difference = value - predictions[members[n, 0]]
                    predictions[members[n, 0]] = value
                    coded = _number(256 * members[n, 1], difference)
                    tokens[count] = _token(PLAIN, 1, value) if refines else coded
                    count += 1
                if last == 0:
                    continue

                # Most blocks end in many zeros, which are passed over eight at a time.
                end = 14
                while end and not quads[block, np.uint64(end)] | quads[block, np.uint64(end + 1)]:
                    end -= 2
                found = 0
                for k in range(max(first, 1), min(4 * end + 8, last + 1)):
                    places[np.uint64(found)] = k
                    found += abs(int64(blocks[block, np.uint64(k)])) >> shift != 0
                slot, k, before = 256 * members[n, 2], max(first, 1), count
                if refines:
                    at, count = _refine(blocks[block], places[:found], slot, band, tokens, count)
                    unfinished = at < count
                else:
                    for i in range(found):
                        place = int64(places[i])
                        zeros, k = place - k, place + 1
                        while zeros > 15:
                            tokens[count] = _token(slot + SIXTEEN_ZEROS, 0, 0)
                            count += 1
                            zeros -= 16
                        value = int64(blocks[block, np.uint64(place)])
                        value = (value + ((1 << shift) - 1 & value >> 63)) >> shift  # Towards 0.
                        tokens[np.uint64(count)] = _number(slot + 16 * zeros, value)
                        count += 1
                    at, unfinished = count, k <= last
                    count += unfinished

                if at > before or run == runs.blocks or run_bits > runs.refinement_bits:
                    run = run_bits = 0
                if unfinished:
                    tokens[at] = _token(PLAIN, 0, 0)
                    run_at = run_at if run else at
                    run, run_bits = run + 1, run_bits + count - at - 1
                    size = int64(BIT_LENGTHS[run]) - 1
                    tokens[run_at] = _token(slot + 16 * size, size, run)
        tokens[count] = _token(END, 0, 0)
        count += 1
    return count


@inlined
def _refine(
    block: Array, places: Array, slot: int, band: Band, tokens: Array, count: int
) -> tuple[int, int]:
    """A plain bit follows the next symbol, so that symbol's token is kept free before it.

    Gives the token that is free for the end of the band, and the new count; the same, if the band
    needs no end.
    """
    newest = 0  # The last coefficient that becomes ±1.
    for place in places:
        newest = place if abs(block[place]) >> band.shift == 1 else newest
    at, k, zeros = count, band.first, 0
    count += 1
    for place in places:
        zeros, k = zeros + place - k, place + 1
        while zeros > 15 and place <= newest:
            tokens[at] = _token(slot + SIXTEEN_ZEROS, 0, 0)
            at, count, zeros = count, count + 1, zeros - 16
        size = abs(int64(block[place])) >> band.shift
        if size > 1:
            tokens[count] = _token(PLAIN, 1, size)
        else:
            tokens[at] = _token(slot + 16 * zeros + 1, 1, int64(block[place] > 0))
            at, zeros = count, 0
        count += 1
    return at, at if newest == band.last else count


@compiled
def _count(tokens: Array) -> Array:
    counts = np.zeros(END + 1, np.int64)
    for token in tokens:
        counts[np.uint64(token >> 20)] += 1
    return counts


@compiled
def _pack(tokens: Array, codes: Array, padding: Array, words: Array) -> Array:
    """Fill the 32-bit `words` after the first, and give the end of each interval in bytes."""
    ends = np.zeros(len(padding), np.int64)
    index = pending = position = 0
    for token in tokens:
        symbol, extra = int64(token) >> 20, int64(token) >> 16 & 15
        code = codes[np.uint64(symbol)]
        length, bits = (code & 255) + extra, code >> 8 << extra | int64(token) & 0xFFFF
        if symbol == END:
            length = -position % 8
            bits, ends[index] = int64(padding[index]) & (1 << length) - 1, (position + length) // 8
            index += 1
        pending, position = pending << length | bits, position + length
        # The last whole word is written again and again, which is faster than asking if it is new.
        words[np.uint64(position >> 5)] = pending >> (position & 31)
    words[(position >> 5) + 1] = pending << 32 - (position & 31)
    return ends


@compiled
def _stuff(clean: Array, ends: Array, out: Array) -> None:
    """A zero follows each 0xFF, and a marker each interval. `ends` become places in `out`."""
    size = start = 0
    for index, end in enumerate(ends):
        for byte in clean[start:end]:
            out[np.uint64(size)] = byte
            size += 1
            if byte == 0xFF:
                out[size] = 0
                size += 1
        start, ends[index] = end, size
        out[size], out[size + 1] = 0xFF, RST0 + index % 8
        size += 2
