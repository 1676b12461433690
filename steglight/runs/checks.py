"""Refuse a setting that nothing reads, or that would be read as something else."""

import difflib
import inspect
import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf, open_dict

from steglight.errors import BadSetting
from steglight.runs import CONF
from steglight.runs.arguments import key_of
from steglight.runs.folder import settings_of
from steglight.runs.stored import own_targets
from steglight.settings import check_switch, signature

# The keys that config groups fill. All others that are read stand in config.yaml.
FROM_GROUPS = (
    "trainer", "data", "secrets", "task", "baseline", "method", "recipe", "network", "module",
    "datamodule",
)  # fmt: skip
KINDS = {"int": int, "float": int | float, "None": type(None)}


def check_keys(config: DictConfig, stored: Collection[str]) -> None:
    """A key of the user's own is read if another setting refers to it, as in `${width}`."""
    base: Any = OmegaConf.to_container(OmegaConf.load(CONF / "config.yaml"))
    asked: Any = OmegaConf.to_container(config)
    referred = re.findall(r"\$\{(\w+)", json.dumps(asked))
    read = {*base, *FROM_GROUPS, *referred, *stored}
    unread = [key for key in asked if key not in read]
    unread += [f"tuning.{key}" for key in asked["tuning"] if key not in base["tuning"]]
    if "_target_" not in (asked.get("network") or {}):
        unread += [key for key in ("network", "module") if asked.get(key) and key not in stored]
    if unread:
        last = unread[0].rpartition(".")[2]
        known = [key for key in settings_of(asked) if key.partition(".")[0] in read]
        near = [key for key in known if f".{key}".endswith(f".{last}") or f".{last}." in key]
        near = near or difflib.get_close_matches(unread[0], [*known, *base], 1, 0.75)
        hint = f"; did you mean {' or '.join(near[:3])}?" if near else ""
        raise BadSetting(f"nothing in {config.name} reads the setting {unread[0]}{hint}")
    check_switch(**{key: config[key] for key, value in base.items() if isinstance(value, bool)})


def check_values(node: Any, path: str = "", target: Any = None) -> None:
    """Compare each object's settings with the annotations of its class."""
    if not isinstance(node, DictConfig):
        return
    strict = str(node.get("_target_")).startswith("steglight.")
    parameters = parameters_of(target or _target(node))
    for name, value in node.items():
        key = f"{path}{name!s}"
        check_values(value, f"{key}.")
        if (parameter := parameters.get(str(name))) is None:
            continue
        kinds = set(re.findall(r"\w+", inspect.formatannotation(parameter.annotation)))
        is_switch = kinds - {"Optional", "None"} == {"bool"}
        if value is not None and (
            is_switch
            or (parameter.annotation is parameter.empty and type(parameter.default) is bool)
        ):
            check_switch(**{key: value})
        elif strict and kinds <= KINDS.keys():
            fits = any(isinstance(value, KINDS[kind]) for kind in kinds)
            if not fits or isinstance(value, bool) or (value and math.isnan(value)):
                whole = "" if "float" in kinds else "whole "
                raise BadSetting(f"{key} must be a {whole}number, not {value}")


def drop_unused_presets(config: DictConfig) -> None:
    """A preset has its own learner's arguments, which a user's learner need not take."""
    if "module" not in config or config.module.get("_target_") in own_targets():
        return
    taken = parameters_of(_target(config.module))
    ours = [get_object(name) for name in own_targets() if name.startswith("steglight.training.")]
    presets = {name for learner in ours for name in parameters_of(learner)}
    typed = {key_of(override) for override in config.launch.overrides}
    with open_dict(config):
        for name in presets - taken.keys():
            if f"module.{name}" not in typed:
                config.module.pop(name, None)


def parameters_of(target: Any) -> dict[str, inspect.Parameter]:
    """A class's include those that it hands on to its bases as `**options`."""
    found: dict[str, inspect.Parameter] = {}
    for function in _constructors(target):
        parameters = signature(function).parameters
        found = dict(parameters) | found
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            break
    return found


def _constructors(target: Any) -> Iterator[Any]:
    for function in (
        [vars(kind).get("__init__") for kind in target.__mro__]
        if isinstance(target, type)
        else [target]
    ):
        if inspect.isfunction(function):
            yield function


def _target(node: DictConfig) -> Any:
    """Hydra's own way to a class, so that a wrong name fails as it would there."""
    if "_target_" not in node:
        return None
    return instantiate({"_target_": node._target_, "_partial_": True}).func
