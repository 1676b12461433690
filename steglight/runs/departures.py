"""How a run differs from its paper, found by composing the paper's recipe beside it."""

from collections.abc import Mapping
from typing import Any

from hydra import compose
from omegaconf import OmegaConf

from steglight.runs import CONF
from steglight.runs.folder import settings_of

DATA = ("data.name", "data.size", "data.tile", "secrets.name")
METHOD = ("method.", "payload")
TRAINING = ("network.", "module.", "datamodule.", "trainer.", "init", "best")
# The methods whose paper recipe has the data of their paper, or of the paper that compares them.
ON_PUBLISHED_DATA = ("alis", "alis_soft", "locvar", "rs", "tdhn", "baluja", "lsb", "hinet", "udh")
# Presets for a user's own method, which has no paper here.
TEMPLATES = ("custom", "deep")

Choices = Mapping[str, str | None]


def is_own_method(choices: Choices) -> bool:
    return choices["method"] in TEMPLATES or not _is_ours("method", choices)


def departures(config: dict[str, Any], choices: Choices) -> list[str]:
    if is_own_method(choices):
        return list(config["notes"])
    # What a user's experiment file changes in one of our methods is a departure too.
    groups = ("experiment", "method") if _is_ours("experiment", choices) else ("task", "method")
    chosen = [f"{group}={choices[group]}" for group in groups]
    reference: Any = OmegaConf.to_container(
        compose("config", [*chosen, "recipe=paper"]), resolve=True
    )
    ours, papers = settings_of(config), settings_of(reference)
    if "secrets.name" in papers:
        ours.setdefault("secrets.name", ours["data.name"])
    trains = "network" in config and config["ckpt"] is None
    compared = DATA * (choices["method"] in ON_PUBLISHED_DATA) + METHOD + TRAINING * trains
    found = []
    for key, value in ours.items():
        if not key.startswith(compared) or _is_tuning(key, value):
            continue
        name = key.removesuffix("._target_").removesuffix(".name")
        if key in papers and papers[key] != value:
            found.append(f"{name}: {_short(key, value)} (paper: {_short(key, papers[key])})")
        elif key not in papers and value is not None and _same_class(key, ours, papers):
            found.append(f"{name}: {_short(key, value)}")
    found += [
        f"callback: {_short(key, value)}"
        for key, value in ours.items()
        if trains and key.startswith("callbacks.") and key.endswith("._target_")
    ]
    found += [
        f"{source}.{part} is a folder of the user's"
        for source in ("data", "secrets")
        for part in ("train", "test")
        if source in config and config[source][part] and config[source]["name"] != "folder"
    ]
    return found + list(config["notes"])


def _is_ours(group: str, choices: Choices) -> bool:
    return (CONF / group / f"{choices[group]}.yaml").exists()


def _same_class(key: str, ours: dict[str, Any], papers: dict[str, Any]) -> bool:
    """Another class is one departure, and its arguments are no more."""
    target = f"{key.rpartition('.')[0]}._target_"
    return ours.get(target) == papers.get(target)


def _is_tuning(key: str, value: object) -> bool:
    """bfloat16 is more than that, since it costs quality."""
    return key.endswith(".fused") or (key == "trainer.precision" and value != "bf16-mixed")


def _short(key: str, value: object) -> str:
    if key == "datamodule.steps" and value is None:
        return "one pass"
    if key == "init":
        return "a trained model" if value else "random weights"
    return str(value).rpartition(".")[2] if key.endswith("_target_") else str(value)
