"""The two-channel deep hiding network of Chen, Xing and Liu (2020).

The paper's parallel branches run side by side, as the groups of one convolution.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from steglight.errors import BadSetting
from steglight.nets.pair import Folding, HidingPair, conv


def pooling(kind: str) -> nn.Module:
    """A 3×3 pooling that keeps the size, since nothing in the network upsamples."""
    if kind not in ("max", "avg"):
        raise BadSetting(f"a pooling is max or avg, not {kind}")
    return (nn.MaxPool2d if kind == "max" else nn.AvgPool2d)(3, stride=1, padding=1)


class PoolModule(nn.Module):
    """Maxmod_n or Avgmod_n: an n×n convolution's features, and beside them the same pooled."""

    def __init__(self, inputs: int, size: int, width: int, pool: str) -> None:
        super().__init__()
        self.conv = conv(inputs, width, size)
        self.pool = pooling(pool)

    def forward(self, image: Tensor) -> Tensor:
        features = relu(self.conv(image), inplace=True)
        return torch.cat([features, self.pool(features)], dim=1)


class Channel(nn.Module):
    """One input channel: pool modules of several sizes, each reduced by a 1×1 convolution."""

    def __init__(
        self, inputs: int, sizes: Sequence[int], width: int, pool: str, skip: bool
    ) -> None:
        super().__init__()
        self.skip = skip
        self.scales = nn.ModuleList(PoolModule(inputs, size, width, pool) for size in sizes)
        self.reduce = conv(2 * width + inputs * skip, width, 1, branches=len(sizes))

    def forward(self, image: Tensor) -> Tensor:
        skip = [image] if self.skip else []
        parts = [part for scale in self.scales for part in (scale(image), *skip)]
        return relu(self.reduce(torch.cat(parts, dim=1)), inplace=True)


class Inception(nn.Module):
    """1×1, 3×3, 5×5 and pooled paths, a quarter of the width each, in every branch at once."""

    def __init__(self, reduce: nn.Conv2d, branches: int, pool: str) -> None:
        """`reduce` holds the 1×1 convolutions that start all paths of all branches."""
        super().__init__()
        self.branches = branches
        self.reduce = reduce
        path = reduce.out_channels // branches // 4
        self.paths = nn.ModuleList(
            [
                nn.Identity(),
                nn.Sequential(conv(path, path, 3, branches), nn.ReLU(inplace=True)),
                nn.Sequential(conv(path, path, 5, branches), nn.ReLU(inplace=True)),
                pooling(pool),
            ]
        )

    def forward(self, features: Tensor) -> Tensor:
        # Channels are ordered by branch, then by path. Splitting them as the last axis keeps the
        # tensors channels-last.
        reduced = relu(self.reduce(features), inplace=True).movedim(1, 3)
        starts = reduced.unflatten(3, (self.branches, 4, -1)).unbind(4)
        ends = [
            path(start.flatten(3).movedim(3, 1)).movedim(1, 3).unflatten(3, (self.branches, -1))
            for path, start in zip(self.paths, starts, strict=True)
        ]
        return torch.cat(ends, dim=4).flatten(3).movedim(3, 1)


class InceptionResNet(nn.Module):
    def __init__(self, width: int, branches: int, pool: str) -> None:
        super().__init__()
        self.inception = Inception(conv(width, width, 1, branches), branches, pool)
        self.project = conv(width, width, 1, branches)

    def forward(self, features: Tensor) -> Tensor:
        return features + relu(self.project(self.inception(features)), inplace=True)


class TDHN(HidingPair):
    """Widths count the channels of one branch. The paper gives none, so all of them are ours."""

    def __init__(
        self,
        stem_width: int,
        hide_width: int,
        reveal_width: int,
        hide_branches: int,
        reveal_branches: int,
        depth: int,
        cover_skips: bool,
        cover_pool: str,
        secret_pool: str,
        reveal_pool: str,
        fold: int,
    ) -> None:
        arguments = {key: value for key, value in locals().items() if isinstance(value, int | str)}
        super().__init__()
        self.arguments = arguments
        self.folding = Folding(fold)
        colours = self.folding.channels
        if min(stem_width, reveal_width, hide_branches, reveal_branches, depth) < 1:
            raise BadSetting("TDHN's widths, branch counts and depth must be 1 or more")
        if hide_width % 4 or reveal_width % 4 or hide_width <= colours * cover_skips:
            raise BadSetting(
                f"hide_width and reveal_width must be multiples of 4, and hide_width must leave "
                f"room beside the cover's {colours} channels"
            )
        self.halo = fold * (5 + 2 * depth)
        self.branches = hide_branches
        self.cover = Channel(colours, (1, 3, 5), stem_width, cover_pool, skip=cover_skips)
        self.secret = Channel(colours, (3, 5, 7), stem_width, secret_pool, skip=False)
        self.fuse = conv(6 * stem_width, hide_branches * (hide_width - colours * cover_skips), 1)
        self.hider = nn.Sequential(
            *(InceptionResNet(hide_width, hide_branches, cover_pool) for _ in range(depth)),
            self.folding.output_layer(hide_branches * hide_width),
        )
        reductions = [
            conv(colours, reveal_branches * reveal_width, 1),
            *(conv(reveal_width, reveal_width, 1, reveal_branches) for _ in range(depth - 1)),
        ]
        self.revealer = nn.Sequential(
            *(Inception(reduce, reveal_branches, reveal_pool) for reduce in reductions),
            self.folding.output_layer(reveal_branches * reveal_width),
        )

    def hide(self, cover: Tensor, secret: Tensor) -> Tensor:
        carried = self.folding.features(cover)
        channels = [self.cover(carried), self.secret(self.folding.features(secret))]
        fused = relu(self.fuse(torch.cat(channels, dim=1)), inplace=True)
        if self.cover.skip:
            # Each branch's identity path carries the cover itself to the last layer.
            branches = fused.chunk(self.branches, dim=1)
            fused = torch.cat([part for branch in branches for part in (branch, carried)], dim=1)
        return self.folding.image(self.hider(fused), like=cover)

    def reveal(self, stego: Tensor) -> Tensor:
        return self.folding.image(self.revealer(self.folding.features(stego)), like=stego)
