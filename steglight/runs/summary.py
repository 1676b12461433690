"""What goes into results.json. docs/experiments.md lists its keys."""

import platform
import time
from typing import Any

import numpy
import PIL
import pytorch_lightning
import torch
from omegaconf import DictConfig, OmegaConf

import steglight
from steglight import models
from steglight.nets.network import cost
from steglight.runs.console import data_name
from steglight.training.base import Experiment, Learner
from steglight.training.callbacks import Recorder

LIBRARIES = {
    "steglight": steglight,
    "torch": torch,
    "pytorch-lightning": pytorch_lightning,
    "numpy": numpy,
    "pillow": PIL,
}


def summarise(
    config: DictConfig,
    record: dict[str, Any],
    module: Experiment,
    recorder: Recorder,
    seen: list[str] | None,
) -> dict[str, Any]:
    """`seen` names the test images that the model trained on; None if that is not known."""
    launch: Any = OmegaConf.to_container(config.launch)
    marks = [f"the model trained on {len(seen):,} of the test images"] if seen else []
    last_epoch = int(recorder.history[-1]["epoch"]) if recorder.history else None
    return module.task.summarise(module.rows) | {
        "experiment": config.name,
        "method": config.name if launch["own_method"] else launch["method"],
        "own_method": launch["own_method"],
        "recipe": config.recipe,
        "seed": config.seed,
        "data": {
            role: {"name": data_name(config, role), "size": config.data.size} | counts
            for role, counts in record["images"].items()
        },
        "cost": _cost(module),
        "departures": marks + launch["departures"],
        "tested_model": record["model"],
        "tested_epoch": recorder.best_epoch() or last_epoch,
        "training_images_tested": None if seen is None else len(seen),
        "origin": launch["origin"],
        "overrides": record["overrides"],
        "settings": record["settings"],
        "history": recorder.history,
        "steps": recorder.steps,
        "versions": {name: str(library.__version__) for name, library in LIBRARIES.items()}
        | {"python": platform.python_version(), "code": record["code"]},
    }


def on_gpu(trainer: pytorch_lightning.Trainer) -> bool:
    return trainer.strategy.root_device.type == "cuda"


def hardware(trainer: pytorch_lightning.Trainer, started: tuple[float, float]) -> dict[str, Any]:
    return {
        "device": torch.cuda.get_device_name() if on_gpu(trainer) else f"{platform.machine()} CPU",
        "processes": trainer.world_size,
        "threads": torch.get_num_threads(),
        "precision": trainer.precision,
        "seconds": round(time.time() - started[0], 1),
        "cpu_seconds": round(time.process_time() - started[1], 1),
    }


def _cost(module: Experiment) -> dict[str, float | None]:
    """The times are medians over the images, since the first may wait for code to compile."""
    network = module.network
    if not isinstance(module, Learner) and module.model is not None:
        network = models.untrained(module.model, like=network)
    medians = module.seconds.median(numeric_only=True).dropna()
    seconds = {name: medians.get(name) for name in ("send_seconds", "receive_seconds")}
    size = {"parameters": None, "multiply_adds": None} if network is None else cost(network)
    return {**size, **seconds}
