"""From the samples of one phase to the coder's symbols, and back."""

from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.jit import compiled, int64
from steglight.methods.samples import Rules, scattered
from steglight.methods.transport import ans, context
from steglight.methods.transport.context import PERIOD
from steglight.methods.transport.exact_predictor import (
    FRACTIONS,
    REACH,
    SCALES,
    SCALES_PER_OCTAVE,
    TAILS,
    ExactPredictor,
)

TILE = 16 * PERIOD
CHUNK = 1024  # Samples predicted at once: their activations stay in the processor's cache.
GRAIN_SAMPLES = 8192


class Lattice(NamedTuple):
    """An image that uses only the levels `offset + n × step`, as 8 bits scaled to 16 do.

    A sample's nearest such level is then a perfect prediction, and no network is needed.
    """

    step: int
    offset: int


class Phase(NamedTuple):
    samples: Array
    symbols: Array


@dataclass
class Area:
    """The scattered tiles of `planes` in which a payload lies."""

    planes: Array
    rules: Rules
    tiles: int

    def grain(self) -> tuple[int, ...]:
        samples = self._samples(0, (0, 0))
        if not len(samples):
            return (0,) * context.GRAIN_SIZE
        samples = np.sort(samples[scattered(GRAIN_SAMPLES, len(samples))])
        contexts = self._describe(samples, context.hints())
        return context.measure_grain(contexts, self.planes.ravel()[samples])

    def read(
        self, phase: int, frozen: tuple[int, int], guide: Lattice | tuple[ExactPredictor, Array]
    ) -> Phase:
        """`frozen` is the start and length of a span to pass over."""
        samples = self._samples(phase, frozen)
        predictions = np.zeros((len(samples), 3), np.int32)
        lattice = Lattice(0, 0)
        if isinstance(guide, Lattice):
            lattice = guide
        else:
            predictor, hints = guide
            for start in range(0, len(samples), CHUNK):
                chunk = np.s_[start : start + CHUNK]
                predictions[chunk] = predictor.predict(self._describe(samples[chunk], hints))
        return Phase(
            *_symbols(self.planes.ravel(), samples, predictions, *self.rules.limits, *lattice)
        )

    def write(self, phase: Phase, values: Array) -> None:
        samples, symbols = (part[: len(values)] for part in phase)
        moves = (values - symbols[:, ans.VALUE]).astype(np.int32) << symbols[:, ans.SHIFT]
        self.planes.ravel()[samples] += moves.astype(np.uint16)

    @cached_property
    def _partners(self) -> Array:
        return context.partner_bands(self.planes.shape[1], self.rules.keep)

    def _describe(self, samples: Array, hints: Array) -> context.Contexts:
        return context.describe(self.planes, samples, self._partners, self.rules.limits[:2], hints)

    def _samples(self, phase: int, frozen: tuple[int, int]) -> Array:
        tiles = np.sort(scattered(self.tiles, count_tiles(self.planes)))
        return _samples(self.planes, tiles, self._partners, phase, *self.rules.limits, *frozen)


def count_tiles(planes: Array) -> int:
    frames, _, height, width = planes.shape
    return int(frames * -(-height // TILE) * -(-width // TILE))


def find_lattice(planes: Array, rules: Rules) -> Lattice | None:
    ranks = context.partner_bands(planes.shape[1], rules.keep)[:, 0].copy()
    step, first = _common_step(planes.reshape(*planes.shape[:2], -1), ranks, *rules.limits)
    return Lattice(step, first % step) if step > 1 else None


@compiled
def _common_step(
    planes: Array, ranks: Array, lowest: int, highest: int, nodata: int
) -> tuple[int, int]:
    step, first, previous = 0, -1, -1
    for frame in planes:
        for band in np.flatnonzero(ranks >= 0):
            for value in frame[band]:
                if value != previous and lowest <= value <= highest and value != nodata:
                    first, previous = int64(value) if first < 0 else first, int64(value)
                    step = gcd(step, previous - first)
                    if step == 1:
                        return step, first
    return step, first


@compiled
def _samples(
    planes: Array,
    tiles: Array,
    partners: Array,
    phase: int,
    lowest: int,
    highest: int,
    nodata: int,
    frozen_start: int,
    frozen_length: int,
) -> Array:
    _, bands, height, width = planes.shape
    down, across = -(-height // TILE), -(-width // TILE)
    in_tile = -(-min(height, TILE) // PERIOD) * -(-min(width, TILE) // PERIOD)
    samples = np.empty(len(tiles) * bands * in_tile, np.int64)
    count = 0
    for tile in tiles:
        frame, top, left = (
            tile // (down * across),
            tile // across % down * TILE,
            tile % across * TILE,
        )
        for band in np.flatnonzero(partners[:, 0] >= 0):
            rank = partners[band, 0]
            for y in range(
                top + (phase // PERIOD - rank) % PERIOD, min(top + TILE, height), PERIOD
            ):
                for x in range(left + (phase - rank) % PERIOD, min(left + TILE, width), PERIOD):
                    sample = ((frame * bands + band) * height + y) * width + x
                    value = planes[frame, band, y, x]
                    past = sample - frozen_start + (planes.size if sample < frozen_start else 0)
                    if lowest <= value <= highest and value != nodata and past >= frozen_length:
                        samples[count] = sample
                        count += 1
    return samples[:count]


@compiled
def _symbols(
    values: Array,
    samples: Array,
    predictions: Array,
    lowest: int,
    highest: int,
    nodata: int,
    step: int,
    offset: int,
) -> tuple[Array, Array]:
    """Drops the samples that cannot move. A move never changes whether a sample is dropped."""
    symbols = np.empty((len(samples), 6), np.int16)
    count = 0
    for n, sample in enumerate(samples):
        value = int64(values[sample])
        eighths, scale, tail = int64(predictions[n, 0]), predictions[n, 1], predictions[n, 2]
        bottom, ceiling = lowest, highest
        if step:
            level = value + (step - 1) // 2 - (value + (step - 1) // 2 - offset) % step
            eighths = FRACTIONS * level
            bottom, ceiling = max(lowest, level - (step - 1) // 2), min(highest, level + step // 2)
        # A scale past the tables is halved until it fits, and the low bits are left alone.
        shift = max(scale - SCALES + SCALES_PER_OCTAVE, 0) // SCALES_PER_OCTAVE
        low = value & (1 << shift) - 1
        centre, fraction = divmod((eighths - FRACTIONS * low >> shift) + FRACTIONS // 2, FRACTIONS)
        origin = centre - REACH
        first = max(-(low - bottom >> shift) - origin, 0)
        last = min((ceiling - low >> shift) - origin, 2 * REACH)
        hole = (nodata >> shift) - origin
        if nodata < 0 or nodata & (1 << shift) - 1 != low:
            hole = ans.NO_HOLE
        first, last = first + (hole == first), last - (hole == last)
        if first < last and first <= (value >> shift) - origin <= last:
            shape = (scale - shift * SCALES_PER_OCTAVE) * TAILS + tail
            mirrored = fraction >= FRACTIONS // 2
            side = FRACTIONS - 1 - fraction if mirrored else fraction
            symbol = symbols[count]
            symbol[ans.VALUE], symbol[ans.SHIFT] = (value >> shift) - origin, shift
            symbol[ans.TABLE] = shape * FRACTIONS + 2 * side + mirrored
            symbol[ans.FIRST], symbol[ans.LAST] = first, last
            symbol[ans.HOLE] = hole if first < hole < last else ans.NO_HOLE
            samples[count] = sample
            count += 1
    return samples[:count], symbols[:count]
