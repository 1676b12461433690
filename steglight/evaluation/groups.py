"""Runs that differ in their seed alone form a group, which a report shows as mean ± deviation."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from steglight.evaluation.results import Run

# These do not set a result apart, or repeat a setting that does.
NO_TRAITS = ("seed", "name", "network.plane", "baseline", "logger", "save_stegos")
# Starts the traits of the run that made a model which was tested with `ckpt=`.
TRAINED = "trained."


@dataclass(eq=False)
class Group:
    """`group[key]` reads the results of its first run."""

    runs: list[Run]
    label: str = ""

    def __getitem__(self, key: str) -> Any:
        return self.runs[0][key]

    @cached_property
    def has_rows(self) -> bool:
        """Whether its figures are known for each image."""
        return not any(run.rows.empty for run in self.runs)

    @cached_property
    def image_names(self) -> list[str]:
        return list(self.runs[0].rows["image"])

    @cached_property
    def data_name(self) -> str:
        parts = self["data"].values()
        name = " + ".join(dict.fromkeys(part["name"] for part in parts))
        # Lightning's `limit_test_batches` ends a test early.
        whole = self["images"] >= max(part["test"] for part in parts)
        return name if whole else f"{name}, {self['images']} of its images"

    @cached_property
    def test_digest(self) -> str:
        return "".join(part["test_digest"] for part in self["data"].values()) + str(self["images"])

    @cached_property
    def traits(self) -> dict[str, Any]:
        """All that sets this group apart from another, the most telling first."""
        traits = {"recipe": self["recipe"], "data": self.data_name}
        traits["detector.name"] = self["settings"].get("detector.name")
        traits |= _traits(self["settings"])
        if origin := self.runs[0].results.get("origin"):
            made = _traits(origin["settings"]) | _digests(origin["images"], origin["code"])
            # The training run's detector made no difference to the model.
            traits |= {TRAINED + key: made[key] for key in made if not key.startswith("detector.")}
        else:
            traits["model"] = self["tested_model"]
        images = "".join(part["digest"][:4] for part in self["data"].values())
        return traits | _digests(images, self["versions"]["code"])


def _traits(settings: Mapping[str, Any]) -> dict[str, Any]:
    # A class keeps its name when a release moves it.
    return {
        key: str(value).rpartition(".")[2] if key.endswith("_target_") else value
        for key, value in settings.items()
        if key not in NO_TRAITS and key.partition(".")[0] not in NO_TRAITS
    }


def _digests(images: str, code: str) -> dict[str, str]:
    return {"images": images, "code": code[:8]}


def seed_of(run: Run) -> int:
    """With `ckpt=`, the seed that counts is the one that made the model."""
    return int((run.results.get("origin") or run.results)["seed"])


def grouped(runs: Iterable[Run]) -> list[Group]:
    by_traits: dict[tuple[str, str], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        traits = json.dumps(Group([run]).traits, sort_keys=True)
        # A seed that was run twice counts once, or it would shrink the deviation.
        by_traits[run["experiment"], traits][seed_of(run)] = run
    return [Group([found[seed] for seed in sorted(found)]) for found in by_traits.values()]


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
    every = dict.fromkeys(key for group in groups for key in group.traits)
    keys: list[str] = []
    kinds = 1
    # Those that some groups lack come last: most are settings that a later release added.
    for key in sorted(every, key=lambda key: not all(key in group.traits for group in groups)):
        split = len({str([group.traits.get(name) for name in (*keys, key)]) for group in groups})
        if split > kinds and key.removeprefix(TRAINED) not in ignored:
            keys.append(key)
            kinds = split
    return keys


def _trait(group: Group, key: str) -> str:
    value = group.traits.get(key)
    stage = "training " if key.startswith(TRAINED) else ""
    if key == "detector.name":
        return f"detector={value}" if value else "no detector"
    if key.endswith("._target_"):
        return value or f"no {key.split('.')[-2]}"
    return f"{stage}{key.rpartition('.')[2]}={value}"
