"""Image hiding by a trained pair of networks, from 8-bit images to 8-bit images."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.nets.pair import HidingPair
from steglight.nets.precision import full_precision
from steglight.nets.tiling import tiled


class Deep:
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

    def _apply(self, function: Callable[..., Tensor], *images: Image) -> Image:
        if any(image.dtype != np.uint8 or image.shape[2:] != (3,) for image in images):
            raise BadImage("this model takes 8-bit RGB images")
        device = next(self.network.parameters()).device

        def on_tile(*tiles: Array) -> Array:
            inputs = [torch.tensor(tile, device=device)[None].movedim(3, 1) / 255 for tile in tiles]
            with full_precision(device):
                output = function(*inputs)[0].movedim(0, 2)
            return (output * 255).round().clamp(0, 255).byte().cpu().numpy()

        if self.network.halo is None:
            return on_tile(*images)
        return tiled(on_tile, *images, tile=self.tile, halo=self.network.halo)
