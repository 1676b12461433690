"""Write bits into samples with little change. The original samples do not come back.

A sample carries a digit as its residue modulo M, at a squared error of about M²/12. A trellis code
shifts the residues by its state, and the sender picks the path with the least error, which saves
about a quarter. Few bits in many samples use a Hamming code instead, which changes fewer still.
"""

from functools import cache
from itertools import count

import numpy as np

from steglight.arrays import Array
from steglight.errors import NoRoom
from steglight.jit import compiled, inlined, int64

# Ungerboeck's (1987) 32-state code for one dimension, by its parity checks.
STATES = 32
CHECKS = 0o45, 0o10
# Samples are dealt in turn to this many trellises, which the processor works through side by side.
LANES = 64
HAMMING_ORDERS = range(12, 3, -1)
LARGEST_MODULUS = 4096

Limits = tuple[int, int, int]  # The lowest and highest value, and one to avoid.


def write(values: Array, message: Array, limits: Limits) -> Array:
    if order := _hamming_order(len(values), len(message)):
        wanted = _numbers(message, order)
        errors = _syndromes(values, len(wanted), order) ^ wanted
        flipped = (np.arange(len(wanted)) * ((1 << order) - 1) + errors - 1)[errors > 0]
        return _flip(values, flipped, *limits)
    digits, moduli = [], []
    for modulus, groups in _layout(len(values), len(message), limits):
        length, width = _group(modulus)
        part, message = np.split(message, [groups * width])
        numbers = np.pad(_numbers(part, width), (0, groups - -(-len(part) // width)))
        digits.append((numbers[:, None] // modulus ** np.arange(length) % modulus).ravel())
        moduli.append(np.full(groups * length, modulus))
    return _viterbi(values, np.concatenate(digits), np.concatenate(moduli), *limits)


def read(values: Array, size: int, limits: Limits) -> Array:
    if order := _hamming_order(len(values), size):
        return _bits(_syndromes(values, -(-size // order), order), order)[:size]
    layout = [
        (modulus, groups, *_group(modulus))
        for modulus, groups in _layout(len(values), size, limits)
    ]
    digits = _digits(
        values,
        np.concatenate(
            [np.full(groups * length, modulus) for modulus, groups, length, _ in layout]
        ),
    )
    parts = []
    for modulus, groups, length, width in layout:
        part, digits = np.split(digits, [groups * length])
        parts.append(_bits(part.reshape(groups, length) @ modulus ** np.arange(length), width))
    return np.concatenate(parts)[:size]


def largest_modulus(limits: Limits) -> int:
    """Every residue modulo 2M must have two values within the limits, in case one is avoided."""
    return min((limits[1] - limits[0] + 1) // 4, LARGEST_MODULUS)


@cache
def _group(modulus: int) -> tuple[int, int]:
    """The number of digits that wastes least, and the bits that they hold."""
    groups = []
    for length in count(1):
        if modulus**length >= 1 << 62:
            break
        groups.append((length, (modulus**length).bit_length() - 1))
    return max(groups, key=lambda group: (group[1] << 32) // group[0])


def _layout(samples: int, size: int, limits: Limits) -> list[tuple[int, int]]:
    """Two neighbouring moduli, each with its number of groups: as few of the larger as will do."""
    for modulus in range(2, largest_modulus(limits) + 1):
        length, width = _group(modulus)
        if samples // length * width < size:
            continue
        if modulus == 2:
            return [(2, size)]
        lower_length, lower_width = _group(modulus - 1)
        groups = np.arange(samples // length + 1)
        lower_groups = (samples - groups * length) // lower_length
        first = int(np.argmax(groups * width + lower_groups * lower_width >= size))
        return [(modulus, first), (modulus - 1, int(lower_groups[first]))]
    raise NoRoom("the cover has too few samples or levels")


def _hamming_order(samples: int, size: int) -> int | None:
    return next((k for k in HAMMING_ORDERS if samples // ((1 << k) - 1) * k >= size), None)


def _syndromes(values: Array, groups: int, order: int) -> Array:
    places = np.arange(1, 1 << order, dtype=np.uint16)
    low_bits = values[: groups * len(places)].reshape(groups, len(places)) & 1
    syndromes: Array = np.bitwise_xor.reduce(low_bits * places, axis=1).astype(np.int64)
    return syndromes


def _numbers(message: Array, width: int) -> Array:
    padded = np.pad(message, (0, -len(message) % width)).reshape(-1, width)
    numbers: Array = padded @ (1 << np.arange(width))
    return numbers


def _bits(numbers: Array, width: int) -> Array:
    as_bytes = numbers.astype("<u8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(as_bytes, axis=1, count=width, bitorder="little").ravel()


@inlined
def _nearest(value: int, up: int, period: int, lowest: int, highest: int, avoid: int) -> int:
    """The allowed one nearest to `value` among `value + up + n × period`."""
    above, below = value + up, value + up - period
    above += period * (above == avoid)
    below -= period * (below == avoid)
    nearer_above = above - value < value - below + (value >> 1 & 1)
    # Arithmetic, because a branch here would be mispredicted half the time.
    return below + (above - below) * ((below < lowest) | ((above <= highest) & nearer_above))


@inlined
def _next_state(state: int, branch: int) -> int:
    return (state ^ (state & 1) * CHECKS[0] ^ branch * CHECKS[1]) >> 1


@compiled
def _flip(values: Array, samples: Array, lowest: int, highest: int, avoid: int) -> Array:
    flipped = values.copy()
    for sample in samples:
        flipped[sample] = _nearest(int64(values[sample]), 1, 2, lowest, highest, avoid)
    return flipped


@compiled
def _digits(values: Array, moduli: Array) -> Array:
    digits = np.empty(len(moduli), np.int64)
    states = np.zeros(LANES, np.int64)
    for n, modulus in enumerate(moduli):
        state = states[n % LANES]
        shifted = values[n] + 2 * modulus - (state & 1) * (modulus >> 1)
        residue = int64(np.uint32(shifted) % np.uint32(2 * modulus))
        branch = residue >= modulus
        digits[n] = residue - branch * modulus
        states[n % LANES] = _next_state(state, branch)
    return digits


@compiled
def _viterbi(
    values: Array, digits: Array, moduli: Array, lowest: int, highest: int, avoid: int
) -> Array:
    steps = -(-len(digits) // LANES)
    # For each sample, the nearest value for each low bit of the state and each branch.
    options = np.empty((steps, 4, LANES), np.int32)
    errors = np.empty((4, LANES), np.float32)
    branches = np.empty((steps, STATES, LANES), np.uint8)
    costs = np.full((2, STATES, LANES), np.inf, np.float32)
    costs[0, 0] = 0
    for step in range(steps):
        errors[:] = 0
        for lane in range(min(LANES, len(digits) - step * LANES)):
            n = step * LANES + lane
            value, modulus = int64(values[n]), moduli[n]
            first = int64(np.uint32(digits[n] + (modulus << 17) - value) % np.uint32(2 * modulus))
            for option in range(4):
                up = first + (option & 1) * (modulus >> 1) + (option >> 1) * modulus
                up -= 2 * modulus * (up >= 2 * modulus)
                nearest = _nearest(value, up, 2 * modulus, lowest, highest, avoid)
                options[step, option, lane], errors[option, lane] = nearest, (nearest - value) ** 2
        for source in range(STATES):
            state, before = _next_state(source, 0), costs[step & 1]
            own, rival, after = (
                before[source],
                before[source ^ CHECKS[1]],
                costs[1 - (step & 1), state],
            )
            own_error, rival_error = errors[source & 1], errors[2 + (source & 1)]
            chosen = branches[step, state]
            for lane in range(len(own)):
                straight, crossed = own[lane] + own_error[lane], rival[lane] + rival_error[lane]
                after[lane] = crossed if crossed < straight else straight
                chosen[lane] = crossed < straight
    written = values.copy()
    states = np.zeros(LANES, np.int64)
    for state in range(STATES):
        for lane in range(LANES):
            if costs[steps & 1, state, lane] < costs[steps & 1, states[lane], lane]:
                states[lane] = state
    for n in range(steps * LANES - 1, -1, -1):
        step, lane = divmod(n, LANES)
        branch, low_bit = branches[step, states[lane], lane], states[lane] // (STATES // 2)
        states[lane] = 2 * states[lane] ^ low_bit * CHECKS[0] ^ branch * CHECKS[1]
        if n < len(digits):
            written[n] = options[step, 2 * branch + low_bit, lane]
    return written
