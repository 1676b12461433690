"""A PNG's rows, interlaced and filtered, ready to be deflated.

libpng cannot be told to use the filter that each row had, which is what keeps a file's size.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice

import numpy as np

from steglight.arrays import Array
from steglight.imagefiles.packing import pack

NONE, SUB, UP, AVERAGE, PAETH = range(5)
BANDS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
# The first row and column of each interlaced pass, and its steps down and across.
ADAM7 = [
    *((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4)),
    *((2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)),
]
BYTES_AT_ONCE = 1 << 17  # So that the work stays in the processor's cache.


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    depth: int
    colour_type: int
    interlaced: bool = False

    @classmethod
    def unpack(cls, body: bytes) -> Header:
        header = cls(*struct.unpack(">IIBBxx?", body))
        if header.colour_type not in BANDS or header.pack() != body:
            raise ValueError("its header is not valid")
        return header

    def pack(self) -> bytes:
        fields = self.width, self.height, self.depth, self.colour_type, self.interlaced
        return struct.pack(">IIBBxx?", *fields)

    @property
    def bands(self) -> int:
        return BANDS[self.colour_type]

    def passes(self) -> Iterator[tuple[slice, slice]]:
        for top, left, down, across in ADAM7 if self.interlaced else [(0, 0, 1, 1)]:
            if top < self.height and left < self.width:
                yield slice(top, None, down), slice(left, None, across)


def filters(header: Header, stream: bytes) -> Iterator[int]:
    """The filter of each row of a compressed stream."""
    lengths = [
        1 + (len(range(header.width)[columns]) * header.bands * header.depth + 7) // 8
        for rows, columns in header.passes()
        for _ in range(header.height)[rows]
    ]
    raw = zlib.decompressobj().decompress(stream, sum(lengths))
    starts = accumulate(lengths[:-1], initial=0)
    return iter([raw[start] if start < len(raw) else NONE for start in starts])


def filtered(header: Header, frame: Array, kinds: Iterator[int | None]) -> bytes:
    """`kinds` gives each row's filter, or None for the one that suits the rows about it."""
    step = max(header.bands * header.depth // 8, 1)
    blocks = []
    for rows, columns in header.passes():
        packed = pack(frame[rows, columns], header.depth)
        count = max(BYTES_AT_ONCE // packed.shape[1], 1)
        for start in range(0, len(packed), count):
            block = packed[max(start - 1, 0) : start + count]
            padded = np.zeros((len(block) + (start == 0), step + block.shape[1]), np.uint8)
            padded[-len(block) :, step:] = block
            wanted = list(islice(kinds, len(padded) - 1))
            if None in wanted:
                wanted = [_best(padded[len(wanted) // 2 :][:3], step)] * len(wanted)
            result = np.empty((len(wanted), 1 + block.shape[1]), np.uint8)
            result[:, 0] = wanted
            for kind in np.unique(result[:, 0]):
                chosen = np.flatnonzero(result[:, 0] == kind)
                result[chosen, 1:] = _residuals(kind, padded[chosen + 1], padded[chosen], step)
            blocks.append(result.tobytes())
    return b"".join(blocks)


def _best(rows: Array, step: int) -> int:
    """By the least sum of residuals, as PNG's specification suggests."""
    residuals = (_residuals(kind, rows[1:], rows[:-1], step) for kind in range(5))
    return int(np.argmin([np.minimum(values, -values).sum() for values in residuals]))


def _residuals(kind: int, rows: Array, above: Array, step: int) -> Array:
    """Both `rows` and `above` start with one pixel of zeros."""
    left, up, corner = rows[:, :-step], above[:, step:], above[:, :-step]
    predicted: Array | int = (0, left, up, 0, 0)[kind]
    if kind == AVERAGE:
        predicted = (left & up) + ((left ^ up) >> 1)
    elif kind == PAETH:
        across, down = up.astype(np.int16) - corner, left.astype(np.int16) - corner
        to_left, to_up, to_corner = np.abs(across), np.abs(down), np.abs(across + down)
        # Products, because `np.where` is slow on conditions that change at random.
        other = corner + (up - corner) * (to_up <= to_corner)
        predicted = other + (left - other) * (to_left <= np.minimum(to_up, to_corner))
    residuals: Array = rows[:, step:] - predicted
    return residuals
