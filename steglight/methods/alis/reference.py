"""What a generator makes of a whole image, and the paper's use of it in the RS method."""

from typing import TYPE_CHECKING

import numpy as np

from steglight.arrays import Array, Image
from steglight.errors import BadSetting
from steglight.methods.discrimination import Discrimination
from steglight.methods.rs import RS
from steglight.nets.tiling import tiled

if TYPE_CHECKING:
    from steglight.methods.alis.exact import ExactGenerator


class PlaneOdds:
    """Maps `(height, width)` uint8 of any size to the log-odds that each bit of `plane` is 1."""

    def __init__(self, network: ExactGenerator, plane: int) -> None:
        if (own := network.generator.plane) != plane:
            raise BadSetting(f"the model was trained for plane {own}, not {plane}")
        self.network = network
        self.others = np.uint8(255 - (1 << plane - 1))
        # `inspect`, `capacity` and `embed` all ask about one cover.
        self._last: tuple[Image, Array] | None = None

    def __call__(self, image: Image) -> Array:
        cleared, last = image & self.others, self._last
        if last is None or not np.array_equal(last[0], cleared):
            generator = self.network.generator
            logits = tiled(self.network.logits, cleared, tile=generator.tile, halo=generator.halo)
            last = self._last = cleared, logits
        return last[1]


class ReferenceDistance(Discrimination):
    """The distance from a reference image whose plane a generator has synthesised."""

    def __init__(self, odds: PlaneOdds) -> None:
        self.odds = odds

    def reference(self, image: Image, plane: int) -> Image:
        return image & self.odds.others | (self.odds(image) > 0).view(np.uint8) << plane - 1

    def score(self, blocks: Array, reference: Array | None) -> Array:
        assert reference is not None
        distance: Array = abs(blocks.astype(np.int16) - reference).sum(axis=0, dtype=np.int64)
        return distance


def alis(network: ExactGenerator, plane: int, block: int = 2, checked: bool = False) -> RS:
    """The RS method with a trained generator's reference image."""
    return RS(ReferenceDistance(PlaneOdds(network, plane)), plane, block, checked)
