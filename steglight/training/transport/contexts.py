"""Training data for the transport predictor: samples of altered crops, with their contexts."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from steglight.arrays import Array
from steglight.data.modules import ImageData
from steglight.data.sources import Source
from steglight.jit import compiled
from steglight.methods.transport import context
from steglight.methods.transport.spreading import disturbance_of
from steglight.settings import check_range
from steglight.training.transport.alterations import altered, disturbed, stretched

POOL_STEPS = 150  # So many batches are made at once and shuffled together.
COLOUR_SHARE = 4  # One colour sample for this many grey ones.
PER_CROP = 2000
EXTRAS = 4
MOST_THREADS = 4
FAR = 1e6
# Rows, and those of them that each step takes.
Pool = tuple[Tensor, Tensor]


class Contexts(ImageData):
    """The share `sensors` of the crops stand for instruments' images, and `combs` skip levels."""

    def __init__(
        self,
        source: Source,
        colour: bool = False,
        sensors: float = 0,
        combs: float = 0,
        **options: Any,
    ) -> None:
        check_range(0, 1, sensors=sensors, combs=combs)
        super().__init__(source.split("RGB", "RGB" if colour else "L"), **options)
        self.sensors, self.combs = sensors, combs
        self._weights = _weights(self.covers.train.names)
        self._pool: tuple[tuple[int, int], list[Pool]] | None = None

    def batch(self, epoch: int, step: int, share: slice) -> list[Tensor]:
        """Grey rows and colour rows, as `Predictor` takes them."""
        pool, at = divmod(step, POOL_STEPS)
        if self._pool is None or self._pool[0] != (epoch, pool):
            steps = min(POOL_STEPS, self.steps - pool * POOL_STEPS)
            sizes = {False: self.batch_size, True: max(self.batch_size // COLOUR_SHARE, 64)}
            key = self.seed, epoch, pool
            self._pool = None  # So that the old one's memory serves the new.
            made = [self._rows(steps, size, colour, key) for colour, size in sizes.items()]
            self._pool = (epoch, pool), made
        return [rows.index_select(0, order[at, share]) for rows, order in self._pool[1]]

    def held_out(self) -> Self:
        held = self._on_validation_images()
        held._weights, held._pool = _weights(held.covers.train.names), None
        return held

    def _rows(self, steps: int, size: int, colour: bool, key: tuple[int, ...]) -> Pool:
        """Each crop has a generator of its own, so the rows do not depend on the threads."""
        random = np.random.default_rng((*key, colour))
        # Fewer samples from each colour crop, so that a pool has as many crops of each kind.
        in_a_phase = max(1, (self.crop - 2 * context.REACH) // context.PERIOD) ** 2
        per_crop = min(PER_CROP // 2 if colour else PER_CROP, in_a_phase)
        crops = -(-steps * size // per_crop)
        width = context.COLOUR_INPUTS if colour else context.GREY_INPUTS
        rows = np.empty((crops, per_crop, width + context.WIDE_INPUTS + EXTRAS), np.float32)

        def fill(rows: Array, index: int, random: Generator) -> None:
            levels, gain = altered(
                self.covers.train[index], self.crop, colour, random, self.sensors
            )
            if self.combs and random.random() < self.combs:
                levels = stretched(levels, round(255 * gain), random)
            _write_examples(rows, levels, gain, random)

        images = random.choice(len(self._weights), crops, p=self._weights / self._weights.sum())
        with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_THREADS)) as threads:
            list(threads.map(fill, rows, images, random.spawn(crops)))
        order = random.permutation(crops * per_crop)[: steps * size].reshape(steps, size)
        return torch.from_numpy(rows).flatten(0, 1), torch.from_numpy(order)


def _weights(names: list[str]) -> Array:
    """A small folder, such as one of film scans, is a kind of its own and is drawn more often."""
    folders = [name.rpartition("/")[0] for name in names]
    sizes = Counter(folders)
    return np.array([sizes[folder] ** -0.6 for folder in folders])


@cache
def _lattice(shape: tuple[int, ...], margin: int) -> tuple[Array, list[Array]]:
    """Each sample's phase, and each phase's samples within the margin."""
    bands, rows, columns = np.ogrid[tuple(map(slice, shape))]
    phases = (rows + bands) % context.PERIOD * context.PERIOD + (columns + bands) % context.PERIOD
    inside = np.zeros(shape, bool)
    inside[:, margin : shape[1] - margin, margin : shape[2] - margin] = True
    return phases, [np.flatnonzero(inside & (phases == phase)) for phase in range(context.PHASES)]


def _write_examples(rows: Array, levels: Array, gain: float, random: Generator) -> None:
    """Fill `rows` from samples of one phase."""
    highest = round(255 * gain)
    # Real images are larger than crops, so most crops leave their border out.
    inner = random.random() < 0.8 and levels.shape[1] > 4 * context.REACH
    phases, members = _lattice(levels.shape, context.REACH * inner)
    phase = int(random.integers(context.PHASES))
    samples = random.choice(members[phase], len(rows), replace=False, shuffle=False)
    values = levels.ravel()[samples]

    def describe(levels: Array) -> context.Contexts:
        image = np.ascontiguousarray(levels.clip(0, highest)[None], np.uint16)
        partners = context.partner_bands(len(levels))
        return context.describe(image, samples, partners, (0, highest), context.hints(), wide=True)

    found = describe(levels)
    grain = context.measure_grain(found, values)
    price = int(random.integers(8, 48) if random.random() < 0.35 else random.integers(44, 72))
    price -= round(16 * np.log2(gain))
    if phase and price < 56:
        found = describe(disturbed(levels, phases < phase, price, random))
    _fill(rows, *found, values, context.hints(grain, disturbance_of(price), phase), highest)


@compiled
def _fill(
    rows: Array,
    inputs: Array,
    base: Array,
    activity: Array,
    log_activity: Array,
    values: Array,
    hints: Array,
    highest: int,
) -> None:
    for n, row in enumerate(rows):
        for i in range(inputs.shape[1]):
            row[i] = inputs[n, i]
        for i in range(len(hints)):
            row[context.HINTS + i] = hints[i]
        row[-4], row[-3] = activity[n], log_activity[n]
        # The coder folds the tails into the lowest and the highest level.
        row[-2] = (-FAR if values[n] == 0 else values[n] - 0.5) - base[n] / 4
        row[-1] = (FAR if values[n] == highest else values[n] + 0.5) - base[n] / 4
