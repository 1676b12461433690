"""ALIS's networks: two generators that predict one bit-plane from the rest, and its discriminator.

Between their convolutions the generators use only operations that IEEE 754 rounds one way, so
swapping the convolutions for exact ones (`exact.py`) makes the whole network exact.
"""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice, pairwise, product

import torch
from torch import Tensor, nn
from torch.nn.functional import conv_transpose2d, pad, relu

from steglight.errors import BadSetting
from steglight.methods.alis.exact import ExactGenerator
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import Network, arrays_of, loaded, model_file

LEVELS = 8
GRADED_GAIN = 4
# In units of the predicted plane's place value.
KNOTS = (-3, -1.5, -0.75, -0.25, 0.25, 0.75, 1.5, 3)


def other_planes(image: Tensor, plane: int) -> Tensor:
    """The seven bit-planes of `(N, 1, H, W)` uint8 other than `plane`, as ±1."""
    places = torch.arange(7, dtype=torch.uint8, device=image.device)
    bits = image.permute(0, 2, 3, 1) >> places + (places >= plane - 1) & 1
    return bits.permute(0, 3, 1, 2).float() * 2 - 1


def initialise_xavier(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.xavier_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class Generator(Network):
    """Maps `(N, 1, H, W)` uint8 to the logits of `plane`, without reading that plane."""

    tile: int
    halo: int
    # The exported form is whole. In floats, a small crop may go through only a part of the network.
    whole = False
    stores_weights = False

    def __init__(self, plane: int) -> None:
        super().__init__()
        if plane not in range(1, 9):
            raise BadSetting(f"the plane must be from 1 to 8, not {plane}")
        self.plane = plane

    def export(self, examples: Tensor | None = None) -> ModelFile:
        """In fixed point, with the ranges that its activations have on `examples`."""
        return model_file(self, arrays_of(ExactGenerator(self, examples)))

    @classmethod
    def restore(cls, model: ModelFile, device: torch.device | str) -> ExactGenerator:
        with torch.device("meta"):  # Drawing the U-Net's initial weights would take a second.
            generator = cls(**model.arguments)
        exact = ExactGenerator(generator)
        loaded(exact, model, device)
        exact.check()
        return exact

    def example_pass(self) -> int:
        """The sender and the receiver each predict the plane once, so one pass counts twice."""
        image = next(self.parameters()).new_zeros(1, 1, self.tile, self.tile, dtype=torch.uint8)
        self(image)
        return self.tile**2 // 2

    def sign_layer(self) -> nn.Module | None:
        """The layer whose inputs are all ±1, if there is one."""
        return None


def _halving(inputs: int, outputs: int, normalise: bool, activation: nn.Module) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=not normalise)
    return nn.Sequential(conv, *([nn.BatchNorm2d(outputs)] if normalise else []), activation)


def _doubling(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    conv = nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.Dropout(dropout), nn.ReLU())


@torch.no_grad()
def _grade(first: nn.Module, second: nn.Module, plane: int) -> None:
    """Starts two layers as bounded functions of the differences between neighbouring pixels.

    Each filter of the first is one difference, made from the planes by their place values, and
    bends at one of the `KNOTS`. The second's weights on one difference sum to zero, so the slopes
    cancel far from the knots, and a strong edge cannot drown the small steps that tell the bit.
    """
    weight, bias = first.get_parameter("weight").zero_(), first.get_parameter("bias")
    # The planes are ±1, so each counts half.
    values = torch.tensor([2.0 ** (place - plane) for place in range(8) if place != plane - 1])
    filters = cycle(product(((0, 1), (1, 0)), (1, 2), (1, 2), KNOTS))
    for index, ((down, right), row, column, knot) in enumerate(islice(filters, len(weight))):
        weight[index, :, row, column] = -GRADED_GAIN * values
        weight[index, :, row + down, column + right] = GRADED_GAIN * values
        bias[index] = GRADED_GAIN * knot
    for group in second.get_parameter("weight").split(len(KNOTS), dim=1):
        group -= group.mean(1, keepdim=True)


class UNet(Generator):
    """Table 2 of the paper. It sees all of a 256² tile, so tiles do not overlap.

    `graded` starts the first layer as differences of the planes' weighted sum. From Xavier's
    start, it would first have to find the ratios 1 : 2 : 4 : … by itself. In training, crops under
    a tile's size pass through the `outer_levels` alone: the task is local, so those learn most.
    """

    tile, halo = 256, 0

    def __init__(
        self,
        plane: int,
        width: int,
        dropout: float,
        graded: bool = False,
        outer_levels: int = LEVELS,
    ) -> None:
        super().__init__(plane)

        if outer_levels not in range(2, LEVELS + 1):
            raise BadSetting(f"the outer levels are from 2 to {LEVELS}, not {outer_levels}")
        self.outer_levels = outer_levels
        widths = [width * factor for factor in (1, 2, 4, 8, 8, 8, 8)]
        self.encoder = nn.ModuleList(
            [
                _halving(7, width, False, nn.LeakyReLU(0.2)),
                *(_halving(*pair, True, nn.LeakyReLU(0.2)) for pair in pairwise(widths)),
                _halving(widths[-1], widths[-1], False, nn.ReLU()),
            ]
        )
        # As in pix2pix, dropout sits in the three layers after the innermost.
        self.decoder = nn.ModuleList(
            [
                _doubling(widths[-1], widths[-1], 0),
                *(
                    _doubling(2 * inputs, outputs, dropout if depth < 3 else 0)
                    for depth, (inputs, outputs) in enumerate(pairwise(reversed(widths)))
                ),
                nn.Sequential(nn.ConvTranspose2d(2 * width, 1, 4, stride=2, padding=1)),
            ]
        )
        initialise_xavier(self)
        if graded:
            _grade(self.sign_layer(), self.get_submodule("encoder.1.0"), plane)
            # A random last layer would saturate the tanh at every edge, where it then cannot learn.
            nn.init.zeros_(self.get_parameter(f"decoder.{LEVELS - 1}.0.weight"))
        if outer_levels < LEVELS:
            # The inner levels start unheard, so that they join without undoing what was learnt.
            joining = self.get_parameter(f"decoder.{LEVELS - outer_levels}.0.weight")
            nn.init.zeros_(joining[: len(joining) // 2])

    def sign_layer(self) -> nn.Module:
        return self.get_submodule("encoder.0.0")

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        levels = LEVELS if self.whole or width >= self.tile else self.outer_levels
        if self.training and (outer := self.outer_levels) < LEVELS:
            # A few whole tiles are a poor sample, so BatchNorm keeps what the many crops taught it.
            for layer in (*self.encoder[:outer], *self.decoder[-outer:]):
                layer.train(levels < LEVELS)
        margins = (0, -width % 2**levels, 0, -height % 2**levels)
        features = pad(other_planes(image, self.plane), margins, mode="replicate")
        skips = []
        for layer in list(self.encoder)[:levels]:
            features = layer(features)
            skips.append(features)
        innermost = self.decoder[0] if levels == LEVELS else partial(self._from_skip_alone, levels)
        features = innermost(skips.pop())
        for layer in list(self.decoder)[-len(skips) :]:
            features = layer(torch.cat([features, skips.pop()], dim=1))
        # The table ends in tanh(z), which is 2 sigmoid(2z) - 1.
        logits: Tensor = 2 * features[:, :, :height, :width]
        return logits

    def _from_skip_alone(self, level: int, skip: Tensor) -> Tensor:
        """That level's decoding layer, without the weights that hear the inner levels."""
        conv, *rest = self.decoder[LEVELS - level].children()
        if self.training:
            # SOAP moves weights that have no gradient, and the inner levels must join unheard.
            nn.init.zeros_(conv.get_parameter("weight")[: skip.shape[1]])
        weight = conv.get_parameter("weight")[skip.shape[1] :]
        features: Tensor = nn.Sequential(*rest)(conv_transpose2d(skip, weight, stride=2, padding=1))
        return features


class Compact(Generator):
    """A few residual convolutions over each pixel's distances from its 5×5 neighbours."""

    tile = 256
    compressed: Tensor

    def __init__(self, plane: int, width: int, dilations: Sequence[int]) -> None:
        super().__init__(plane)
        self.halo = 2 + sum(dilations)
        # A stored table, because logarithms differ between machines.
        distances = torch.arange(-255, 256) / 2 ** (plane - 1)
        self.register_buffer("compressed", distances.sign() * distances.abs().log1p())
        self.stem = nn.Conv2d(25, width, 1)
        self.body = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=step, dilation=step) for step in dilations
        )
        self.head = nn.Conv2d(width, 1, 1)
        initialise_xavier(self)

    def forward(self, image: Tensor) -> Tensor:
        cleared = (image & (255 - (1 << self.plane - 1))).int()
        windows = pad(cleared, (2, 2, 2, 2), mode="replicate")[:, 0].unfold(1, 5, 1).unfold(2, 5, 1)
        distances = (windows - cleared[:, 0, :, :, None, None] + 255).flatten(3)
        inputs = self.compressed.index_select(0, distances.flatten()).view(distances.shape)
        # The centre's distance is always 0. Its brightness tells flat white from flat black.
        inputs[..., 12] = (cleared[:, 0] - 128) / 128
        features: Tensor = self.stem(inputs.permute(0, 3, 1, 2))
        for layer in self.body:
            features = features + layer(relu(features))
        logits: Tensor = self.head(relu(features))
        return logits


class Discriminator(nn.Sequential):
    """Table 3 of the paper: scores patches of seven planes and a candidate for the eighth."""

    def __init__(self, width: int) -> None:
        widths = [width * factor for factor in (1, 2, 4, 8)]
        super().__init__(
            _halving(8, width, False, nn.LeakyReLU(0.2)),
            *(_halving(*pair, True, nn.LeakyReLU(0.2)) for pair in pairwise(widths)),
            nn.Conv2d(widths[-1], 1, 4, stride=2, padding=1),
        )
        initialise_xavier(self)
