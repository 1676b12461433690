"""The preparation, hiding and reveal networks of Baluja (2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from steglight.nets.pair import Folding, HidingPair, conv


class Layer(nn.Module):
    """3×3, 4×4 and 5×5 convolutions side by side."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            conv(inputs, width, size) for size, width in zip((3, 4, 5), widths, strict=True)
        )

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        # The even kernel gives one row and one column too many.
        parts = [layer(features)[:, :, :height, :width] for layer in self.convs]
        return relu(torch.cat(parts, dim=1), inplace=True)


def _layers(inputs: int, widths: Sequence[int], depth: int) -> list[nn.Module]:
    return [Layer(sum(widths) if index else inputs, widths) for index in range(depth)]


class Baluja(HidingPair):
    """`widths` counts the filters of each kernel size, and `depth` the layers of each network."""

    def __init__(self, widths: Sequence[int], depth: int, fold: int) -> None:
        super().__init__()
        self.halo = fold * (4 * depth + 1)
        self.folding = folding = Folding(fold)
        colours, features = folding.channels, sum(widths)
        self.preparer = nn.Sequential(*_layers(colours, widths, depth))
        self.hider = nn.Sequential(
            *_layers(colours + features, widths, depth), folding.output_layer(features)
        )
        self.revealer = nn.Sequential(
            *_layers(colours, widths, depth), folding.output_layer(features)
        )

    def hide(self, cover: Tensor, secret: Tensor) -> Tensor:
        both = [self.folding.features(cover), self.preparer(self.folding.features(secret))]
        return self.folding.image(self.hider(torch.cat(both, dim=1)), like=cover)

    def reveal(self, stego: Tensor) -> Tensor:
        return self.folding.image(self.revealer(self.folding.features(stego)), like=stego)
