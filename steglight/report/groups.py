"""Runs that differ in their seed alone form a group, which a report shows as mean ± deviation."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from steglight.evaluation.results import Run

# These repeat a setting that a label names already.
DERIVED = {"seed", "round_trip.seed", "round_trip.payload", "network.plane", "name"}


@dataclass
class Group:
    runs: list[Run]
    label: str = ""

    def __getitem__(self, key: str) -> Any:
        return self.runs[0][key]

    @property
    def plane(self) -> int | None:
        """The RS method's plane, if this is one of its runs."""
        return self["settings"].get("method.plane") if "scr_gross" in self["metrics"] else None

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """One row for each run."""
        return pd.DataFrame([run["metrics"] for run in self.runs])

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The images of all its runs."""
        return pd.concat([run.rows for run in self.runs])

    @cached_property
    def traits(self) -> dict[str, Any]:
        """All that sets this group apart from another."""
        data = self["data"].values()
        first = {
            "recipe": self["recipe"],
            "data": " + ".join(dict.fromkeys(part["name"] for part in data)),
        }
        settings = {key: value for key, value in self["settings"].items() if key not in DERIVED}
        return (
            first
            | settings
            | {
                "model": self["tested_model"],
                "images": "".join(part["digest"][:4] for part in data),
            }
        )


def grouped(runs: Iterable[Run]) -> list[Group]:
    by_traits: dict[tuple[str, str], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        traits = json.dumps(Group([run]).traits, sort_keys=True)
        # A seed that was run twice counts once, or it would shrink the deviation.
        by_traits[run["experiment"], traits][run["seed"]] = run
    groups = [Group([found[seed] for seed in sorted(found)]) for found in by_traits.values()]
    for group, label in zip(groups, labels(groups, lambda group: group["experiment"]), strict=True):
        group.label = label
    return sorted(groups, key=lambda group: (group["experiment"], _payload(group), group.label))


def labels(
    groups: list[Group], name_of: Callable[[Group], str], ignored: tuple[str, ...] = ()
) -> list[str]:
    """Each group's name, followed by the traits that tell it from others of that name."""
    namesakes = defaultdict(list)
    for group in groups:
        namesakes[name_of(group)].append(group)
    telling = {name: _telling_keys(found, ignored) for name, found in namesakes.items()}
    return [
        ", ".join([name_of(group), *(_trait(group, key) for key in telling[name_of(group)])])
        for group in groups
    ]


def _telling_keys(groups: list[Group], ignored: tuple[str, ...]) -> list[str]:
    """A trait is named only if those before it leave two groups alike."""
    keys: list[str] = []
    kinds = 1
    for key in dict.fromkeys(key for group in groups for key in group.traits):
        split = len({str([group.traits.get(name) for name in (*keys, key)]) for group in groups})
        if split > kinds and key not in ignored:
            keys.append(key)
            kinds = split
    return keys


def _trait(group: Group, key: str) -> str:
    value = group.traits.get(key)
    if key.endswith("._target_"):
        return str(value).rpartition(".")[2]
    return f"{key.rpartition('.')[2]}={value}"


def _payload(group: Group) -> float:
    return float(group["metrics"].get("scr", 0))
