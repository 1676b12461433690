"""Choosing each phase's price, and carrying it to the receiver.

The receiver undoes the phases backwards. The header gives it the last price, and under each
phase's bits lies the price of the phase before.
"""

from collections.abc import Callable
from functools import cache

from steglight.methods.samples import Rules
from steglight.methods.transport.ans import Stack
from steglight.methods.transport.header import PRICE_BITS
from steglight.methods.transport.spreading import HIGHEST_PRICE, PRICES_PER_OCTAVE

NEAR_BITS = 3
FAR = (1 << NEAR_BITS) - 1
LONGEST_LINK = NEAR_BITS + PRICE_BITS
FIRST_GUESS = 48

# The bits that a phase would take from the stack at a price.
Yield = Callable[[int], int]


def push_link(stack: Stack, previous: int, price: int) -> Stack:
    if abs(previous - price) <= FAR // 2:
        return stack.push(previous - price + FAR // 2, NEAR_BITS)
    return stack.push(HIGHEST_PRICE - previous, PRICE_BITS).push(FAR, NEAR_BITS)


def pop_link(stack: Stack, price: int) -> tuple[int, Stack]:
    near, stack = stack.pop(NEAR_BITS)
    if near != FAR:
        return price + near - FAR // 2, stack
    far, stack = stack.pop(PRICE_BITS)
    return HIGHEST_PRICE - far, stack


def lowest_price(rules: Rules) -> int:
    """Below 0, only samples that move in larger steps get cheaper. At this price a few of them
    move by 20 levels in 256, and a lower one would move them further.
    """
    return -2 * PRICES_PER_OCTAVE * max((rules.highest - rules.lowest).bit_length() - 7, 0)


def most_bits(taken: Yield, lowest: int) -> int:
    """The yield does not grow steadily as the price falls, so every octave is tried."""
    return max(
        [HIGHEST_PRICE, *reversed(range(lowest, HIGHEST_PRICE, PRICES_PER_OCTAVE))], key=taken
    )


def enough_bits(taken: Yield, lowest: int, guess: int, wanted: float, at_least: bool) -> int:
    """The highest price that takes `wanted` bits; unless `at_least`, the nearest to that."""
    taken = cache(taken)
    enough, short, stride = guess, HIGHEST_PRICE, 1
    while taken(enough) < wanted:
        if enough == lowest:
            return most_bits(taken, lowest)
        enough, short = max(enough - stride, lowest), enough
        stride = min(2 * stride, PRICES_PER_OCTAVE)
    stride = 1
    while enough + 1 < short:
        trial = min(enough + stride, (enough + short) // 2)
        enough, short = (trial, short) if taken(trial) >= wanted else (enough, trial)
        stride *= 2
    return enough if at_least else min(enough, short, key=lambda price: abs(taken(price) - wanted))
