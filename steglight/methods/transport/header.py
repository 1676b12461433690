"""The header of format 1."""

from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.errors import CheckFailed, NewerFormat
from steglight.methods.places import Place
from steglight.methods.samples import Rules
from steglight.methods.transport.ans import STATE_BITS
from steglight.methods.transport.context import GRAIN_SIZE, PHASES
from steglight.methods.transport.spreading import HIGHEST_PRICE
from steglight.methods.transport.symbols import Lattice, count_tiles

MAGIC = bits.from_fields((0x5E61C7B, 28))
VERSION = 1
MODEL_BITS = 12
NONCE_BITS = 3
PRICE_BITS = 8


@dataclass(frozen=True)
class Plan:
    """What the sender fixes before it changes a sample. The whitening depends on all of it."""

    model: int
    sealed: bool
    rules: Rules
    lattice: Lattice | None
    grain: tuple[int, ...]
    tiles: int
    nonce: int = 0

    def to_bits(self, planes: Array, depth: int) -> Array:
        fields = [
            *((VERSION, 4), (self.model, MODEL_BITS), (self.sealed, 1), (self.nonce, NONCE_BITS)),
            (self.tiles, count_tiles(planes).bit_length()),
            *self.rules.to_fields(planes.shape[1], depth),
            *bits.optional(*((value, depth) for value in self.lattice or ())),
            *((level, 4) for level in self.grain),
        ]
        return np.concatenate([MAGIC, bits.from_fields(*fields)])


@dataclass(frozen=True)
class Ending:
    """Where the sender stopped, which is where the receiver starts."""

    stir: int = 0
    price: int = HIGHEST_PRICE
    phase: int = 0
    count: int = 0
    state: int = 0

    def to_bits(self, planes: Array) -> Array:
        values = self.stir, HIGHEST_PRICE - self.price, self.phase, self.count, self.state
        fields = bits.from_fields(*zip(values, _ending_widths(planes), strict=True))
        # A neighbouring price can decode alike, so only this bit would notice it.
        return np.append(fields, np.uint8(fields.sum() % 2))


@dataclass(frozen=True)
class Header:
    place: Place
    plan: Plan
    ending: Ending


def read_header(planes: Array, found: Place, depth: int) -> Header:
    reader = bits.Reader(found.read(planes))
    reader.take(len(MAGIC))
    if (version := reader.field(4)) > VERSION:
        raise NewerFormat("the image", version)

    model, sealed, nonce = map(reader.field, (MODEL_BITS, 1, NONCE_BITS))
    tiles = reader.field(count_tiles(planes).bit_length())
    rules = Rules.read(reader, planes.shape[1], depth)
    levels = reader.optional(depth, depth)
    lattice = Lattice(*levels) if levels else None
    grain = () if lattice else tuple(reader.field(4) for _ in range(GRAIN_SIZE))
    plan = Plan(model, bool(sealed), rules, lattice, grain, tiles, nonce)
    stir, price, phase, count, state = map(reader.field, _ending_widths(planes))
    ending = Ending(stir, HIGHEST_PRICE - price, phase, count, state)
    reader.take(1)

    canonical = np.concatenate([plan.to_bits(planes, depth), ending.to_bits(planes)])
    sound = phase < PHASES and tiles <= count_tiles(planes) and (not lattice or lattice.step > 1)
    if not sound or not np.array_equal(canonical, reader.bits[: reader.position]):
        raise CheckFailed("the image was altered: its header is damaged")
    return Header(found.first(reader.position), plan, ending)


def _ending_widths(planes: Array) -> tuple[int, ...]:
    return 3, PRICE_BITS, 4, (planes.size // 2).bit_length(), STATE_BITS
