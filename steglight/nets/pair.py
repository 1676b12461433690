"""What a hiding and a revealing network share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from steglight.errors import BadSetting
from steglight.nets.network import Network

# Brings photographs to about unit variance.
GAIN = 4
OPEN_BIAS = 0.3
# An image, alone or with named extras such as a latent.
Output = Tensor | tuple[Tensor, Mapping[str, Tensor]]


class HidingPair(Network, ABC):
    """A hiding and a revealing network over `(N, 3, H, W)` images in [0, 1], trained together.

    `hide` and `reveal` may return extras beside their image. Those go to `losses` in training, and
    never to the receiver.
    """

    # How far from a pixel its result may look, in pixels. With None, images are not cut into tiles.
    halo: int | None = None
    # Height and width reach the network as multiples of this. Other sizes are padded for it.
    multiple = 1

    @abstractmethod
    def hide(self, cover: Tensor, secret: Tensor) -> Output: ...

    @abstractmethod
    def reveal(self, stego: Tensor) -> Output: ...

    def losses(self, tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        """Named scalars, already weighted, that are logged and added to the training loss.

        `tensors` holds `cover`, `secret`, `stego`, `revealed`, and the extras.
        """
        return {}

    def example_pass(self) -> int:
        side = 64 + -64 % self.multiple
        image = next(self.parameters()).new_zeros(1, 3, side, side)
        self.reveal(parted(self.hide(image, image))[0])
        return side * side


def parted(output: Output) -> tuple[Tensor, Mapping[str, Tensor]]:
    """The image in float32, and its extras."""
    image, extras = (output, {}) if isinstance(output, Tensor) else output
    return image.float(), extras


def padded(image: Tensor, multiple: int) -> Tensor:
    """Repeats the last row and column until both sides are multiples."""
    # Not `pad`: torch.compile fails on the gradient of its replicate mode.
    for axis in (2, 3):
        if lacking := -image.shape[axis] % multiple:
            image = torch.cat([image, *[image.narrow(axis, -1, 1)] * lacking], axis)
    return image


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
        folded = pixel_unshuffle((padded(image, self.fold) - 0.5) * GAIN, self.fold)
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
