"""A run's test covers with their stegos, kept on disk so that every rank can read them all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import Trainer

from steglight.arrays import Array
from steglight.tasks import Case, Task, Trip
from steglight.training.callbacks import Writer, is_repeat


@dataclass(frozen=True)
class Pair:
    """`source` names the picture that the cover is, or was cut from."""

    file: Path
    name: str
    source: str
    swapped: bool = False

    def images(self) -> Array:
        """The cover and the stego: (2, height, width, bands) uint8."""
        both: Array = np.load(self.file, mmap_mode="r")
        return both[::-1] if self.swapped else both


class PairWriter(Writer):
    """Keeps the very stegos that the test scored. For a task on files, both are as decoded."""

    def file(self, index: int) -> Path:
        return self.folder / f"{index}.npy"

    def on_test_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Case, batch_idx: int, *_: Any
    ) -> None:
        task: Task = pl_module.task
        trip: Trip = outputs
        if trip.stego is None or is_repeat(trainer, batch, batch_idx):
            return
        both = [np.atleast_3d(task.pixels(each)) for each in (task.saved(batch.cover), trip.stego)]
        self.folder.mkdir(parents=True, exist_ok=True)
        np.save(self.file(batch.index), np.stack(both))
