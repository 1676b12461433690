"""Make a few photographs stand for scans, sensors and half-written stegos."""

import io
import math
from functools import cache

import numpy as np
import PIL.Image
from numpy.random import Generator

from steglight.arrays import Array, Image
from steglight.data.augment import turned_crop
from steglight.jit import compiled
from steglight.methods.transport.spreading import lambda_of

BANK = 1 << 20
MARGIN = 4  # The filters wrap round by up to so many pixels, which are then cut off.
CURVATURE = np.array([-1, 2, -1], np.float32)
BLUR = np.exp(-(np.arange(-3, 4, dtype=np.float32) ** 2) / 4.5)
BLUR /= BLUR.sum()


def altered(
    image: Image, size: int, colour: bool, random: Generator, sensors: float = 0
) -> tuple[Array, float]:
    """A `(bands, size, size)` crop, and the gain by which it is deeper than 8 bits.

    The share `sensors` of the crops are made to look like those of an instrument.
    """
    zoom = 2 ** random.uniform(-0.7, 0.7) if random.random() < 0.2 else 1
    margin = MARGIN if sensors and random.random() < sensors else 0
    size += 2 * margin
    crop = turned_crop(image, round(size / zoom), random)
    if len(crop) != size:
        resized = PIL.Image.fromarray(crop).resize((size, size), PIL.Image.Resampling.LANCZOS)
        crop = np.asarray(resized)
    if random.random() < 0.07:
        file = io.BytesIO()
        PIL.Image.fromarray(crop).save(file, "JPEG", quality=int(random.integers(70, 98)))
        crop = np.asarray(PIL.Image.open(file))
    levels: Array = np.ascontiguousarray(np.moveaxis(crop, 2, 0), np.float32)
    if colour:
        levels = levels[random.permutation(3)] if random.random() < 0.2 else levels
        if random.random() < 0.05:
            levels[0] = levels[0].T  # A band that says nothing about the others.
        levels = levels[:2] if random.random() < 0.05 else levels
    else:
        mix = np.eye(3)[random.integers(3)] if random.random() < 0.25 else [0.299, 0.587, 0.114]
        levels = np.einsum("b,byx->yx", np.asarray(mix, np.float32), levels)[None]
    if random.random() < 0.2:
        levels = levels * random.uniform(0.25, 1.1) + random.uniform(-10, 60)
    if margin:
        gain = 2 ** random.uniform(0.5, 5) if random.random() < 0.4 else 1
        levels = sensed(levels, random)[:, margin:-margin, margin:-margin]
    else:
        gain = 2 ** random.uniform(1, 7) if random.random() < 0.08 else 1
        if gain > 1 or random.random() < 0.3:
            levels = levels + grain(levels.shape, random) * 2 ** random.uniform(-1.5, 1.8)
    return np.rint(levels.clip(0, 255) * gain), gain


def sensed(levels: Array, random: Generator) -> Array:
    """As a scanner, a satellite or a tomograph gives it: noise, then the instrument's filter."""
    bands = len(levels)
    if bands > 1 and random.random() < 0.5:
        # Bands outside the visible agree less than red, green and blue, and differ in gain.
        mix = np.eye(bands) + random.normal(0, 0.4, (bands, bands))
        mix *= 2 ** random.uniform(-1.5, 0, (bands, 1)) / abs(mix).sum(axis=1, keepdims=True)
        levels = np.einsum("ab,byx->ayx", mix.astype(np.float32), levels - 128) + 128
    if random.random() < 0.5:
        levels = _softened(levels, random.uniform(0, 0.5, 2))
    by_level = (levels.clip(8, 255) / 128) ** np.float32(random.uniform(-0.4, 0.6))
    levels = levels + by_level * grain(levels.shape, random) * 2 ** random.uniform(-1.5, 2.5)
    softness = random.uniform(-0.15, 0.5)
    for _ in range(random.integers(MARGIN)):
        levels = _softened(levels, softness + random.normal(0, 0.05, 2))
    if random.random() < 0.6:
        levels = levels + _noise(levels.shape, random) * 2 ** random.uniform(-3, 1.2)
    return levels


def _softened(levels: Array, softness: Array) -> Array:
    """A weight for the neighbours along each axis. Below 0, it sharpens."""
    for side in softness:
        levels = _filtered(levels, (np.array([side, 1, side]) / (1 + 2 * side)).astype(np.float32))
    return levels


def stretched(levels: Array, highest: int, random: Generator) -> Array:
    """Coarser levels, spread out again, as in a scan whose contrast was raised afterwards."""
    step, offset = 2 ** (random.random() ** 2 * 2), random.random()
    combed: Array = np.rint((np.rint(levels / step - offset) + offset) * step).clip(0, highest)
    return combed


@cache
def _noise_bank(size: int) -> Array:
    return np.random.default_rng(0).standard_normal(size + BANK, np.float32)


def _noise(shape: tuple[int, ...], random: Generator) -> Array:
    """Gaussian noise from a random place in a bank, which costs nothing to draw."""
    size = math.prod(shape)
    return _noise_bank(size)[random.integers(BANK) :][:size].reshape(shape)


def grain(shape: tuple[int, ...], random: Generator) -> Array:
    noise = _noise(shape, random)
    noise = noise + noise.mean(axis=0) * (len(noise) > 1) * random.uniform(0, 2)
    for axis in (1, 2):
        noise += random.uniform(-0.25, 0.6) * np.roll(noise, 1, axis)
    normalised: Array = noise / noise.std()
    return normalised


def disturbed(levels: Array, changed: Array, price: int, random: Generator) -> Array:
    """A rough stand-in for embedding: residuals grow as they would under Gaussian tables."""
    noises = _noise(levels.shape, random), random.random(levels.shape, np.float32)
    return _disturb(levels, changed, lambda_of(price), *noises)


@compiled
def _disturb(levels: Array, changed: Array, weight: float, noise: Array, dither: Array) -> Array:
    residual = _filtered(_filtered(levels, CURVATURE), CURVATURE)
    residual = residual * np.float32(1 / 4.5) + np.float32(0.3) * noise
    variance = _filtered(_filtered(residual * residual, BLUR), BLUR)
    half = np.float32(0.5)
    growth = np.sqrt(half * half + half / (np.float32(weight) * variance)) - half
    moved: Array = levels + changed * np.floor(growth * residual + dither)
    return moved


@compiled
def _filtered(planes: Array, taps: Array) -> Array:
    """Down the columns, wrapping round, and then transposed: twice is along both axes."""
    bands, height, width = planes.shape
    out = np.empty((bands, width, height), np.float32)
    line = np.empty(width, np.float32)
    for band in range(bands):
        for y in range(height):
            line[:] = 0
            for at, tap in enumerate(taps):
                source = planes[band, (y + at - len(taps) // 2) % height]
                for x in range(width):
                    line[x] += tap * source[x]
            for x in range(width):
                out[band, x, y] = line[x]
    return out
