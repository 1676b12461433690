"""From a run's config to its task, with the user's metrics, channels and baseline."""

from collections.abc import Callable
from typing import Any

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from steglight.errors import BadSetting
from steglight.evaluation.channels import CHAINS, KINDS, SUITES, channels_named
from steglight.evaluation.metrics import Metric, check_name
from steglight.tasks.base import Baseline, Task

DECLARATION = ("title", "digits", "direction", "inputs", "test_only")


def make_task(config: DictConfig) -> Task:
    plain: Any = OmegaConf.to_container(config, resolve=True)
    baseline = plain.get("baseline")
    task: Task = instantiate(config.task, _partial_=True, _convert_="all")(
        seed=config.seed,
        metrics=[_metric(name, dict(node)) for name, node in _nodes(plain, "metrics").items()],
        channels=channels_named(plain["channels"], own_channels(config)),
        baseline=Baseline(**baseline | {"method": _function(baseline["method"])})
        if baseline
        else None,
    )
    return task


def own_channels(config: DictConfig) -> dict[str, Callable[..., Any]]:
    nodes = _nodes(OmegaConf.to_container(config, resolve=True), "own_channels")
    for name, node in nodes.items():
        check_name("channel", name)
        if name in KINDS | CHAINS | SUITES:
            raise BadSetting(f"there is a channel {name} already")
        if "_target_" not in node:
            raise BadSetting(f"own_channels.{name} needs a _target_: its function")
    return {name: _function(node) for name, node in nodes.items()}


def _nodes(plain: Any, key: str) -> dict[str, dict[str, Any]]:
    nodes = plain[key] or {}
    if not isinstance(nodes, dict) or not all(isinstance(node, dict) for node in nodes.values()):
        raise BadSetting(f"each of the {key} is given by name, as in +{key}.NAME._target_=FUNCTION")
    return nodes


def _metric(name: str, node: dict[str, Any]) -> Metric:
    """Keys that do not declare the metric are arguments of its function."""
    declaration: Any = {"title": name} | {key: node.pop(key) for key in DECLARATION if key in node}
    if node and "_target_" not in node:
        raise BadSetting(f"metrics.{name} has {', '.join(node)}, but no _target_ to take that")
    return Metric(name, function=_function(node) if node else None, **declaration)


def _function(node: dict[str, Any]) -> Callable[..., Any]:
    function: Callable[..., Any] = instantiate(node, _partial_=True, _convert_="all")
    return function
