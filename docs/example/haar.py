"""An invertible network in the manner of HiNet (Jing et al., ICCV 2021), as an example."""

import torch
from torch import nn
from torch.nn.functional import conv2d, conv_transpose2d, mse_loss

from steglight.nets.pair import HidingPair

BANDS = 12  # Four Haar bands for each of three colours.


def subnet(width):
    """It starts at zero, so that the untrained network leaves the cover as it is."""
    last = nn.Conv2d(width, BANDS, 3, padding=1)
    nn.init.zeros_(last.weight), nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Conv2d(BANDS, width, 3, padding=1), nn.LeakyReLU(0.1), last)


class Coupling(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.into_cover, self.into_secret = subnet(width), subnet(width)

    def forward(self, cover, secret):
        cover = cover + self.into_cover(secret)
        return cover, secret + self.into_secret(cover)

    def inverse(self, cover, secret):
        secret = secret - self.into_secret(cover)
        return cover - self.into_cover(secret), secret


class Haar(HidingPair):
    multiple = 2  # The transform halves each side.

    def __init__(self, width, blocks, latent_weight=None):
        super().__init__()
        self.halo = 8 * blocks
        self.latent_weight = latent_weight or 0
        self.blocks = nn.ModuleList(Coupling(width) for _ in range(blocks))
        signs = torch.tensor([[1.0, 1], [1, -1]])
        filters = torch.kron(signs, signs).view(4, 1, 2, 2).repeat(3, 1, 1, 1) / 2
        self.register_buffer("filters", filters, persistent=False)

    def bands(self, image):
        return conv2d(image - 0.5, self.filters, stride=2, groups=3)

    def image(self, bands):
        return conv_transpose2d(bands, self.filters, stride=2, groups=3) + 0.5

    def hide(self, cover, secret):
        stego, latent = self.bands(cover), self.bands(secret)
        for block in self.blocks:
            stego, latent = block(stego, latent)
        return self.image(stego), {"latent": latent}

    def reveal(self, stego):
        """The receiver does not have the latent, and takes zero for it."""
        cover = self.bands(stego)
        secret = torch.zeros_like(cover)
        for block in reversed(self.blocks):
            cover, secret = block.inverse(cover, secret)
        return self.image(secret)

    def losses(self, tensors):
        lows = [self.bands(tensors[name])[:, ::4] for name in ("stego", "cover")]
        latent = self.latent_weight * tensors["latent"].square().mean()
        return {"low_frequency_loss": mse_loss(*lows), "latent_loss": latent}
