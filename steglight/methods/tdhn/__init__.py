"""The two-channel deep hiding network of Chen, Xing and Liu (2020).

Each layer holds the weights of all parallel branches, as the groups of one convolution. The narrow
paths run that way too. The wide 1×1 convolutions run a branch at a time, which is twice as fast.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, relu

from steglight.errors import BadSetting
from steglight.methods.tdhn.bands import Bands
from steglight.nets.pair import Folding, HidingPair, conv

# The features of each branch.
Branches = Sequence[Tensor]
# Scales the last layers' first weights, so that they do not drown a shortcut.
FIRST_CORRECTION = 0.01


def pooling(kind: str) -> nn.Module:
    """A 3×3 pooling that keeps the size, since nothing in the network upsamples."""
    if kind not in ("max", "avg"):
        raise BadSetting(f"a pooling is max or avg, not {kind}")
    if kind == "max":
        return nn.MaxPool2d(3, stride=1, padding=1)
    # With its own padding, channels-last average pooling has a wrong gradient on CUDA (torch 2.13).
    return nn.Sequential(nn.ZeroPad2d(1), nn.AvgPool2d(3, stride=1))


def pointwise(layer: nn.Conv2d, branches: Branches) -> Branches:
    """Each branch through its own share of a 1×1 convolution, and a ReLU."""
    assert layer.bias is not None
    shares = layer.weight.chunk(len(branches)), layer.bias.chunk(len(branches))
    return [relu(conv2d(*each), inplace=True) for each in zip(branches, *shares, strict=True)]


class PoolModule(nn.Module):
    """Maxmod_n or Avgmod_n: an n×n convolution's features, and beside them the same pooled."""

    def __init__(self, inputs: int, size: int, width: int, pool: str) -> None:
        super().__init__()
        self.conv = conv(inputs, width, size)
        self.pool = pooling(pool)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = relu(self.conv(image), inplace=True)
        return features, self.pool(features)


class Channel(nn.Module):
    """One input channel: pool modules of several sizes, each reduced by a 1×1 convolution."""

    def __init__(
        self, inputs: int, sizes: Sequence[int], width: int, pool: str, skip: bool
    ) -> None:
        super().__init__()
        self.skip = skip
        self.scales = nn.ModuleList(PoolModule(inputs, size, width, pool) for size in sizes)
        self.reduce = conv(2 * width + inputs * skip, width, 1, branches=len(sizes))

    def forward(self, image: Tensor) -> Branches:
        skip = [image] if self.skip else []
        scales = [torch.cat([*scale(image), *skip], dim=1) for scale in self.scales]
        return pointwise(self.reduce, scales)


class Inception(nn.Module):
    """1×1, 3×3, 5×5 and pooled paths, a quarter of the width each, in every branch at once."""

    def __init__(self, inputs: int, width: int, branches: int, pool: str) -> None:
        super().__init__()
        self.reduce = conv(inputs, width, 1, branches)  # It starts all four paths.
        path = width // 4
        self.paths = nn.ModuleList(
            [
                nn.Identity(),
                nn.Sequential(conv(path, path, 3, branches), nn.ReLU(inplace=True)),
                nn.Sequential(conv(path, path, 5, branches), nn.ReLU(inplace=True)),
                pooling(pool),
            ]
        )

    def forward(self, branches: Branches) -> Branches:
        reduced = (branch.chunk(4, dim=1) for branch in pointwise(self.reduce, branches))
        direct, *starts = zip(*reduced, strict=True)
        ends = [
            path(torch.cat(start, dim=1)).chunk(len(branches), dim=1)
            for path, start in zip(list(self.paths)[1:], starts, strict=True)
        ]
        return [torch.cat(parts, dim=1) for parts in zip(direct, *ends, strict=True)]


class InceptionResNet(nn.Module):
    def __init__(self, width: int, branches: int, pool: str) -> None:
        super().__init__()
        self.inception = Inception(width, width, branches, pool)
        self.project = conv(width, width, 1, branches)

    def forward(self, branches: Branches) -> Branches:
        changes = pointwise(self.project, self.inception(branches))
        return [branch + change for branch, change in zip(branches, changes, strict=True)]


class Trunk(nn.Sequential):
    """Modules that keep the branches apart, and a last layer over all of them."""

    def forward(self, branches: Branches) -> Tensor:
        *body, output = self
        for module in body:
            branches = module(branches)
        image: Tensor = output(torch.cat([*branches], dim=1))
        return image


class TDHN(HidingPair):
    """Widths count the channels of one branch. The paper gives none, so all of them are ours.

    `checkerboard` gives the secret's channel and the revealing network three fixed patterns as
    further inputs. Without folding, they are the only carrier for a secret's coarse shapes.

    With a `shortcut`, the modules correct the linear pair of `Bands`, and see what it sees.
    """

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
        checkerboard: bool = False,
        shortcut: bool = False,
    ) -> None:
        super().__init__()
        self.folding = Folding(fold)
        colours = self.folding.channels
        if min(stem_width, reveal_width, hide_branches, reveal_branches, depth) < 1:
            raise BadSetting("TDHN's widths, branch counts and depth must be 1 or more")
        if hide_width % 4 or reveal_width % 4 or hide_width <= colours * cover_skips:
            raise BadSetting(
                f"hide_width and reveal_width must be multiples of 4, and hide_width must leave "
                f"room beside the cover's {colours} channels"
            )
        # An even halo keeps the checkerboard in step from tile to tile.
        self.halo = fold * (5 + 2 * depth + checkerboard)
        self.checkerboard = checkerboard
        patterned = colours + 3 * checkerboard
        self.hide_branches, self.reveal_branches = hide_branches, reveal_branches
        self.cover = Channel(colours, (1, 3, 5), stem_width, cover_pool, skip=cover_skips)
        self.secret = Channel(patterned, (3, 5, 7), stem_width, secret_pool, skip=False)
        self.fuse = conv(6 * stem_width, hide_branches * (hide_width - colours * cover_skips), 1)
        self.hider = Trunk(
            *(InceptionResNet(hide_width, hide_branches, cover_pool) for _ in range(depth)),
            self.folding.output_layer(hide_branches * hide_width),
        )
        inputs = [patterned, *[reveal_width] * (depth - 1)]
        self.revealer = Trunk(
            *(Inception(count, reveal_width, reveal_branches, reveal_pool) for count in inputs),
            self.folding.output_layer(reveal_branches * reveal_width),
        )
        self.bands = Bands(fold) if shortcut else None
        if shortcut:
            for trunk in (self.hider, self.revealer):
                trunk.get_parameter(f"{depth}.weight").data *= FIRST_CORRECTION

    def hide(self, cover: Tensor, secret: Tensor) -> Tensor:
        carried, hidden = map((self.bands or self.folding).features, (cover, secret))
        channels = [*self.cover(carried), *self.secret(self._patterned(hidden))]
        fused = relu(self.fuse(torch.cat(channels, dim=1)), inplace=True)
        branches: Branches = fused.chunk(self.hide_branches, dim=1)
        if self.cover.skip:
            # Each branch's identity path carries the cover itself to the last layer.
            branches = [torch.cat([branch, carried], dim=1) for branch in branches]
        if self.bands:
            return self.bands.stego(cover, torch.cat([carried, hidden], 1), self.hider(branches))
        return self.folding.image(self.hider(branches), like=cover)

    def reveal(self, stego: Tensor) -> Tensor:
        features = (self.bands or self.folding).features(stego)
        branches = [self._patterned(features)] * self.reveal_branches
        if self.bands:
            return self.bands.secret(stego, features, self.revealer(branches))
        return self.folding.image(self.revealer(branches), like=stego)

    def _patterned(self, features: Tensor) -> Tensor:
        if not self.checkerboard:
            return features
        rows, columns = (
            1 - 2 * (torch.arange(side, device=features.device) % 2) for side in features.shape[2:]
        )
        rows, columns = torch.meshgrid(rows, columns, indexing="ij")
        patterns = torch.stack([rows, columns, rows * columns]).expand(len(features), -1, -1, -1)
        joined = torch.cat([features, patterns], dim=1)
        return joined.contiguous(memory_format=torch.channels_last)
