"""A small detector that learns in minutes on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The network judges windows of at least this side, and an image's score is their mean.
WINDOW = 32
# What the first layer starts by looking at in a colour image: two differences, and green.
COLOUR_VIEWS = (1, -1, 0), (0, 1, -1), (0, 1, 0)
KV = [
    [-1, 2, -2, 2, -1],
    [2, -6, 8, -6, 2],
    [-2, 8, -12, 8, -2],
    [2, -6, 8, -6, 2],
    [-1, 2, -2, 2, -1],
]


def high_pass_filters() -> Tensor:
    """(16, 5, 5): differences of the first to the fourth order, each with -1 at its centre."""
    centre, first, second, third, fourth = torch.tensor(
        [[0, 0, 1, 0, 0], [0, 0, -1, 1, 0], [0, 1, -2, 1, 0], [0, 1, -3, 3, -1], [1, -4, 6, -4, 1]]
    )
    kernels = []
    for taps in (first, second):
        kernels += [centre.outer(taps), taps.outer(centre), taps.diag(), taps.diag().flip(0)]
    for taps in (third, fourth):
        kernels += [centre.outer(taps), taps.outer(centre)]
    kernels += [second.outer(second), second.outer(fourth), fourth.outer(second), torch.tensor(KV)]
    return torch.stack([kernel / -kernel[2, 2] for kernel in kernels])


class SmallCNN(nn.Module):
    """Images, (N, bands, height, width) in levels, to (N,) logits for "stego".

        fixed high-pass filters → 1×1 → tanh → 3×3 → abs → 3×3 → 1×1 → window means → 1×1 → 1×1

    The tanh keeps edges from drowning the faint noise, and the abs makes an image and its negative
    alike. Judged by windows, a smooth area that gives a stego away is not averaged with texture.
    """

    filters: Tensor

    def __init__(self, bands: int, width: int = 16) -> None:
        super().__init__()
        self.register_buffer("filters", high_pass_filters())
        count = len(self.filters)
        views = torch.tensor(COLOUR_VIEWS if bands == 3 else [[1] * bands])
        views = views[torch.arange(count) % len(views)]
        self.mix = nn.Parameter((views[:, :, None] * torch.eye(count)[:, None]).flatten(1))
        self.first = nn.Conv2d(count, width, 3, bias=False)
        self.second = nn.Conv2d(width, width, 3)
        self.third = nn.Conv2d(width, 2 * width, 1)
        for layer in (self.first, self.second, self.third):
            nn.init.kaiming_normal_(layer.weight)
        self.judge = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        # The filters and the 1×1 layer after them are both linear, so they run as one convolution.
        mix = self.mix.unflatten(1, (-1, len(self.filters)))
        kernels = torch.einsum("obf,fhw->obhw", mix / 2, self.filters)
        residuals = functional.conv2d(images - 128, kernels)
        residuals = residuals.contiguous(memory_format=torch.channels_last).tanh_()
        features = self.third(self.second(self.first(residuals).abs()).relu_()).relu_()
        logits: Tensor = self.judge(_window_means(features)).mean(dim=(1, 2, 3))
        return logits


def _window_means(features: Tensor) -> Tensor:
    """(N, channels, height, width) to (N, rows, columns, channels), less what is left over."""
    means = features.movedim(1, 3)
    for axis in (2, 1):
        windows = max(1, means.shape[axis] // WINDOW)
        side = means.shape[axis] // windows
        means = means.narrow(axis, 0, windows * side).unflatten(axis, (windows, side))
    return means.mean(dim=(2, 4))
