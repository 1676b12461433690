"""Settings that a run takes from another's files, in place of today's defaults.

Those files may come from anyone, so they choose only among the classes that `conf/` names.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from hydra import compose
from omegaconf import DictConfig, OmegaConf, open_dict

from steglight.errors import BadSetting
from steglight.nets.modelfile import ModelFile
from steglight.runs import CONF
from steglight.runs.arguments import key_of, saved_overrides
from steglight.runs.folder import is_incidental, read_record, settings_of

# Each of these is one object's arguments. One that a run did not have keeps its class's default.
SECTIONS = ("method.", "network.", "module.", "datamodule.", "data.", "secrets.", "detector.")


@cache
def own_targets() -> frozenset[str]:
    """The classes that steglight's configs name. Loggers are left out: they take a path."""
    files = [path for path in CONF.rglob("*.yaml") if path.parent.name != "logger"]
    return frozenset(re.findall(r"_target_: (\S+)", "".join(p.read_text("utf-8") for p in files)))


def adopt_run(config: DictConfig, overrides: list[str]) -> set[str]:
    """Give `config` the settings of the run that it resumes, and return their top-level keys.

    What was typed now stays, so that the folder's check can refuse a change by name.
    """
    folder = Path(config.resume)
    stored, saved = read_record(folder)["settings"], saved_overrides(folder)
    today = _settings(config)
    added = [word for word in overrides if word not in saved and key_of(word) != "resume"]
    before = _settings(compose("config", saved)) if added else today
    typed = {key for key in today | before if today.get(key) != before.get(key)}
    typed |= set(map(key_of, added))
    with open_dict(config):
        for key in today.keys() - stored.keys() - typed:
            if key.startswith(SECTIONS):
                parent, _, name = key.rpartition(".")
                OmegaConf.select(config, parent).pop(name)
        for key, value in stored.items():
            if key not in typed and not is_incidental(key) and value != today.get(key, ...):
                _set(config, key, value)
        if "secrets" not in typed and "secrets._target_" not in stored:
            config.pop("secrets", None)
    return {key.partition(".")[0] for key in stored}


def adopt_network(config: DictConfig, model: ModelFile, overrides: list[str]) -> None:
    """Give `config` the architecture and the size of the model that it starts from."""
    from steglight import models

    typed = {key_of(override) for override in overrides}
    wanted = config.network._target_.rpartition(".")[2]
    if not models.serves_like(model, wanted):
        raise BadSetting(f"init holds a {model.architecture}, which {config.name} cannot use")
    with open_dict(config):
        if config.network._target_ in own_targets():
            for name in list(config.network):
                if name not in model.arguments and f"network.{name}" not in typed:
                    del config.network[name]
            config.network._target_ = models.class_path(model)
        for name, value in model.arguments.items():
            # ALIS's plane follows method.plane, so that one plane's model can start another's.
            follows = name in config.network and OmegaConf.is_interpolation(config.network, name)
            if f"network.{name}" not in typed and not follows:
                _set(config, f"network.{name}", value)


def escaped(value: Any) -> Any:
    """Resolved text, such as an override as it was typed, must not be resolved again."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value


def _settings(config: DictConfig) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config)
    return settings_of(plain)


def _set(config: DictConfig, key: str, value: Any) -> None:
    names_code = "_target_" in json.dumps([key, value])
    if names_code and not (key.endswith("._target_") and str(value) in own_targets()):
        raise BadSetting(
            f"the stored run has {key}={value}. A folder never chooses code to run, "
            "so give that override, or --config-dir, again"
        )
    OmegaConf.update(config, key, escaped(value), merge=False, force_add=True)
