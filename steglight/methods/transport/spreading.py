"""The stego's tables: each cover table, spread as far as a price for distortion allows.

For a table p and a price λ, q maximises H(q) − λ E[(y − x)²], where x and y share a quantile.
The solver uses integers only, since sender and receiver must find the same q.
Every format shares it, so its results must never change.
"""

import threading
from math import isqrt

import numpy as np

from steglight.arrays import Array
from steglight.jit import compiled, inlined

# Prices count eighths of an octave of λ. At the highest, nothing moves.
PRICES_PER_OCTAVE = 8
HIGHEST_PRICE = 76
SWEEPS = 256
ONE = 1 << 30


def lambda_of(price: int) -> float:
    """About the λ that a price stands for, in nats for a squared level."""
    return float(2 ** (price / PRICES_PER_OCTAVE) / 64)


def disturbance_of(price: int) -> int:
    """How much a phase of pixels changes at a price: from 0, hardly at all, to 7."""
    return min(max((55 - price) // 6, 0), 7)


@inlined
def price_with(price: int, surcharge: int) -> int:
    """The price whose table a symbol uses."""
    return min(max(price + surcharge, 0), HIGHEST_PRICE)


class Tables:
    """Cumulative tables, from `(rows, values)` frequencies that each sum to 2^16.

    `spread[price, 2 * i]` is row i spread at that price, and `spread[price, 2 * i + 1]` is its
    mirror image. The highest price has the cover's own tables. Others are zeros until prepared.
    """

    def __init__(self, frequencies: Array) -> None:
        covers = np.pad(frequencies.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        rows, edges = covers.shape
        self.spread = np.zeros((HIGHEST_PRICE + 1, 2 * rows, edges), np.int32)
        self.spread[HIGHEST_PRICE, ::2] = covers
        self.spread[HIGHEST_PRICE, 1::2] = covers[:, -1:] - covers[:, ::-1]
        self._shares = np.array([_shares(price, edges) for price in range(HIGHEST_PRICE)])
        self._solving = threading.Lock()

    def prepare(self, price: int, rows: Array, surcharges: Array) -> None:
        """Solve only the tables that these symbols use, which for a short payload are few."""
        with self._solving:
            _solve_missing(self.spread, self._shares, price, rows, surcharges)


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
def _solve_missing(
    spread: Array, shares: Array, price: int, rows: Array, surcharges: Array
) -> None:
    for n in range(len(rows)):
        own_price, row = price_with(price, surcharges[n]), rows[n] & ~1
        if spread[own_price, row, -1] == 0:
            stego, mirrored = spread[own_price, row], spread[own_price, row + 1]
            _spread(spread[HIGHEST_PRICE, row], shares[own_price], stego)
            for edge in range(len(stego)):
                mirrored[edge] = stego[-1] - stego[-1 - edge]


@compiled
def _spread(cover: Array, shares: Array, stego: Array) -> None:
    """Move each boundary to its best place between its neighbours, until none moves."""
    last = len(cover) - 1
    bins = np.empty(last + 1, np.int64)  # The cover's bin in which each boundary lies.
    for edge in range(last + 1):
        stego[edge], bins[edge] = cover[edge], edge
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


@compiled
def _optimum(before: int, after: int, lead: int, shares: Array) -> int:
    if lead >= 0:
        return int(before + ((after - before) * shares[lead] + ONE // 2 >> 30))
    return int(after - ((after - before) * shares[-1 - lead] + ONE // 2 >> 30))
