"""Image hiding by a trained pair of networks, from 8-bit images to 8-bit images."""

from collections.abc import Callable

import numpy as np
import torch

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.nets.pair import HidingPair, Output, padded, parted
from steglight.nets.precision import full_precision
from steglight.nets.tiling import tiled


class Deep:
    """Runs a pair on `(height, width, 3)` uint8 images of any size, in tiles of `tile` pixels."""

    def __init__(self, network: HidingPair, tile: int = 256) -> None:
        self.network = network.eval()
        self.tile = tile

    def hide(self, cover: Image, secret: Image) -> Image:
        if cover.shape != secret.shape:
            raise BadImage(
                "this model needs a cover and a secret of one size, "
                f"not {cover.shape} and {secret.shape}"
            )
        return self._apply(self.network.hide, cover, secret)

    def reveal(self, stego: Image) -> Image:
        return self._apply(self.network.reveal, stego)

    def _apply(self, function: Callable[..., Output], *images: Image) -> Image:
        if any(image.dtype != np.uint8 or image.shape[2:] != (3,) for image in images):
            raise BadImage("this model takes 8-bit RGB images")
        device = next(self.network.parameters()).device
        multiple, halo = self.network.multiple, self.network.halo

        def on_tile(*tiles: Array) -> Array:
            inputs = [torch.tensor(tile, device=device)[None].movedim(3, 1) / 255 for tile in tiles]
            with full_precision(device):
                image, _ = parted(function(*(padded(each, multiple) for each in inputs)))
            height, width = tiles[0].shape[:2]
            output = image[0, :, :height, :width].movedim(0, 2)
            return (output * 255).round().clamp(0, 255).byte().cpu().numpy()

        if halo is None:
            return on_tile(*images)
        # Every tile must start on the network's own grid.
        tile, halo = (length + -length % multiple for length in (self.tile, halo))
        return tiled(on_tile, *images, tile=tile, halo=halo)
