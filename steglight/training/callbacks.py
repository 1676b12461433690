"""What a run writes while it goes: curves, pictures and checkpoints."""

import pickle
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import wandb
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import TQDMProgressBar
from pytorch_lightning.loggers import WandbLogger
from pytorch_lightning.plugins import TorchCheckpointIO

from steglight.atomic import replacing
from steglight.errors import BadData
from steglight.evaluation.metrics import means
from steglight.evaluation.results import write_pictures

CHECKPOINT = "last.ckpt"
PICTURED_IMAGES = 4


class Recorder(Callback):
    """Keeps one row of figures for each epoch, and sends it to W&B with the pictures."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history: list[dict[str, float]] = []
        self.losses: dict[str, list[torch.Tensor]] = defaultdict(list)

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        for name, value in outputs.items():
            self.losses[name].append(value)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        epoch = trainer.current_epoch + 1
        row = {"epoch": epoch, "train/lr": trainer.optimizers[0].param_groups[0]["lr"]}
        for name, values in self.losses.items():
            row[f"train/{name}"] = trainer.strategy.reduce(torch.stack(values).mean()).item()
        self.losses.clear()
        row |= {f"val/{name}": value for name, value in means(pl_module.rows).items()}
        self.history.append(row)
        self._publish(trainer, row, "val", {epoch: 0} if len(pl_module.rows) else {})
        trainer.save_checkpoint(self.folder / CHECKPOINT, weights_only=False)

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        row = {f"test/{name}": value for name, value in means(pl_module.rows).items()}
        shown = range(min(PICTURED_IMAGES, len(pl_module.rows)))
        self._publish(trainer, row, "test", {index: index for index in shown})

    def _publish(
        self, trainer: Any, row: dict[str, float], stage: str, cases: dict[int, int]
    ) -> None:
        """`cases` maps the number of each row of pictures to the case that it shows."""
        if not trainer.is_global_zero:
            return
        images = defaultdict(list)
        for number, index in cases.items():
            case = trainer.datamodule.case("validation" if stage == "val" else stage, index)
            pictures = trainer.lightning_module.evaluate(case, validating=True).pictures
            for name, path in write_pictures(self.folder, f"{stage}-{number:04}", pictures).items():
                images[f"{stage}/pictures/{name}"].append((path, case.name))
        if isinstance(trainer.logger, WandbLogger):
            shown = {
                key: [wandb.Image(path, caption=name) for path, name in found]
                for key, found in images.items()
            }
            trainer.logger.experiment.log(row | shown)


class ProgressBar(TQDMProgressBar):
    """Shows the last validation's main figures."""

    figures: Mapping[str, float] = {}

    def get_metrics(self, trainer: Trainer, pl_module: Any) -> dict[str, Any]:
        self.figures = figures = means(pl_module.rows) or self.figures
        return {name: figures[name] for name in pl_module.task.headline if name in figures}


class SafeCheckpoints(TorchCheckpointIO):
    """Written whole or not at all, and never unpickled freely."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            torch.save(checkpoint, file)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            checkpoint: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
            raise BadData(
                f"{path} is damaged, or holds more than tensors and plain values"
            ) from error
        return checkpoint
