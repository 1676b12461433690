"""TDHN as one would first write it, a branch and a path at a time: the benchmark's baseline."""

import copy

import torch
from torch import nn
from torch.nn.functional import relu

from steglight.methods.tdhn import Inception


def part_of(conv, first, count):
    """The convolution that gives `count` of another's outputs, all from one of its groups."""
    part = nn.Conv2d(conv.weight.shape[1], count, conv.kernel_size, padding=conv.padding)
    part.load_state_dict(
        {key: value[first : first + count] for key, value in conv.state_dict().items()}
    )
    return part


class Paths(nn.ModuleList):
    def forward(self, features):
        return torch.cat([path(features) for path in self], 1)


class Branches(nn.ModuleList):
    def forward(self, branches):
        return [module(branch) for module, branch in zip(self, branches, strict=True)]


class Residual(nn.Sequential):
    def forward(self, features):
        return features + relu(super().forward(features))


def branch_of(module, branch):
    if not isinstance(module, Inception):
        width = module.project.out_channels // module.project.groups
        project = part_of(module.project, branch * width, width)
        return Residual(branch_of(module.inception, branch), project)
    width = module.reduce.out_channels // module.reduce.groups // 4
    paths = Paths()
    for index, path in enumerate(module.paths):
        rest = [part_of(path[0], branch * width, width), nn.ReLU()] if index in (1, 2) else [path]
        reduce = part_of(module.reduce, (4 * branch + index) * width, width)
        paths.append(nn.Sequential(reduce, nn.ReLU(), *rest))
    return paths


def as_plain(merged):
    """A copy that computes the same function, in the default memory layout."""
    plain = copy.deepcopy(merged)
    for trunk, count in (
        (plain.hider, plain.hide_branches),
        (plain.revealer, plain.reveal_branches),
    ):
        for index, module in enumerate(list(trunk)[:-1]):
            trunk[index] = Branches(branch_of(module, branch) for branch in range(count))
    features = plain.folding.features
    plain.folding.features = lambda image: features(image).contiguous()
    return plain
