"""A detector that is a network: its data module, its LightningModule, and its training."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule, LightningModule
from pytorch_lightning.callbacks import ModelCheckpoint
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR

from steglight.arrays import Array
from steglight.data import augment
from steglight.data.cache import ImageSet
from steglight.data.modules import Lazy, check_shared, dealt
from steglight.errors import TrainingDiverged
from steglight.evaluation.detection import centred, errors
from steglight.evaluation.rows import PerImage
from steglight.settings import check_range
from steglight.steganalysis.detector import SMALLEST_SIDE, Bench, Detector, Round
from steglight.steganalysis.pairs import Pair
from steglight.training.base import MakeOptimizer
from steglight.training.tuning import keep_freed_memory

# A larger image is scored in parts, which bounds the memory.
LARGEST_SIDE = 512
# The learning rate rises over the first of these shares of the steps, and falls over the last.
WARMUP, DECAY = 0.01, 0.7
CLIP_NORM = 1


class Learned(Detector):
    """`network(bands=)` makes a module from images, in levels, to one logit each.

    An epoch is `steps` batches, each of `batch_size` pairs of crops, shared by all devices.
    """

    def __init__(
        self,
        network: Callable[..., nn.Module],
        optimizer: MakeOptimizer,
        epochs: int,
        steps: int,
        batch_size: int,
        crop: int,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        check_range(1, math.inf, epochs=epochs, steps=steps, batch_size=batch_size)
        check_range(SMALLEST_SIDE, math.inf, crop=crop)
        optimizer(network(bands=1).parameters())  # A wrong setting shows now, not after the method.
        self.network = network
        self.optimizer = optimizer
        self.epochs = epochs
        self.steps = steps
        self.batch_size = batch_size
        self.crop = crop

    def check(self, covers: ImageSet, processes: int) -> None:
        super().check(covers, processes)
        check_shared(self.batch_size, processes)

    def scores(self, round: Round, bench: Bench) -> Array:
        keep_freed_memory()
        torch.manual_seed(self.seed)
        network = self.network(bands=round.train[0].images().shape[3])
        module = DetectorModule(network, self.optimizer, round.number, self.seed)
        data = PairData(round, self.steps, self.batch_size, self.crop, self.seed)
        checkpoint = bench.folder / f"round{round.number}.ckpt"
        saver = ModelCheckpoint(
            bench.folder,
            checkpoint.stem,
            save_on_train_epoch_end=True,
            enable_version_counter=False,
        )
        trainer = bench.trainer(self.epochs, [saver])
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint if checkpoint.exists() else None)
        trainer.test(module, datamodule=data, verbose=False)
        bench.history.extend(module.history)
        return module.scores


class PairData(LightningDataModule):
    """A batch is (pairs, 2, bands, crop, crop) uint8, and follows from the seed, epoch and step.

    A cover and its stego get the same crop, so that the loss sees the embedding and nothing else.
    """

    def __init__(self, round: Round, steps: int, batch_size: int, crop: int, seed: int = 0) -> None:
        super().__init__()
        self.round = round
        self.steps = steps
        self.batch_size = batch_size
        self.crop = crop
        self.seed = seed

    def batch(self, epoch: int, step: int, share: slice) -> Tensor:
        crops = []
        for place in range(self.batch_size)[share]:
            random = np.random.default_rng((self.seed, epoch, step, place))
            images = self.round.train[random.integers(len(self.round.train))].images()
            crops.append(augment.turned_crop(np.moveaxis(images, 0, 2), self.crop, random))
        return torch.from_numpy(np.stack(crops)).permute(0, 3, 4, 1, 2)

    def train_dataloader(self) -> Lazy:
        trainer = self.trainer
        assert trainer is not None
        share = slice(trainer.global_rank, None, trainer.world_size)
        return Lazy(lambda step: self.batch(trainer.current_epoch, step, share), range(self.steps))

    def val_dataloader(self) -> Lazy:
        return self._whole(self.round.validation)

    def test_dataloader(self) -> Lazy:
        return self._whole(self.round.validation + self.round.test)

    def _whole(self, pairs: Sequence[Pair]) -> Lazy:
        def numbered(index: int) -> tuple[int, Tensor]:
            return index, torch.from_numpy(pairs[index].images().copy()).movedim(3, 1)

        assert self.trainer is not None
        return dealt(numbered, len(pairs), self.trainer)


class DetectorModule(LightningModule):
    """Logs `train_loss`, `val_loss` and `val_p_e` for each epoch, under `detector_ROUND/`."""

    def __init__(
        self, network: nn.Module, optimizer: MakeOptimizer, round: int = 1, seed: int = 0
    ) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.make_optimizer = optimizer
        self.round = round
        self.seed = seed
        self.per_pair = PerImage()
        self.scores = np.empty((0, 2))  # Of the latest validation or test.
        self.history: list[dict[str, float]] = []
        self._losses: list[Tensor] = []

    def forward(self, images: Tensor) -> Tensor:
        """(N, bands, height, width) uint8 to (N,) logits."""
        logits: Tensor = self.network(images.float().contiguous(memory_format=torch.channels_last))
        return logits.reshape(len(images))

    def score(self, image: Tensor) -> float:
        """By itself, since a place in a batch can change the rounding, and so betray the label."""
        rows, columns = (math.ceil(side / LARGEST_SIDE) for side in image.shape[1:])
        strips = image.tensor_split(rows, 1)
        parts = [part for strip in strips for part in strip.tensor_split(columns, 2)]
        return torch.cat([self(part[None]) for part in parts]).mean().item()

    def training_step(self, batch: Tensor) -> Tensor:
        loss = _loss(self(batch.flatten(0, 1)).reshape(-1, 2))
        self._losses.append(loss.detach())
        return loss

    def configure_optimizers(self) -> Any:
        optimizer = self.make_optimizer(self.network.parameters())
        steps = self.trainer.estimated_stepping_batches

        def rate(step: int) -> float:
            progress = (step + 0.5) / steps
            return max(0, min(1, progress / WARMUP, (1 - progress) / DECAY))

        return [optimizer], [{"scheduler": LambdaLR(optimizer, rate), "interval": "step"}]

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), CLIP_NORM)

    def on_train_epoch_start(self) -> None:
        # Dropout then differs between ranks, and is the same after a resume.
        key = self.seed, self.current_epoch, self.global_rank
        torch.manual_seed(np.random.SeedSequence(key).generate_state(1)[0])

    def test_step(self, batch: tuple[int, Tensor]) -> None:
        index, (cover, stego) = batch
        self.per_pair.update(index, "", {"cover": self.score(cover), "stego": self.score(stego)})

    def on_test_epoch_end(self) -> None:
        self.scores = self.per_pair.compute()[["cover", "stego"]].to_numpy(copy=True)
        self.per_pair.reset()
        if not np.isfinite(self.scores).all():
            raise TrainingDiverged(
                "the detector's scores are no longer finite; try a lower detector.optimizer.lr"
            )

    def validation_step(self, batch: tuple[int, Tensor]) -> None:
        self.test_step(batch)

    def on_validation_epoch_end(self) -> None:
        self.on_test_epoch_end()
        figures = {
            "train_loss": self.trainer.strategy.reduce(torch.stack(self._losses).mean()).item(),
            "val_loss": _loss(torch.from_numpy(self.scores)).item(),
            "val_p_e": float(np.mean(errors(centred(self.scores, self.scores)))),
        }
        self._losses.clear()
        self.history.append({"round": self.round, "epoch": self.current_epoch + 1} | figures)
        self.log("epoch", self.current_epoch + 1.0)
        named = {f"detector_{self.round}/{name}": value for name, value in figures.items()}
        self.log_dict(named, prog_bar=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]


def _loss(logits: Tensor) -> Tensor:
    """The cross-entropy of (pairs, 2) logits, whose second column is the stegos'."""
    return (functional.softplus(logits[:, 0]) + functional.softplus(-logits[:, 1])).mean() / 2
