"""What the JPEG predictor sees of a coefficient, in integers.

The coefficients of one vertical frequency make a line of a block, and give a profile across it.
In a smooth picture that profile runs on into the blocks to the left and right, so a step at those
borders tells of a missing coefficient. The same holds down the block. Sizes of nearby
coefficients tell how sure that is.

A sample is named by its flat index in a component's `(rows, columns, 64)` array. Training and
embedding both read their inputs through `describe`.
"""

import numpy as np

from steglight.arrays import Array
from steglight.jit import compiled, inlined, int64
from steglight.methods.dct import ZIGZAG
from steglight.methods.transport.context import ACTIVITY_SCALE, INPUT_LIMIT, UNIT, Contexts

# A phase is one group of frequencies in one colour of a checkerboard of blocks. No two of a group
# share a line or are adjacent, so each is seen beside all that says most about it.
GROUP_COUNT = 8
PHASES = 2 * GROUP_COUNT
_DOWN, _ACROSS = divmod(ZIGZAG, 8)
GROUPS = (_ACROSS + 3 * _DOWN) % GROUP_COUNT
LARGEST_STEP = 255

# One network serves a frequency and its transpose: axis 0 is that of the higher frequency.
UPRIGHT = (_DOWN > _ACROSS).astype(np.int64)  # Whether axis 0 runs down.
FREQUENCIES = np.stack([np.maximum(_DOWN, _ACROSS), np.minimum(_DOWN, _ACROSS)], axis=1)
SHIFTS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1))
SHIFTS_OF_TWO = ((2, 0), (-2, 0), (0, 2), (0, -2))
# Blocks of the other colour, a knight's move away.
KNIGHTS = np.array([(y, x) for y in (-2, -1, 1, 2) for x in (-2, -1, 1, 2) if (y + x) % 2])


def _place(k: int, higher: int, lower: int) -> int:
    """The zigzag place of frequencies along the axes of `k`, or 0 if there is none."""
    down, across = (higher, lower) if UPRIGHT[k] else (lower, higher)
    return int(_PLACES[down, across]) if 0 <= down < 8 and 0 <= across < 8 else 0


_PLACES = np.argsort(ZIGZAG).reshape(8, 8)
LINES = np.array(
    [
        [[_place(k, f, lower) for f in range(8)], [_place(k, higher, f) for f in range(8)]]
        for k, (higher, lower) in enumerate(FREQUENCIES.tolist())
    ],
    np.uint8,
)
NEAR = np.array(
    [
        [_place(k, higher + a, lower + b) for a, b in SHIFTS + SHIFTS_OF_TWO]
        for k, (higher, lower) in enumerate(FREQUENCIES.tolist())
    ],
    np.uint8,
)
# Low, middle and high frequencies, by their places in the zigzag.
BAND_EDGES = np.array([1, 6, 21, 64])
BANDS = len(BAND_EDGES) - 1

ONE = 128  # Profiles and sizes count a dequantised coefficient in so many parts.


def _shapes() -> Array:
    """For each frequency, at a block's first border: its value, slope, bend and wider slope."""
    quarter = [128, 126, 118, 106, 91, 71, 49, 25, 0]  # ONE × cos(nπ/16)
    half = quarter + [-value for value in quarter[-2::-1]]
    cosines = np.array(half + half[-2:0:-1])
    first = cosines[np.arange(8)[:, None] * np.array([1, 3, 5, 7]) % 32]
    first[0] = quarter[4]
    shapes: Array = first @ np.array([[6, 4, 2, 1], [-2, -4, -4, 1], [0, 0, 2, -1], [0, 0, 0, -1]])
    return shapes // 4


SHAPES = _shapes()
# How far a border is trusted, in sixteenths, for a frequency across it.
TRUST = np.array([16, 12, 6, 3, 1, 0, 0, 0])

SIDE_INPUTS = 8
# The first inputs have signs, and the predicted mean is a weighted sum of them.
SIGNED = 4 * SIDE_INPUTS + NEAR.shape[1] + 1
SIZES = 4 + 3 + 3 * BANDS + 6
FREQUENCY = SIGNED + SIZES
HINTS = FREQUENCY + 16
INPUTS = HINTS + 10
TAPS = np.arange(SIGNED)


def _logarithms(count: int) -> Array:
    """64 log2(n), linear between powers of two."""
    numbers = np.arange(count).clip(1)
    octaves = np.frexp(numbers)[1].astype(np.int64) - 1
    logarithms: Array = 64 * (octaves - 1) + (numbers << 6 >> octaves)
    return logarithms.astype(np.int16)


LOGARITHMS = _logarithms(1 << 13)


def usable_steps(steps: Array) -> Array:
    return np.minimum(np.maximum(steps, 1), LARGEST_STEP).astype(np.int64)


def describe(
    coefficients: Array, steps: Array, samples: Array, phase: int, disturbance: int
) -> tuple[Contexts, Array]:
    """The contexts, in units of each sample's step, and their signs.

    A context and its negative mean the same, so each is given one way round: where its sign is -1,
    the base and the prediction are those of the negated coefficient.
    """
    inputs = np.empty((len(samples), INPUTS), np.float32)
    found = Contexts(inputs, *np.empty((3, len(samples)), np.int64))
    signs = np.empty(len(samples), np.int64)
    _describe(coefficients, usable_steps(steps), samples, phase, disturbance, *found, signs)
    return found, signs


@inlined
def _log(number: int) -> int:
    return int64(LOGARITHMS[np.uint64(min(number, len(LOGARITHMS) - 1))])


@inlined
def _block_at(y: int, x: int, down: int, across: int, height: int, width: int) -> int:
    """The block so far away, or else the one opposite, or else -1. Both have one colour."""
    row = y + down if 0 <= y + down < height else y - down
    column = x + across if 0 <= x + across < width else x - across
    return row * width + column if 0 <= row < height and 0 <= column < width else -1


@compiled
def _describe(
    coefficients: Array,
    steps: Array,
    samples: Array,
    phase: int,
    disturbance: int,
    inputs: Array,
    bases: Array,
    activities: Array,
    logs: Array,
    signs: Array,
) -> None:
    height, width, _ = coefficients.shape
    blocks = coefficients.reshape(-1, 64)
    # Dequantised: the blocks above, below, to the left and right, and the sample's own.
    around = np.zeros((5, 64), np.int32)
    # Sums of sizes, without DC: in those five, the diagonal neighbours, and the knights.
    sizes = np.zeros((7, 64), np.int32)
    bands, inside = np.zeros((5, BANDS), np.int64), np.zeros(4, np.bool_)
    signed, unsigned = np.zeros(SIGNED, np.int64), np.zeros(SIZES, np.int64)
    visible = (phase % GROUP_COUNT != GROUPS) * steps.astype(np.int32)
    all_steps, cheapest, loaded = steps.astype(np.int32), steps.min(), -1
    for n, sample in enumerate(samples):
        block, k = sample >> 6, sample & 63
        if block != loaded:
            _load(blocks, all_steps, visible, block, height, width, around, sizes, bands, inside)
            loaded = block
        step = steps[k]
        base, total = _borders(around, inside, k, step, signed)
        near = 0
        for i in range(NEAR.shape[1]):
            place = NEAR[k, i]
            signed[4 * SIDE_INPUTS + i] = ONE * around[4, place] if place else 0
            near += sizes[4, place] if i < 4 else 0
        signed[SIGNED - 1] = ONE * base * step // 4 if k else 0
        for side in range(4):
            near += sizes[side, k]
        activity = (total + ONE * near) * ACTIVITY_SCALE // (12 * ONE * step) + ACTIVITY_SCALE // 4
        _sizes(sizes, bands, around, k, unsigned)

        lean = signed[0] + signed[SIDE_INPUTS] + signed[2 * SIDE_INPUTS] + signed[3 * SIDE_INPUTS]
        sign = -1 if lean < 0 else 1
        gain = (UNIT * ACTIVITY_SCALE << 28) // (ONE * activity * step)
        row = inputs[n]
        for i in range(SIGNED):
            scaled = sign * signed[i] * gain + (1 << 27) >> 28
            row[i] = min(max(scaled, -INPUT_LIMIT), INPUT_LIMIT)
        for i in range(SIZES):
            row[SIGNED + i] = _log(8 + (unsigned[i] * gain >> 28)) - 448
        for i in range(FREQUENCY, HINTS):
            row[i] = 0
        row[FREQUENCY + FREQUENCIES[k, 0]] = row[FREQUENCY + 8 + FREQUENCIES[k, 1]] = UNIT
        bases[n], activities[n], logs[n], signs[n] = sign * base, activity, _log(activity), sign

        line_steps = 0
        for f in range(8):
            line_steps += steps[LINES[k, 0, f]] + steps[LINES[k, 1, f]]
        first_side, second_colour = 2 - 2 * UPRIGHT[k], phase >= GROUP_COUNT
        row[HINTS] = 2 * (logs[n] - 400)
        row[HINTS + 1] = _log(step) - 192
        row[HINTS + 2] = 2 * (_log(step) - _log(cheapest))
        row[HINTS + 3] = 2 * (_log(line_steps) - _log(16 * step)) - UNIT
        # The block's brightness, by which noise varies and at whose ends it is clipped.
        row[HINTS + 4] = min(abs(around[0, 0] + around[3, 0]) >> 3, 2 * UNIT)
        row[HINTS + 5] = UNIT * (2 - inside[first_side] - inside[first_side + 1])
        row[HINTS + 6] = UNIT * (2 - inside[2 - first_side] - inside[3 - first_side])
        row[HINTS + 7] = 32 * disturbance * second_colour
        row[HINTS + 8] = 6 * disturbance * (phase % GROUP_COUNT)
        row[HINTS + 9] = UNIT * UPRIGHT[k]


@inlined
def _load(
    blocks: Array,
    steps: Array,
    visible: Array,
    block: int,
    height: int,
    width: int,
    around: Array,
    sizes: Array,
    bands: Array,
    inside: Array,
) -> None:
    """`visible` are the steps, with zeros for the phase's group."""
    y, x = divmod(block, width)
    inside[0], inside[1], inside[2], inside[3] = y > 0, y + 1 < height, x > 0, x + 1 < width
    for side in range(5):
        way = 2 * (side & 1) - 1
        other = _block_at(y, x, way * (side < 2), way * (2 <= side < 4), height, width)
        scale, source = visible if side == 4 else steps, blocks[max(other, 0)]
        for k in range(64):
            around[side, k] = source[k] * scale[k] if other >= 0 else 0
            sizes[side, k] = abs(around[side, k])
        for band in range(BANDS):
            total = 0
            for k in range(BAND_EDGES[band], BAND_EDGES[band + 1]):
                total += sizes[side, np.uint64(k)]
            bands[side, band] = ONE * total // (BAND_EDGES[band + 1] - BAND_EDGES[band])
    sizes[5:] = 0
    for corner in range(4):
        other = _block_at(y, x, (corner & 2) - 1, 2 * (corner & 1) - 1, height, width)
        if other >= 0:
            for k in range(64):
                sizes[5, k] += abs(blocks[other, k]) * visible[k]
    for move in range(len(KNIGHTS)):
        other = _block_at(y, x, KNIGHTS[move, 0], KNIGHTS[move, 1], height, width)
        if other >= 0:
            for k in range(64):
                sizes[6, k] += abs(blocks[other, k]) * steps[k]
    sizes[:, 0] = 0


@inlined
def _borders(around: Array, inside: Array, k: int, step: int, out: Array) -> tuple[int, int]:
    """Fill `out` with the shapes on each side of the four borders, once the sample has the value
    that fits them best. Gives that base in quarters of a step, and the size of what misfit is left.
    """
    fit = trust = 0
    for side in range(4):
        axis, far = side >> 1, side & 1
        other, frequency = 2 * (axis == UPRIGHT[k]) + far, FREQUENCIES[k, axis]
        value = slope = bend = wide = their_value = their_slope = their_bend = their_wide = 0
        for f in range(8):
            place = LINES[k, axis, f]
            # Seen from the far border odd frequencies change sign, and the sample's must not.
            own = int64(around[4, place]) * (1 - 2 * (far & f + frequency))
            theirs = int64(around[other, place]) * (1 - 2 * (1 & f + far * (f + frequency)))
            value, slope = value + own * SHAPES[f, 0], slope + own * SHAPES[f, 1]
            bend, wide = bend + own * SHAPES[f, 2], wide + own * SHAPES[f, 3]
            their_value += theirs * SHAPES[f, 0]
            their_slope += theirs * SHAPES[f, 1]
            their_bend += theirs * SHAPES[f, 2]
            their_wide += theirs * SHAPES[f, 3]
        at, known = side * SIDE_INPUTS, inside[other]
        out[at], out[at + 1], out[at + 2], out[at + 3] = their_value - value, slope, bend, wide
        out[at + 4], out[at + 5], out[at + 6] = their_slope, their_bend, their_wide
        out[at + 7] = ONE * around[other, k]
        fit += known * TRUST[frequency] * ONE * out[at] // SHAPES[frequency, 0]
        trust += known * TRUST[frequency]
    # AC coefficients are also drawn towards zero.
    trust = max(trust + 12 * (k > 0) + 4 * FREQUENCIES[k, 0], 1)
    base = (8 * fit // (ONE * trust * step) + 1) >> 1
    misfit = 0
    for side in range(4):
        at, frequency = side * SIDE_INPUTS, FREQUENCIES[k, side >> 1]
        known = inside[2 * (side >> 1 == UPRIGHT[k]) + (side & 1)]
        out[at] = known * (out[at] - base * step * SHAPES[frequency, 0] // 4)
        for shape in range(1, 4):
            out[at + shape] += base * step * SHAPES[frequency, shape] // 4
        if k == 0:
            out[at + 7] = known * (out[at + 7] - ONE * base * step // 4)
        misfit += abs(out[at]) * (TRUST[frequency] + 4) * (2 if k == 0 else 1)
    return base, misfit >> 4


@inlined
def _sizes(sizes: Array, bands: Array, around: Array, k: int, out: Array) -> None:
    """Mean sizes: of the frequencies round the sample's, of whole bands, and of the sample's."""
    turn = 2 - 2 * UPRIGHT[k]
    for source in range(7):
        total = sizes[source, k]
        for i in range(len(SHIFTS)):
            total += sizes[source, NEAR[k, i]]
        count = 8 * (4 if source == 5 else len(KNIGHTS) if source == 6 else 1)
        out[source ^ turn if source < 4 else source] = ONE * total // count
    for band in range(BANDS):
        first, second = min(bands[0, band], bands[1, band]), min(bands[2, band], bands[3, band])
        total = bands[0, band] + bands[1, band] + bands[2, band] + bands[3, band]
        out[7 + 3 * band], out[8 + 3 * band] = bands[4, band], total // 4
        out[9 + 3 * band] = min(first, second)
    at = 7 + 3 * BANDS
    for axis in range(2):
        line = 0
        for f in range(8):
            line += sizes[4, LINES[k, axis, f]]
        pair = 2 * axis ^ turn
        out[at + axis] = ONE * line // 8
        out[at + 2 + axis] = ONE * (sizes[pair, k] + sizes[pair + 1, k]) // 2
    out[at + 4] = ONE * sizes[6, k] // len(KNIGHTS)
    out[at + 5] = ONE * abs(around[0, 0] + around[1, 0] - around[2, 0] - around[3, 0]) // 2
