"""What the transport predictor sees of a sample: its neighbours in other phases, in integers.

Images are `(frames, bands, height, width)` arrays of uint16 here, and a sample is named by its
flat index. Training and embedding both read their inputs through `describe`. The released models
depend on every input: a later model may add its own at the end, and must leave these alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.jit import compiled, inlined, int64

PERIOD = 3
PHASES = PERIOD * PERIOD
REACH = 4
UNIT = 128  # The input that stands for one unit of local activity.
INPUT_LIMIT = 1023
GRAIN_SIZE = 6
GRAIN_LEVELS = 16


def _offsets(radius_squared: int, same_phase: int) -> Array:
    span = range(-REACH, REACH + 1)
    near = [
        (y, x)
        for y in span
        for x in span
        if y * y + x * x <= radius_squared and not y % PERIOD == x % PERIOD == same_phase
    ]
    return np.array(sorted(near, key=lambda offset: offset[0] ** 2 + offset[1] ** 2))


# Nearest first. The lattice moves one step down the diagonal with each band, so a sample's own
# position is readable in the two bands beside it. The band before uses PARTNER negated.
OWN = _offsets(20, same_phase=0)
PARTNER = _offsets(5, same_phase=2)
# The pairs of opposite neighbours whose weights make up the grain.
SHAPES = np.array(
    [
        [OWN.tolist().index([sign * y, sign * x]) for sign in (-1, 1)]
        for y, x in ((0, 1), (1, 1), (1, -1), (0, 2), (2, 0))
    ]
)
ACTIVE = 20  # The nearest neighbours, over which activity is summed.
LEVEL = len(OWN)
HINTS = LEVEL + 3
GREY_INPUTS = HINTS + GRAIN_SIZE + PHASES - 1
COLOUR_INPUTS = GREY_INPUTS + 2 * len(PARTNER)
# After either, a wide model has the roughness of two rings round the sample, three ways each.
WIDE_INPUTS = 6
# The inputs that the predicted mean is a weighted sum of: the nearest of each band.
TAPS = np.r_[:ACTIVE, GREY_INPUTS : GREY_INPUTS + 16]
# `activity // ACTIVITY_SCALE` is the neighbours' mean distance from their base, in levels.
ACTIVITY_SCALE = 4 * ACTIVE


class Contexts(NamedTuple):
    inputs: Array  # (samples, inputs), integers within ±INPUT_LIMIT
    base: Array  # The sum of the four nearest neighbours.
    activity: Array
    log_activity: Array  # 64 log2(activity), linear between powers of two

    @property
    def roughness(self) -> Array:
        """The activity in quarters of an octave."""
        return self.log_activity >> 4


def partner_bands(bands: int, keep: tuple[int, ...] = ()) -> Array:
    """For each band: its rank among those that may change, and its two partners (-1: none)."""
    table = np.full((bands, 3), -1)
    used = [band for band in range(bands) if band not in keep]
    for rank, band in enumerate(used):
        table[band, 0] = rank
        for column, choices in ((1, (rank + 1, rank - 2)), (2, (rank - 1, rank + 2))):
            table[band, column] = next((used[at] for at in choices if 0 <= at < len(used)), -1)
    return table


def hints(grain: Sequence[int] = (0,) * GRAIN_SIZE, disturbance: int = 0, phase: int = 0) -> Array:
    """The inputs that a whole phase shares. `disturbance` is how much earlier phases changed."""
    by_phase = [32 * disturbance * (number == phase) for number in range(1, PHASES)]
    return np.array([32 * level - 240 for level in grain] + by_phase)


def describe(
    image: Array,
    samples: Array,
    partners: Array,
    limits: tuple[int, int],
    shared: Array,
    wide: bool,
) -> Contexts:
    width = COLOUR_INPUTS if partners[:, 0].max() > 0 else GREY_INPUTS
    inputs = np.empty((len(samples), width + wide * WIDE_INPUTS), np.float32)
    found = Contexts(inputs, *np.empty((3, len(samples)), np.int64))
    _describe(image, samples, partners, *limits, shared, *found)
    return found


def measure_grain(contexts: Contexts, values: Array) -> tuple[int, ...]:
    """Sum up how an image's noise is correlated, which no small neighbourhood can tell.

    Five weights of the best linear predictor and its error, each on a scale of 16. The sender
    measures them and the header carries them.
    """
    design, target, weight, gram, moments = _regression(*contexts[:3], values.astype(np.int64))
    taps = np.linalg.solve(gram + 1e-2 * np.eye(len(gram)), moments)
    error = weight @ abs(target - design @ taps)
    scaled = [taps[0] * 20 + 7.5, *(taps[1:3] * 36 + 10), *(taps[3:] * 48 + 9), error * 14]
    return tuple(int(level) for level in np.rint(scaled).clip(0, GRAIN_LEVELS - 1))


@compiled
def _regression(inputs: Array, base: Array, activity: Array, values: Array) -> tuple[Array, ...]:
    """The weighted least squares of the values on SHAPES, and its normal equations."""
    count, size = len(values), len(SHAPES)
    target, weight, total = np.empty(count), np.empty(count), 0.0
    for n in range(count):
        target[n] = min(max((4 * values[n] - base[n]) * ACTIVE / activity[n], -4), 4)
        weight[n] = 1 / (activity[n] + ACTIVITY_SCALE)  # Smooth parts carry the payload.
        total += weight[n]
    design, gram, moments = np.empty((count, size)), np.zeros((size, size)), np.zeros(size)
    for n, row in enumerate(design):
        weight[n] /= total
        for i in range(size):
            row[i] = (inputs[n, SHAPES[i, 0]] + inputs[n, SHAPES[i, 1]]) / UNIT
        for i in range(size):
            moments[i] += weight[n] * row[i] * target[n]
            for j in range(size):
                gram[i, j] += weight[n] * row[i] * row[j]
    return design, target, weight, gram, moments


@compiled
def _log(activity: int) -> int:
    octave = 5
    while activity >> (octave + 1):
        octave += 1
    return 64 * (octave - 1) + (activity << 6 >> octave)


@inlined
def _gather(
    plane: Array, y: int, x: int, offsets: Array, sign: int, same_phase: int, first: int, out: Array
) -> int:
    """Fill `out` with the neighbours' distances from their base, in quarters; return the base.

    The four nearest neighbours start at `offsets[first]`.
    """
    height, width = plane.shape
    if REACH <= y < height - REACH and REACH <= x < width - REACH:
        for i in range(len(offsets)):
            out[i] = plane[np.uint64(y + sign * offsets[i, 0]), np.uint64(x + sign * offsets[i, 1])]
        base: int = out[first] + out[first + 1] + out[first + 2] + out[first + 3]
        for i in range(len(offsets)):
            out[i] = 4 * out[i] - base
        return base
    # Past the border, the nearest sample stands in, unless that one is changing too.
    total = count = 0
    for i in range(len(offsets)):
        row = min(max(y + sign * offsets[i, 0], 0), height - 1)
        column = min(max(x + sign * offsets[i, 1], 0), width - 1)
        changing = (row - y) % PERIOD == same_phase and (column - x) % PERIOD == same_phase
        out[i] = -1 if changing else plane[row, column]
        if first <= i < first + 4 and not changing:
            total += out[i]
            count += 1
    base = 4 * total // max(count, 1)
    for i in range(len(offsets)):
        out[i] = 0 if out[i] < 0 else 4 * out[i] - base
    return base


@inlined
def _scaled(distance: int, gain: int) -> int:
    return min(max((distance * gain + (1 << 23)) >> 24, -INPUT_LIMIT), INPUT_LIMIT)


@inlined
def _roughness(plane: Array, y: int, x: int, log_activity: int, sums: Array, out: Array) -> None:
    """Second differences in the 4 + 12 nearest 2×2 squares between the samples of this phase.

    They show the noise, which `activity` cannot tell from a slope.
    """
    height, width = plane.shape
    sums[:8] = 0
    for i in range(-2, 2):
        top = y + PERIOD * i + 1
        for j in range(-2, 2):
            left = x + PERIOD * j + 1
            if not (0 < top < height - 2 and 0 < left < width - 2):
                continue
            ring = 0 if -1 <= i <= 0 and -1 <= j <= 0 else 4
            a, b = _at(plane, top, left), _at(plane, top, left + 1)
            c, d = _at(plane, top + 1, left), _at(plane, top + 1, left + 1)
            sums[ring] += 2 * abs(a - b - c + d)
            sums[ring + 1] += abs(_at(plane, top, left - 1) - 2 * a + b)
            sums[ring + 1] += abs(_at(plane, top + 1, left + 2) - 2 * d + c)
            sums[ring + 2] += abs(_at(plane, top - 1, left) - 2 * a + c)
            sums[ring + 2] += abs(_at(plane, top + 2, left + 1) - 2 * d + b)
            sums[ring + 3] += 1
    for ring in range(2):
        squares = sums[4 * ring + 3]
        gain = (ACTIVITY_SCALE << 7) // max(squares, 1)
        for way in range(3):
            level = _log(ACTIVITY_SCALE // 2 + (sums[4 * ring + way] * gain >> 8))
            relative = min(max(2 * (level - log_activity), -INPUT_LIMIT), INPUT_LIMIT)
            out[3 * ring + way] = relative if squares else 0


@inlined
def _at(plane: Array, y: int, x: int) -> int:
    return int64(plane[np.uint64(y), np.uint64(x)])


@compiled
def _describe(
    image: Array,
    samples: Array,
    partners: Array,
    lowest: int,
    highest: int,
    shared: Array,
    inputs: Array,
    bases: Array,
    activities: Array,
    logs: Array,
) -> None:
    _, bands, height, width = image.shape
    near = np.empty(len(OWN), np.int64)
    for n, sample in enumerate(samples):
        line, x = divmod(sample, width)
        plane, y = divmod(line, height)
        frame, band = divmod(plane, bands)
        row = inputs[n]
        base = _gather(image[frame, band], y, x, OWN, 1, 0, 0, near)
        activity = ACTIVITY_SCALE // 2
        for i in range(ACTIVE):
            activity += abs(near[i])
        gain = (UNIT * ACTIVE << 24) // activity
        for i in range(len(OWN)):
            row[i] = _scaled(near[i], gain)
        bases[n], activities[n], logs[n] = base, activity, _log(activity)
        row[LEVEL] = 2 * min(logs[n] - 512, 320)
        row[LEVEL + 1] = 4 * UNIT - min(max(_scaled(base - 4 * lowest, gain), 0), 4 * UNIT)
        row[LEVEL + 2] = 4 * UNIT - min(max(_scaled(4 * highest - base, gain), 0), 4 * UNIT)
        for i in range(len(shared)):
            row[HINTS + i] = shared[i]
        if len(row) not in (GREY_INPUTS, COLOUR_INPUTS):
            _roughness(image[frame, band], y, x, logs[n], near, row[-WIDE_INPUTS:])
        if len(row) < COLOUR_INPUTS:
            continue
        for side in range(2):
            partner = partners[band, 1 + side]
            if partner < 0:
                near[:] = 0
            else:
                _gather(image[frame, partner], y, x, PARTNER, 1 - 2 * side, 2 - side, 1, near)
            for i in range(len(PARTNER)):
                row[GREY_INPUTS + 2 * i + side] = _scaled(near[i], gain)
