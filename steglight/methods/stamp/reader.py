"""From a picture that may have been scaled, cropped, turned or mirrored to its carriers' values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from steglight.arrays import Array, Image
from steglight.jit import compiled
from steglight.methods.stamp import lattice, luma, tile

# The picture is searched at each of these spans. Together they find 1.6 to 12 tiles in a span.
SPANS = (170, 255, 380, 560, 830)
SMALLEST_TILE = 36  # Pixels. In a smaller one, most carriers are past the pixels' resolution.
LATTICES = 3  # From each search.
FOLDED = 128  # The side on which a tile is gathered.
SHIFTS = 96  # The places along each side at which its start is first looked for.
_QUARTER_TURNS = np.exp(2j * np.pi * np.arange(4 * SHIFTS) / (4 * SHIFTS))
NEIGHBOURHOOD = 3.0  # In cycles a tile.
# The pilots' score, in deviations of noise, from which a lattice is worth decoding.
FAINT = 5.5
# A tile's side and a gradient floor with which to look again: for texture, and for JPEG's blocks.
SECOND_LOOKS = ((74, 8.0), (100, 40.0))
# The frequencies as they are, transposed, and each of those mirrored in the four ways.
SYMMETRIES = np.array(
    [
        tile.FREQUENCIES[:, ::order] * (down, across)
        for order in (1, -1)
        for down in (1, -1)
        for across in (1, -1)
    ]
)


@dataclass(frozen=True)
class Sighting:
    """The carriers' values, in line with a reference, and the score of their match with it."""

    values: Array
    score: float


def sightings(plane: Image, spans: Sequence[int] = SPANS) -> Iterator[Sighting]:
    """Each way in which the luma may show a stamp's pilots. The quickest to try come first."""
    own = luma.span(plane.shape)
    expected = 0.9 * tiles_in(plane.shape) * lattice.USUAL
    spans = [span for span in spans if lattice.LONGEST * own / span >= SMALLEST_TILE]

    @cache
    def searched(span: int) -> tuple[Array, lattice.Repeats]:
        residual = luma.residual(luma.resampled(plane, luma.scaled(plane.shape, span)))
        return residual, lattice.Repeats(residual)

    for family in (lattice.square, lattice.stretched, lattice.turned):
        for span in sorted(spans, key=lambda span: abs(math.log(span / expected))):
            if min(luma.scaled(plane.shape, span)) < SMALLEST_TILE:
                continue
            residual, repeats = searched(span)
            for sides in repeats.best(family())[:LATTICES]:
                sighting = aligned(residual, sides, tile.PILOT_VALUES, SYMMETRIES)
                if sighting.score >= FAINT:
                    yield sighting
                    in_plane = sides * np.divide(plane.shape, residual.shape)
                    for side, floor in SECOND_LOOKS:
                        again = rescaled(plane, in_plane, side, floor)
                        yield aligned(*again, tile.PILOT_VALUES, SYMMETRIES)


def rescaled(
    plane: Image, sides: Array, side: float, floor: float = luma.GRADIENT_FLOOR
) -> tuple[Array, Array]:
    """The residual and its lattice, at the scale at which the tile of `sides` has that side."""
    shape = luma.scaled(
        plane.shape, luma.span(plane.shape) * side / abs(np.linalg.det(sides)) ** 0.5
    )
    return luma.residual(luma.resampled(plane, shape), floor), sides * np.divide(shape, plane.shape)


def tiles_in(shape: tuple[int, ...]) -> float:
    """How many a sender lays across a picture's span. Finer ones hide and read better, but
    coarser ones survive more shrinking, so large pictures stop at seven.
    """
    return min(max(luma.span(shape) / 140, 3.7), 7)


def aligned(
    residual: Array, sides: Array, reference: Array, symmetries: Array = SYMMETRIES[:1]
) -> Sighting:
    """The carriers of the lattice `sides`, shifted and turned to match `reference` the best."""
    spectrum = np.fft.fft2(_folded(residual, np.linalg.inv(sides) * FOLDED))
    values = spectrum[symmetries[..., 0], symmetries[..., 1]]
    # Channels weaken some frequencies, signal and noise alike. This gives each the same noise.
    values /= np.sqrt((values.real**2 + values.imag**2) @ _neighbourhoods()) + 1e-12

    matches = values * reference.conj()
    shifts = tile.drawn(matches, SHIFTS)
    symmetry, *place = np.unravel_index(shifts.argmax(), shifts.shape)
    # Then to a quarter of those steps, as turns of each carrier's phase along either axis.
    down, across = (
        _QUARTER_TURNS[np.outer(4 * step + np.arange(-2, 3), cycles) % (4 * SHIFTS)]
        for step, cycles in zip(place, tile.FREQUENCIES.T, strict=True)
    )
    sums = ((down * matches[symmetry]) @ across.T).real
    row, column = np.unravel_index(sums.argmax(), sums.shape)
    deviation = np.linalg.norm(matches[symmetry]) / math.sqrt(2) + 1e-12
    return Sighting(values[symmetry] * down[row] * across[column], float(sums.max() / deviation))


@cache
def _neighbourhoods() -> Array:
    """In each column, the weights of a mean over the carriers around one."""
    ours = tile.FREQUENCIES
    squares = [((ours[:, None] - theirs) ** 2).sum(axis=2) for theirs in (ours, -ours)]
    weights = np.exp(-np.minimum(np.minimum(*squares) / (2 * NEIGHBOURHOOD**2), 30))
    shares: Array = (weights / weights.sum(axis=0)).astype(np.float32)
    return shares


@compiled
def _folded(residual: Array, to_tile: Array) -> Array:
    """The sum of all tiles. Each pixel is shared among the four places around its own."""
    folded = np.zeros((FOLDED, FOLDED), np.float32)
    for row in range(residual.shape[0]):
        for column in range(residual.shape[1]):
            y = row * to_tile[0, 0] + column * to_tile[1, 0]
            x = row * to_tile[0, 1] + column * to_tile[1, 1]
            top, left = math.floor(y), math.floor(x)
            lower = residual[row, column] * (y - top)
            upper = residual[row, column] - lower
            folded[top % FOLDED, left % FOLDED] += upper * (1 - x + left)
            folded[top % FOLDED, (left + 1) % FOLDED] += upper * (x - left)
            folded[(top + 1) % FOLDED, left % FOLDED] += lower * (1 - x + left)
            folded[(top + 1) % FOLDED, (left + 1) % FOLDED] += lower * (x - left)
    return folded
