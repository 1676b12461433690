"""HiNet (Jing, Deng, Xu, Wang and Guan, ICCV 2021): one invertible network hides and reveals.

    cover  ─ Haar ─┐            ┌─ inverse Haar ─ stego
                   ├─ couplings ┤
    secret ─ Haar ─┘            └─ latent, which is thrown away

The receiver runs it backwards, from the stego and a latent that it draws itself.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, leaky_relu, pixel_shuffle, pixel_unshuffle

from steglight.nets.pair import HidingPair
from steglight.settings import check_range

SUBBANDS = 12  # Four for each colour.
LARGEST_LOG_SCALE = 2


def haar(squares: Tensor) -> Tensor:
    """Mixes each four channels, the pixels of a 2×2 square. It is its own inverse."""
    first, second, third, fourth = (squares[:, start::4] for start in range(4))
    upper, lower = (first + second, first - second), (third + fourth, third - fourth)
    bands = upper[0] + lower[0], upper[1] + lower[1], upper[0] - lower[0], upper[1] - lower[1]
    return torch.stack(bands, dim=2).flatten(1, 2) / 2


class DenseBlock(nn.ModuleList):
    """3×3 convolutions, each of which sees the input and all the features before it."""

    def __init__(self, layers: int, growth: int) -> None:
        widths = [*[growth] * (layers - 1), SUBBANDS]
        super().__init__(
            nn.Conv2d(SUBBANDS + index * growth, width, 3, padding=1)
            for index, width in enumerate(widths)
        )
        # Each coupling starts close to the identity.
        for parameter in self[-1].parameters():
            nn.init.normal_(parameter, std=1e-3)

    def forward(self, features: Tensor) -> Tensor:
        *body, last = self
        for layer in body:
            features = torch.cat([features, leaky_relu(layer(features), inplace=True)], dim=1)
        output: Tensor = last(features)
        return output


class Coupling(nn.Module):
    """The secret's side shifts the cover's, which then scales and shifts the secret's."""

    def __init__(self, layers: int, growth: int) -> None:
        super().__init__()
        self.cover_shift, self.scale, self.shift = (DenseBlock(layers, growth) for _ in range(3))

    def forward(self, cover: Tensor, secret: Tensor) -> tuple[Tensor, Tensor]:
        cover = cover + self.cover_shift(secret)
        return cover, secret * self._log_scale(cover).exp() + self.shift(cover)

    def inverse(self, cover: Tensor, secret: Tensor) -> tuple[Tensor, Tensor]:
        secret = (secret - self.shift(cover)) * (-self._log_scale(cover)).exp()
        return cover - self.cover_shift(secret), secret

    def _log_scale(self, cover: Tensor) -> Tensor:
        bounded: Tensor = LARGEST_LOG_SCALE * (self.scale(cover) / 2).tanh()
        return bounded


class HiNet(HidingPair):
    """`blocks` couplings, each of three dense blocks with `layers` layers of `growth` filters.

    `latent` is the deviation of the receiver's Gaussian latent, and `low_frequency` the weight of
    the error in the stego's lowest subband. Pixels enter as `gain` × (value − `centre`).
    """

    multiple = 2

    def __init__(
        self,
        blocks: int,
        layers: int,
        growth: int,
        latent: float,
        low_frequency: float,
        centre: float = 0,
        gain: float = 1,
    ) -> None:
        super().__init__()
        check_range(1, 1024, blocks=blocks, layers=layers, growth=growth, gain=gain)
        check_range(0, 1024, latent=latent, low_frequency=low_frequency)
        self.halo = 4 * blocks * layers
        self.couplings = nn.ModuleList(Coupling(layers, growth) for _ in range(blocks))
        self.latent, self.low_frequency = latent, low_frequency
        self.centre, self.gain = centre, gain

    def hide(self, cover: Tensor, secret: Tensor) -> Tensor:
        sides = self._subbands(cover), self._subbands(secret)
        for coupling in self.couplings:
            sides = coupling(*sides)
        return self._image(sides[0])

    def reveal(self, stego: Tensor) -> Tensor:
        subbands = self._subbands(stego)
        sides = subbands, self.latent * self._noise(subbands)
        for coupling in reversed(self.couplings):
            sides = coupling.inverse(*sides)  # type: ignore[operator]
        return self._image(sides[1])

    def losses(self, tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        """The lowest subband's squared error, for each pixel, is that of the 2×2 means."""
        error = avg_pool2d(tensors["stego"] - tensors["cover"], 2).square().mean((1, 2, 3))
        return {"low_frequency": self.low_frequency * error}

    def _noise(self, like: Tensor) -> Tensor:
        if self.training:
            return torch.randn_like(like)
        # From a fixed seed on the CPU, so that a stego gives one secret on every device.
        return torch.randn(like.shape, generator=torch.Generator().manual_seed(0)).to(like)

    def _subbands(self, image: Tensor) -> Tensor:
        subbands = haar(pixel_unshuffle((image - self.centre) * self.gain, 2))
        return subbands.contiguous(memory_format=torch.channels_last)

    def _image(self, subbands: Tensor) -> Tensor:
        return pixel_shuffle(haar(subbands.float()), 2) / self.gain + self.centre
