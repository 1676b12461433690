"""From an image's samples to the coder's symbols, and back. Formats 1 and 2 share these rules."""

from dataclasses import dataclass, field
from functools import cached_property
from math import gcd
from typing import NamedTuple

import numpy as np

from steglight import parallel
from steglight.arrays import Array
from steglight.jit import compiled, int64
from steglight.methods.places import Place, choose_place
from steglight.methods.samples import Rules, scattered
from steglight.methods.transport import ans, context
from steglight.methods.transport.coder import Phase
from steglight.methods.transport.context import PERIOD
from steglight.methods.transport.exact_predictor import (
    FRACTIONS,
    REACH,
    SCALES,
    SCALES_PER_OCTAVE,
    TAILS,
)
from steglight.methods.transport.gaps import Gap, sides
from steglight.methods.transport.model import Model
from steglight.methods.transport.spreading import PRICES_PER_OCTAVE, Tables

TILE = 16 * PERIOD
CHUNK = 1024  # Samples predicted at once: their activations stay in the processor's cache.
GRAIN_SAMPLES = 8192
GRAIN_TILES = 256
# A step twice as large costs four times the squared error: two octaves of price.
SURCHARGE_PER_SHIFT = 2 * PRICES_PER_OCTAVE


class Lattice(NamedTuple):
    """An image that uses only the levels `offset + n × step`, as 8 bits scaled to 16 do.

    A sample's nearest such level is then a perfect prediction, and no network is needed.
    """

    step: int
    offset: int


class Layout(NamedTuple):
    """Which samples carry a message, and what their prediction knows of the whole image."""

    rules: Rules
    lattice: Lattice | None
    grain: tuple[int, ...]  # See `context.measure_grain`. Empty where no network is used.
    tiles: Array  # Their numbers, rising.
    coarse: bool = False  # Rough samples move in steps twice as large, which carries more bits.
    gaps: tuple[Gap, ...] = ()  # If there are any, only the samples at these carry bits.
    ceiling: int = 0  # If there is one, only samples of a lower `roughness` carry bits.

    def size(self, planes: Array) -> int:
        """No phase has more samples than this."""
        _, bands, height, width = planes.shape
        in_tile = -(-min(height, TILE) // PERIOD) * -(-min(width, TILE) // PERIOD)
        return int(len(self.tiles) * bands * in_tile)


@dataclass
class PixelArea:
    """A `coder.Area` in `(frames, bands, height, width)` planes of uint16, which it changes."""

    planes: Array
    model: Model
    layout: Layout
    # The receiver gives the place where it found the header. The sender gives the header's fields.
    place: Place | None = None
    fields: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    phases = context.PHASES

    @property
    def tables(self) -> Tables:
        return self.model.tables

    @property
    def size(self) -> int:
        return self.layout.size(self.planes)

    def clear_header(self, length: int) -> Array:
        place = self.place or choose_place(self.planes, self.layout.rules, length)
        self.place = place.first(length)
        displaced = self.place.read(self.planes)
        self.place.write(self.planes, 0)
        return displaced

    def write_header(self, low_bits: Array) -> None:
        assert self.place is not None
        self.place.write(self.planes, low_bits)

    def read(self, number: int, disturbance: int) -> Phase:
        samples = self._samples(self.layout.tiles, number)
        if self.layout.gaps:
            return _at_gaps(*sides(self.layout.gaps, self.planes, samples))
        return self._phase(samples, number, disturbance)

    def write(self, phase: Phase, values: Array) -> None:
        moves = moves_of(phase.symbols, values).astype(np.uint16)
        self.planes.ravel()[phase.samples[: len(values)]] += moves

    def measure_grain(self) -> tuple[int, ...]:
        if not len(samples := self._scattered_samples()):
            return (0,) * context.GRAIN_SIZE
        contexts = self._describe(samples, context.hints())
        return context.measure_grain(contexts, self.planes.ravel()[samples])

    def probe(self) -> tuple[Array, Array]:
        """Some of the first phase's symbols, and their roughness."""
        samples, symbols = self._phase(self._scattered_samples(), 0, 0)
        return symbols, self._describe(samples, context.hints()).roughness

    def _scattered_samples(self) -> Array:
        tiles = self.layout.tiles
        samples = self._samples(tiles[scattered(GRAIN_TILES, len(tiles))], 0)
        return np.sort(samples[scattered(GRAIN_SAMPLES, len(samples))]) if len(samples) else samples

    def _phase(self, samples: Array, number: int, disturbance: int) -> Phase:
        layout = self.layout
        predictions = np.zeros((len(samples), 3), np.int32)
        if layout.lattice is None:
            hints = context.hints(layout.grain, disturbance, number)
            calm = np.ones(len(samples), bool)

            def predict(start: int) -> None:
                chunk = np.s_[start : start + CHUNK]
                contexts = self._describe(samples[chunk], hints)
                if layout.ceiling:
                    calm[chunk] = contexts.roughness < layout.ceiling
                    contexts = context.Contexts(*(part[calm[chunk]] for part in contexts))
                predictions[chunk][calm[chunk]] = self.model.predictor.predict(contexts)

            parallel.each(predict, range(0, len(samples), CHUNK), fewest=8)
            samples, predictions = samples[calm], predictions[calm]
        levels = *layout.rules.limits, *(layout.lattice or (0, 0))
        return Phase(*to_symbols(self.planes.ravel(), samples, predictions, *levels, layout.coarse))

    @cached_property
    def _partners(self) -> Array:
        return context.partner_bands(self.planes.shape[1], self.layout.rules.keep)

    def _describe(self, samples: Array, hints: Array) -> context.Contexts:
        limits, wide = self.layout.rules.limits[:2], self.model.predictor.wide
        return context.describe(self.planes, samples, self._partners, limits, hints, wide)

    def _samples(self, tiles: Array, phase: int) -> Array:
        header = self.place.span(self.planes) if self.place else (0, 0)
        samples = np.empty(self.layout._replace(tiles=tiles).size(self.planes), np.int64)
        limits = self.layout.rules.limits
        return _samples(self.planes, tiles, self._partners, phase, *limits, *header, samples)


def _at_gaps(samples: Array, inside: Array) -> Phase:
    """As an image of the levels 0 and 1, in which 0 is all but certain."""
    certain, indices = np.zeros((len(samples), 3), np.int32), np.arange(len(samples))
    kept, symbols = to_symbols(inside, indices, certain, 0, 1, -1, 0, 0, False)
    return Phase(samples[kept], symbols)


def moves_of(symbols: Array, values: Array) -> Array:
    """In levels, for the first symbols to take these values."""
    symbols = symbols[: len(values)]
    steps = (values - symbols[:, ans.VALUE]).astype(np.int32)
    moves: Array = steps << symbols[:, ans.SURCHARGE] // SURCHARGE_PER_SHIFT
    return moves


def count_tiles(planes: Array) -> int:
    frames, _, height, width = planes.shape
    return int(frames * -(-height // TILE) * -(-width // TILE))


def find_lattice(planes: Array, rules: Rules) -> Lattice | None:
    bands = np.delete(np.arange(planes.shape[1]), rules.keep)
    step, first = _common_step(planes.reshape(*planes.shape[:2], -1), bands, *rules.limits)
    return Lattice(step, first % step) if step > 1 else None


@compiled
def _common_step(
    planes: Array, bands: Array, lowest: int, highest: int, nodata: int
) -> tuple[int, int]:
    step, first, previous = 0, -1, -1
    for frame in planes:
        for band in bands:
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
    samples: Array,
) -> Array:
    """Fill `samples` with those of a phase that the rules allow, outside the header's span."""
    _, bands, height, width = planes.shape
    down, across = -(-height // TILE), -(-width // TILE)
    count = 0
    for tile in tiles:
        frame, top, left = (
            tile // (down * across),
            tile // across % down * TILE,
            tile % across * TILE,
        )
        for band in range(bands):
            rank = partners[band, 0]
            if rank < 0:
                continue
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
def to_symbols(
    values: Array,
    samples: Array,
    predictions: Array,
    lowest: int,
    highest: int,
    nodata: int,
    step: int,
    offset: int,
    coarse: bool,
) -> tuple[Array, Array]:
    """Drops the samples that cannot move. A move never changes whether a sample is dropped."""
    symbols = np.empty((len(samples), ans.COLUMNS), np.int16)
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
        shift = max((scale - SCALES) // SCALES_PER_OCTAVE + 1 + coarse, 0)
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
            symbol[ans.VALUE] = (value >> shift) - origin
            symbol[ans.SURCHARGE] = SURCHARGE_PER_SHIFT * shift
            symbol[ans.TABLE] = shape * FRACTIONS + 2 * side + mirrored
            symbol[ans.FIRST], symbol[ans.LAST] = first, last
            symbol[ans.HOLE] = hole if first < hole < last else ans.NO_HOLE
            samples[count] = sample
            count += 1
    return samples[:count], symbols[:count]
