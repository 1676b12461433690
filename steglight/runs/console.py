"""A run's first lines and its closing table."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig
from rich.console import Console

from steglight.evaluation.results import Run
from steglight.report.closing import closing
from steglight.training.base import Experiment


def say(text: object) -> None:
    Console(markup=False, highlight=False, emoji=False).print(text, soft_wrap=isinstance(text, str))


def data_name(config: DictConfig, role: str) -> str:
    """The source's name, with the names of the folders that stand in for its parts."""
    source = config.secrets if role == "secrets" and config.get("secrets") else config.data
    parts = [
        f"{part}: "
        + ", ".join(Path(path).name for path in ([paths] if isinstance(paths, str) else paths))
        for part in ("train", "test")
        if (paths := source[part])
    ]
    return f"{source.name} ({'; '.join(parts)})" if parts else str(source.name)


def introduce(config: DictConfig, images: dict[str, Any], module: Experiment) -> None:
    say(f"{config.name}: recipe {config.recipe}, seed {config.seed}")
    size = "their own size" if config.data.size is None else f"{config.data.size}²"
    for role, counts in images.items():
        say(
            f"{role.capitalize()}: {data_name(config, role)}, at {size}; "
            f"{counts['train']:,} to train, "
            f"{counts['validation']:,} to validate, {counts['test']:,} to test"
        )
        if role == "covers" and config.data.get("tile"):
            say(f"  Those to test are tiles of {config.data.tile}²")
        if counts["left_out"]:
            say(f"  Left out of training, as copies of test images: {counts['left_out']}")
    if config.ckpt is not None:
        say(f"Testing the model in {config.ckpt}, without training")
    elif module.network is not None:
        count = sum(parameter.numel() for parameter in module.network.parameters())
        say(f"Network: {type(module.network).__name__}, {count:,} parameters")
    if config.init is not None:
        say(f"Starting from the model in {config.init}")
    if not config.launch.own_method:
        say("Departures from the paper:" + ("" if config.launch.departures else " none"))
    for departure in config.launch.departures:
        say(f"  {departure}")
    if config.outlook and config.ckpt is None:
        say(config.outlook)


def conclude(run: Run, module: Experiment) -> None:
    for part in closing(run, type(module.task)):
        say(part)
    if run["history"] and run["tested_epoch"] != run["history"][-1]["epoch"]:
        say(f"These figures and the model are those of epoch {run['tested_epoch']}, the best.")
    say(f"Report: {run.folder}/report.html")
