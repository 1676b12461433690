"""Hydra's side: compose each job's config, and start the job.

Every job of a sweep, and every DDP run, is a fresh process on its resolved config. Otherwise each
extra rank would run the whole sweep again, and W&B would merge the jobs into one run.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from steglight.errors import BadSetting, SteglightError
from steglight.evaluation import RESULTS
from steglight.evaluation.results import origin_of, read_run
from steglight.nets.modelfile import ModelFile, shipped
from steglight.runs import CONF
from steglight.runs.arguments import complete, is_shipped, key_of
from steglight.runs.checks import check_keys
from steglight.runs.departures import departures, is_own_method
from steglight.runs.failures import FAILURE, reported
from steglight.runs.folder import HARDWARE
from steglight.runs.stored import adopt_network, adopt_run, escaped
from steglight.training.ranks import is_first_rank, launched_outside


class JobFailed(SteglightError):
    """Hydra raises the first job's failure when all have run, so this one names them all."""

    def __str__(self) -> str:
        failures = sorted(Path(self.args[0]).glob(f"*/{FAILURE}"))
        lines = [f"  {path.parent.name}: {path.read_text('utf-8')}" for path in failures]
        return "\n".join([f"these jobs in {self.args[0]} failed:", *lines])


def main(arguments: list[str]) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hands errors to `reported`.
    # Hydra 1.3 gives argparse a lazy help text, which fails argparse's check of it.
    with reported(), patch.object(ArgumentParser, "_check_help"):
        sys.argv[1:] = complete(arguments)
        hydra.main(str(CONF), "config", version_base="1.3")(launch)()


def launch(config: DictConfig) -> float | None:
    """Returns the objective, for sweepers that optimise."""
    about = HydraConfig.get()
    folder = Path(about.runtime.output_dir)
    sweeping = about.mode == RunMode.MULTIRUN
    config = _resolved(config, folder, sweeping)
    if not sweeping and (config.trainer.devices == 1 or launched_outside()):
        from steglight.runs.job import run  # Slow to import, and a sweep does not need it.

        run(config)
        return None

    if sweeping and is_first_rank():
        (folder / FAILURE).unlink(missing_ok=True)
    per_gpu = about.runtime.choices["hydra/launcher"] == "per_gpu"
    with tempfile.TemporaryDirectory() as scratch, _own_gpu(folder.parent, per_gpu) as gpu:
        OmegaConf.save(config, Path(scratch, "job.yaml"))
        command = [sys.executable, "-m", "steglight.runs.job", f"{scratch}/job.yaml"]
        status = subprocess.run(command, env=os.environ | gpu, check=False).returncode
    if not status and is_first_rank() and not (folder / RESULTS).exists():
        status = 1  # A user's code may have ended the process.
    if status and not sweeping:
        raise SystemExit(status if status > 0 else 128 - status)
    if status:
        if not (folder / FAILURE).exists():
            (folder / FAILURE).write_text(f"it ended with status {status}")
        raise JobFailed(str(folder.parent))
    if config.objective is None or not is_first_rank():
        return None
    finished = read_run(folder / RESULTS)
    rows = [row for row in finished["history"] if row["epoch"] == finished["tested_epoch"]]
    if not rows or config.objective not in rows[0]:
        raise BadSetting(f"the objective, {config.objective}, is not a figure of the tested epoch")
    return float(rows[0][config.objective])


def _resolved(config: DictConfig, folder: Path, sweeping: bool) -> DictConfig:
    about = HydraConfig.get()
    choices, overrides = about.runtime.choices, list(about.overrides.task)
    _take_up_models(config, overrides)
    stored = adopt_run(config, overrides) if config.resume is not None else set()
    check_keys(config, stored)
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    keys = {key_of(override).partition(".")[0] for override in overrides}
    if any(key_of(override) == "data" for override in overrides) and "secrets" not in keys:
        plain.pop("secrets", None)  # They follow an explicit `data=`.
    plain["wandb"]["group"] = plain["wandb"]["group"] or (
        f"{folder.parent.parent.name}/{folder.parent.name}" if sweeping else None
    )
    plain["launch"] = {
        "folder": str(folder),
        "sweep": sweeping,
        "method": choices["method"],
        "own_method": is_own_method(choices),
        "overrides": overrides,
        "departures": departures(plain, choices),
        "origin": None,
    }
    if plain["ckpt"] and (trained := _results_beside(Path(plain["ckpt"]))):
        # The recipe that counts is the one that made the model.
        plain["recipe"] = trained["recipe"]
        plain["launch"]["origin"] = origin_of(trained)
        earlier = [line for line in trained["departures"] if line not in plain["notes"]]
        if not is_own_method(choices):
            plain["launch"]["departures"] += [f"in training, {line}" for line in earlier]
    return DictConfig(escaped(plain))


def _take_up_models(config: DictConfig, overrides: list[str]) -> None:
    """Find what `ckpt` or `init` names. A run that starts from a model has that model's network."""
    given = [key for key in ("ckpt", "init") if config[key] is not None]
    if len(given) > 1:
        raise BadSetting("give ckpt to test a model, or init to train on from it, not both")
    for key in given:
        if "_target_" not in (config.get("network") or {}):
            raise BadSetting(f"{config.name} learns nothing, so it takes no {key}")
        config[key] = str(config[key])
        if is_shipped(key, config[key]):
            config[key] = escaped(str(shipped(config.shipped)))
    if config.init is not None and config.resume is None:
        adopt_network(config, ModelFile.read(Path(config.init)), overrides)


def _results_beside(model: Path) -> dict[str, Any] | None:
    file = (model if model.is_dir() else model.parent) / RESULTS
    return read_run(file).results if file.is_file() else None


def _gpus() -> list[str]:
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible.split(",")
    import torch

    if not torch.cuda.device_count():
        raise BadSetting("hydra/launcher=per_gpu found no GPU")
    return [str(index) for index in range(torch.cuda.device_count())]


@contextmanager
def _own_gpu(sweep: Path, wanted: bool) -> Iterator[dict[str, str]]:
    """The environment for a GPU that no other job of the sweep holds."""
    if not wanted:
        yield {}
        return
    for index, gpu in cycle(enumerate(_gpus())):
        try:
            lock = FileLock(sweep / f".gpu{index}.lock").acquire(timeout=0.1)
        except Timeout:
            continue
        with lock:
            yield {"CUDA_VISIBLE_DEVICES": gpu}
        return


def _run_folder(name: str, day: str, time: str) -> str:
    # Ranks that torchrun starts would each make a folder by their own clock. Only the first does.
    return f"outputs/{day}/{time}_{_slug(name)}" if is_first_rank() else "outputs"


def _job_folder(name: str, seed: int, overrides: list[str]) -> str:
    """The same overrides give the same folder, whatever else the sweep holds."""
    deciding = sorted(
        override
        for override in overrides
        if key_of(override) not in ("trainer", *HARDWARE) and not override.startswith("wandb.")
    )
    return f"{_slug(name)}-seed{seed}-{hashlib.sha256(ascii(deciding).encode()).hexdigest()[:8]}"


def _slug(name: str) -> str:
    return re.sub(r"\W+", "_", str(name))[:60]


OmegaConf.register_new_resolver("run_folder", _run_folder)
OmegaConf.register_new_resolver("job_folder", _job_folder)
OmegaConf.register_new_resolver("gpu_count", lambda: len(_gpus()))
