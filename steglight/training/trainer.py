"""The Lightning Trainer and the W&B run that a config asks for."""

import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
import wandb
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import WandbLogger
from pytorch_lightning.strategies import DDPStrategy

from steglight.errors import BadSetting
from steglight.training.callbacks import ProgressBar, SafeCheckpoints
from steglight.training.ranks import launched_outside, outside_processes
from steglight.training.tuning import precision_for


def quieten() -> None:
    """Lightning's tips and advice are about choices that were made here on purpose."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=name)


def make_trainer(
    config: DictConfig, recorder: Callback, logger: WandbLogger | None, rivals: bool
) -> Trainer:
    """`rivals` says that a step has several backward passes, each over some of the parameters."""
    options: Any = OmegaConf.to_container(config.trainer)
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
        options["strategy"] = DDPStrategy(find_unused_parameters=rivals)
        options["sync_batchnorm"] = options["accelerator"] != "cpu"
    elif outside_processes() > 1:
        raise BadSetting(
            f"{outside_processes()} processes were started for one device: add trainer=ddp"
        )
    callbacks = [recorder]
    if options["enable_progress_bar"]:
        callbacks.append(ProgressBar(refresh_rate=5 if sys.stdout.isatty() else 200))
    return Trainer(
        **options,
        callbacks=callbacks,
        plugins=plugins,
        logger=logger or False,
        default_root_dir=config.launch.folder,
        enable_checkpointing=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        inference_mode=False,
    )


def make_logger(config: DictConfig, run_id: str) -> WandbLogger | None:
    """The W&B run itself starts when it is first used, on rank 0 alone."""
    options: Any = OmegaConf.to_container(config.wandb)
    if options["mode"] not in ("offline", "online", "disabled"):
        raise BadSetting(f"wandb.mode is offline, online or disabled, not {options['mode']}")
    if options["mode"] == "disabled":
        return None
    if options["mode"] == "offline":
        # W&B would otherwise report its own errors and sessions, even offline.
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        os.environ.setdefault("WANDB_SILENT", "true")
    # Lightning passes W&B a setting that it no longer has, and W&B would warn of it.
    logger = WandbLogger(
        save_dir=Path(config.launch.folder),
        id=run_id,
        config=OmegaConf.to_container(config),
        settings={"console": "off"},
        **options,
    )
    logger._wandb_init.pop("anonymous", None)
    return logger


def start_wandb(logger: WandbLogger) -> None:
    try:
        run = logger.experiment
    except wandb.Error as error:
        raise BadSetting(f"W&B could not start: {error}") from error
    for stage in ("train", "val"):
        run.define_metric(f"{stage}/*", step_metric="epoch")
