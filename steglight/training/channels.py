"""Training through channels: the real one forward, and a differentiable stand-in backward."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, conv2d, grid_sample, interpolate

from steglight.evaluation import channels
from steglight.evaluation.channels import Channel
from steglight.evaluation.metrics import LUMA


@torch.compiler.disable  # type: ignore[untyped-decorator]
def through(channel: Channel, stegos: Tensor) -> Tensor:
    """`(N, 3, H, W)` in [0, 1] as they really arrive. The randomness is torch's."""
    return torch.cat([_one_through(channel, stego[None]) for stego in stegos.clamp(0, 1)])


def resized(images: Tensor, like: Tensor) -> Tensor:
    if images.shape == like.shape:
        return images
    return interpolate(images, like.shape[2:], mode="bilinear", antialias=True)


def _one_through(channel: Channel, image: Tensor) -> Tensor:
    pixels = (image[0].detach() * 255).round().byte().movedim(0, 2).cpu().numpy()
    for kind, strength in channel.steps:
        seed = int(torch.randint(1 << 31, ()))
        pixels = channel.step(kind, strength, pixels, np.random.default_rng(seed))
        real = torch.tensor(pixels, device=image.device).movedim(2, 0)[None] / 255
        if kind in STAND_INS:
            image = STAND_INS[kind](image, strength, np.random.default_rng(seed))
        # Any other kind, a user's own too, passes for no more than its change of size.
        image = resized(image, like=real)
        image = image + (real - image).detach()
    return image


def _luma(image: Tensor) -> Tensor:
    return (image * image.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)


def _compress(image: Tensor, *_: object) -> Tensor:
    """Quantisation is noise to the gradient, but the chroma's finest detail is gone for good."""
    luma = _luma(image)
    return luma + resized(avg_pool2d(image - luma, 2, ceil_mode=True), like=image)


def _crop(image: Tensor, strength: float, random: Generator) -> Tensor:
    """The real crop picks the window, from an image of the pixels' own places."""
    places = np.arange(image[0, 0].numel()).reshape(image.shape[2:])
    window = channels.crop(places, strength, random)
    return image.flatten(2)[:, :, torch.tensor(window, device=image.device)]


def _rotate(image: Tensor, degrees: float, *_: object) -> Tensor:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    aspect = image.shape[2] / image.shape[3]
    turn = image.new_tensor([[[cos, -sin * aspect, 0], [sin / aspect, cos, 0]]])
    grid = affine_grid(turn, list(image.shape), align_corners=False)
    return grid_sample(image, grid, align_corners=False)


def _blur(image: Tensor, sigma: float, *_: object) -> Tensor:
    reach = math.ceil(3 * sigma)
    places = torch.arange(-reach, reach + 1, device=image.device)
    taps = (-((places / max(sigma, 1e-3)) ** 2) / 2).softmax(0)
    return conv2d(image, taps.outer(taps).expand(3, 1, -1, -1), padding=reach, groups=3).float()


def _contrast(image: Tensor, strength: float, *_: object) -> Tensor:
    mean = _luma(image).mean()
    return (mean + (image - mean) * (strength / 100)).clamp(0, 1)


# Each takes a `(1, 3, H, W)` image, the strength, and a generator in the real channel's state.
STAND_INS: dict[str, Callable[..., Tensor]] = {
    "jpeg": _compress,
    "webp": _compress,
    "crop": _crop,
    "rotate": _rotate,
    "mirror": lambda image, *_: image.flip(3),
    "blur": _blur,
    "brightness": lambda image, strength, _: (image * (strength / 100)).clamp(0, 1),
    "contrast": _contrast,
    "grey": lambda image, *_: _luma(image).expand_as(image),
}
