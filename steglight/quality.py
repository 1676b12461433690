"""How far one image is from another."""

import math

import numpy as np

from steglight.arrays import Array

CHUNK = 1 << 18


def squared_error(original: Array, changed: Array) -> float:
    """The sum over all samples, taken in parts so that a large image is never held in floats."""
    first, second = np.ravel(original), np.ravel(changed)
    total = 0.0
    for start in range(0, first.size, CHUNK):
        part = np.s_[start : start + CHUNK]
        difference = np.subtract(first[part], second[part], dtype=np.float64)
        total += float(np.einsum("i,i", difference, difference))
    return total


def psnr(original: Array, changed: Array, peak: float) -> float:
    """In dB; infinite for equal images."""
    return decibels(squared_error(original, changed), original.size, peak)


def decibels(error: float, samples: int, peak: float) -> float:
    """The PSNR for a sum of squared errors."""
    return 10 * math.log10(peak**2 * samples / error) if error else math.inf
