"""The error that payloads would cost, for a small part of the work of embedding them."""

from collections.abc import Sequence

import numpy as np

from steglight import quality
from steglight.methods.transport import prices, sender
from steglight.methods.transport.context import PHASES
from steglight.methods.transport.pixels import HEADER_BITS, PixelCover, samples_for
from steglight.methods.transport.symbols import moves_of

PREDICTED_TILES = 256
FILLED_TILES = 12
WRAPPING = 32  # About the bytes of a public envelope with a note.


def squared_errors(cover: PixelCover, sizes: Sequence[int], capacity: int) -> list[float]:
    """For payloads of these sizes in bytes, up to `capacity`."""
    area = cover.area(min(cover.all_tiles, PREDICTED_TILES), smoothest=False)
    # While the samples change little, the first phase stands for all.
    symbols = area.read(0, 0).symbols
    available = PHASES * len(symbols) * cover.all_tiles / len(area.layout.tiles)
    trials = sender.Trials.of_noise(area.tables, sender.thinned(symbols, 1 << 15), 0)

    def error_of(length: int) -> float:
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
    area = cover.area(min(cover.all_tiles, FILLED_TILES), smoothest=False)
    symbols = sender.fill(cover, area).symbols
    changeable = cover.changeable_in(cover.all_tiles)
    return quality.squared_error(cover.planes, area.planes) * changeable / max(symbols, 1)
