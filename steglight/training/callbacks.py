"""What a run writes while it goes: curves, checkpoints, pictures and stegos."""

import pickle
import re
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import PIL.Image
import torch
import wandb
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, TQDMProgressBar
from pytorch_lightning.loggers import WandbLogger
from pytorch_lightning.plugins import TorchCheckpointIO

from steglight.atomic import replacing
from steglight.errors import BadData, BadSetting
from steglight.evaluation.results import Run, write_pictures
from steglight.tasks import Case, Task, Trip

CHECKPOINT = "last.ckpt"
BEST_CHECKPOINT = "best.ckpt"
STEGOS = "stegos"
PICTURED_IMAGES = 4


def direction(figure: str, task: Task) -> str:
    """`max` or `min`: which way a logged figure, such as `val/psnr`, is better."""
    directions = {f"val/{metric.name}": metric.direction for metric in task.declared.values()}
    known = {name: way for name, way in directions.items() if way} | {"val/loss": "min"}
    if figure not in known and not re.fullmatch(r"(train|val)/\w*loss", str(figure)):
        raise BadSetting(f"{figure} has no better direction; take one of {', '.join(known)}")
    return known.get(figure, "min")


class Recorder(Checkpoint):
    """Keeps the curves, and saves a checkpoint after each epoch.

    The epoch with the `best` value of that figure is saved as well. As a `Checkpoint`, it is called
    after the other callbacks, so it saves what they have decided, such as to stop.
    """

    def __init__(self, folder: Path, task: Task, best: str | None = None) -> None:
        self.folder = folder
        self.best = best
        self.sign = -1 if best is not None and direction(best, task) == "min" else 1
        self.history: list[dict[str, float]] = []
        self.steps: list[dict[str, float]] = []
        self.stopped = False

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "steps": self.steps, "stopped": self.stopped}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]
        # A checkpoint from 0.1.0 has the history alone.
        self.steps, self.stopped = state_dict.get("steps", []), state_dict.get("stopped", False)

    def best_epoch(self) -> int | None:
        """The first of the trained epochs with the best figure."""
        if self.best is None:
            return None
        merits = {
            int(row["epoch"]): self.sign * row[self.best]
            for row in self.history
            if row["epoch"] and self.best in row
        }
        return max(merits, key=merits.__getitem__, default=None)

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        trainer.should_stop = self.stopped  # Lightning would train on after an early stop.

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        self._keep_step(trainer, pl_module)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if pl_module.epoch == 0:
            self.history = [{"epoch": 0} | pl_module.figures]

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._keep_step(trainer, pl_module)
        self.history.append({"epoch": pl_module.epoch} | pl_module.figures)
        self.stopped = trainer.should_stop and pl_module.epoch >= (trainer.min_epochs or 0)
        self._check_monitors(trainer, pl_module.task)
        if self.best_epoch() == pl_module.epoch:
            trainer.save_checkpoint(self.folder / BEST_CHECKPOINT, weights_only=True)
        trainer.save_checkpoint(self.folder / CHECKPOINT, weights_only=False)

    def _keep_step(self, trainer: Trainer, module: Any) -> None:
        """Takes what the module logged for the batch before, if it did."""
        if "step/lr" in module.figures:
            names = [name for name in module.figures if name.startswith("step/")]
            done = trainer.fit_loop.epoch_loop.batch_progress.total.completed
            row = {name: module.figures.pop(name) for name in names}
            self.steps.append({"step": done, "epoch": module.epoch} | row)

    def _check_monitors(self, trainer: Any, task: Task) -> None:
        """Refuses a mistyped name. A declared metric may be missing while no image has room."""
        known = {*trainer.callback_metrics, *(name for row in self.history for name in row)}
        declared = {f"val/{name}" for name in task.declared}
        stoppers = trainer.early_stopping_callbacks
        for figure in filter(None, [self.best, *(stopper.monitor for stopper in stoppers)]):
            if figure not in known | declared:
                raise BadSetting(f"{figure} is not logged; these are: {', '.join(sorted(known))}")


class Writer(Callback):
    """Every rank writes the files of its own cases, into the first rank's `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        # Ranks that torchrun or srun starts do not know which folder the first one chose.
        self.folder = Path(trainer.strategy.broadcast(str(self.folder)))


class Pictures(Writer):
    """Writes those of the first validation case and the first test cases, and shows them to W&B."""

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Case, batch_idx: int, *_: Any
    ) -> None:
        if batch.index == 0 and not is_repeat(trainer, batch, batch_idx):
            write_pictures(self.folder, f"val-{pl_module.epoch:04}", outputs.pictures)

    def on_test_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Case, batch_idx: int, *_: Any
    ) -> None:
        if batch.index < PICTURED_IMAGES and not is_repeat(trainer, batch, batch_idx):
            write_pictures(self.folder, f"test-{batch.index:04}", outputs.pictures)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._show(trainer, pl_module, "val", {pl_module.epoch: 0})

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        shown = range(min(PICTURED_IMAGES, len(pl_module.rows)))
        self._show(trainer, pl_module, "test", {index: index for index in shown})

    def _show(self, trainer: Trainer, module: Any, stage: str, cases: dict[int, int]) -> None:
        """`cases` maps the number of each row of pictures to the case that it shows."""
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger) and trainer.is_global_zero:
                written, images = Run({}, self.folder).pictures(stage), defaultdict(list)
                for number, index in cases.items():
                    for name, path in written.get(number, {}).items():
                        image = wandb.Image(path, caption=module.rows["image"][index])
                        images[f"{stage}/pictures/{name}"].append(image)
                logger.experiment.log({"epoch": module.epoch, **images})


class Stegos(Writer):
    """Writes every test stego whole, named by its row in per_image.csv and by its images."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / STEGOS)

    def on_test_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Case, batch_idx: int, *_: Any
    ) -> None:
        trip: Trip = outputs
        if trip.stego is None or is_repeat(trainer, batch, batch_idx):
            return
        self.folder.mkdir(exist_ok=True)
        name = re.sub(r"[^\w-]+", "_", batch.name)[-60:]
        with replacing(self.folder / f"{batch.index:05}-{name}{pl_module.task.suffix}") as draft:
            if isinstance(trip.stego, bytes):
                draft.write_bytes(trip.stego)
            else:
                PIL.Image.fromarray(trip.stego).save(draft, "PNG")


def is_repeat(trainer: Trainer, case: Case, batch_idx: int) -> bool:
    """Ranks take equal numbers of cases, so the last ones may be another rank's again."""
    return batch_idx * trainer.world_size + trainer.global_rank != case.index


class ProgressBar(TQDMProgressBar):
    def get_metrics(self, trainer: Trainer, pl_module: Any) -> dict[str, Any]:
        """Without the logger's version."""
        return dict(trainer.progress_bar_metrics)


class SafeCheckpoints(TorchCheckpointIO):
    """Written whole or not at all, checked when read, and never unpickled freely."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            torch.save(checkpoint, file)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            # torch writes the archive's checksums, but never reads them.
            with zipfile.ZipFile(path) as archive:
                if archive.testzip() is not None:
                    raise BadData(f"{path} is damaged: its checksum fails")
            checkpoint: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
            checkpoint["state_dict"].keys()
        except (pickle.UnpicklingError, zipfile.BadZipFile, RuntimeError, EOFError, OSError,
                LookupError, TypeError, ValueError, AttributeError) as error:  # fmt: skip
            raise BadData(
                f"{path} is damaged, or holds more than tensors and plain values"
            ) from error
        return checkpoint
