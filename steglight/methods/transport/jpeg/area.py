"""From a JPEG's coefficients to the coder's symbols, and back. These are the format's rules."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isqrt
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.errors import NoRoom
from steglight.jit import compiled
from steglight.methods.dct import LARGEST, Component, Components
from steglight.methods.samples import scattered
from steglight.methods.transport import ans
from steglight.methods.transport.coder import Phase
from steglight.methods.transport.exact_predictor import FRACTIONS, LOWEST_OCTAVE, SCALES_PER_OCTAVE
from steglight.methods.transport.jpeg import context
from steglight.methods.transport.jpeg.context import GROUP_COUNT, GROUPS
from steglight.methods.transport.jpeg.model import JpegModel
from steglight.methods.transport.spreading import PRICES_PER_OCTAVE, Tables
from steglight.methods.transport.symbols import CHUNK, SURCHARGE_PER_SHIFT, to_symbols

TILE = 8  # Blocks along a tile's side.
MOST_GROWTH = 15  # Bits that a step is ever expected to add to the file.
THRIFT_UNIT = 16
SCALE_OF_ONE = -LOWEST_OCTAVE * SCALES_PER_OCTAVE
# The columns of a phase's samples.
COMPONENT, INDEX, SHIFT = range(3)


class Layout(NamedTuple):
    """Which coefficients carry a message, and what a step of each costs."""

    tiles: int  # So many are used: the first component's in scattered order, then the next one's.
    dearest: int  # Frequencies are used whose step costs under 2^(dearest/2) times the cheapest.
    thrift: int  # What a bit of the file's growth costs, in sixteenths of the cheapest step.


def count_tiles(component: Component) -> int:
    rows, columns, _ = component.coefficients.shape
    return int(-(-rows // TILE) * -(-columns // TILE))


def errors_of(components: Components) -> Array:
    """`(components, 64)`: the squared error that one step adds to the picture."""
    return np.array([context.usable_steps(part.steps) ** 2 * part.pixels for part in components])


def frequencies_used(components: Components, dearest: int) -> Array:
    """`(components, 64)` of bool."""
    errors = errors_of(components)
    used: Array = errors**2 < int(errors.min()) ** 2 * 2.0**dearest
    return used


def header_place(component: Component, length: int) -> Array:
    """Flat indices: scattered blocks at the finest step's frequency, and then at the next one."""
    rows, columns, _ = component.coefficients.shape
    blocks = scattered(length, rows * columns)
    finest = np.argsort(component.steps, kind="stable")[: -(-length // len(blocks))]
    place: Array = (finest[:, None] + 64 * blocks).ravel()[:length]
    return place


@dataclass
class JpegArea:
    """A `coder.Area` in a JPEG's components. It changes copies of those that it uses."""

    components: Components
    model: JpegModel
    layout: Layout
    fields: Array = field(default_factory=lambda: np.empty(0, np.uint8))  # The sender's.
    header: Array = field(default_factory=lambda: np.empty(0, np.int64))
    phases = context.PHASES

    def __post_init__(self) -> None:
        self.components = [
            replace(part, coefficients=np.array(part.coefficients, np.int16, order="C"))
            if number < len(self._blocks)
            else part
            for number, part in enumerate(self.components)
        ]

    @property
    def tables(self) -> Tables:
        return self.model.tables

    @property
    def size(self) -> int:
        return size_of(self.layout)

    def clear_header(self, length: int) -> Array:
        self.header = header_place(self.components[0], length)
        if len(self.header) < length:
            raise NoRoom(f"the image is too small: it has no {length} coefficients for the header")
        displaced: Array = (self._values(0)[self.header] & 1).astype(np.uint8)
        self.write_header(np.zeros(length, np.uint8))
        return displaced

    def write_header(self, low_bits: Array) -> None:
        self._values(0)[self.header] = self._values(0)[self.header] & ~1 | low_bits

    def read(self, number: int, disturbance: int) -> Phase:
        parts = [self._read(part, number, disturbance) for part in range(len(self._blocks))]
        return Phase(*map(np.concatenate, zip(*parts, strict=True)))

    def write(self, phase: Phase, values: Array) -> None:
        samples, symbols = (part[: len(values)] for part in phase)
        moves = (values - symbols[:, ans.VALUE] << samples[:, SHIFT]).astype(np.int16)
        for part in range(len(self._blocks)):
            own = (samples[:, COMPONENT] == part) & (moves != 0)
            self._values(part)[samples[own, INDEX]] += moves[own]

    def _values(self, part: int) -> Array:
        return self.components[part].coefficients.reshape(-1)

    def _read(self, part: int, number: int, disturbance: int) -> Phase:
        colour, group = divmod(number, GROUP_COUNT)
        frequencies = np.flatnonzero(self._used[part] & (group == GROUPS))
        samples = (64 * self._blocks[part][colour][:, None] + frequencies).ravel()
        if part == 0 and len(samples):
            places = np.searchsorted(samples, self.header).clip(max=len(samples) - 1)
            samples = np.delete(samples, places[samples[places] == self.header])

        component, values = self.components[part], self._values(part)
        predictions = np.empty((len(samples), 3), np.int32)
        for start in range(0, len(samples), CHUNK):
            chunk = np.s_[start : start + CHUNK]
            contexts, signs = context.describe(
                component.coefficients, component.steps, samples[chunk], number, disturbance
            )
            predictions[chunk] = self.model.perceptron.predict(contexts)
            predictions[chunk, 0] ^= signs >> 1  # The eighth from e to e + 1 is mirrored at ~e.
        growth = _growth(values, samples, predictions, group)
        levels = -LARGEST, LARGEST, -1, 0, 0
        kept, symbols = to_symbols(values, samples.copy(), predictions, *levels, False)
        if len(kept) < len(samples):
            growth = growth[np.searchsorted(samples, kept)]
        shifts = symbols[:, ans.SURCHARGE] // SURCHARGE_PER_SHIFT
        symbols[:, ans.SURCHARGE] += self._surcharges[part, kept & 63, growth]
        return Phase(np.stack([np.full_like(kept, part), kept, shifts], axis=1), symbols)

    @cached_property
    def _used(self) -> Array:
        return frequencies_used(self.components, self.layout.dearest)

    @cached_property
    def _surcharges(self) -> Array:
        """By component, frequency and growth: a step's cost against the cheapest, as a price."""
        errors = errors_of(self.components)[..., None]
        costs = THRIFT_UNIT * errors // errors.min() + self.layout.thrift * np.arange(
            MOST_GROWTH + 1
        )
        surcharges: Array = np.searchsorted(_LEAST_COSTS, costs, side="right").astype(np.int16)
        return surcharges

    @cached_property
    def _blocks(self) -> list[list[Array]]:
        """For each component in use: the rising numbers of its blocks of each colour."""
        found, left = [], self.layout.tiles
        for component in self.components:
            if left > 0:
                rows, columns, _ = component.coefficients.shape
                tiles = scattered(left, count_tiles(component))
                top, side = divmod(tiles[:, None], -(-columns // TILE))
                down, across = divmod(np.arange(TILE * TILE), TILE)
                y, x = TILE * top + down, TILE * side + across
                numbers, inside = y * columns + x, (y < rows) & (x < columns)
                found.append([np.sort(numbers[inside & ((y + x) % 2 == odd)]) for odd in (0, 1)])
                left -= len(tiles)
        return found


def size_of(layout: Layout) -> int:
    """No phase has more symbols than this."""
    return layout.tiles * TILE * TILE * 64 // context.PHASES


def _least_costs() -> Array:
    """The least cost that has each surcharge from 1 on, in integers: 16 × 2^(surcharge/8)."""
    powers = (THRIFT_UNIT**PRICES_PER_OCTAVE << price for price in range(1, 128))
    return np.array([isqrt(isqrt(isqrt(power - 1))) + 1 for power in powers])


_LEAST_COSTS = _least_costs()


@compiled
def _growth(values: Array, samples: Array, predictions: Array, group: int) -> Array:
    """About how many bits a step adds to the file.

    A coefficient that is not zero hardly grows. A zero that becomes ±1 needs a symbol of its own,
    the longer the more zeros precede it, unless it only splits a run that was coded anyway.
    """
    growth = np.empty(len(samples), np.uint8)
    for n, sample in enumerate(samples):
        start, k = sample & ~63, sample & 63
        if abs(predictions[n, 0]) > FRACTIONS or predictions[n, 1] > SCALE_OF_ONE or k == 0:
            growth[n] = 1
            continue
        last = 0
        for place in range(1, 64):
            last = place if values[start + place] and GROUPS[place] != group else last
        growth[n] = min(2 + max(k - last, 0) * 3 // 4, MOST_GROWTH)
    return growth
