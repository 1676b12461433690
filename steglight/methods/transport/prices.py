"""The sender's search for each phase's price. A lower price takes more bits, at more error."""

from collections.abc import Callable
from functools import cache

from steglight.methods.transport.spreading import HIGHEST_PRICE, PRICES_PER_OCTAVE

FIRST_GUESS = 48

# The bits that a phase would take from the stack at a price.
Yield = Callable[[int], int]
# Chooses a phase's price from its number, its yield, the price before it and the bits left.
Policy = Callable[[int, Yield, int, int], int]


def equal_shares(phases: int, lowest: int, eagerness: float = 1) -> Policy:
    """Each phase takes `eagerness` times an equal share of the bits that are left.

    `phases` may be fewer than there are. The others then take only what those could not.
    """

    def policy(number: int, taken: Yield, guess: int, left: int) -> int:
        wanted = min(left, eagerness * left / max(phases - number, 1))
        return enough_bits(taken, lowest, guess, wanted, at_least=wanted == left)

    return policy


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
