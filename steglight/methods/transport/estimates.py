"""The error that payloads would cost, for a small part of the work of embedding them."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from steglight import quality
from steglight.methods.transport import prices, sender
from steglight.methods.transport.context import PHASES
from steglight.methods.transport.pixels import HEADER_BITS, PixelCover, samples_for
from steglight.methods.transport.symbols import moves_of

PREDICTED_TILES = 256
FILLED_TILES = 12
FINE_SHARE = 0.6  # About how much of the capacity can be had without coarse steps.
WRAPPING = 32  # About the bytes of a public envelope with a note.


def squared_errors(cover: PixelCover, sizes: Sequence[int], capacity: int) -> list[float]:
    """For payloads of these sizes in bytes, up to `capacity`."""
    tiles = min(cover.all_tiles, PREDICTED_TILES)

    @cache
    def sampled(coarse: bool) -> tuple[sender.Trials, float]:
        area = cover.area(tiles, smoothest=False, coarse=coarse)
        # While the samples change little, the first phase stands for all.
        symbols = area.read(0, 0).symbols
        trials = sender.Trials.of_noise(area.tables, sender.thinned(symbols, 1 << 15), 0)
        return trials, PHASES * len(symbols) * cover.all_tiles / tiles

    def error_of(length: int) -> float:
        trials, available = sampled(length > 8 * capacity * FINE_SHARE)
        wanted = len(trials.symbols) * length / max(min(available, samples_for(length)), 1)
        price = prices.enough_bits(
            trials.taken, cover.lowest_price, prices.FIRST_GUESS, wanted, True
        )
        moves = moves_of(trials.symbols, trials.run(price)[0]).astype(np.float64)
        return float((moves**2).sum()) * length / max(trials.taken(price), 1)

    return [
        _when_full(cover) if size == capacity else error_of(8 * (size + WRAPPING) + HEADER_BITS)
        for size in sizes
    ]


def _when_full(cover: PixelCover) -> float:
    area = cover.area(min(cover.all_tiles, FILLED_TILES), smoothest=False, coarse=True)
    symbols = sender.fill(cover, area).symbols
    changeable = cover.changeable_in(cover.all_tiles)
    return quality.squared_error(cover.planes, area.planes) * changeable / max(symbols, 1)
