"""The stego's tables: each cover table, spread as far as a price for distortion allows.

For a table p and a price λ, q maximises H(q) − λ E[(y − x)²], where x and y share a quantile.
The solver uses integers only, since sender and receiver must find the same q.
"""

from functools import cache
from math import isqrt

import numpy as np

from steglight.arrays import Array
from steglight.jit import compiled

# Prices count eighths of an octave of λ. At the highest, nothing moves.
PRICES_PER_OCTAVE = 8
HIGHEST_PRICE = 76
SWEEPS = 256
ONE = 1 << 30


def lambda_of(price: int) -> float:
    """About the λ that a price stands for, in nats for a squared level."""
    return float(2 ** (price / PRICES_PER_OCTAVE) / 64)


def stir_of(price: int) -> int:
    """A price on the predictor's scale of 0 (hardly any change) to 7."""
    return min(max((55 - price) // 6, 0), 7)


class Tables:
    """Cumulative tables. Row 2i + 1 is row 2i mirrored."""

    def __init__(self, frequencies: Array) -> None:
        self._stored = np.pad(frequencies.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        rows, edges = self._stored.shape
        # By price; the highest gives the cover's own. `prepare` fills those that are needed.
        self.spread = np.zeros((HIGHEST_PRICE + 1, 2 * rows, edges), np.int32)
        self._ready: set[int] = set()

    def prepare(self, price: int) -> None:
        if price not in self._ready:
            spread = self._stored
            if price < HIGHEST_PRICE:
                spread = _spread(self._stored, _shares(price, self._stored.shape[1]))
            self.spread[price] = _with_mirrors(spread)
            self._ready.add(price)


def _with_mirrors(tables: Array) -> Array:
    mirrored = tables[:, -1:] - tables[:, ::-1]
    return np.stack([tables, mirrored], axis=1).reshape(-1, tables.shape[1])


@cache
def _shares(price: int, count: int) -> Array:
    """ONE / (1 + e^(λ (2m + 1))) for m from 0, with e^-λ built from roots and powers alone."""
    # 2^(price / 8), with 16 bits after the point, is the exponent of (1 - 2^-22).
    exponent = isqrt(isqrt(isqrt(1 << price + 128)))
    decay, power = 1 << 64, (1 << 64) - (1 << 42)
    for bit in range(exponent.bit_length()):
        if exponent >> bit & 1:
            decay = decay * power >> 64
        power = power * power >> 64
    shares, odds = [], decay
    for _ in range(count):
        shares.append(ONE * odds // ((1 << 64) + odds))
        odds = odds * decay * decay >> 128
    return np.array(shares)


@compiled
def _spread(covers: Array, shares: Array) -> Array:
    """Move each boundary to its best place between its neighbours, until none moves."""
    stegos = covers.copy()
    last = covers.shape[1] - 1
    for row in range(len(covers)):
        cover, stego = covers[row], stegos[row]
        # The cover's bin in which each boundary lies.
        bins = np.arange(last)
        for sweep in range(SWEEPS):
            moved = False
            for step in range(1, last):
                edge = last - step if sweep & 1 else step
                before, after, at = stego[edge - 1], stego[edge + 1], bins[edge]
                # A step within bin `at` costs 2 (at - edge) + 1, so each bin has its own optimum.
                while at > 0 and _optimum(before, after, at - 1 - edge, shares) < cover[at]:
                    at -= 1
                while at < last - 1 and _optimum(before, after, at - edge, shares) > cover[at + 1]:
                    at += 1
                place = max(_optimum(before, after, at - edge, shares), cover[at])
                place = min(max(place, before + 1), after - 1)
                moved |= place != stego[edge]
                stego[edge], bins[edge] = place, at
            if not moved:
                break
    return stegos


@compiled
def _optimum(before: int, after: int, lead: int, shares: Array) -> int:
    if lead >= 0:
        return int(before + ((after - before) * shares[lead] + ONE // 2 >> 30))
    return int(after - ((after - before) * shares[-1 - lead] + ONE // 2 >> 30))
