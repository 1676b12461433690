"""The runs of one task, and the rules by which they are compared."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from steglight.arrays import Array
from steglight.evaluation.exhibits import Value
from steglight.evaluation.groups import Group, grouped, labels
from steglight.evaluation.metrics import Metric
from steglight.evaluation.results import Run
from steglight.tasks.base import FITS, REFUSED, Task

# A run records these once, under `cost`. Times depend on the machine, so none is called best.
COSTS = (
    Metric("parameters", "Parameters", 0),
    Metric("multiply_adds", "Multiply-adds a pixel", 0),
    Metric("send_seconds", "Send (s)", 4),
    Metric("receive_seconds", "Receive (s)", 4),
)


class Protocol(NamedTuple):
    """What two rows must share for their figures to be compared."""

    data: str
    size: str
    condition: str

    @property
    def images(self) -> str:
        return f"{self.data}, {self.size}"

    def __str__(self) -> str:
        return ", ".join(filter(None, self))


class Study:
    """`groups` are the rows of its tables. Those with one protocol form a block.

    Within a block, a metric is averaged over the images for which every row has it. `columns`
    are the metrics that the reader chose, and `pairs` the labels of rows for paired tests.
    """

    def __init__(
        self,
        task: type[Task],
        runs: Iterable[Run],
        columns: Sequence[str] = (),
        pairs: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.task = task
        self._columns = columns
        self.pairs = pairs
        self.groups = grouped(runs)
        self.tested = list(self.groups)  # Without the baselines that came along with them.
        self._figures: dict[tuple[Group, str], Array] = {}
        # One set of test images has one name, whatever its runs were trained on.
        self._data_names: dict[str, str] = {}
        for group in sorted(self.groups, key=lambda group: len(group.data_name)):
            digest, name = group.test_digest, group.data_name
            taken = name in self._data_names.values()
            self._data_names.setdefault(digest, f"{name} #{digest[:4]}" if taken else name)
        self.baselines = {
            group: baseline for group in self.tested if (baseline := self._baseline(group))
        }
        named = labels(self.groups, _experiment)
        for group, label in zip(self.groups, named, strict=True):
            group.label = label
        self.groups.sort(key=lambda group: (group["experiment"], group.label))
        blocks = defaultdict(list)
        for group in self.groups:
            blocks[self.protocol(group)].append(group)
        self.blocks = dict(sorted(blocks.items(), key=lambda item: _natural(item[0])))
        self.groups = [group for block in self.blocks.values() for group in block]
        # Beside its protocol, a row needs only what tells it from the others of its block.
        self.short_labels = {
            group: label
            for block in self.blocks.values()
            for group, label in zip(block, labels(block, _experiment), strict=True)
        }

    def _baseline(self, group: Group) -> Group | None:
        """It joins the groups, unless it is among them already."""
        runs = [run.baseline for run in group.runs if run.baseline]
        if not runs:
            return None
        baseline = grouped(runs)[0]

        def identity(group: Group) -> object:
            method = {key: value for key, value in group.traits.items() if key[:7] == "method."}
            return group["experiment"], method, self.protocol(group), self.channels_of(group)

        for other in self.groups:
            if identity(other) == identity(baseline):
                return other
        self.groups.append(baseline)
        return baseline

    def protocol(self, group: Group) -> Protocol:
        parts = group["data"].values()
        sizes = (f"{part['size']}²" if part["size"] else "own size" for part in parts)
        size = " + ".join(dict.fromkeys(sizes))
        if tile := group["settings"].get("data.tile"):
            size += f" in tiles of {tile}²"
        if group["settings"].get("datamodule.colour"):
            size += ", RGB"
        return Protocol(
            self._data_names[group.test_digest], size, self.task.condition(group["settings"])
        )

    @cached_property
    def test_sets(self) -> dict[str, list[Group]]:
        """The groups that were tested on the same images at the same size."""
        sets: dict[str, list[Group]] = defaultdict(list)
        for protocol, block in self.blocks.items():
            sets[protocol.images] += block
        return sets

    def families(self, groups: list[Group]) -> dict[str, list[Group]]:
        """Groups that lie on one curve, since they differ in `task.along` alone."""
        names = labels(groups, lambda group: group["method"], (*self.task.along, "model"))
        families = defaultdict(list)
        for group, name in zip(groups, names, strict=True):
            families[name].append(group)
        return families

    @staticmethod
    def channels_of(group: Group) -> list[str]:
        return list(group["description"].get("channels", []))

    @cached_property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.groups for name in self.channels_of(each)))

    @cached_property
    def _declared(self) -> dict[str, Metric]:
        declared = {metric.name: metric for metric in (*self.task.metrics, FITS, REFUSED)}
        for group in self.groups:
            for name, stored in group["description"].get("metrics", {}).items():
                declared.setdefault(
                    name, Metric(name, stored["title"], stored["digits"], stored["direction"])
                )
        return declared | {metric.name: metric for metric in COSTS}

    def metric(self, name: str) -> Metric:
        plain, _, channel = name.partition("@")
        metric = self._declared.get(plain, Metric(plain, plain))
        return replace(metric, name=name, title=f"{metric.title} @{channel}") if channel else metric

    @cached_property
    def measured(self) -> list[str]:
        """The metrics that some run has, in the order of their declaration."""
        runs = [run for group in self.groups for run in group.runs]
        found = dict.fromkeys(name for run in runs for name in run["metrics"])
        return [name for name in self._declared | found if name in found]

    @cached_property
    def chosen(self) -> list[str]:
        """Those of the reader's columns that this task has."""
        known = [*self.measured, *(metric.name for metric in COSTS)]
        return [name for name in dict.fromkeys(self._columns) if name in known]

    def shown(self, default: Iterable[str]) -> list[str]:
        """The measured metrics to show: the reader's choice, or else `default`."""
        return [name for name in self.chosen or default if name in self.measured]

    def figures(self, group: Group, name: str) -> Array:
        """(images, seeds), with NaN for what was not measured. Empty if a run lacks its rows."""
        if (group, name) not in self._figures:
            seeds = [self._of_run(group, run.rows, name) for run in group.runs]
            whole = all(map(len, seeds))
            self._figures[group, name] = np.stack(seeds, 1) if whole else np.empty((0, len(seeds)))
        return self._figures[group, name]

    def _of_run(self, group: Group, rows: pd.DataFrame, name: str) -> Array:
        figures, fits, kept = (
            np.array(rows[key], float) if key in rows else np.full(len(rows), np.nan)
            for key in (name, "fits", self.task.promise or "fits")
        )
        if self._needs_room(group, name):
            figures[(fits != 1) | (kept != 1)] = np.nan
        elif name in self.task.zero_without_room:
            figures[kept == 0] = 0
        return figures

    def _needs_room(self, group: Group, name: str) -> bool:
        """Whether the figure means nothing on an image that carried nothing."""
        if name in self.task.zero_without_room:
            return not self.task.counts_without_room(name, group["settings"])
        return "stego" in self.metric(name).arguments

    def value(self, group: Group, name: str, *together: str) -> Value:
        """The mean over the images on which the group's block has this metric, and `together`."""
        metric, total = self.metric(name), group["images"]
        if metric in COSTS:
            return across(metric, [run.results.get("cost", {}).get(name) for run in group.runs])
        names = name, *together
        stored = [run["metrics"].get(name) for run in group.runs]
        having = [self._having(other, names) for other in self.blocks[self.protocol(group)]]
        shared = np.ones(total, bool)
        for mask in having:
            if mask.any():
                shared &= mask
        own = self._having(group, names)
        if not len(own):
            return self._without_rows(group, metric, stored, bool(shared.all()))
        if not own.any():
            return Value(metric)
        if shared.all() and not self.failed(group):
            return across(metric, stored)
        images = shared if shared.any() else own
        value = across(metric, self.figures(group, name)[images].mean(axis=0))
        count = None if images.all() else int(images.sum())
        return replace(value, images=count, comparable=bool(shared.any()))

    def _having(self, group: Group, names: Sequence[str]) -> Array:
        """Which images have all these figures in every seed."""
        missing = np.isnan(np.hstack([self.figures(group, name) for name in names]))
        return np.asarray(~missing.any(axis=1))

    def _without_rows(
        self, group: Group, metric: Metric, stored: list[float | None], others_whole: bool
    ) -> Value:
        """From results files alone, whose means cannot be taken again over fewer images."""
        total = count = group["images"]
        needs_room = self._needs_room(group, metric.name)
        if needs_room and self.failed(group):
            return Value(metric)
        if needs_room or metric not in (*self.task.metrics, FITS):
            counts = [total - run["images_without_room"] for run in group.runs]
            if not (count := min(counts)):
                return Value(metric)
            if metric.name in self.task.zero_without_room:
                stored = [(mean or 0) * total / n for mean, n in zip(stored, counts, strict=True)]
        value = across(metric, stored)
        if not value.exists or (count == total and others_whole):
            return value
        return replace(value, images=count, comparable=False)

    def image_values(self, group: Group, name: str) -> list[Value]:
        """One for each image, if every seed has it."""
        metric = self.metric(name)
        return [
            Value(metric) if np.isnan(seeds).any() else across(metric, seeds)
            for seeds in self.figures(group, name)
        ]

    def failed(self, group: Group) -> bool:
        return any(run["metrics"].get(self.task.promise, 1) < 1 for run in group.runs)

    def ranked(self, block: list[Group], values: list[Value]) -> list[Value]:
        """The values of a block's groups, with the best marked if the comparison is fair."""
        metric = values[0].metric
        rivals = [value for value in values if value.exists and value.comparable]
        shown = {round(value.mean, metric.digits) for value in rivals}
        fair = self.task.is_ranked(metric.name, block[0]["settings"])
        if metric.direction is None or len(shown) < 2 or not fair:
            return values
        best = max(shown) if metric.direction == "max" else min(shown)
        return [
            replace(value, best=value.comparable and round(value.mean, metric.digits) == best)
            for value in values
        ]

    def column(self, name: str) -> list[Value]:
        """A value for each of `groups`, with the best of each block marked."""
        return [
            value
            for block in self.blocks.values()
            for value in self.ranked(block, [self.value(group, name) for group in block])
        ]

    def conclusions(self) -> list[str]:
        """A sentence on each failure, and on each method that has a baseline."""
        return [
            f"{group.label} FAILED its round trip on some images, which have no other figures."
            for group in self.groups
            if self.failed(group)
        ] + [
            self.task.conclusion(self, group, self.baselines[group])
            for group in self.groups
            if group in self.baselines
        ]


def across(metric: Metric, seeds: Iterable[float | None]) -> Value:
    figures = np.array([figure for figure in seeds if figure is not None], float)
    return Value(
        metric,
        float(figures.mean()) if len(figures) else math.nan,
        float(figures.std(ddof=1)) if len(figures) > 1 else math.nan,
    )


def _experiment(group: Group) -> str:
    return str(group["experiment"])


def _natural(protocol: Protocol) -> list[object]:
    """Sorts 5,000 bits before 10,000 bits."""
    parts = re.split(r"(\d+(?:\.\d+)?)", protocol.condition.replace(",", ""))
    return [protocol.images, parts[::2], [float(number) for number in parts[1::2]]]
