"""Content-adaptive embedding: any cost function, through a syndrome-trellis code."""

from collections.abc import Callable

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import syndromes
from steglight.errors import BadSetting
from steglight.methods.additive.costs import hill
from steglight.methods.additive.keyed import LENGTH_BITS, Keyed

type Costs = Callable[[Image], Array | tuple[Array, Array]]

HEIGHTS = range(4, 15)
# The first bits have few paths to choose from, so the code takes in some samples before them.
LEAD_IN = 32
SAMPLES_A_LENGTH_BIT = 6


class Adaptive(Keyed):
    """Changes samples by ±1 where `costs` says that it shows least.

    `costs` takes one uint8 band, and returns the cost of changing each sample: one array, or those
    for +1 and for -1. Infinity forbids a change. The receiver needs only `key` and `height`. Each
    step in `height` doubles the time, and brings the total cost nearer to its bound.

    >>> stego = Adaptive(hill, key="hush").embed(cover, b"hello")
    >>> Adaptive(key="hush").extract(stego)
    """

    header = LEAD_IN + SAMPLES_A_LENGTH_BIT * LENGTH_BITS

    def __init__(self, costs: Costs = hill, key: str | int = "steglight", height: int = 12) -> None:
        super().__init__(key)
        if not callable(costs):
            raise BadSetting(f"costs must be a function of the cover, not {costs}")
        if height not in HEIGHTS:
            raise BadSetting(f"the height must be from {HEIGHTS[0]} to {HEIGHTS[-1]}, not {height}")
        self.costs = costs
        self.height = height

    def changes(self, cover: Image, path: Array, message: Array) -> Array:
        bands = np.moveaxis(np.atleast_3d(cover), 2, 0)
        costs = np.stack([self._costs_of(band) for band in bands], -1).reshape(2, -1)
        ends = self._ends(cover.size, len(message))
        return syndromes.write(cover.ravel()[path], costs[:, path], message, ends, self.height)

    def read(self, values: Array, count: int) -> Array:
        return syndromes.read(values, self._ends(len(values), count), self.height)

    def _ends(self, samples: int, count: int) -> Array:
        """The length's bits have fixed places, and the others are spread over the rest."""
        length = LEAD_IN + SAMPLES_A_LENGTH_BIT * np.arange(1, LENGTH_BITS + 1)
        rest = count - LENGTH_BITS
        spread = np.arange(1, rest + 1) * (samples - self.header) // max(rest, 1)
        return np.concatenate([length, self.header + spread])

    def _costs_of(self, band: Image) -> Array:
        """(2, height, width), for +1 and for -1."""
        given = np.asarray(self.costs(band.copy()), float)
        if given.shape not in (band.shape, (2, *band.shape)):
            raise BadSetting(
                f"the costs must be one or two arrays of shape {band.shape}, not {given.shape}"
            )
        if not (given >= 0).all():
            raise BadSetting("the costs must be 0 or more, and some are negative or NaN")
        return np.where([band == 255, band == 0], np.inf, given)
