"""Trains any hiding and revealing pair."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d

from steglight.evaluation.channels import channels_named
from steglight.evaluation.metrics import SSIM_WINDOW
from steglight.methods.deep import Deep
from steglight.nets.pair import HidingPair, padded, parted
from steglight.settings import check_range, check_switch
from steglight.tasks.hiding import HidingTask
from steglight.training.base import Learner
from steglight.training.channels import resized, through

RAMP_START = 0.03
# The squared error that rounding to 8 bits leaves. No pair's logarithm should fall far below it.
ROUNDING_ERROR = 1 / (12 * 255**2)
COARSE_SIDE = 4


class PairLearner(Learner):
    """The loss is a weighted sum of MSE and 1 − SSIM, for the cover and for the secret.

    The cover's terms grow to their full weight over the share `ramp` of the run, which keeps the
    pair from learning to hide nothing. `noise` is added to the stego, in 8-bit levels.

    `cover_coarse` weighs the MSE of the cover's 4×4 means, where a secret would show in the
    residual. With `logarithmic`, each pair's loss counts by its logarithm, as it does in a mean of
    PSNRs; otherwise a few rough pictures make up most of the loss.

    Each batch of stegos goes through one of `channels`, drawn at random. `own_channels` has the
    functions of any further kinds.
    """

    network: HidingPair
    compilable = ("distances",)

    def __init__(
        self,
        network: HidingPair | Mapping[str, Any],
        cover_mse: float = 1,
        cover_ssim: float = 0,
        secret_mse: float = 1,
        secret_ssim: float = 0,
        ramp: float = 0,
        rounding: bool = True,
        noise: float = 0,
        cover_coarse: float = 0,
        logarithmic: bool = False,
        channels: str | Sequence[str] = (),
        own_channels: Mapping[str, Callable[..., Any]] | None = None,
        **learner: Any,
    ) -> None:
        super().__init__(network, **learner)
        check_range(0, math.inf, cover_mse=cover_mse, cover_ssim=cover_ssim, ramp=ramp)
        check_range(0, math.inf, secret_mse=secret_mse, secret_ssim=secret_ssim)
        check_range(0, math.inf, noise=noise, cover_coarse=cover_coarse)
        check_switch(rounding=rounding, logarithmic=logarithmic)
        self.weights = {"cover": (cover_mse, cover_ssim), "secret": (secret_mse, secret_ssim)}
        self.ramp = ramp
        self.rounding = rounding
        self.noise = noise
        self.cover_coarse = cover_coarse
        self.logarithmic = logarithmic
        self.channels = channels_named(channels, own_channels)

    def defaults(self, network: HidingPair) -> dict[str, Any]:
        return {"make_method": Deep, "task": HidingTask()}

    def losses(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        """`batch` is the covers and the secrets, each `(N, 3, H, W)` uint8."""
        cover_loss, secret_loss, own = self.distances(batch[0] / 255, batch[1] / 255)
        # The validation loss is always at full weight, so that its epochs can be compared.
        ramping = self.ramp and self.training
        ramped = min(1, RAMP_START + self.progress / self.ramp) if ramping else 1
        loss, own_loss = ramped * cover_loss + secret_loss, sum(own.values())
        if self.logarithmic:
            # A network's own terms may be negative, so they only take the logarithm's slope.
            own_loss = own_loss / (ROUNDING_ERROR + loss.detach())
            loss = (loss / ROUNDING_ERROR).log1p()
        loss = loss + own_loss
        terms = {**own, "loss": loss, "cover_loss": cover_loss, "secret_loss": secret_loss}
        return {name: term.mean() for name, term in terms.items()}

    def distances(
        self, cover: Tensor, secret: Tensor
    ) -> tuple[Tensor, Tensor, Mapping[str, Tensor]]:
        """The cover's loss and the secret's, for each pair of the batch, and the network's own."""
        cover, secret = (padded(image, self.network.multiple) for image in (cover, secret))
        stego, hidden = parted(self.network.hide(cover, secret))
        received = self._as_received(stego)
        revealed, extras = parted(self.network.reveal(padded(received, self.network.multiple)))
        # As in a test, a secret from a stego of another size is scaled to the original's.
        revealed = resized(revealed[:, :, : received.shape[2], : received.shape[3]], like=secret)
        images = {"cover": cover, "secret": secret, "stego": stego, "revealed": revealed}
        own = self.network.losses({**hidden, **extras, **images})
        cover_loss = self._distance(stego, cover, *self.weights["cover"])
        if self.cover_coarse:
            coarse = avg_pool2d(stego - cover, COARSE_SIDE)
            cover_loss = cover_loss + self.cover_coarse * coarse.square().mean((1, 2, 3))
        return cover_loss, self._distance(revealed, secret, *self.weights["secret"]), own

    def _as_received(self, stego: Tensor) -> Tensor:
        """All that happens to a stego between sender and receiver in training.

        Rounding passes gradients on unchanged. Clamping does not: a clamped pixel carries nothing.
        """
        if self.noise:
            stego = stego + torch.randn_like(stego) * (self.noise / 255)
        if self.channels:
            channel = self.channels[int(torch.randint(len(self.channels), ()))]
            arrived: Tensor = through(channel, stego)
            return arrived
        if not self.rounding:
            return stego
        stego = stego.clamp(0, 1)
        return stego + ((stego * 255).round() / 255 - stego).detach()

    def _distance(self, image: Tensor, target: Tensor, mse: float, ssim: float) -> Tensor:
        distance = mse * (image - target).square().mean((1, 2, 3))
        return distance + ssim * (1 - similarity(image, target)) if ssim else distance


def similarity(first: Tensor, second: Tensor) -> Tensor:
    """The SSIM of each image in [0, 1]. An axis at a time is five times torchmetrics' speed."""
    # A GPU may round a float32 convolution's inputs to 11 bits, which would drown the variances.
    if not first.is_cpu:
        first, second = first.double(), second.double()
    size = min(SSIM_WINDOW, *first.shape[2:])
    window = (-((torch.arange(size, device=first.device) - (size - 1) / 2) ** 2) / 4.5).softmax(0)
    window = window.to(first.dtype)
    moments = torch.cat([first, second, first**2 + second**2, first * second], dim=1)
    moments = moments.contiguous(memory_format=torch.channels_last)
    bands = moments.shape[1]
    with torch.autocast("cpu", enabled=False):
        for shape in ((size, 1), (1, size)):
            moments = conv2d(moments, window.view(shape).expand(bands, 1, *shape), groups=bands)
    mean, other_mean, squares, product = moments.chunk(4, dim=1)
    joint, apart = mean * other_mean, mean**2 + other_mean**2
    luminance = (2 * joint + 0.01**2) / (apart + 0.01**2)
    structure = (2 * (product - joint) + 0.03**2) / (squares - apart + 0.03**2)
    return (luminance * structure).mean((1, 2, 3)).float()
