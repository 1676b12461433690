"""TDHN as one would first write it, a branch and a path at a time: the benchmark's baseline."""

import copy

import torch
from torch import nn
from torch.nn.functional import relu

from steglight.nets.tdhn import Inception


def part_of(conv, first, count):
    """The convolution that gives `count` of another's outputs, all from one of its groups."""
    part = nn.Conv2d(conv.weight.shape[1], count, conv.kernel_size, padding=conv.padding)
    part.load_state_dict(
        {key: value[first : first + count] for key, value in conv.state_dict().items()}
    )
    return part


class Branches(nn.Module):
    """One module for each branch, on its own share of the channels or on all of them."""

    def __init__(self, modules, shared=False):
        super().__init__()
        self.parts, self.shared = nn.ModuleList(modules), shared

    def forward(self, features):
        shares = [features] * len(self.parts) if self.shared else features.chunk(len(self.parts), 1)
        return torch.cat([part(share) for part, share in zip(self.parts, shares, strict=True)], 1)


class Residual(nn.Sequential):
    def forward(self, features):
        return features + relu(super().forward(features))


def inception(merged, branch):
    width = merged.reduce.out_channels // merged.branches // 4
    paths = []
    for index, path in enumerate(merged.paths):
        rest = [part_of(path[0], branch * width, width), nn.ReLU()] if index in (1, 2) else [path]
        reduce = part_of(merged.reduce, (4 * branch + index) * width, width)
        paths.append(nn.Sequential(reduce, nn.ReLU(), *rest))
    return Branches(paths, shared=True)


def branch_of(module, branch):
    if isinstance(module, Inception):
        return inception(module, branch)
    width = module.project.out_channels // module.project.groups
    return Residual(
        inception(module.inception, branch), part_of(module.project, branch * width, width)
    )


def as_plain(merged):
    """A copy that computes the same function, in the default memory layout."""
    plain = copy.deepcopy(merged)
    for channel in (plain.cover, plain.secret):
        width = channel.reduce.out_channels // len(channel.scales)
        channel.reduce = Branches(
            part_of(channel.reduce, n * width, width) for n in range(len(channel.scales))
        )
    for name, count in (("hider", plain.branches), ("revealer", plain.revealer[0].branches)):
        *body, output = getattr(plain, name)
        branches = (nn.Sequential(*(branch_of(module, n) for module in body)) for n in range(count))
        setattr(plain, name, nn.Sequential(Branches(branches, shared=name == "revealer"), output))
    features = plain.folding.features
    plain.folding.features = lambda image: features(image).contiguous()
    return plain
