"""One run, from its resolved config: fit, test, and write the results.

`python -m steglight.runs.job CONFIG` is how sweeps and DDP start each of their processes.
"""

import inspect
import platform
import secrets
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import wandb
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Trainer

from steglight.atomic import write_json
from steglight.data.modules import ImageData
from steglight.errors import BadSetting, SteglightError
from steglight.evaluation import RESULTS, results
from steglight.models import serves_like
from steglight.nets.modelfile import FILE_NAME, ModelFile
from steglight.nets.network import export
from steglight.report.page import write_report
from steglight.runs import console, folder
from steglight.runs.failures import reported, settings_checked
from steglight.tasks.config import make_task
from steglight.training.base import Experiment, Learner
from steglight.training.callbacks import CHECKPOINT, Recorder
from steglight.training.ranks import is_first_rank
from steglight.training.trainer import make_logger, make_trainer, quieten, start_wandb
from steglight.training.tuning import tune

LIBRARIES = ("steglight", "torch", "pytorch-lightning", "numpy", "pillow")


def run(config: DictConfig) -> None:
    quieten()
    home = Path(config.launch.folder)
    with settings_checked():
        module = make_module(config)
        data = make_data(config)
    record = _record(config, data, module)
    folder.check_unchanged(home, record, any_code=config.resume is not None)
    if (home / folder.RECORD).exists():
        record = folder.read_record(home)

    recorder = Recorder(home)
    with settings_checked():
        logger = make_logger(config, record["id"])
        rivals = getattr(module, "discriminator", None) is not None
        trainer = make_trainer(config, recorder, logger, rivals)
    tuning = {}
    if isinstance(module, Learner):
        data.check_trainable(trainer.world_size)
        tuning = tune(module, data, config.tuning, _on_gpu(trainer), trainer.world_size)
    if (home / RESULTS).exists():
        console.say(f"{home} is already finished.")
    elif not is_first_rank():
        _fit_and_test(trainer, module, data, home)
    else:
        with folder.claimed(home, record, config):
            console.introduce(config, record["images"], module)
            started = time.time(), time.process_time()
            if logger is not None:
                start_wandb(logger)
            _fit_and_test(trainer, module, data, home)
            hardware = _hardware(trainer, started) | {"tuning": tuning}
            _finish(home, module, _results(config, record, module, recorder, hardware))
    wandb.finish()
    if is_first_rank() and (failure := results.read_run(home / RESULTS)["failure"]):
        raise SteglightError(failure)


def make_module(config: DictConfig) -> Experiment:
    """Built before any image is read, so that a bad setting is named at once."""
    if type(config.seed) is not int or config.seed < 0:
        raise BadSetting(f"the seed must be a whole number from 0, not {config.seed}")
    torch.manual_seed(config.seed)
    network = instantiate(config.get("network"), _convert_="all")
    parts = {
        "make_method": instantiate(config.method, _partial_=True, _convert_="all"),
        "task": make_task(config),
        "network": network,
    }
    module: Experiment
    if network is None and config.ckpt is not None:
        raise BadSetting(f"{config.name} learns nothing, so it takes no ckpt")
    if network is not None and config.ckpt is None:
        module = instantiate(config.module, _partial_=True, _convert_="all")(
            **parts, seed=config.seed
        )
        module.set_up_method(export(network))
        try:
            module.configure_optimizers()
        except Exception as error:  # Each library has its own kinds.
            raise BadSetting(f"the optimiser's settings cannot work: {error}") from error
    else:
        module = Experiment(**parts, model=config.ckpt and ModelFile.read(Path(config.ckpt)))
        if module.model and not serves_like(module.model, network):
            raise BadSetting(
                f"{config.ckpt} holds a {module.model.architecture}, which {config.name} cannot use"
            )
        module.set_up_method(module.model)
    return module


def make_data(config: DictConfig) -> ImageData:
    sources = {"source": instantiate(config.data, _convert_="all")}
    if config.get("secrets"):
        if "secrets" not in inspect.signature(get_object(config.datamodule._target_)).parameters:
            raise BadSetting(f"{config.name} hides bytes, so it takes no secrets")
        sources["secrets"] = instantiate(config.secrets, _convert_="all")
    data: ImageData = instantiate(config.datamodule, _partial_=True)(**sources, seed=config.seed)
    return data


def _record(config: DictConfig, data: ImageData, module: Experiment) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config)
    settings = folder.settings_of(plain)
    targets = [get_object(value) for key, value in settings.items() if key.endswith("_target_")]
    own_code = {
        Path(inspect.getfile(target)) for target in targets if "torch" not in target.__module__
    }
    return {
        "id": secrets.token_hex(6),
        "overrides": plain["launch"]["overrides"],
        "settings": settings,
        "images": data.describe(),
        "model": module.model and module.model.digest().hex()[:16],
        "code": folder.code_digest(sorted(own_code)),
    }


def _fit_and_test(trainer: Trainer, module: Experiment, data: ImageData, home: Path) -> None:
    if isinstance(module, Learner):
        checkpoint = home / CHECKPOINT
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint if checkpoint.exists() else None)
    trainer.test(module, datamodule=data, verbose=False)


def _on_gpu(trainer: Trainer) -> bool:
    return trainer.strategy.root_device.type == "cuda"


def _hardware(trainer: Trainer, started: tuple[float, float]) -> dict[str, Any]:
    return {
        "device": torch.cuda.get_device_name() if _on_gpu(trainer) else f"{platform.machine()} CPU",
        "processes": trainer.world_size,
        "threads": torch.get_num_threads(),
        "precision": trainer.precision,
        "seconds": round(time.time() - started[0], 1),
        "cpu_seconds": round(time.process_time() - started[1], 1),
    }


def _results(
    config: DictConfig,
    record: dict[str, Any],
    module: Experiment,
    recorder: Recorder,
    hardware: dict[str, Any],
) -> dict[str, Any]:
    return {
        **module.task.summarise(module.rows),
        "experiment": config.name,
        "method": config.name
        if config.launch.method in ("custom", "deep")
        else config.launch.method,
        "recipe": config.recipe,
        "seed": config.seed,
        "data": {
            role: {"name": console.data_name(config, role), "size": config.data.size} | counts
            for role, counts in record["images"].items()
        },
        "departures": list(config.launch.departures),
        "tested_model": record["model"],
        "origin": OmegaConf.to_container(config.launch).get("origin"),  # type: ignore[union-attr]
        "overrides": record["overrides"],
        "settings": record["settings"],
        "history": recorder.history,
        "hardware": hardware,
        "versions": {name: version(name) for name in LIBRARIES}
        | {"python": platform.python_version(), "code": record["code"]},
    }


def _finish(home: Path, module: Experiment, summary: dict[str, Any]) -> None:
    """results.json comes last, since it marks the run as finished."""
    if isinstance(module, Learner) and module.model is not None:
        module.model.write(home / FILE_NAME)
    results.write_rows(home, module.rows)
    write_report([results.Run(summary, home)], home, [type(module.task)])
    write_json(home / RESULTS, summary)
    console.conclude(summary, home, module)


if __name__ == "__main__":
    loaded = OmegaConf.load(sys.argv[1])
    assert isinstance(loaded, DictConfig)
    with reported(Path(loaded.launch.folder) if loaded.launch.sweep else None):
        run(loaded)
