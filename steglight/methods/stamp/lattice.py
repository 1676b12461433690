"""Finding the tile's size, shape and angle from the way in which a picture repeats itself.

A lattice is the tile's two sides as vectors in pixels: `[[down, across], [down, across]]`.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from steglight.arrays import Array
from steglight.jit import compiled, inlined
from steglight.methods.stamp import luma, tile

# The sides that one search covers, in pixels. The reader scales the picture for the others.
SHORTEST, LONGEST = 68, 107
USUAL = 88
MOST_STRETCH = 1.26
STEP = 0.4
# How many tiles apart the search compares the picture with itself: at first, and to refine.
NEAR, FAR = 3, 8
PEAKS = 6
# No frequency counts for more than this times those around it. JPEG's blocks and a fence would.
LOUDEST = 8.0


@dataclass(frozen=True, eq=False)
class Family:
    """Lattices that are weighted sums of `directions`, and the weights that are tried."""

    directions: Array
    weights: Array

    def lattices(self, weights: Array) -> Array:
        flat: Array = weights @ self.directions.reshape(-1, 4)
        return flat.reshape(*weights.shape[:-1], 2, 2)


@cache
def square() -> Family:
    """Only scaled. Mirroring and right angles leave a lattice as it is."""
    return Family(np.eye(2)[None], np.arange(SHORTEST, LONGEST, STEP / 2)[:, None])


@cache
def stretched() -> Family:
    sides = np.arange(SHORTEST / MOST_STRETCH**0.5, LONGEST * MOST_STRETCH**0.5, STEP)
    height, width = (each.ravel() for each in np.meshgrid(sides, sides))
    kept = _in_range(np.sqrt(height * width)) & (abs(np.log(height / width)) < np.log(MOST_STRETCH))
    return Family(np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]]]), np.c_[height, width][kept])


@cache
def turned() -> Family:
    """Scaled, and rotated by any angle."""
    sides = np.arange(0, LONGEST, STEP)
    cosine, sine = (each.ravel() for each in np.meshgrid(sides, sides))
    kept = _in_range(np.hypot(cosine, sine))
    return Family(np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]]), np.c_[cosine, sine][kept])


def _in_range(sides: Array) -> Array:
    return (sides >= SHORTEST) & (sides <= LONGEST)


class Repeats:
    """A residual's autocorrelation, within the frequencies at which a stamp could lie."""

    def __init__(self, residual: Array) -> None:
        self.height, self.width = residual.shape
        # Padded so that no lag in use wraps around, to a length that suits the FFT.
        shape = [-(-(side + min(side, FAR * LONGEST)) // 64) * 64 for side in residual.shape]
        spectrum = np.fft.rfft2(residual, shape)
        power = np.fft.fftshift(spectrum.real**2 + spectrum.imag**2, 0)[:, :-1]
        coarse = power.reshape(32, shape[0] // 32, 16, shape[1] // 32).mean(axis=(1, 3))
        usual = luma.resampled(np.log(luma.smoothed(coarse) + 1e-12), power.shape)
        excess = np.minimum(power * np.exp(-usual), LOUDEST)
        down = np.fft.fftshift(np.fft.fftfreq(shape[0])).astype(np.float32)[:, None]
        radius = np.hypot(down, np.arange(shape[1] // 2, dtype=np.float32) / shape[1])
        band = (radius > tile.LOWEST / LONGEST) & (radius < tile.HIGHEST / SHORTEST)
        excess = np.where(band, excess - excess[band].mean(), 0)
        self.correlation = np.fft.fftshift(np.fft.irfft2(np.fft.ifftshift(excess, 0), shape))

    def best(self, family: Family) -> list[Array]:
        """The family's likeliest lattices, the best first."""
        scores = self._scores(family, family.weights, NEAR)
        highest = np.argpartition(-scores, 30 * PEAKS)[: 30 * PEAKS]
        remaining = family.weights[highest[np.argsort(-scores[highest])]]
        peaks: list[tuple[float, Array]] = []
        while len(remaining) and len(peaks) < PEAKS:
            peaks.append(self._refined(family, remaining[0]))
            remaining = remaining[abs(remaining - remaining[0]).max(axis=1) > 3 * STEP]
        return [lattice for _, lattice in sorted(peaks, key=lambda peak: -peak[0])]

    def _refined(self, family: Family, weights: Array) -> tuple[float, Array]:
        for step in (STEP / 3, STEP / 10, STEP / 32):
            around = weights + step * (np.argwhere(np.ones([5] * len(weights))) - 2)
            scores = self._scores(family, around, FAR)
            weights = around[scores.argmax()]
        return scores.max(), family.lattices(weights)

    def _scores(self, family: Family, weights: Array, reach: int) -> Array:
        lattices = family.lattices(weights)
        return _lattice_sums(self.correlation, lattices, reach, self.height, self.width)


@inlined
def _cubic(before: float, here: float, after: float, beyond: float, part: float) -> float:
    """Catmull and Rom's interpolation between `here` and `after`."""
    curve = (
        2 * before - 5 * here + 4 * after - beyond + part * (3 * (here - after) + beyond - before)
    )
    return here + 0.5 * part * (after - before + part * curve)


@inlined
def _along(plane: Array, row: int, column: int, part: float) -> float:
    before, here = plane[row, column - 1], plane[row, column]
    return _cubic(before, here, plane[row, column + 1], plane[row, column + 2], part)


@compiled
def _lattice_sums(
    correlation: Array, lattices: Array, reach: int, height: int, width: int
) -> Array:
    """The correlation summed over each lattice's points, on a scale on which noise is alike."""
    middle_y, middle_x = correlation.shape[0] // 2, correlation.shape[1] // 2
    scores = np.zeros(len(lattices))
    for index in range(len(lattices)):
        total, overlap = 0.0, 1e-3
        for first in range(reach + 1):
            for second in range(-reach if first else 1, reach + 1):
                y = first * lattices[index, 0, 0] + second * lattices[index, 1, 0]
                x = first * lattices[index, 0, 1] + second * lattices[index, 1, 1]
                if abs(y) < min(height, middle_y) - 3 and abs(x) < min(width, middle_x) - 3:
                    row, column = int(y + middle_y), int(x + middle_x)
                    part = x + middle_x - column
                    total += _cubic(
                        _along(correlation, row - 1, column, part),
                        _along(correlation, row, column, part),
                        _along(correlation, row + 1, column, part),
                        _along(correlation, row + 2, column, part),
                        y + middle_y - row,
                    )
                    overlap += (1 - abs(y) / height) * (1 - abs(x) / width)
        scores[index] = total / overlap**0.5
    return scores
