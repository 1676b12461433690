"""The planes that sender and reader work on: a picture's luma, reduced, and what stands out in it.

A picture's size is given as its span: the side of a square with the same area.
"""

import math

import numpy as np
import PIL.Image

from steglight.arrays import Array, Image

# About 1200 × 800 pixels. A larger picture is reduced to this before anything else.
LARGEST_SPAN = 980
# In squared levels. Gradients under this are taken as the noise of a channel.
GRADIENT_FLOOR = 20.0
# The local contrast, in levels, of a clear sky, of grain or skin, and of texture, and the stamp's
# amplitude in each. Steeper steps would hide better, but the reader gets most from flat areas.
CONTRASTS = (0.75, 1.6, 3.5)
AMPLITUDES = (0.55, 1.0, 2.0)


def span(shape: tuple[int, ...]) -> float:
    return math.sqrt(shape[0] * shape[1])


def scaled(shape: tuple[int, ...], new_span: float) -> tuple[int, int]:
    factor = new_span / span(shape)
    return max(round(shape[0] * factor), 1), max(round(shape[1] * factor), 1)


def reduced_size(size: tuple[int, int]) -> tuple[int, int]:
    return scaled(size, min(span(size), LARGEST_SPAN))


def reduced(
    picture: PIL.Image.Image,
    size: tuple[int, int] | None = None,
    box: tuple[float, float, float, float] | None = None,
) -> Image:
    """Its pixels, at no more than `LARGEST_SPAN`. `size` and `box` are as Pillow has them."""
    size = size or reduced_size(picture.size)
    return np.asarray(picture.resize(size, PIL.Image.Resampling.LANCZOS, box, reducing_gap=1.5))


def of(pixels: Image) -> Image:
    """From 8-bit grey or RGB, by BT.601."""
    return np.asarray(PIL.Image.fromarray(pixels).convert("L"))


def resampled(plane: Array, shape: tuple[int, ...]) -> Array:
    picture = PIL.Image.fromarray(plane.astype(np.float32, copy=False))
    return np.asarray(picture.resize((shape[1], shape[0]), PIL.Image.Resampling.LANCZOS))


def smoothed(plane: Array, times: int = 1) -> Array:
    """Each time adds a variance of 3/4 square pixels."""
    for _ in range(times):
        padded = np.pad(plane, 1, "edge")
        rows = padded[:-2] + padded[2:] + np.float32(2 / 3) * padded[1:-1]
        plane = (rows[:, :-2] + rows[:, 2:] + np.float32(2 / 3) * rows[:, 1:-1]) * (9 / 64)
    return plane


def residual(plane: Array, floor: float = GRADIENT_FLOOR) -> Array:
    """The fine detail, each place and direction weighted by the inverse of its own variance.

    A flat area counts the most, and an edge still counts for changes along it.
    """
    return _weighted(plane, plane, floor, 1)


def steered(pattern: Array, luma: Image) -> Array:
    """The pattern's detail, moved within each neighbourhood to where `residual` weighs it most."""
    detail = _weighted(pattern, smoothed(luma.astype(np.float32)), GRADIENT_FLOOR, 2)
    level: Array = np.sqrt(smoothed(detail * detail, 100))
    return detail / level


def _weighted(plane: Array, guide: Array, floor: float, reach: int) -> Array:
    """The divergence of J⁻¹∇`plane`, where J is the structure tensor of `guide`."""
    falling, rising = _diagonal_differences(guide)
    # Such differences span √2 pixels, which doubles their squares.
    first, second = (smoothed(each * each, reach) + 2 * floor for each in (falling, rising))
    both = smoothed(falling * rising, reach)
    determinant = first * second - both * both
    falling, rising = _diagonal_differences(plane)
    flow = (second * falling - both * rising) / determinant
    cross_flow = (first * rising - both * falling) / determinant
    detail: Array = flow[:-1, :-1] - flow[1:, 1:] + cross_flow[1:, :-1] - cross_flow[:-1, 1:]
    return np.pad(detail, 1)


def _diagonal_differences(plane: Array) -> tuple[Array, Array]:
    return plane[1:, 1:] - plane[:-1, :-1], plane[:-1, 1:] - plane[1:, :-1]


def mask(luma: Image) -> Array:
    """How strong a stamp may be at each place, as one of `AMPLITUDES` or between them.

    It is 0 in pure white and black, which a viewer expects to stay so.
    """
    plane = luma.astype(np.float32)
    detail = smoothed((plane - smoothed(plane, 4)) ** 2)
    # A geometric mean, so that a sharp edge does not make the sky beside it pass for texture.
    contrast = np.exp(smoothed(np.log(detail + 0.25), 12) / 2)
    blank = smoothed(((luma == 0) | (luma == 255)).astype(np.float32), 2) > 0.99
    return np.where(blank, 0, np.interp(contrast, CONTRASTS, AMPLITUDES)).astype(np.float32)
