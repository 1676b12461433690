"""Seconds for a training step: as it runs, in its plain form, and in a bare loop.

Each uses a GPU if there is one. The first steps compile and warm up, and are left out.
"""

import contextlib
import time
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
import torch
from hydra import compose, initialize_config_dir
from omegaconf import open_dict
from plain_tdhn import as_plain
from pytorch_lightning import Callback
from skimage import data

from steglight.data.cache import ImageSet
from steglight.methods.tdhn import TDHN
from steglight.runs import CONF, job
from steglight.training.trainer import make_trainer
from steglight.training.tuning import tune

ON_GPU = torch.cuda.is_available()


def photograph(height, width, mode="RGB", source=data.rocket):
    """Reduced enough to lose its JPEG blocks, mirrored out to size, and given sensor noise."""
    image = np.asarray(PIL.Image.fromarray(source()).convert(mode).reduce(2))
    margins = [(0, height), (0, width), (0, 0)][: image.ndim]
    image = np.pad(image, margins, mode="symmetric")[:height, :width]
    noise = np.random.default_rng(0).integers(0, 4, image.shape, np.uint8)
    return image.clip(0, 252) + noise


def config_of(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("config", list(overrides))


@cache
def jpeg_folder():
    """Files of the size of Pascal VOC's."""
    folder, whole = Path("photos").absolute(), photograph(800, 900)
    folder.mkdir(exist_ok=True)
    for index in range(40):
        part = whole[10 * index :, 10 * index :][:375, :500]
        PIL.Image.fromarray(part).save(folder / f"{index}.jpg")
    return folder


class Stopwatch(Callback):
    def __init__(self, steps):
        self.warm, self.steps = warm_steps(steps), steps

    def on_train_batch_end(self, trainer, module, outputs, batch, step):
        if step + 1 == self.warm:
            self.start = now()
        if step + 1 == self.warm + self.steps:
            self.seconds = (now() - self.start) / self.steps


def warm_steps(steps):
    return max(2, steps // 5)


def now():
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def prepared(overrides, steps):
    config = config_of(
        *overrides,
        f"datamodule.steps={warm_steps(steps) + steps}",
        "data=folder",
        f"data.train={jpeg_folder()}",
        "trainer.max_epochs=1",
        "trainer.enable_progress_bar=false",
        "+trainer.limit_val_batches=0",
        "+launch.folder=.",
    )
    with open_dict(config):
        config.pop("secrets", None)
    module, watch = job.make_module(config), Stopwatch(steps)
    return config, module, job.make_data(config), make_trainer(config, [watch]), watch


def tuned(overrides, steps):
    config, module, source, trainer, watch = prepared(overrides, steps)
    tune(module, source, config.tuning, ON_GPU)
    trainer.fit(module, datamodule=source)
    return watch.seconds


def plain(overrides, steps):
    """Eager float32, a branch at a time, and files decoded each epoch (ahead, for a GPU)."""
    config, module, source, trainer, watch = prepared([*overrides, "tuning=plain"], steps)
    if isinstance(module.network, TDHN):
        module.network = as_plain(module.network)
    tune(module, source, config.tuning, ON_GPU)
    for split in source.splits.values():
        vars(split)["train"] = Decoding(split.train.pixels, split.train.entries)
    source.ahead = 4 * ON_GPU
    trainer.fit(module, datamodule=source)
    return watch.seconds


class Decoding(ImageSet):
    def __getitem__(self, index):
        name, _, shape, _ = self.entries[index]
        image = PIL.Image.open(jpeg_folder() / name).convert("RGB" if len(shape) == 3 else "L")
        return np.asarray(image.resize(shape[1::-1], PIL.Image.Resampling.LANCZOS))


def bare(overrides, steps):
    """The tuned step with nothing of Lightning's under it, over batches already on the device."""
    config, module, source, trainer, watch = prepared(overrides, steps)
    tune(module, source, config.tuning, ON_GPU)
    device, half = trainer.strategy.root_device, trainer.precision == "16-mixed"
    optimizers = module.to(device).configure_optimizers()
    scaler = torch.GradScaler(enabled=half)

    def descend(optimizer, loss):
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        if module.clip_norm < np.inf:
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(module.parameters(), module.clip_norm, foreach=True)
        scaler.step(optimizer)
        scaler.update()

    module.descend = descend
    module.optimizers = lambda: optimizers if len(optimizers) > 1 else optimizers[0]
    module.toggled_optimizer = lambda _: frozen(module.discriminator)
    batches = [source.batch(0, step, slice(None)) for step in range(source.steps)]
    for step, batch in enumerate(module.transfer_batch_to_device(batches, device, 0)):
        with torch.autocast(device.type, torch.float16, enabled=half, cache_enabled=False):
            module.training_step(batch)
        watch.on_train_batch_end(None, None, None, None, step)
    return watch.seconds


@contextlib.contextmanager
def frozen(network):
    network.requires_grad_(False)
    yield
    network.requires_grad_(True)
