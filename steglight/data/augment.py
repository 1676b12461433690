"""Changes to training images."""

import numpy as np
import PIL.Image
from numpy.random import Generator

from steglight.arrays import Array, Image


def turned_crop(image: Image, size: int, random: Generator, turns: bool = True) -> Image:
    """A `(size, size, bands)` crop, in one of its eight orientations if it `turns`.

    Any further axes are kept.
    """
    image = np.atleast_3d(image)
    lacking = [(0, max(0, size - side)) for side in image.shape[:2]]
    if any(after for _, after in lacking):
        image = np.pad(image, lacking + [(0, 0)] * (image.ndim - 2), mode="symmetric")
    top, left, turn = random.integers([image.shape[0] - size + 1, image.shape[1] - size + 1, 8])
    crop: Image = image[top : top + size, left : left + size]
    if not turns:
        return crop
    crop = crop[:: 1 if turn & 1 else -1, :: 1 if turn & 2 else -1]
    return crop.swapaxes(0, 1) if turn & 4 else crop


def jittered(crop: Image, random: Generator) -> Image:
    """Other brightness, contrast and colours, so that a few photographs go a long way."""
    gain = random.uniform(0.5, 1.1)
    # The dither keeps the gain from leaving a pattern in the low bits.
    levels: Array = (crop + random.random(crop.shape, np.float32)) * gain
    levels = levels + random.uniform(-levels.min(), max(256 - levels.max(), -levels.min()))
    if crop.shape[2] == 3:
        levels = levels[..., random.permutation(3)] + random.normal(0, 8, 3)
    changed: Image = levels.clip(0, 255).astype(np.uint8)
    return changed


def grainy(crop: Image, strongest: float, random: Generator) -> Image:
    """Half of the crops get noise, so that clean photographs also stand for scans and film."""
    if random.random() < 0.5:
        return crop
    noise = random.standard_normal(crop.shape, np.float32) * (strongest * random.random())
    changed: Image = np.rint(crop + noise).clip(0, 255).astype(np.uint8)
    return changed


def resized_like(image: Image, other: Image) -> Image:
    size = other.shape[1], other.shape[0]
    return np.asarray(PIL.Image.fromarray(image).resize(size, PIL.Image.Resampling.LANCZOS))
