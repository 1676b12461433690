"""The square that repeats across a stamped picture: its frequencies, and what each one carries.

A carrier is a frequency with a complex value, which holds two bits as its signs. Pilots are
known to every reader, the header gives the kind of stamp, and the rest hold the coded block.
docs/formats.md specifies this.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.methods.stamp import polar
from steglight.methods.stamp.block import CHECK, SIZES

VERSION = 1
LOWEST = 10  # Cycles a tile.
COUNT = 616
HEADER_BITS = 32
# A longer message needs a stronger stamp, of which pilots and header then need less.
PILOT_AMPLITUDES = dict(zip(SIZES, (1.25, 1.0, 0.8, 0.6), strict=True))


class Header(NamedTuple):
    version: int
    sealed: bool
    size: int


HEADERS = [
    Header(version, sealed, size)
    for version in (1, 2, 3, 4)
    for sealed in (False, True)
    for size in SIZES
]


def _noise(purpose: str, size: int) -> Array:
    return np.frombuffer(hashlib.shake_256(f"stamp {purpose}".encode()).digest(size), np.uint8)


def _frequencies() -> Array:
    """The lowest from `LOWEST` up, as (down, across). One of each opposite pair is enough."""
    pairs = [(down, across) for down in range(-23, 24) for across in range(24)]
    ranked = sorted((y * y + x * x, y, x) for y, x in pairs if (x, y) > (0, 0))
    return np.array([(y, x) for square, y, x in ranked if square >= LOWEST**2][:COUNT])


def _values(signs: Array) -> Array:
    values: Array = signs[..., ::2] + 1j * signs[..., 1::2]
    return values


def _signs(values: Array) -> Array:
    return np.column_stack([values.real, values.imag]).ravel()


FREQUENCIES = _frequencies()
HIGHEST = float(np.hypot(*FREQUENCIES[-1]))
PILOTS = np.arange(0, COUNT, 7)
_others = np.delete(np.arange(COUNT), PILOTS)
_shuffled = _others[np.argsort(_noise("order", 4 * len(_others)).view(">u4"), kind="stable")]
HEADER, DATA = np.split(_shuffled, [HEADER_BITS // 2])

# Each carrier's two signs are flipped by these, so that no message makes a regular pattern.
_FLIPS = 1.0 - 2 * (_noise("signs", 2 * COUNT) & 1).reshape(COUNT, 2)
# The rows of a Hadamard matrix, one for each of `HEADERS`.
_HEADER_WORDS = (-1.0) ** np.bitwise_count(np.arange(HEADER_BITS)[:, None] & np.arange(HEADER_BITS))

PILOT_VALUES = np.zeros(COUNT, complex)
PILOT_VALUES[PILOTS] = _values(_FLIPS[PILOTS].ravel())


def values_for(block: bytes, sealed: bool) -> Array:
    """Each carrier's value."""
    size = len(block) - CHECK
    values = PILOT_VALUES.copy()
    word = _HEADER_WORDS[HEADERS.index(Header(VERSION, sealed, size))]
    values[HEADER] = _values(word * _FLIPS[HEADER].ravel())
    values *= PILOT_AMPLITUDES[size]
    values[DATA] = _values((1.0 - 2 * polar.encode(block)) * _FLIPS[DATA].ravel())
    return values


def header_scores(values: Array) -> Array:
    """The evidence for each of `HEADERS`. In noise, each has a mean of 0 and a deviation of 1."""
    signs = _signs(values[HEADER]) * _FLIPS[HEADER].ravel()
    scores: Array = _HEADER_WORDS @ signs / np.linalg.norm(signs)
    return scores


def blocks_in(values: Array, size: int) -> list[bytes]:
    """The candidates for a message of that size, the likeliest first."""
    return polar.decode(_signs(values[DATA]) * _FLIPS[DATA].ravel(), size + CHECK)


def drawn(values: Array, side: int) -> Array:
    """The tile in pixels, on an arbitrary scale. Leading axes of `values` give several tiles."""
    spectrum = np.zeros((*values.shape[:-1], side, side // 2 + 1), np.complex64)
    down, across = FREQUENCIES.T
    spectrum[..., down, across] = values
    # A real picture's first column of frequencies holds each value and its opposite.
    spectrum[..., -down[across == 0], 0] = values[..., across == 0].conj()
    return np.fft.irfft2(spectrum, (side, side))
