"""LightningDataModules.

A training batch is a function of the seed, the epoch and the step, and each rank takes its share
of it. So a run sees the same batches on any number of devices, and after a resume.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch import Tensor

from steglight.data import augment
from steglight.data.cache import ImageSet
from steglight.data.sources import Source, Split, overlap, refuse_overlap
from steglight.errors import BadData, BadSetting
from steglight.settings import check_range, check_switch, keep_plain
from steglight.tasks import Case

VALIDATION_BATCHES = 8
FEW_IMAGES = 100


@dataclass
class Lazy:
    """A sized loader whose items are made when asked for, or `ahead` items before that.

    A thread makes them early, not a process: its errors reach the caller, and it needs no fork,
    socket or shared memory. NumPy frees the interpreter while it cuts the crops.
    """

    make: Callable[[int], Any]
    indices: Any
    ahead: int = 0

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Any]:
        # A generator, so that nothing is made before its epoch has begun.
        if not self.ahead:
            yield from map(self.make, self.indices)
            return
        with ThreadPoolExecutor(1) as worker:
            waiting: deque[Future[Any]] = deque()
            for index in self.indices:
                waiting.append(worker.submit(self.make, index))
                if len(waiting) > self.ahead:
                    yield waiting.popleft().result()
            yield from (item.result() for item in waiting)


def dealt(make: Callable[[int], Any], count: int, trainer: Trainer) -> Lazy:
    """Ranks must take equal numbers of steps, so some repeat an item. `PerImage` drops those."""
    ranks = trainer.world_size
    padded = range(trainer.global_rank, math.ceil(count / ranks) * ranks, ranks)
    return Lazy(lambda index: make(index % count), padded)


def check_shared(batch_size: int, devices: int) -> None:
    if batch_size % devices:
        raise BadSetting(
            f"the batch size, {batch_size}, is shared by all devices, "
            f"and {devices} do not divide it"
        )


class ImageData(LightningDataModule, ABC):
    """Batches of random crops, and whole images for the round trips.

    `steps` is the length of an epoch; by default it is one pass over the training images. `turns`
    flips and rotates the crops. `jitter` changes the tones of all but the share `unjittered`, and
    with `few` only if there are under 100 images. `grain` is the strongest noise that is added, in
    levels. `finish` gives the last `steps` of its `epoch`, counted from 1, a `crop` and a
    `batch_size` of their own.
    """

    def __init__(
        self,
        covers: Split,
        seed: int = 0,
        batch_size: int = 1,
        steps: int | None = None,
        crop: int = 1,
        jitter: bool | str = False,
        turns: bool = True,
        grain: float = 0,
        unjittered: float = 0,
        finish: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        check_range(
            1, math.inf, batch_size=batch_size, crop=crop, steps=1 if steps is None else steps
        )
        check_range(0, math.inf, grain=grain)
        jitter = len(covers.train) < FEW_IMAGES if jitter == "few" else jitter
        check_switch(jitter=jitter, turns=turns)
        self.save_hyperparameters(ignore=["covers", "source", "secrets"], logger=False)
        keep_plain(self.hparams)
        self.covers = covers
        self.splits = {"covers": covers}
        self.seed = seed
        self.batch_size = batch_size
        self.steps = steps or math.ceil(len(covers.train) / batch_size)
        self.crop = crop
        self.jitter = jitter
        self.turns = turns
        self.grain = grain
        self.unjittered = unjittered
        self.finish = dict(finish or {})
        self.ahead = 0

    @abstractmethod
    def batch(self, epoch: int, step: int, share: slice) -> Any:
        """The part `share` of one global batch."""

    def case(self, stage: str, index: int) -> Case:
        """`stage` is `validation` or `test`."""
        images = getattr(self.covers, stage)
        return Case(index, images.entries[index].name, images[index])

    def count(self, stage: str) -> int:
        return len(getattr(self.covers, stage))

    def check_trainable(self, devices: int) -> None:
        for role, split in self.splits.items():
            if not len(split.train):
                key = "data" if role == "covers" else role
                raise BadData(
                    f"there are no {role} to train on, once test and validation images are set "
                    f"aside: give more in {key}.train=DIR, or test a model with ckpt=RUN_DIR"
                )
        for size in (self.batch_size, self.finish.get("batch_size", 0)):
            check_shared(size, devices)

    def describe(self) -> dict[str, dict[str, int | str]]:
        return {role: split.describe() for role, split in self.splits.items()}

    def held_out(self) -> Self | None:
        """A copy that cuts its batches from the validation images. With None, there is no loss."""
        return None

    def _on_validation_images(self) -> Self:
        held = copy.copy(self)
        held.splits = {role: replace(s, train=s.for_loss) for role, s in self.splits.items()}
        vars(held).update(held.splits)
        held.steps, held.finish = min(self.steps, VALIDATION_BATCHES), {}
        held.jitter, held.grain = False, 0
        return held

    @cached_property
    def validation_batches(self) -> list[Any]:
        """The same in every epoch, for the validation loss."""
        held = self.held_out()
        if held is None or not all(len(split.train) for split in held.splits.values()):
            return []
        return [held.batch(0, step, slice(None)) for step in range(held.steps)]

    def train_dataloader(self) -> Lazy:
        trainer = self.trainer
        assert trainer is not None
        share = slice(trainer.global_rank, None, trainer.world_size)
        steps = range(self.steps)
        return Lazy(lambda step: self.batch(trainer.current_epoch, step, share), steps, self.ahead)

    def val_dataloader(self) -> Lazy:
        return self._cases("validation")

    def test_dataloader(self) -> Lazy:
        return self._cases("test")

    def _cases(self, stage: str) -> Lazy:
        assert self.trainer is not None
        return dealt(lambda index: self.case(stage, index), self.count(stage), self.trainer)

    def crops(self, images: ImageSet, stream: int, epoch: int, step: int, share: slice) -> Tensor:
        """`(N, bands, crop, crop)` uint8. Each `stream` takes its images in its own order."""
        left = self.steps - step if self.finish.get("epoch") == epoch + 1 else math.inf
        own = self.finish if left <= self.finish.get("steps", 0) else {}
        size, side = own.get("batch_size", self.batch_size), own.get("crop", self.crop)
        crops = []
        orders = {}
        for place in range(step * size, (step + 1) * size)[share]:
            lap, at = divmod(place, len(images))
            if lap not in orders:
                key = (self.seed, stream, epoch, lap, 0)
                orders[lap] = np.random.default_rng(key).permutation(len(images))
            random = np.random.default_rng((self.seed, stream, epoch, place, 1))
            crop = augment.turned_crop(images[orders[lap][at]], side, random, self.turns)
            # Jitter hides that real flat areas are mostly pure white or black, so some go without.
            if self.jitter and not (self.unjittered and random.random() < self.unjittered):
                crop = augment.jittered(crop, random)
            crops.append(augment.grainy(crop, self.grain, random) if self.grain else crop)
        # Left alone, the batch would follow its crops' strides, and other strides compile again.
        batch = np.empty((len(crops), *crops[0].shape), np.uint8)
        return torch.from_numpy(np.stack(crops, out=batch)).movedim(3, 1)


class Covers(ImageData):
    """Single images, for reversible methods. A batch is `(N, 1 or 3, crop, crop)` uint8."""

    def __init__(self, source: Source, colour: bool = False, **options: Any) -> None:
        mode = "RGB" if colour else "L"
        super().__init__(source.split(mode, mode), **options)

    def batch(self, epoch: int, step: int, share: slice) -> Tensor:
        return self.crops(self.covers.train, 0, epoch, step, share)

    def held_out(self) -> Self:
        return self._on_validation_images()

    def examples(self, pixels: int, side: int) -> Tensor:
        """A fixed batch of training crops of that `side`, with about so many `pixels` in all."""
        random, images = np.random.default_rng(self.seed), self.covers.train
        chosen = np.resize(random.permutation(len(images)), max(1, pixels // side**2))
        crops = [augment.turned_crop(images[int(index)], side, random) for index in chosen]
        return torch.from_numpy(np.stack(crops)).movedim(3, 1)


class Pairs(ImageData):
    """Covers and secrets, paired afresh each epoch. A batch is two `(N, 3, crop, crop)` uint8."""

    def __init__(self, source: Source, secrets: Source | None = None, **options: Any) -> None:
        super().__init__(source.split("RGB", "RGB"), **options)
        self.secrets = self.covers if secrets is None else secrets.split("RGB", "RGB")
        self.splits["secrets"] = self.secrets
        for seen, unseen in ((self.covers, self.secrets), (self.secrets, self.covers)):
            refuse_overlap(overlap(seen.train, unseen.test))
            refuse_overlap(overlap(seen.validation, unseen.test))

    def batch(self, epoch: int, step: int, share: slice) -> tuple[Tensor, Tensor]:
        return (
            self.crops(self.covers.train, 0, epoch, step, share),
            self.crops(self.secrets.train, 1, epoch, step, share),
        )

    def held_out(self) -> Self:
        return self._on_validation_images()

    def count(self, stage: str) -> int:
        """Every cover and every secret is used; the shorter list goes round again."""
        return max(len(getattr(split, stage)) for split in self.splits.values())

    def case(self, stage: str, index: int) -> Case:
        """Cover i hides secret i + 1, so that one source never pairs an image with itself."""
        covers, secrets = getattr(self.covers, stage), getattr(self.secrets, stage)
        first, second = index % len(covers), (index + 1) % len(secrets)
        cover, secret = covers[first], secrets[second]
        if covers.entries[first].digest == secrets.entries[second].digest:
            secret = secret[::-1, ::-1].copy()
        name = f"{covers.entries[first].name} + {secrets.entries[second].name}"
        return Case(index, name, cover, augment.resized_like(secret, cover))
