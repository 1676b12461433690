"""The tables that every task gets."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

from steglight.evaluation.exhibits import Cell, Table, Value
from steglight.evaluation.groups import Group
from steglight.tasks import Study
from steglight.tasks.base import REFUSED
from steglight.tasks.study import COSTS

MEANS = "Means over the test images, from real round trips; ± is the deviation across seeds."
BLOCKS = "Rows in different blocks differ in images, size or payload, and cannot be compared."
# In a larger block, each row is tested against the first alone.
MOST_PAIRED_ROWS = 4


def _by_group(
    study: Study,
    name: str,
    title: str,
    note: str,
    metrics: Sequence[str],
    header: Sequence[str] = (),
    keep: Callable[[Group], object] = lambda group: True,
) -> Table:
    """A row for each group, with those parts of its protocol in which the rows differ."""
    parts = zip(("Data", "Size", "Payload"), zip(*study.blocks, strict=True), strict=True)
    differing = {at: part for at, (part, found) in enumerate(parts) if len(set(found)) > 1}
    if len(study.blocks) > 1:
        note += f" {BLOCKS}"
    else:
        note += f" Tested on {next(iter(study.blocks))}."
    cells = zip(study.groups, *(study.column(metric) for metric in metrics), strict=True)
    shown = [(group, values) for group, *values in cells if keep(group)]
    rows: list[list[Cell]] = [
        [
            study.short_labels[group] + " (FAILED)" * study.failed(group),
            *(study.protocol(group)[at] for at in differing),
            len(group.runs),
            group["images"],
            *values,
        ]
        for group, values in shown
    ]
    protocols = [study.protocol(group) for group, _ in shown]
    titles = header or [study.metric(metric).title for metric in metrics]
    return Table(
        name,
        title,
        note,
        ["Experiment", *differing.values(), "Seeds", "Images", *titles],
        rows,
        [at for at in range(1, len(rows) + 1) if protocols[at - 1 : at] != protocols[at : at + 1]],
    )


def summary(study: Study) -> Iterator[Table]:
    task = study.task
    names = study.chosen or [name for name in study.measured if "@" not in name]
    table = _by_group(study, task.name, "Summary", MEANS, names)
    blank: list[Cell] = ["–"] * (len(table.header) - len(names) - 3)
    published: list[list[Cell]] = [
        [
            f"{method}, published, {row}",
            *blank,
            "",
            "",
            *(Value(study.metric(name), figures.get(name, math.nan)) for name in names),
        ]
        for method, rows in task.published.items()
        for row, figures in rows.items()
        if figures.keys() & set(names)
    ]
    note = f"{table.note} {task.published_note}" if published else table.note
    yield replace(table, note=note, rows=table.rows + published)


def channels(study: Study) -> Iterator[Table]:
    """For each metric, a column for each channel."""
    refusals = (value for each in study.channels for value in study.column(f"refused@{each}"))
    refused = [REFUSED.name] * any(value.mean > 0 for value in refusals)
    for name in dict.fromkeys([*robust_metrics(study), *refused]):
        yield _by_group(
            study,
            f"{study.task.name}_channels_{name}",
            f"Through channels: {study.metric(name).title}",
            MEANS,
            [name, *(f"{name}@{channel}" for channel in study.channels)],
            ["As sent", *study.channels],
            keep=study.channels_of,
        )


def robust_metrics(study: Study) -> list[str]:
    through = dict.fromkeys(name.partition("@")[0] for name in study.measured if "@" in name)
    chosen = [name.partition("@")[0] for name in study.chosen]
    wanted = dict.fromkeys([*(study.task.robustness or through), *chosen])
    return [name for name in wanted if name in through]


def costs(study: Study) -> Iterator[Table]:
    names = [cost.name for cost in COSTS if any(value.exists for value in study.column(cost.name))]
    if names:
        note = "Times are for one image, on the machine that each run used."
        yield _by_group(
            study,
            f"{study.task.name}_cost",
            "Size and time",
            note,
            names,
            keep=lambda group: group.runs[0].results.get("cost"),
        )


def image_by_method(study: Study) -> Iterator[Table]:
    for number, (images, tested) in enumerate(study.test_sets.items(), 1):
        for name in study.shown(study.task.headline):
            groups = [group for group in tested if np.isfinite(study.figures(group, name)).any()]
            if len(groups) < 2:
                continue
            blocks = [[each for each in block if each in groups] for block in study.blocks.values()]
            blocks = [block for block in blocks if block]
            columns = {group: study.image_values(group, name) for group in groups}
            rows: list[list[Cell]] = [
                [
                    image,
                    *(
                        value
                        for block in blocks
                        for value in study.ranked(block, [columns[group][at] for group in block])
                    ),
                ]
                for at, image in enumerate(groups[0].image_names)
            ]
            header = [
                study.short_labels[group]
                + f" ({study.protocol(group).condition})" * (len(blocks) > 1)
                for group in groups
            ]
            yield Table(
                f"{study.task.name}_by_image_{name}" + f"_{number}" * (len(study.test_sets) > 1),
                f"By image: {study.metric(name).title}",
                f"On {images}; ± is the deviation across seeds.",
                ["Image", *header],
                rows,
            )


def paired_tests(study: Study) -> Iterator[Table]:
    rows = [
        row
        for first, second in _pairs(study)
        for name in study.shown(study.task.headline)
        if (row := _paired_test(study, first, second, name))
    ]
    note = (
        "A paired t-test over the images on which both rows have the figure, each averaged over "
        "its seeds first. The interval is 95%, and p is two-sided and not adjusted for the number "
        "of tests. It speaks of other images like these, not of other seeds."
    )
    header = ["A", "B", "Tested on", "Metric", "Images", "A higher", "A − B", "From", "To", "p"]
    yield Table(f"{study.task.name}_paired", "Paired tests", note, header, rows)


def _pairs(study: Study) -> Iterator[tuple[Group, Group]]:
    for block in study.blocks.values():
        if study.pairs:
            yield from named_pairs(study, block)
        elif len(block) <= MOST_PAIRED_ROWS:
            yield from combinations(block, 2)
        else:
            yield from ((block[0], other) for other in block[1:])


def named_pairs(study: Study, block: list[Group]) -> Iterator[tuple[Group, Group]]:
    """The pairs that the reader named and that can be tested in this block."""
    named = {
        label: group
        for group in block
        for label in (group.label, study.short_labels[group])
        if group.has_rows
    }
    for first, second in study.pairs:
        if first in named and second in named and named[first] is not named[second]:
            yield named[first], named[second]


def _paired_test(study: Study, first: Group, second: Group, name: str) -> list[Cell] | None:
    if not (first.has_rows and second.has_rows and study.task.is_ranked(name, first["settings"])):
        return None
    differences = study.figures(first, name).mean(axis=1) - study.figures(second, name).mean(axis=1)
    differences = differences[~np.isnan(differences)]
    if (count := len(differences)) < 2:
        return None
    mean, error = differences.mean(), differences.std(ddof=1) / math.sqrt(count)
    reach = stdtrit(count - 1, 0.975) * error
    metric = study.metric(name)
    return [
        *(study.short_labels[group] for group in (first, second)),
        str(study.protocol(first)),
        metric.title,
        count,
        int((differences > 0).sum()),
        *(Value(metric, value) for value in (mean, mean - reach, mean + reach)),
        f"{2 * stdtr(count - 1, -abs(mean) / error):.2g}" if error else "–",
    ]


def per_image(study: Study) -> Iterator[Table]:
    """For a report on one run."""
    group, *others = study.tested
    if others or len(group.runs) > 1 or not group.has_rows:
        return
    names = study.shown(name for name in study.measured if "@" not in name and name != "fits")
    columns = [study.image_values(group, name) for name in names]
    rows = group.runs[0].rows
    kept = rows.get(study.task.promise, rows["fits"])
    outcomes = [
        "no room" if not fits else "fits" if promise == 1 else "FAILED"
        for fits, promise in zip(rows["fits"], kept, strict=True)
    ]
    yield Table(
        "images",
        "Test images",
        "The run's per_image.csv has every figure.",
        ["Image", "Result", *(study.metric(name).title for name in names)],
        [list(row) for row in zip(rows["image"], outcomes, *columns, strict=True)],
    )
