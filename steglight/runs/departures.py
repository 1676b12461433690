"""How a run differs from its paper, found by composing the paper's recipe beside it."""

from collections.abc import Mapping
from typing import Any

from hydra import compose
from omegaconf import OmegaConf

from steglight.runs.folder import settings_of

DATA = ("data.name", "data.size", "secrets.name")
METHOD = ("method.", "payload")
TRAINING = ("network.", "module.", "datamodule.", "trainer.")


def departures(config: dict[str, Any], choices: Mapping[str, str | None]) -> list[str]:
    chosen = [f"{group}={choices[group]}" for group in ("experiment", "method") if choices[group]]
    reference: Any = OmegaConf.to_container(
        compose("config", [*chosen, "recipe=paper"]), resolve=True
    )
    ours, papers = settings_of(config), settings_of(reference)
    if "secrets.name" in papers:
        ours.setdefault("secrets.name", ours["data.name"])
    trains = "network" in config and config["ckpt"] is None
    compared = DATA + METHOD + (TRAINING if trains else ())
    found = [
        f"{key.removesuffix('._target_').removesuffix('.name')}: {_short(key, value)} "
        f"(paper: {_short(key, papers[key])})"
        for key, value in ours.items()
        if key.startswith(compared)
        and not _is_tuning(key, value)
        and papers.get(key, value) != value
    ]
    found += [
        f"{source}.{part} is a folder of the user's"
        for source in ("data", "secrets")
        for part in ("train", "test")
        if source in config and config[source][part] and config[source]["name"] != "folder"
    ]
    added = [key for key in ours if key.startswith("trainer.") and key not in papers]
    return found + [f"{key}: {ours[key]}" for key in added] + list(config["notes"])


def _is_tuning(key: str, value: object) -> bool:
    """bfloat16 is more than that, since it costs quality."""
    return key.endswith(".fused") or (key == "trainer.precision" and value != "bf16-mixed")


def _short(key: str, value: object) -> str:
    if key == "datamodule.steps" and value is None:
        return "one pass"
    return str(value).rpartition(".")[2] if key.endswith("_target_") else str(value)
