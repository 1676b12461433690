"""A polar code (Arıkan, 2009) with list decoding (Tal and Vardy, 2015).

The decoder gives several candidates, and the message's own check value chooses among them.
"""

from functools import cache

import numpy as np

from steglight.arrays import Array

LENGTH = 1024
LIST = 32
# What each bit of a position's index adds to its reliability: 1000 × 2^(bit / 4), rounded.
WEIGHTS = (1000, 1189, 1414, 1682, 2000, 2378, 2828, 3364, 4000, 4757)


@cache
def _carrying(count: int) -> Array:
    """Which positions are the `count` most reliable. The others are frozen at 0."""
    reliability = (np.arange(LENGTH)[:, None] >> np.arange(len(WEIGHTS)) & 1) @ WEIGHTS
    return np.isin(np.arange(LENGTH), np.argsort(reliability, kind="stable")[-count:])


def _transformed(words: Array) -> Array:
    """Along the last axis. It is its own inverse."""
    words = words.copy()
    for bit in range(len(WEIGHTS)):
        pairs = words.reshape(-1, 2, 1 << bit)
        pairs[:, 0] ^= pairs[:, 1]
    return words


def encode(data: bytes) -> Array:
    """`LENGTH` bits."""
    word = np.zeros(LENGTH, np.uint8)
    word[_carrying(8 * len(data))] = np.unpackbits(np.frombuffer(data, np.uint8))
    return _transformed(word)


def decode(evidence: Array, size: int) -> list[bytes]:
    """`LIST` candidates of `size` bytes, the likeliest first.

    `evidence` is each bit's log-likelihood ratio, positive for 0, on any common scale.
    """
    carrying = _carrying(8 * size)
    words, _, costs = _descend(evidence.astype(np.float32)[None], carrying, np.zeros(1))
    data = np.packbits(_transformed(words)[:, carrying], axis=1)
    return [data[path].tobytes() for path in np.argsort(costs)]


def _descend(evidence: Array, carrying: Array, costs: Array) -> tuple[Array, Array, Array]:
    """Decodes one part of the code for all paths, which are the rows.

    Returns the surviving paths' codewords, the row that each came from, and their costs.
    """
    paths, length = evidence.shape
    if not carrying[:-1].any():  # All bits are 0, or perhaps all are 1.
        options = [costs - np.minimum(evidence, 0).sum(axis=1)]
        if carrying[-1]:
            options.append(costs + np.maximum(evidence, 0).sum(axis=1))
        costs = np.concatenate(options)
        kept = costs.argsort()[:LIST]
        bits, origins = np.divmod(kept, paths)
        return bits.astype(np.uint8)[:, None].repeat(length, axis=1), origins, costs[kept]
    half = length // 2
    first, second = evidence[:, :half], evidence[:, half:]
    unequal = np.copysign(np.minimum(abs(first), abs(second)), first * second)
    left, origins, costs = _descend(unequal, carrying[:half], costs)
    first, second = first[origins], second[origins]
    right, later, costs = _descend(second + np.where(left, -first, first), carrying[half:], costs)
    return np.concatenate([left[later] ^ right, right], axis=1), origins[later], costs
