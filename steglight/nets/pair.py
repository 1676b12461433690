"""What a hiding and a revealing network share."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from steglight.errors import BadSetting

# Brings photographs to about unit variance.
GAIN = 4
OPEN_BIAS = 0.3


class HidingPair(nn.Module, ABC):
    """Two networks over `(N, 3, H, W)` images in [0, 1], trained together."""

    # How far from a pixel its result may look. With None, images are not cut into tiles.
    halo: int | None = None
    # The plain arguments that build this network again, for the model file.
    arguments: dict[str, Any] = {}  # noqa: RUF012

    @abstractmethod
    def hide(self, cover: Tensor, secret: Tensor) -> Tensor: ...

    @abstractmethod
    def reveal(self, stego: Tensor) -> Tensor: ...


class Folding:
    """Moves each square of `fold`² pixels into the channels of one, and back. The papers have 1.

    Plain convolutions treat all positions alike, so they cannot easily move the secret's coarse
    shapes into the cover's fine detail. After folding, that is a linear map.
    """

    def __init__(self, fold: int) -> None:
        if fold not in (1, 2, 4):
            raise BadSetting(f"the fold is 1, 2 or 4, not {fold}")
        self.fold = fold
        self.channels = 3 * fold * fold

    def features(self, image: Tensor) -> Tensor:
        # Not `pad`: torch.compile fails on the gradient of its replicate mode.
        for axis in (2, 3):
            if lacking := -image.shape[axis] % self.fold:
                image = torch.cat([image, *[image.narrow(axis, -1, 1)] * lacking], axis)
        folded = pixel_unshuffle((image - 0.5) * GAIN, self.fold)
        return folded.contiguous(memory_format=torch.channels_last)

    def image(self, features: Tensor, like: Tensor) -> Tensor:
        height, width = like.shape[2:]
        return pixel_shuffle(features.float(), self.fold)[:, :, :height, :width] / GAIN + 0.5

    def output_layer(self, inputs: int) -> nn.Conv2d:
        return nn.Conv2d(inputs, self.channels, 3, padding=1)


def conv(inputs: int, outputs: int, size: int, branches: int = 1) -> nn.Conv2d:
    """One convolution for each branch, to be followed by a ReLU.

    The bias starts with every ReLU open. Otherwise little of the secret reaches the revealing
    network at first, and the pair learns to hide nothing.
    """
    layer = nn.Conv2d(branches * inputs, branches * outputs, size, 1, size // 2, groups=branches)
    assert layer.bias is not None
    nn.init.constant_(layer.bias, OPEN_BIAS)
    return layer
