"""The sender's choices in a JPEG: which coefficients to use. They are no part of the format."""

from collections.abc import Iterator
from math import ceil, log2

from steglight.methods.dct import Components
from steglight.methods.transport import prices
from steglight.methods.transport.jpeg import header
from steglight.methods.transport.jpeg.area import (
    JpegArea,
    Layout,
    count_tiles,
    errors_of,
    frequencies_used,
)
from steglight.methods.transport.jpeg.context import PHASES
from steglight.methods.transport.jpeg.model import JpegModel
from steglight.methods.transport.prices import Policy
from steglight.methods.transport.spreading import HIGHEST_PRICE, PRICES_PER_OCTAVE, disturbance_of

# Work should follow the payload rather than the picture. More symbols than these gain little.
SYMBOLS_PER_BIT = 32
HEADER_BITS = 120  # Roughly: the low bits that a header displaces are carried too.
THRIFT = 2


class JpegCover:
    """A `sender.Cover` for a JPEG's components."""

    def __init__(self, components: Components, model: JpegModel) -> None:
        self.components = components
        self.model = model
        self.all_tiles = sum(map(count_tiles, components))
        self.finest = int(errors_of(components).min()) ** 0.5
        # A lower price would add more error than a picture bears: about 30 dB are left at this one.
        self.lowest_price = min(round(2 * PRICES_PER_OCTAVE * log2(max(self.finest / 2, 1))), 24)

    def disturbance_of(self, price: int) -> int:
        return disturbance_of(price)

    def attempts(self, length: int) -> Iterator[tuple[JpegArea, Policy]]:
        wanted = SYMBOLS_PER_BIT * (length + HEADER_BITS)
        # Coarser steps than these seldom move, unless the picture is nearly full.
        dearest = round(4 * log2(3 + 5 / self.finest))
        policy = prices.equal_shares(PHASES, self.lowest_price)
        while True:
            tiles, symbols = self._tiles_with(wanted, dearest)
            if symbols < 4 * length:
                break
            yield self._area(tiles, dearest), policy
            if symbols < wanted:
                break
            wanted *= 4
        yield self.whole(), policy

    def whole(self) -> JpegArea:
        dearest = ceil(2 * (HIGHEST_PRICE - self.lowest_price) / PRICES_PER_OCTAVE)
        return self._area(self.all_tiles, dearest)

    def _area(self, tiles: int, dearest: int) -> JpegArea:
        layout = Layout(tiles, dearest, THRIFT)
        fields = header.fields_of(self.components, self.model.number, layout)
        return JpegArea(self.components, self.model, layout, fields)

    def _tiles_with(self, wanted: int, dearest: int) -> tuple[int, float]:
        """The tiles that have about `wanted` symbols, or all that have any; and their symbols."""
        tiles, symbols = 0, 0.0
        used = frequencies_used(self.components, dearest).sum(axis=1)
        for component, frequencies in zip(self.components, used.tolist(), strict=True):
            own = count_tiles(component)
            in_a_tile = component.coefficients[..., 0].size * frequencies / own
            if symbols + own * in_a_tile >= wanted:
                return tiles + ceil((wanted - symbols) / in_a_tile), wanted
            tiles, symbols = tiles + own, symbols + own * in_a_tile
        return tiles, symbols
