"""Trains the predictor of a JPEG's coefficients."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from steglight.data.modules import ImageData
from steglight.data.sources import Source
from steglight.methods.transport.jpeg import JpegTransport, context
from steglight.tasks.jpeg import JpegTask
from steglight.training.base import Learner
from steglight.training.transport.contexts import EXTRAS, POOL_STEPS
from steglight.training.transport.jpeg_examples import write_examples

ROWS_PER_BLOCK = 7


class JpegContexts(ImageData):
    """A batch is rows as `JpegPredictor` takes them, from crops of many qualities."""

    def __init__(self, source: Source, colour: bool = False, **options: Any) -> None:
        super().__init__(source.split("RGB", "RGB" if colour else "L"), **options)
        self._pool: tuple[tuple[int, int], Tensor, Tensor] | None = None

    def batch(self, epoch: int, step: int, share: slice) -> Tensor:
        pool, at = divmod(step, POOL_STEPS)
        if self._pool is None or self._pool[0] != (epoch, pool):
            self._pool = None  # So that the old one's memory serves the new.
            steps = min(POOL_STEPS, self.steps - pool * POOL_STEPS)
            self._pool = (epoch, pool), *self._rows(steps, (self.seed, epoch, pool))
        _, rows, order = self._pool
        return rows.index_select(0, order[at, share])

    def held_out(self) -> Self:
        held = self._on_validation_images()
        held._pool = None
        return held

    def _rows(self, steps: int, key: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """Rows, and those of them that each step takes."""
        random, images = np.random.default_rng(key), self.covers.train
        side = max(self.crop // 8, 1)
        per_crop, wanted = ROWS_PER_BLOCK * side**2, steps * self.batch_size
        rows = np.empty((-(-wanted // per_crop), per_crop, context.INPUTS + EXTRAS), np.float32)
        for own in rows:
            write_examples(own, images[int(random.integers(len(images)))], 8 * side, random)
        order = random.permutation(len(rows) * per_crop)[:wanted].reshape(steps, -1)
        return torch.from_numpy(rows).flatten(0, 1), torch.from_numpy(order)


class JpegLearner(Learner):
    """Minimises the bits that a coefficient costs."""

    def defaults(self, network: Any) -> dict[str, Any]:
        return {"make_method": JpegTransport, "task": JpegTask()}

    def losses(self, batch: Tensor) -> dict[str, Tensor]:
        return {"loss": self.network(batch).mean()}
