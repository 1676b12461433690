"""One run, from its resolved config: fit, test, and write the results.

`python -m steglight.runs.job CONFIG` is how sweeps and DDP start each of their processes.
"""

import inspect
import secrets
import sys
import time
from pathlib import Path
from typing import Any

import torch
import wandb
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Trainer

from steglight import models
from steglight.atomic import write_json
from steglight.data.modules import ImageData
from steglight.errors import BadData, BadSetting, CheckFailed
from steglight.evaluation import RESULTS, results
from steglight.nets.modelfile import FILE_NAME, ModelFile
from steglight.nets.network import export
from steglight.report.page import write_report
from steglight.runs import checks, console, folder, summary, trained
from steglight.runs.detection import Detection
from steglight.runs.failures import reported, settings_checked
from steglight.tasks.config import make_task, own_channels
from steglight.training.base import Experiment, Learner
from steglight.training.callbacks import (
    BEST_CHECKPOINT,
    CHECKPOINT,
    Pictures,
    Recorder,
    SafeCheckpoints,
    Stegos,
)
from steglight.training.ranks import is_first_rank
from steglight.training.trainer import (
    LEARNER_OPTIONS,
    make_callbacks,
    make_loggers,
    make_trainer,
    quieten,
    start_wandb,
)
from steglight.training.tuning import tune


def run(config: DictConfig) -> None:
    quieten()
    home = Path(config.launch.folder)
    with settings_checked():
        checks.drop_unused_presets(config)
        checks.check_values(config)
        checks.check_values(config.trainer, "trainer.", Trainer)
        module = make_module(config)
        data = make_data(config)
        detection = Detection(config, data, home) if config.detector else None
    record = _record(config, data, module)
    folder.check_unchanged(home, record, any_code=config.resume is not None)
    if (home / folder.RECORD).exists():
        record = folder.read_record(home)
    if (home / RESULTS).exists():
        console.say(f"{home} is already finished.")
        return _fail_if_failed(results.read_run(home / RESULTS).results)

    seen = trained.check_test_images(config, data, home)
    learning = isinstance(module, Learner)
    with settings_checked():
        recorder = Recorder(home, module.task, config.best)
        callbacks = [Pictures(home), *make_callbacks(config, module.task), recorder]
        callbacks += [Stegos(home)] if config.save_stegos else []
        callbacks += [detection.writer] if detection else []
        several_optimizers = learning and len(module.configure_optimizers()) > 1  # type: ignore[arg-type]
        loggers = make_loggers(config, record["id"])
        trainer = make_trainer(config, callbacks, loggers, several_optimizers)
    if detection:
        detection.check(trainer)
    tuning = {}
    if isinstance(module, Learner):
        data.check_trainable(trainer.world_size)
        if config.init is not None and not (home / CHECKPOINT).exists():
            trained.start_from(module, Path(config.init))
        tuning = tune(module, data, config.tuning, summary.on_gpu(trainer), trainer.world_size)
    if not is_first_rank():
        _fit_and_test(trainer, module, data, recorder)
        if detection:
            detection.run(trainer, module)
        return

    with folder.claimed(home, record, config):
        console.introduce(config, record["images"], module)
        if learning:
            trained.write_training_images(home, data, seen.digests)
        started = time.time(), time.process_time()
        start_wandb(trainer)
        try:
            _fit_and_test(trainer, module, data, recorder)
            detected, failure = detection.run(trainer, module) if detection else (None, None)
            hardware = summary.hardware(trainer, started) | {"tuning": tuning}
            outcome = summary.summarise(config, record, module, recorder, seen.test_images)
            outcome |= {"detection": detected, "failure": outcome["failure"] or failure}
            _finish(home, module, outcome | {"hardware": hardware})
        finally:
            wandb.finish(exit_code=int(not (home / RESULTS).exists()))
    _fail_if_failed(outcome)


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
        "seed": config.seed,
    }
    if network is None or config.ckpt is not None:
        module = Experiment(**parts, model=config.ckpt and ModelFile.read(Path(config.ckpt)))
        if module.model and not models.serves_like(module.model, type(network).__name__):
            raise BadSetting(
                f"{config.ckpt} holds a {module.model.architecture}, which {config.name} cannot use"
            )
        module.set_up_method(module.model)
        return module
    if "_target_" not in (config.get("module") or {}):
        raise BadSetting(f"{config.name} has a network, so it needs a learner in module._target_")
    parts |= {
        ours: config.trainer[name]
        for name, ours in LEARNER_OPTIONS.items()
        if config.trainer.get(name)
    }
    if config.module.get("channels"):
        parts["own_channels"] = own_channels(config)
    learner: Learner = instantiate(config.module, _partial_=True, _convert_="all")(**parts)
    learner.set_up_method(export(network))
    # Each library of optimisers has its own kinds of error.
    with settings_checked("the optimiser's settings cannot work", (Exception,)):
        learner.configure_optimizers()
    return learner


def make_data(config: DictConfig) -> ImageData:
    make = instantiate(config.datamodule, _partial_=True, _convert_="all")
    sources = {"source": instantiate(config.data, _convert_="all")}
    if config.get("secrets"):
        if "secrets" not in checks.parameters_of(make.func):
            raise BadSetting(f"{config.name} hides no images, so it takes no secrets")
        sources["secrets"] = instantiate(config.secrets, _convert_="all")
    data: ImageData = make(**sources, seed=config.seed)
    return data


def _record(config: DictConfig, data: ImageData, module: Experiment) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config)
    settings = folder.settings_of(plain)
    targets = [get_object(value) for key, value in settings.items() if key.endswith("_target_")]
    own_code = {
        Path(file)
        for target in targets
        if (file := getattr(inspect.getmodule(target), "__file__", None))
        and not target.__module__.startswith(("torch.", "pytorch_"))
    }
    return {
        "format": folder.VERSION,
        "id": secrets.token_hex(6),
        "overrides": plain["launch"]["overrides"],
        "settings": settings,
        "images": data.describe(),
        "model": module.model and module.model.digest().hex()[:16],
        "code": folder.code_digest(sorted(own_code)),
    }


def _fit_and_test(
    trainer: Trainer, module: Experiment, data: ImageData, recorder: Recorder
) -> None:
    if isinstance(module, Learner):
        checkpoint = recorder.folder / CHECKPOINT
        if checkpoint.exists():
            _load_weights(module, checkpoint)  # To refuse another run's before anything starts.
            trainer.fit(module, datamodule=data, ckpt_path=checkpoint)
        else:
            trainer.validate(module, datamodule=data, verbose=False)
            trainer.fit(module, datamodule=data)
        if recorder.best_epoch() is not None:
            _load_weights(module, recorder.folder / BEST_CHECKPOINT)
    trainer.test(module, datamodule=data, verbose=False)


def _load_weights(module: Learner, checkpoint: Path) -> None:
    weights = SafeCheckpoints().load_checkpoint(checkpoint)["state_dict"]
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise BadData(f"{checkpoint} holds the weights of another network") from error


def _finish(home: Path, module: Experiment, outcome: dict[str, Any]) -> None:
    """results.json comes last, since it marks the run as finished."""
    if isinstance(module, Learner) and module.model is not None:
        module.model.write(home / FILE_NAME)
    results.write_rows(home, module.rows)
    finished = results.Run(outcome, home)
    write_report([finished], home, tasks=[type(module.task)])
    write_json(home / RESULTS, outcome)
    console.conclude(finished, module)


def _fail_if_failed(outcome: dict[str, Any]) -> None:
    """Its results are kept, but a method that broke its task's promise is no success."""
    if outcome["failure"] and is_first_rank():
        raise CheckFailed(outcome["failure"])


if __name__ == "__main__":
    loaded = OmegaConf.load(sys.argv[1])
    assert isinstance(loaded, DictConfig)
    with reported(Path(loaded.launch.folder) if loaded.launch.sweep else None):
        run(loaded)
