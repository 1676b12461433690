"""UDH (Zhang, Benz, Karjauv, Sun and Kweon, NeurIPS 2020): a residual for any cover.

    secret ─ U-Net ─ residual ─(+ cover)─ stego ─ convolutions ─ secret

The U-Net never sees the cover, so to the revealing network the cover is only noise.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from steglight.nets.pair import Folding, HidingPair
from steglight.settings import check_range, check_switch


class UDH(HidingPair):
    """The widths are those of the U-Net's levels, and of the revealing network's 3×3 layers.

    The residual stays within ±`amplitude` levels. `normalise` adds BatchNorm.
    """

    def __init__(
        self,
        hide_widths: Sequence[int],
        reveal_widths: Sequence[int],
        amplitude: float,
        normalise: bool,
        fold: int,
    ) -> None:
        super().__init__()
        check_range(1, 255, amplitude=amplitude, levels=len(hide_widths))
        check_switch(normalise=normalise)
        self.amplitude = amplitude
        self.folding = Folding(fold)
        self.multiple = max(fold, 2 ** len(hide_widths))
        self.halo = max(4 * self.multiple, fold * (len(reveal_widths) + 1))

        def layer(conv: nn.Module, width: int, slope: float, edge: bool = False) -> nn.Module:
            norm = [nn.BatchNorm2d(width)] if normalise and not edge else []
            return nn.Sequential(conv, *norm, nn.LeakyReLU(slope))

        steps = list(pairwise([3, *hide_widths]))
        innermost = len(steps) - 1
        self.encoder = nn.ModuleList(
            layer(nn.Conv2d(outer, inner, 4, 2, 1), inner, 0.2, edge=level in (0, innermost))
            for level, (outer, inner) in enumerate(steps)
        )
        # All but the innermost level also take the encoder's features.
        doubling = [
            nn.ConvTranspose2d(inner * (1 + (level < innermost)), outer, 4, 2, 1)
            for level, (outer, inner) in enumerate(steps)
        ]
        self.decoder = nn.ModuleList(
            [doubling[0], *(layer(conv, conv.out_channels, 0) for conv in doubling[1:])]
        )
        widths = [self.folding.channels, *reveal_widths]
        self.revealer = nn.Sequential(
            *(layer(nn.Conv2d(*pair, 3, padding=1), pair[1], 0) for pair in pairwise(widths)),
            self.folding.output_layer(widths[-1]),
        )

    def hide(self, cover: Tensor, secret: Tensor) -> Tensor:
        features, skips = 2 * secret - 1, []
        for level in self.encoder:
            skips.append(features := level(features))
        features = self.decoder[-1](skips.pop())
        for level in reversed(self.decoder[:-1]):
            features = level(torch.cat([features, skips.pop()], dim=1))
        residual: Tensor = features.float().tanh() * (self.amplitude / 255)
        return cover + residual

    def reveal(self, stego: Tensor) -> Tensor:
        logits = self.revealer(self.folding.features(stego)).float()
        return pixel_shuffle(logits, self.folding.fold).sigmoid()
