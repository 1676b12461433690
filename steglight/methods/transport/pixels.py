"""Format 2 in an image's samples: the header's first fields, and the sender's choice of tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.coding.envelope import Envelope, Key, Keyring
from steglight.errors import CheckFailed
from steglight.methods.samples import Rules, scattered, to_planes
from steglight.methods.transport import ceiling, decoys, gaps, prices, version2
from steglight.methods.transport.coder import DAMAGED_HEADER
from steglight.methods.transport.context import GRAIN_SIZE, PHASES
from steglight.methods.transport.model import NUMBER_BITS, Model
from steglight.methods.transport.prices import Policy
from steglight.methods.transport.spreading import disturbance_of
from steglight.methods.transport.symbols import (
    SURCHARGE_PER_SHIFT,
    TILE,
    Lattice,
    Layout,
    PixelArea,
    count_tiles,
    find_lattice,
)

MAGIC = bits.from_fields((0x5E61C7B, 28))
VERSION_BITS = 4
SKIP_BITS = 8
CEILING_BITS = 7

# Work should follow the payload rather than the image. More samples than these gain little.
SAMPLES_PER_BIT = 64
# A short payload first tries fewer, in the smoothest tiles, and keeps them if no price there is
# lower than FAIR_PRICE: a bit then adds a squared error of about 2 at most.
FEWEST_SAMPLES_PER_BIT = 6
FAIR_PRICE = 36
HEADER_BITS = 140  # Roughly: the low bits that a header displaces are carried too.
PROBES_PER_TILE = 32
SAMPLES_FOR_CEILING = 1 << 16  # With fewer, choosing one takes longer than it saves.


@dataclass(frozen=True)
class Header:
    model: int
    layout: Layout
    has_decoys: bool
    trailer: version2.Trailer

    @property
    def sealed(self) -> bool:
        return bool(self.trailer.label)

    @classmethod
    def read(cls, reader: bits.Reader, planes: Array, depth: int) -> Header:
        """`reader` has passed the magic and the version."""
        model, all_tiles = reader.field(NUMBER_BITS), count_tiles(planes)
        count, skipped = reader.field(all_tiles.bit_length()), sum(reader.optional(SKIP_BITS))
        coarse = count == all_tiles and bool(reader.field(1))
        rules = Rules.read(reader, planes.shape[1], depth)
        levels = reader.optional(depth, depth)
        lattice = Lattice(*levels) if levels else None
        has_decoys = bool(lattice and reader.field(1))
        unused = gaps.read(reader, planes.shape[1], depth)
        predicted = not (lattice or unused)
        grain = tuple(reader.field(4) for _ in range(GRAIN_SIZE * predicted))
        roughest = sum(reader.optional(CEILING_BITS)) if predicted else 0
        if skipped + count > all_tiles or (lattice and lattice.step < 2):
            raise CheckFailed(DAMAGED_HEADER)
        tiles = _tiles(planes, skipped, count)
        layout = Layout(rules, lattice, grain, tiles, coarse, unused, roughest)
        trailer = version2.Trailer.read(reader, PHASES, layout.size(planes))
        return cls(model, layout, has_decoys, trailer)

    def undo(self, area: PixelArea, keyring: Keyring) -> tuple[bytes, Envelope]:
        data, envelope = self.trailer.undo(area, keyring)
        if self.layout.lattice and self.has_decoys:
            decoys.trade(area.planes, self.layout.rules, self.layout.lattice, envelope.key)
        return data, envelope


class PixelCover:
    """A `sender.Cover` for an image's samples."""

    def __init__(self, image: Image, rules: Rules, model: Model) -> None:
        self.planes = to_planes(image)
        self.depth = 8 * image.itemsize
        self.rules = rules
        self.model = model
        self.lattice = find_lattice(self.planes, rules)
        self.has_decoys = False
        self.all_tiles = count_tiles(self.planes)
        # Below 0, only samples that move in larger steps get cheaper. At this price, rough parts
        # move by about 12 levels in 256, and a lower one gains few bits for much more error.
        extra_bits = max((rules.highest - rules.lowest).bit_length() - 6, 0)
        self.lowest_price = -SURCHARGE_PER_SHIFT * extra_bits

    def add_decoys(self, key: Key) -> None:
        if self.lattice and decoys.suit(self.planes, self.rules):
            decoys.trade(self.planes, self.rules, self.lattice, key)
            self.has_decoys = True

    def disturbance_of(self, price: int) -> int:
        return disturbance_of(price)

    def attempts(self, length: int) -> Iterator[tuple[PixelArea, Policy]]:
        length += HEADER_BITS
        ample = self._tiles_with(length * SAMPLES_PER_BIT)
        wanted = samples_for(length)
        count = self._tiles_with(wanted)
        while True:
            # Phases after the last that is used are never predicted, by either side.
            phases = min(ceil(PHASES * wanted / self.changeable_in(count)), PHASES)
            lowest = FAIR_PRICE if count < ample else self.lowest_price + SURCHARGE_PER_SHIFT
            area = self.area(count, length=0 if count < ample else length)
            yield area, prices.equal_shares(phases if count < ample else PHASES, lowest)
            if count == self.all_tiles:
                break
            count, wanted = min(4 * count, ample if count < ample else self.all_tiles), 4 * wanted
        yield self.whole(), prices.equal_shares(PHASES, self.lowest_price)

    def area_in_gaps(self, length: int) -> PixelArea | None:
        """If the image leaves levels unused that have room for `length` bits."""
        found = {} if self.lattice else gaps.find(self.planes, self.rules)
        length += HEADER_BITS
        offered = np.cumsum(list(found.values())) * self.planes.size
        if not found or offered[-1] <= length:
            return None
        # Each gap lengthens the header, so a short payload names few.
        wanted = length * SAMPLES_PER_BIT
        last = min(int(np.searchsorted(offered, wanted)), len(found) - 1)
        count = min(ceil(self.all_tiles * wanted / offered[last]), self.all_tiles)
        return self.area(count, smoothest=False, unused=tuple(found)[: last + 1])

    def whole(self) -> PixelArea:
        return self.area(self.all_tiles, coarse=True)

    def area(
        self,
        count: int,
        smoothest: bool = True,
        coarse: bool = False,
        unused: tuple[gaps.Gap, ...] = (),
        length: int = 0,
    ) -> PixelArea:
        """`count` tiles that follow each other in the scattered order: the first, or smoothest.

        Given a message's `length`, it leaves out the samples that are too rough to matter to it.
        """
        smoothness = self._probed[1]
        skipped = 0
        if smoothest and count < len(smoothness):
            sums = np.concatenate([[0], smoothness.cumsum()])
            skipped = int(np.argmax(sums[count:] - sums[:-count]))
        tiles = _tiles(self.planes, skipped, count)
        layout = Layout(self.rules, self.lattice, (), tiles, coarse, unused)
        if not (self.lattice or unused):
            grain = PixelArea(self.planes, self.model, layout).measure_grain()
            layout = layout._replace(grain=grain)
            if length and (samples := self.changeable_in(count)) >= SAMPLES_FOR_CEILING:
                probed = PixelArea(self.planes, self.model, layout)
                roughest = ceiling.choose(probed, length / samples, self.lowest_price)
                layout = layout._replace(ceiling=roughest)
        ceiling_fields = bits.optional(*[(layout.ceiling, CEILING_BITS)] * bool(layout.ceiling))
        fields = bits.from_fields(
            (version2.VERSION, VERSION_BITS),
            (self.model.number, NUMBER_BITS),
            (count, self.all_tiles.bit_length()),
            *bits.optional(*[(skipped, SKIP_BITS)] * bool(skipped)),
            *[(int(coarse), 1)] * (count == self.all_tiles),
            *self.rules.to_fields(self.planes.shape[1], self.depth),
            *bits.optional(*((value, self.depth) for value in self.lattice or ())),
            *[(int(self.has_decoys), 1)] * bool(self.lattice),
            *gaps.to_fields(unused, self.planes.shape[1], self.depth),
            *((level, 4) for level in layout.grain),
            *(ceiling_fields if layout.grain else ()),
        )
        return PixelArea(self.planes.copy(), self.model, layout, None, np.r_[MAGIC, fields])

    def changeable_in(self, tiles: int) -> float:
        """About how many samples the rules let change in so many tiles."""
        return tiles * max(float(self._probed[0].mean()), 1)

    def _tiles_with(self, samples: int) -> int:
        return min(self.all_tiles, ceil(samples / self.changeable_in(1)))

    @cached_property
    def _probed(self) -> tuple[Array, Array]:
        """For the first scattered tiles: about how many samples may change, and how smooth."""
        _, bands, height, width = self.planes.shape
        free = np.array([band for band in range(bands) if band not in self.rules.keep] or [0])
        down, across = -(-height // TILE), -(-width // TILE)
        tiles = scattered(1 << SKIP_BITS, self.all_tiles)[:, None]
        frame, band = tiles // (down * across), np.resize(free, PROBES_PER_TILE)
        top, left = tiles // across % down * TILE, tiles % across * TILE
        rows, columns = np.minimum(height - top, TILE), np.minimum(width - left, TILE)
        probes = np.arange(PROBES_PER_TILE)
        y = top + probes * rows // PROBES_PER_TILE
        x = left + scattered(PROBES_PER_TILE, PROBES_PER_TILE) * columns // PROBES_PER_TILE
        here, below, beside = (
            self.planes[frame, band, row, column].astype(np.int64)
            for row, column in ((y, x), ((y + 1) % height, x), (y, (x + 1) % width))
        )
        # Integers, so that every machine chooses alike.
        stands_for = self.rules.allows(here) * rows * columns * len(free)
        smoothness = 256 * stands_for // (2 + abs(here - below) + abs(here - beside))
        return stands_for.mean(axis=1), smoothness.sum(axis=1)


def samples_for(length: int) -> int:
    """The samples that are tried first for `length` bits. From 2048 bits on, that is plenty."""
    return length * min(max(length**2 >> 16, FEWEST_SAMPLES_PER_BIT), SAMPLES_PER_BIT)


def _tiles(planes: Array, skipped: int, count: int) -> Array:
    return np.sort(scattered(skipped + count, count_tiles(planes))[skipped:])
