"""The sender's choices in a JPEG: which coefficients to use. They are no part of the format."""

from collections.abc import Iterator
from functools import cache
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
from steglight.methods.transport.jpeg.context import GROUP_COUNT
from steglight.methods.transport.jpeg.model import JpegModel
from steglight.methods.transport.prices import Policy, Yield
from steglight.methods.transport.spreading import HIGHEST_PRICE, PRICES_PER_OCTAVE, disturbance_of

# Work should follow the payload rather than the picture. A long payload takes the most symbols
# for a bit, and more would gain little. A short one takes fewer, since its error is small anyway.
SYMBOLS_PER_BIT = 12, 48
LONG_BITS = 4800
FEWEST_SYMBOLS = 14_000
HEADER_BITS = 120  # Roughly: the low bits that a header displaces are carried too.
# More tiles are better than coarser steps. So steps up to a × the finest + b are tried in this
# order; coarser ones than the last seldom move, unless the picture is nearly full.
COARSEST_STEPS = (1.3, 2), (2, 3), (3, 5)
# On held-out photographs at quality 80, this saves 6% of the growth for 0.02 dB.
THRIFT = 2
# The first group has the DC coefficient, and yields less than the others by about this factor.
FIRST_GROUP = 1.25


def steady_price(lowest: int) -> Policy:
    """The least error needs one price in all phases, whose yields differ and are not known ahead.

    A later phase is expected to yield as its group did in the other colour, or else as the mean.
    """
    seen: list[Yield] = []

    def policy(number: int, taken: Yield, guess: int, left: int) -> int:
        seen.append(cache(taken))

        def expected(price: int) -> int:
            groups = [earlier(price) for earlier in seen[:GROUP_COUNT]]
            usual = int(sum(groups[1:]) + FIRST_GROUP * groups[0]) // len(groups)
            phases = (groups + [usual] * GROUP_COUNT)[:GROUP_COUNT] * 2
            # Their context will have changed by then, so they may fall short.
            later = sum(phases[number + 1 :])
            return seen[-1](price) + later - abs(later) // 16

        return prices.enough_bits(expected, lowest, guess, left, at_least=number >= GROUP_COUNT)

    return policy


class JpegCover:
    """A `sender.Cover` for a JPEG's components."""

    def __init__(self, components: Components, model: JpegModel) -> None:
        self.components = components
        self.model = model
        self.all_tiles = sum(map(count_tiles, components))
        self.finest = int(errors_of(components).min()) ** 0.5
        # This price leaves about 30 dB. A lower one would add more error than a picture bears.
        self.lowest_price = min(round(2 * PRICES_PER_OCTAVE * log2(max(self.finest / 2, 1))), 24)

    def disturbance_of(self, price: int) -> int:
        return disturbance_of(price)

    def attempts(self, length: int) -> Iterator[tuple[JpegArea, Policy]]:
        length += HEADER_BITS
        fewest, most = SYMBOLS_PER_BIT
        per_bit = min(max(most * length // LONG_BITS, fewest), most)
        wanted = max(per_bit * length, FEWEST_SYMBOLS)
        for factor, extra in COARSEST_STEPS:
            dearest = round(4 * log2(factor + extra / self.finest))
            tiles, symbols = self._tiles_with(wanted, dearest)
            while symbols >= wanted:
                # While there is more of the picture to use, no part is pressed to its limit.
                yield (
                    self._area(tiles, dearest),
                    steady_price(self.lowest_price + PRICES_PER_OCTAVE),
                )
                wanted *= 4
                tiles, symbols = self._tiles_with(wanted, dearest)
        if symbols > 4 * length:
            yield self._area(tiles, dearest), steady_price(self.lowest_price + PRICES_PER_OCTAVE)
        yield self.whole(), steady_price(self.lowest_price)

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
