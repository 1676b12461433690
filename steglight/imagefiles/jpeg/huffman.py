"""Huffman tables: as a file stores them, as the coders use them, and the best for given counts.

A table is the bytes that a file has for it: how many codes have each length from 1 to 16, and
then their symbols.
"""

import heapq
from collections.abc import Mapping

import numpy as np

from steglight.arrays import Array
from steglight.imagefiles.jpeg.segments import Damaged

SLOTS = 8
LONGEST = 16
QUICK_BITS = 10
# The example tables of T.81, annex K. Motion JPEG frames use them without saying so.
_EXAMPLES = bytes.fromhex(
    "0000010501010101010100000000000000000102030405060708090a0b100002010303020403050504040000017d"
    "01020300041105122131410613516107227114328191a1082342b1c11552d1f02433627282090a161718191a2526"
    "2728292a3435363738393a434445464748494a535455565758595a636465666768696a737475767778797a838485"
    "868788898a92939495969798999aa2a3a4a5a6a7a8a9aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7c8c9cad2d3d4d5d6"
    "d7d8d9dae1e2e3e4e5e6e7e8e9eaf1f2f3f4f5f6f7f8f9fa01000301010101010101010100000000000001020304"
    "05060708090a0b110002010204040304070504040001027700010203110405213106124151076171132232810814"
    "4291a1b1c109233352f0156272d10a162434e125f11718191a262728292a35363738393a434445464748494a5354"
    "55565758595a636465666768696a737475767778797a82838485868788898a92939495969798999aa2a3a4a5a6a7"
    "a8a9aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7c8c9cad2d3d4d5d6d7d8d9dae2e3e4e5e6e7e8e9eaf2f3f4f5f6f7f8"
    "f9fa"
)


def read_tables(body: bytes) -> list[tuple[int, bytes]]:
    """The slots and tables of one segment."""
    tables, position = [], 0
    while position < len(body):
        name, start = body[position], position + 1
        size = sum(body[start : start + LONGEST])
        position = start + LONGEST + size
        if name & 0xEC or size > 256 or position > len(body):
            raise Damaged("a Huffman table is malformed")
        tables.append((name // 16 * 4 + name % 16, body[start:position]))
    return tables


def write_tables(tables: list[tuple[int, bytes]]) -> bytes:
    return b"".join(bytes([slot // 4 * 16 + slot % 4]) + table for slot, table in tables)


STANDARD = dict(read_tables(_EXAMPLES))


def lookups(tables: Mapping[int, bytes]) -> Array:
    """For each slot: 256 × a code's length + its symbol, or 0 where there is no code.

    A row has the short codes by their next QUICK_BITS bits, a part that stays in the processor's
    cache, and then all codes by their next 16 bits.
    """
    rows = np.zeros((SLOTS, (1 << QUICK_BITS) + (1 << LONGEST)), np.uint16)
    for slot, table in tables.items():
        symbols, lengths, _ = _codes(table)
        quick, full = np.split(rows[slot], [1 << QUICK_BITS])
        entries = (256 * lengths + symbols).astype(np.uint16).repeat(1 << LONGEST - lengths)
        full[: len(entries)] = entries
        starts = full[:: 1 << LONGEST - QUICK_BITS]
        quick[:] = np.where(starts >> 8 <= QUICK_BITS, starts, 0)
    return rows


def code_words(tables: Mapping[int, bytes]) -> Array:
    """For each slot and symbol: 256 × its code + the code's length, or 0 if it has none."""
    words = np.zeros((SLOTS, 256), np.int64)
    for slot, table in tables.items():
        symbols, lengths, codes = _codes(table)
        words[slot, symbols] = 256 * codes + lengths
    return words


def optimal(counts: Array) -> bytes:
    """The table of T.81, annex K.2, with ties broken as libjpeg does: most optimised files have
    exactly this one, so it can be found again from their coefficients.
    """
    # The extra symbol 256 takes the code of all ones, which no real one may have.
    depths = dict.fromkeys([*np.flatnonzero(counts).tolist(), 256], 0)
    trees = [(int(counts[symbol]) if symbol < 256 else 1, -symbol, [symbol]) for symbol in depths]
    heapq.heapify(trees)
    while len(trees) > 1:
        (count, rank, leaves), (more, _, others) = heapq.heappop(trees), heapq.heappop(trees)
        for symbol in leaves + others:
            depths[symbol] += 1
        heapq.heappush(trees, (count + more, rank, leaves + others))

    sizes = np.bincount(list(depths.values()), minlength=LONGEST + 1).tolist()
    for length in reversed(range(LONGEST + 1, len(sizes))):
        while sizes[length]:
            shorter = max(other for other in range(length - 1) if sizes[other])
            sizes[length] -= 2
            sizes[length - 1] += 1
            sizes[shorter + 1] += 2
            sizes[shorter] -= 1
    sizes[np.flatnonzero(sizes)[-1]] -= 1
    del depths[256]
    return bytes(sizes[1 : LONGEST + 1] + sorted(depths, key=depths.__getitem__))


def _codes(table: bytes) -> tuple[Array, Array, Array]:
    """The symbols, their codes' lengths, and the codes."""
    numbers = np.frombuffer(table, np.uint8).astype(np.int64)
    lengths = np.arange(1, LONGEST + 1).repeat(numbers[:LONGEST])
    shares = 1 << LONGEST - lengths
    if shares.sum() > 1 << LONGEST:
        raise Damaged("a Huffman table has more codes than can exist")
    return numbers[LONGEST:], lengths, (shares.cumsum() - shares) >> LONGEST - lengths
