"""Adaptive arithmetic coding of quantised wavelet coefficients.

Each one's model is chosen by the sizes of those already coded around it. One routine encodes and
decodes, so the two cannot disagree.
"""

from itertools import pairwise

import numpy as np

from steglight import parallel
from steglight.arrays import Array
from steglight.coding import varint
from steglight.jit import compiled, inlined, int64
from steglight.methods.codec.wavelet import sizes

CLASSES = 96
UNARY = 14  # Longer counts go on in an Exp-Golomb code.
HALF = 1 << 15
SLOWEST = 250
# A large image is coded in stripes of about so many coefficients, so that cores can share it.
STRIPE = 1 << 22
MOST_STRIPES = 16

# The interval's two ends, the decoder's window on the code, and the number of bytes passed.
Coder = tuple[int, int, int, int]


def stripes_for(values: Array) -> int:
    return min(max(values.size // STRIPE, 1), MOST_STRIPES)


def encode(values: Array, limit: int) -> tuple[int, bytes]:
    """The code's length, and the code, which is useless if it is longer than `limit`."""

    def encode_stripe(subbands: Array) -> tuple[int, bytes]:
        code = np.zeros(limit, np.uint8)  # Only the part that is written takes memory.
        length = _code(values, subbands, code, False)
        return length, code[:length].tobytes()

    _, height, width = values.shape
    stripes = _stripes(height, width, stripes_for(values))
    lengths, codes = zip(*parallel.each(encode_stripe, stripes), strict=True)
    code = b"".join([*map(varint.prefixed, codes[:-1]), codes[-1]])
    return len(code) + sum(lengths) - sum(map(len, codes)), code


def decode(code: bytes, shape: tuple[int, int, int], stripes: int) -> Array:
    values, codes = np.zeros(shape, np.int32), []
    for _ in range(stripes - 1):
        first, code = varint.split(code)
        codes.append(first)

    def decode_stripe(stripe: tuple[Array, bytes]) -> None:
        _code(values, stripe[0], np.frombuffer(bytearray(stripe[1] + bytes(4)), np.uint8), True)

    boxes = _stripes(*shape[1:], stripes)
    parallel.each(decode_stripe, list(zip(boxes, [*codes, code], strict=True)))
    return values


def _stripes(height: int, width: int, count: int) -> list[Array]:
    """For each stripe: top, bottom, left and right of its rows of each subband, coarsest first."""
    corners = sizes(height, width)[::-1]
    boxes = [(0, corners[0][0], 0, corners[0][1])]
    for (y, x), (bottom, right) in pairwise(corners):
        boxes += [(0, y, x, right), (y, bottom, 0, x), (y, bottom, x, right)]
    top, bottom, left, right = np.array(boxes).T
    edges = [top + (bottom - top) * stripe // count for stripe in range(count + 1)]
    return [np.stack([*ends, left, right], axis=1) for ends in pairwise(edges)]


@inlined
def _bit(coder: Coder, code: Array, decoding: bool, bit: int, chance: int) -> tuple[Coder, int]:
    """`chance` is that of a one, out of 2^16."""
    low, high, window, length = coder
    middle = low + ((high - low) * chance >> 16)
    if decoding:
        bit = int(window <= middle)
    low, high = (low, middle) if bit else (middle + 1, high)
    while (low ^ high) >> 24 == 0:
        if decoding:
            window = (window & 0xFFFFFF) << 8 | code[min(length + 4, len(code) - 1)]
        elif length < len(code):
            code[length] = low >> 24
        low, high, length = (low & 0xFFFFFF) << 8, (high & 0xFFFFFF) << 8 | 255, length + 1
    return (low, high, window, length), bit


@inlined
def _learn(chances: Array, counts: Array, rates: Array, model: int, bit: int) -> None:
    target = (1 << 22) - 2048 if bit else 2048
    chances[model] += (target - chances[model]) * rates[counts[model]] >> 16
    counts[model] += counts[model] < SLOWEST


@compiled
def _sum_neighbours(up: Array, far_up: Array, other: Array, other_down: Array, sums: Array) -> None:
    """Those outside a coefficient's own row, for a whole row at once. Rows have borders of two."""
    for x in range(len(sums)):
        near = up[x] + 3 * (up[x + 1] + up[x + 3]) + 5 * up[x + 2] + up[x + 4]
        near += far_up[x + 1] + 2 * far_up[x + 2] + far_up[x + 3]
        sums[x] = near + ((2 * other[x + 2] + other[x + 3] + other_down[x + 2]) >> 1)


@compiled
def _code(values: Array, subbands: Array, code: Array, decoding: bool) -> int:
    window = 0
    for byte in code[: 4 * decoding]:
        window = window << 8 | byte
    coder = 0, (1 << 32) - 1, window, 0
    chances = np.full(2 * CLASSES * (UNARY + 1), 1 << 21)
    counts = np.zeros(len(chances), np.int64)
    rates = (1 << 17) // (2 * np.arange(SLOWEST + 1) + 3)
    for top, bottom, left, right in subbands:
        # Sizes in this band and the one before, inside a border of zeros.
        here = np.zeros((bottom - top + 3, right - left + 4), np.int32)
        before, sums = here.copy(), np.empty(right - left, np.int64)
        for band in range(len(values)):
            for y in range(2, bottom - top + 2):
                row = here[y]
                _sum_neighbours(here[y - 1], here[y - 2], before[y], before[y + 1], sums)
                for x in range(2, right - left + 2):
                    near = sums[x - 2] + 5 * row[x - 1] + 2 * row[x - 2]
                    octave, scale = 0, near + 4
                    while scale >= 8:
                        octave, scale = octave + 1, scale >> 1
                    model = (min(4 * octave + scale - 4, CLASSES - 1) + CLASSES * (band > 0)) * (
                        UNARY + 1
                    )
                    shift = max(octave - 3, 0)
                    value = int64(values[band, top + y - 2, left + x - 2])
                    count, more = 0, 1
                    while more and count < UNARY:
                        more = int(abs(value) >> shift > count)
                        coder, more = _bit(coder, code, decoding, more, chances[model + count] >> 6)
                        _learn(chances, counts, rates, model + count, more)
                        count += more
                    if more:
                        excess, width = (abs(value) >> shift) - UNARY + 1, 0
                        while more and width < 24:
                            coder, more = _bit(
                                coder, code, decoding, int(excess >> width > 1), HALF
                            )
                            width += more
                        count = 1
                        for place in range(width - 1, -1, -1):
                            coder, bit = _bit(coder, code, decoding, excess >> place & 1, HALF)
                            count = 2 * count + bit
                        count += UNARY - 1
                    for place in range(shift - 1, -1, -1):
                        coder, bit = _bit(
                            coder,
                            code,
                            decoding,
                            abs(value) >> place & 1,
                            HALF - 2048 * (place == shift - 1),
                        )
                        count = 2 * count + bit
                    negative = 0
                    if count:
                        coder, negative = _bit(coder, code, decoding, int(value < 0), HALF)
                    row[x] = min(count, 1 << 22)
                    values[band, top + y - 2, left + x - 2] = -count if negative else count
            here, before = before, here
    # The byte after the low end's lies inside the interval, whatever zeros follow it.
    if not decoding and coder[3] < len(code):
        code[coder[3]] = (coder[0] >> 24) + 1
    return coder[3] + 1
