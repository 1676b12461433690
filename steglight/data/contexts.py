"""Training data for the transport predictor: samples with their contexts.

Few photographs have to stand for scans, sensors and half-written stegos, so most crops are altered.
"""

import io
from collections import Counter
from typing import Any

import numpy as np
import PIL.Image
import torch
from numpy.random import Generator
from skimage.filters import gaussian
from torch import Tensor

from steglight.arrays import Array, Image
from steglight.coding.spreading import lambda_of, stir_of
from steglight.data.augment import turned_crop
from steglight.data.modules import ImageData
from steglight.data.sources import Source
from steglight.nets import context

POOL_STEPS = 150  # So many batches are made at once and shuffled together.
COLOUR_SHARE = 4  # One colour sample for this many grey ones.
PER_CROP = 2048
FAR = 1e6


class Contexts(ImageData):
    def __init__(self, source: Source, colour: bool, **options: Any) -> None:
        super().__init__(source.split("RGB", "RGB" if colour else "L"), **options)
        # A small folder, such as one of film scans, is a kind of its own and is drawn more often.
        folders = [name.rpartition("/")[0] for name in self.covers.train.names]
        sizes = Counter(folders)
        self._weights = np.array([sizes[folder] ** -0.6 for folder in folders])
        self._pool: tuple[tuple[int, int], list[Tensor]] | None = None

    def batch(self, epoch: int, step: int, share: slice) -> list[Tensor]:
        """Grey rows and colour rows, as `Predictor` takes them."""
        pool, at = divmod(step, POOL_STEPS)
        if self._pool is None or self._pool[0] != (epoch, pool):
            random = np.random.default_rng((self.seed, epoch, pool))
            steps = min(POOL_STEPS, self.steps - pool * POOL_STEPS)
            sizes = {False: self.batch_size, True: max(self.batch_size // COLOUR_SHARE, 64)}
            rows = [self._rows(steps, size, colour, random) for colour, size in sizes.items()]
            self._pool = (epoch, pool), rows
        return [rows[at, share] for rows in self._pool[1]]

    def _rows(self, steps: int, size: int, colour: bool, random: Generator) -> Tensor:
        parts: list[Array] = []
        missing = steps * size
        while missing > 0:
            image = self.covers.train[
                random.choice(len(self._weights), p=self._weights / self._weights.sum())
            ]
            # Fewer samples from each colour crop, so that a pool has as many crops of each kind.
            count = PER_CROP // 2 if colour else PER_CROP
            parts.append(_examples(*_altered(image, self.crop, colour, random), count, random))
            missing -= len(parts[-1])
        rows = torch.from_numpy(np.concatenate(parts))
        return rows[random.permutation(len(rows))[: steps * size]].view(steps, size, -1)


def _altered(image: Image, size: int, colour: bool, random: Generator) -> tuple[Array, float]:
    """A `(bands, size, size)` crop, and the gain by which it is deeper than 8 bits."""
    zoom = 2 ** random.uniform(-0.7, 0.7) if random.random() < 0.2 else 1
    crop = PIL.Image.fromarray(turned_crop(image, round(size / zoom), random))
    crop = crop.resize((size, size), PIL.Image.Resampling.LANCZOS)
    if random.random() < 0.07:
        file = io.BytesIO()
        crop.save(file, "JPEG", quality=int(random.integers(70, 98)))
        crop = PIL.Image.open(file)
    levels: Array = np.moveaxis(np.asarray(crop, np.float32), 2, 0)
    if colour:
        levels = levels[random.permutation(3)] if random.random() < 0.2 else levels
        if random.random() < 0.05:
            levels[0] = levels[0].T  # A band that says nothing about the others.
        levels = levels[:2] if random.random() < 0.05 else levels
    else:
        mix = np.eye(3)[random.integers(3)] if random.random() < 0.25 else [0.299, 0.587, 0.114]
        levels = np.tensordot(np.asarray(mix, np.float32), levels, 1)[None]
    if random.random() < 0.2:
        levels = levels * random.uniform(0.25, 1.1) + random.uniform(-10, 60)
    gain = 2 ** random.uniform(1, 7) if random.random() < 0.08 else 1
    if gain > 1 or random.random() < 0.3:
        levels = levels + _grain(levels.shape, random) * 2 ** random.uniform(-1.5, 1.8)
    return np.rint(levels.clip(0, 255) * gain), gain


def _grain(shape: tuple[int, ...], random: Generator) -> Array:
    noise = random.standard_normal(shape, np.float32)
    noise += noise.mean(axis=0) * (len(noise) > 1) * random.uniform(0, 2)
    for axis in (1, 2):
        noise += random.uniform(-0.25, 0.6) * np.roll(noise, 1, axis)
    grain: Array = noise / noise.std()
    return grain


def _stirred(levels: Array, changed: Array, price: int, random: Generator) -> Array:
    """A rough stand-in for embedding: residuals grow as they would under Gaussian tables."""
    smooth = sum(np.roll(levels, step, 1) for step in (-1, 1)) - 2 * levels
    residual = (2 * smooth - sum(np.roll(smooth, step, 2) for step in (-1, 1))) / -4.5
    residual += 0.3 * random.standard_normal(levels.shape, np.float32)
    variance = gaussian(residual**2, 1.5, channel_axis=0, truncate=2)
    growth = np.sqrt(0.25 + 1 / (2 * lambda_of(price) * variance)) - 0.5
    moves = np.floor(growth * residual + random.random(levels.shape, np.float32))
    stirred: Array = levels + changed * moves
    return stirred


def _examples(levels: Array, gain: float, count: int, random: Generator) -> Array:
    """Rows for some samples of one phase."""
    highest = round(255 * gain)
    bands, rows, columns = np.ogrid[tuple(map(slice, levels.shape))]
    phases = (rows + bands) % context.PERIOD * context.PERIOD + (columns + bands) % context.PERIOD
    phase = int(random.integers(context.PHASES))
    # Real images are larger than crops, so most crops leave their border out.
    inside = np.ones(levels.shape, bool)
    if random.random() < 0.8 and levels.shape[1] > 4 * context.REACH:
        inside[:, np.r_[-context.REACH : context.REACH]] = False
        inside[:, :, np.r_[-context.REACH : context.REACH]] = False
    samples = np.sort(random.permutation(np.flatnonzero(inside & (phases == phase)))[:count])
    values = levels.ravel()[samples]

    def describe(levels: Array) -> context.Contexts:
        image = np.ascontiguousarray(levels.clip(0, highest)[None], np.uint16)
        partners = context.partner_bands(len(levels))
        return context.describe(image, samples, partners, (0, highest), context.hints())

    found = describe(levels)
    grain = context.measure_grain(found, values)
    price = int(random.integers(8, 48) if random.random() < 0.35 else random.integers(44, 72))
    price -= round(16 * np.log2(gain))
    if phase and price < 56:
        found = describe(_stirred(levels, phases < phase, price, random))
    shared = context.hints(grain, stir_of(price), phase)
    found.inputs[:, context.HINTS : context.GREY_INPUTS] = shared
    # The coder folds the tails into the lowest and the highest level.
    lower = np.where(values == 0, -FAR, values - 0.5) - found.base / 4
    upper = np.where(values == highest, FAR, values + 0.5) - found.base / 4
    extras = np.stack([found.activity, found.log_activity, lower, upper], axis=1, dtype=np.float32)
    return np.concatenate([found.inputs, extras], axis=1)
