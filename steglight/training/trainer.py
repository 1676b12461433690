"""The Lightning Trainer, its callbacks and its loggers, as a config asks for them."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import wandb
from hydra.utils import instantiate
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.callbacks import ProgressBar as AnyProgressBar
from pytorch_lightning.loggers import Logger, WandbLogger
from pytorch_lightning.strategies import DDPStrategy

from steglight.errors import BadSetting
from steglight.tasks import Task
from steglight.training.callbacks import ProgressBar, SafeCheckpoints, direction
from steglight.training.ranks import launched_outside, outside_processes
from steglight.training.tuning import precision_for

# Lightning refuses these for a module that steps its own optimisers, so the `Learner` takes them.
LEARNER_OPTIONS = {"accumulate_grad_batches": "accumulate", "gradient_clip_val": "clip_norm"}


def quieten() -> None:
    """Lightning's tips and advice are about choices that were made here on purpose."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=name)


def make_trainer(
    config: DictConfig,
    callbacks: Sequence[Callback],
    loggers: Sequence[Logger] = (),
    several_optimizers: bool = False,
) -> Trainer:
    """With `several_optimizers`, each backward pass reaches only some of the weights."""
    asked: Any = OmegaConf.to_container(config.trainer)
    options = {name: value for name, value in asked.items() if name not in LEARNER_OPTIONS}
    if options["accelerator"] == "auto":
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if options["accelerator"] != "cpu" and not torch.cuda.is_available():
        raise BadSetting("this trainer needs a CUDA GPU, and none was found; try trainer=ddp_cpu")
    if options["max_epochs"] < 1:
        raise BadSetting("trainer.max_epochs must be 1 or more")
    options["precision"] = precision_for(options["precision"], options["accelerator"] != "cpu")
    torch.backends.cudnn.deterministic = True  # One seed, one result, on a GPU too.
    plugins: list[Any] = [SafeCheckpoints()]
    if not launched_outside():
        # In a one-task SLURM job, Lightning would wait for srun to start the other ranks.
        plugins.append(LightningEnvironment())
    if options["devices"] != 1 or options["num_nodes"] > 1:
        if options.get("strategy", "ddp") in ("ddp", "auto"):
            options["strategy"] = DDPStrategy(find_unused_parameters=several_optimizers)
        options.setdefault("sync_batchnorm", options["accelerator"] != "cpu")
    elif outside_processes() > 1:
        raise BadSetting(
            f"{outside_processes()} processes were started for one device: add trainer=ddp"
        )
    callbacks = list(callbacks)
    if options["enable_progress_bar"] and not _has(callbacks, AnyProgressBar):
        callbacks.append(ProgressBar(refresh_rate=5 if sys.stdout.isatty() else 200))
    return Trainer(
        **options,
        callbacks=callbacks,
        plugins=plugins,
        logger=list(loggers) or False,
        default_root_dir=config.launch.folder,
        enable_checkpointing=_has(callbacks, Checkpoint),
        enable_model_summary=False,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        inference_mode=False,
    )


def _has(callbacks: Sequence[Callback], kind: type) -> bool:
    return any(isinstance(callback, kind) for callback in callbacks)


def make_callbacks(config: DictConfig, task: Task) -> list[Callback]:
    """`mode: auto` becomes the direction in which the callback's `monitor` is better."""
    callbacks = []
    for entry in _entries(config, "callbacks"):
        mode = {"mode": direction(entry.monitor, task)} if entry.get("mode") == "auto" else {}
        callbacks.append(instantiate(entry, **mode, _convert_="all"))
    if not all(isinstance(callback, Callback) for callback in callbacks):
        raise BadSetting("each entry of callbacks must make a Lightning Callback")
    return callbacks


def make_loggers(config: DictConfig, run_id: str) -> list[Logger]:
    """W&B's comes first. Its run starts when it is first used, on rank 0 alone."""
    others = [instantiate(entry, _convert_="all") for entry in _entries(config, "logger")]
    options: Any = OmegaConf.to_container(config.wandb)
    if options["mode"] not in ("offline", "online", "disabled"):
        raise BadSetting(f"wandb.mode is offline, online or disabled, not {options['mode']}")
    if options["mode"] == "disabled":
        return others
    if options["mode"] == "offline":
        # W&B would otherwise report its own errors and sessions, even offline.
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        os.environ.setdefault("WANDB_SILENT", "true")
    logger = WandbLogger(
        save_dir=Path(config.launch.folder),
        id=run_id,
        config=OmegaConf.to_container(config),
        settings={"console": "off"},
        **options,
    )
    # Lightning passes W&B a setting that it no longer has, and W&B would warn of it.
    logger._wandb_init.pop("anonymous", None)
    return [logger, *others]


def _entries(config: DictConfig, group: str) -> list[DictConfig]:
    """An entry that is set to null is switched off."""
    entries = config[group].values() if isinstance(config[group], DictConfig) else [config[group]]
    entries = [entry for entry in entries if entry is not None]
    if not all(isinstance(entry, DictConfig) and "_target_" in entry for entry in entries):
        raise BadSetting(
            f"each entry of {group} has a name and a class: {group}.NAME._target_=CLASS"
        )
    return entries


def start_wandb(trainer: Trainer) -> None:
    if isinstance(trainer.logger, WandbLogger):
        try:
            run = trainer.logger.experiment
        except (wandb.Error, TypeError) as error:
            raise BadSetting(f"W&B could not start: {error}") from error
        for stage in ("train", "val"):
            run.define_metric(f"{stage}/*", step_metric="epoch")
