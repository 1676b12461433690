"""A ternary syndrome-trellis code: write bits by changes of ±1, at nearly the least total cost.

After Filler, Judas and Fridrich (2011), but over the integers, so that one pass weighs both
directions. The reader adds each sample, times its own column, to a state modulo 2^height. Bit j is
shifted out of the state once `ends[j]` samples are in. A change moves the state by a column, so
each step of the sender's Viterbi search compares three rotations of one array.
"""

import hashlib

import numpy as np

from steglight.arrays import Array
from steglight.errors import NoRoom
from steglight.jit import compiled, inlined, int16, int64, uint64

# The search keeps the choices of so many samples. Those of the last LOOKAHEAD are made again.
WINDOW = 4096
LOOKAHEAD = 256
# It counts in 16 bits, which is twice as fast as in floats. These are the costs of a typical
# change, of the dearest one, and of one that is forbidden.
TYPICAL, DEAREST, FORBIDDEN = 128, 16000, 16383


def write(values: Array, costs: Array, message: Array, ends: Array, height: int) -> Array:
    """The change to each of `values`: -1, 0 or 1.

    `costs` is (2, samples), for +1 and for -1, and infinity forbids a change. `ends` must rise.
    """
    due = np.full(len(values), -1, np.int8)
    due[ends - 1] = message
    ups, downs = _rounded(costs, len(message) / len(values))
    changes, found = _viterbi(values, ups, downs, due, _columns(len(values), height), 1 << height)
    if not found:
        raise NoRoom("the costs forbid too many changes for this payload")
    return changes


def read(values: Array, ends: Array, height: int) -> Array:
    return _syndrome(values, ends, _columns(int(ends[-1]), height), 1 << height)


def _columns(count: int, height: int) -> Array:
    """Odd, so that any sample can flip the next bit, and large, so that it reaches the last too."""
    numbers = np.frombuffer(hashlib.shake_128(b"syndrome trellis").digest(2 * count), "<u2")
    quarter = 1 << height - 2
    columns: Array = numbers % quarter + quarter | 1
    return columns


def _rounded(costs: Array, rate: float) -> Array:
    """Changes fall on the cheapest samples, whose share grows with the `rate` of bits a sample."""
    cheaper = costs.min(axis=0)
    priced = cheaper[(cheaper > 0) & (cheaper < np.inf)]
    typical = np.quantile(priced, 0.6 * rate) if len(priced) else 1
    units = np.rint(costs * (TYPICAL / typical)).clip(1, DEAREST)
    return np.where(costs < np.inf, units, FORBIDDEN).astype(np.int16)


@compiled
def _syndrome(values: Array, ends: Array, columns: Array, states: int) -> Array:
    message = np.empty(len(ends), np.uint8)
    state = start = 0
    for bit, end in enumerate(ends):
        for n in range(start, end):
            state += int64(columns[n]) * int64(values[n])
        message[bit] = state & 1
        state, start = (state & states - 1) >> 1, end
    return message


@compiled
def _viterbi(
    values: Array, ups: Array, downs: Array, due: Array, columns: Array, states: int
) -> tuple[Array, bool]:
    """`due` has the bit that is read after each sample, or -1."""
    changes = np.zeros(len(values), np.int8)
    choices = np.empty((WINDOW, states), np.int8)
    # Each state's cost stands in `paths` twice, so that any rotation is one run of memory.
    paths, after = np.empty(2 * states, np.int16), np.empty(states, np.int16)
    last = states - 1
    start = settled = 0
    while start < len(values):
        stop = min(start + WINDOW, len(values))
        paths[:] = FORBIDDEN
        paths[settled] = paths[states + settled] = 0
        for n in range(start, stop):
            column = int64(columns[n])
            back = -column * int64(values[n])
            rotations = back & last, back - column & last, back + column & last
            _take_sample(paths, rotations, ups[n], downs[n], after, choices[n - start])
            if due[n] < 0:
                _keep_all(after, paths)
            elif not _shift_out(after, due[n], paths):
                return changes, False
        state = 0
        for other in range(states):
            state = other if paths[other] < paths[state] else state
        following = stop if stop == len(values) else stop - LOOKAHEAD
        for n in range(stop - 1, start - 1, -1):
            if n + 1 == following:
                settled = state
            if due[n] >= 0:
                state = 2 * state + due[n]
            changes[n] = choices[n - start, state]
            state = state - int64(columns[n]) * (int64(values[n]) + changes[n]) & last
        start = following
    return changes, True


# The loops below are vectorised only with unsigned indices, and with sums cut back to 16 bits.


@inlined
def _take_sample(
    paths: Array, rotations: tuple[int, int, int], up: int, down: int, after: Array, chosen: Array
) -> None:
    kept, raised, lowered = uint64(rotations[0]), uint64(rotations[1]), uint64(rotations[2])
    for state in range(uint64(len(after))):
        stay = paths[kept + state]
        plus, minus = int16(paths[raised + state] + up), int16(paths[lowered + state] + down)
        moved = min(plus, minus)
        after[state] = min(stay, moved)
        chosen[state] = (-1 if minus < plus else 1) if moved < stay else 0


@inlined
def _keep_all(after: Array, paths: Array) -> None:
    states = uint64(len(after))
    for state in range(states):
        paths[state] = paths[states + state] = after[state]


@inlined
def _shift_out(after: Array, bit: int, paths: Array) -> bool:
    """The states that end in `bit` go on without it, and the cheapest counts as 0 from here."""
    states, half, low = uint64(len(after)), uint64(len(after) // 2), uint64(bit)
    least = int16(FORBIDDEN)
    for state in range(half):
        paths[state] = after[state + state + low]
        least = min(least, after[state + state + low])
    for state in range(half):
        cost = paths[state]
        paths[state] = paths[states + state] = cost if cost == FORBIDDEN else int16(cost - least)
    for state in range(half, states):
        paths[state] = paths[states + state] = FORBIDDEN
    return least < FORBIDDEN
