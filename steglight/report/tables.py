"""The tables that every task gets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, combinations

from steglight.errors import BadSetting
from steglight.evaluation.exhibits import Cell, Table, Value
from steglight.evaluation.groups import Group
from steglight.evaluation.metrics import Metric
from steglight.tasks import Study
from steglight.tasks.base import REFUSED
from steglight.tasks.study import COSTS

MEANS = "Means over the test images, from real round trips; ± is the deviation across seeds."
BLOCKS = "Rows in different blocks differ in images, size or payload, and cannot be compared."
# In a larger block, each row is tested against the first alone.
MOST_PAIRED_ROWS = 4
P_VALUE = Metric("p", "p", 4)


def _by_group(
    study: Study,
    name: str,
    title: str,
    note: str,
    metrics: Sequence[str],
    header: Sequence[str] = (),
) -> Table:
    """A row for each group, with those parts of its protocol in which the rows differ."""
    parts = zip(("Data", "Size", "Payload"), zip(*study.blocks, strict=True), strict=True)
    differing = {at: part for at, (part, found) in enumerate(parts) if len(set(found)) > 1}
    if len(study.blocks) > 1:
        note += f" {BLOCKS}"
    else:
        note += f" Tested on {', '.join(filter(None, next(iter(study.blocks))))}."
    columns = [study.column(metric) for metric in metrics]
    rows: list[list[Cell]] = [
        [
            group.label + " (FAILED)" * study.failed(group),
            *(study.protocol(group)[at] for at in differing),
            len(group.runs),
            group["images"],
            *(column[number] for column in columns),
        ]
        for number, group in enumerate(study.groups)
    ]
    titles = header or [study.metric(metric).title for metric in metrics]
    return Table(
        name,
        title,
        note,
        ["Experiment", *differing.values(), "Seeds", "Images", *titles],
        rows,
        list(accumulate(map(len, study.blocks.values()))),
    )


def summary(study: Study) -> Iterator[Table]:
    task = study.task
    names = study.chosen or [name for name in study.measured if "@" not in name]
    table = _by_group(study, task.name, task.title, MEANS, names)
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
    for name in dict.fromkeys([*robust_metrics(study), REFUSED.name] if study.channels else []):
        yield _by_group(
            study,
            f"{study.task.name}_channels_{name}",
            f"Through channels: {study.metric(name).title}",
            MEANS,
            [name, *(f"{name}@{channel}" for channel in study.channels)],
            ["As sent", *study.channels],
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
        yield _by_group(study, f"{study.task.name}_cost", "Size and time", note, names)


def image_by_method(study: Study) -> Iterator[Table]:
    for number, (images, tested) in enumerate(study.test_sets.items(), 1):
        for name in study.shown(study.task.headline):
            groups = [
                group for group in tested if study.figures(group, name).notna().any(axis=None)
            ]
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
                for at, image in enumerate(groups[0].runs[0].rows["image"])
            ]
            header = [
                f"{group.label} ({study.protocol(group).condition})" if blocks[1:] else group.label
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
    header = ["A", "B", "Metric", "Images", "A higher", "A − B", "From", "To", "p"]
    yield Table(f"{study.task.name}_paired", "Paired tests", note, header, rows)


def _pairs(study: Study) -> Iterator[tuple[Group, Group]]:
    if not study.pairs:
        for block in study.blocks.values():
            few = len(block) <= MOST_PAIRED_ROWS
            yield from combinations(block, 2) if few else ((block[0], each) for each in block[1:])
    by_label = {group.label: group for group in study.groups}
    for labels in study.pairs:
        if by_label.keys() >= set(labels):
            first, second = (by_label[label] for label in labels)
            protocols = study.protocol(first), study.protocol(second)
            if protocols[0] != protocols[1]:
                one, other = (", ".join(filter(None, protocol)) for protocol in protocols)
                raise BadSetting(
                    f"{first.label} ({one}) and {second.label} ({other}) differ in images, size or "
                    "payload, so they cannot be paired"
                )
            if first.rows.empty or second.rows.empty:
                raise BadSetting("a paired test needs the runs' folders, with per_image.csv")
            yield first, second


def _paired_test(study: Study, first: Group, second: Group, name: str) -> list[Cell] | None:
    from scipy.stats import t  # Slow to import, and most runs' own reports have no pair.

    ours, theirs = (
        study.figures(each, name).mean(axis=1, skipna=False) for each in (first, second)
    )
    differences = (ours - theirs).dropna()
    if len(differences) < 2 or not study.task.is_ranked(name, first["settings"]):
        return None
    mean, error, freedom = differences.mean(), differences.sem(), len(differences) - 1
    reach = t.ppf(0.975, freedom) * error
    metric = study.metric(name)
    return [
        first.label,
        second.label,
        metric.title,
        len(differences),
        int((differences > 0).sum()),
        *(Value(metric, value) for value in (mean, mean - reach, mean + reach)),
        Value(P_VALUE, 2 * t.sf(abs(mean) / error, freedom) if error else math.nan),
    ]


def per_image(study: Study) -> Iterator[Table]:
    """For a report on one run."""
    group, *others = study.tested
    if others or len(group.runs) > 1 or group.rows.empty:
        return
    names = study.shown(name for name in study.measured if "@" not in name and name != "fits")
    columns = [study.image_values(group, name) for name in names]
    kept = group.rows.get(study.task.promise, group.rows["fits"])
    outcomes = [
        "no room" if not fits else "fits" if promise == 1 else "FAILED"
        for fits, promise in zip(group.rows["fits"], kept, strict=True)
    ]
    yield Table(
        "images",
        "Test images",
        "The run's per_image.csv has every figure.",
        ["Image", "Result", *(study.metric(name).title for name in names)],
        [list(row) for row in zip(group.rows["image"], outcomes, *columns, strict=True)],
    )
