"""SRNet (Boroumand, Chen and Fridrich, 2019): a deep residual detector with no fixed filters."""

from itertools import pairwise

from torch import Tensor, nn

POOLED_WIDTHS = 16, 16, 64, 128, 256


class SRNet(nn.Module):
    """Images, (N, bands, height, width) in levels, to (N,) logits for "stego".

        2 plain layers → 5 residual → 4 residual that halve the size → 1 with a global mean → linear

    The first seven do not pool, since a mean would weaken the stego's noise. One logit stands for
    the paper's softmax over two.
    """

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_normalised(bands, 64), nn.ReLU(),
            *_normalised(64, 16), nn.ReLU(),
            *(_Residual(_twice(16, 16), nn.Identity()) for _ in range(5)),
            *(_halving(*widths) for widths in pairwise(POOLED_WIDTHS)),
            _twice(256, 512),
        )  # fmt: skip
        self.judge = nn.Linear(512, 1, bias=False)
        nn.init.normal_(self.judge.weight, std=0.01)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.judge(self.layers(images).mean(dim=(2, 3)))
        return logits[:, 0]


class _Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut

    def forward(self, features: Tensor) -> Tensor:
        summed: Tensor = self.branch(features) + self.shortcut(features)
        return summed


def _normalised(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight)
    return [convolution, nn.BatchNorm2d(outputs)]


def _twice(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*_normalised(inputs, outputs), nn.ReLU(), *_normalised(outputs, outputs))


def _halving(inputs: int, outputs: int) -> _Residual:
    # On CUDA, the pool's own padding has a wrong backward pass in the channels-last layout.
    branch = nn.Sequential(_twice(inputs, outputs), nn.ZeroPad2d(1), nn.AvgPool2d(3, 2))
    return _Residual(branch, nn.Sequential(*_normalised(inputs, outputs, 1, 2)))
