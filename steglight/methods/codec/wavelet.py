"""The CDF 9/7 wavelet transform, scaled to be nearly orthonormal.

It uses float32 sums and products one at a time, so every machine gets the same bits.
"""

import numpy as np

from steglight import parallel
from steglight.arrays import Array
from steglight.jit import compiled

LEVELS = 6
STRIP = 64  # Rows or columns at a time, which stay in the processor's cache.
LIFTS = np.array([-1.586134342, -0.05298011854, 0.8829110762, 0.4435068522], np.float32)
GAIN = np.float32(1.149604398)
# An orthonormal change from three bands to their sum and two differences.
COLOURS = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype(
    np.float32
)


def sizes(height: int, width: int) -> list[tuple[int, int]]:
    """Of the image, and of its low-pass corner after each level."""
    return [(-(-height >> level), -(-width >> level)) for level in range(LEVELS + 1)]


def forward(planes: Array) -> Array:
    """`(bands, height, width)` samples to coefficients, each level's low-pass part top left."""
    coefficients = planes.astype(np.float32, order="C")
    _mix(coefficients, COLOURS)

    def transform(plane: Array) -> None:
        for height, width in sizes(*plane.shape)[:-1]:
            _along_rows(plane, height, width, True)
            _along_columns(plane, height, width, True)

    parallel.each(transform, list(coefficients))
    return coefficients


def inverse(coefficients: Array) -> Array:
    """Overwrites its argument."""

    def transform(plane: Array) -> None:
        for height, width in reversed(sizes(*plane.shape)[:-1]):
            _along_columns(plane, height, width, False)
            _along_rows(plane, height, width, False)

    parallel.each(transform, list(coefficients))
    _mix(coefficients, COLOURS.T)
    return coefficients


def _mix(planes: Array, matrix: Array) -> None:
    def mix_strip(top: int) -> None:
        strip = planes[:3, top : top + STRIP]
        strip[:] = [a * strip[0] + b * strip[1] + c * strip[2] for a, b, c in matrix]

    parallel.each(mix_strip, range(0, planes.shape[1] if len(planes) >= 3 else 0, STRIP), fewest=8)


def _along_rows(plane: Array, height: int, width: int, splitting: bool) -> None:
    _along_columns(plane.T, width, height, splitting)


def _along_columns(plane: Array, height: int, width: int, splitting: bool) -> None:
    for left in range(0, width, STRIP):
        strip = plane[:height, left : min(left + STRIP, width)]
        strip[:] = (_split if splitting else _merge)(strip.copy())


@compiled
def _lift(rows: Array, step: int, weight: float) -> None:
    last = len(rows) - 1
    for y in range(1 - step % 2, last + 1, 2):
        row, above, below = rows[y], rows[abs(y - 1)], rows[last - abs(last - y - 1)]
        for x in range(len(row)):
            row[x] += weight * (above[x] + below[x])


def _split(rows: Array) -> Array:
    if len(rows) == 1:
        return rows
    for step, weight in enumerate(LIFTS):
        _lift(rows, step, weight)
    return np.concatenate([rows[::2] * GAIN, rows[1::2] / GAIN])


def _merge(halves: Array) -> Array:
    if len(halves) == 1:
        return halves
    rows = np.empty_like(halves)
    low, high = np.split(halves, [(len(halves) + 1) // 2])
    rows[::2], rows[1::2] = low / GAIN, high * GAIN
    for step, weight in reversed(list(enumerate(LIFTS))):
        _lift(rows, step, -weight)
    return rows
