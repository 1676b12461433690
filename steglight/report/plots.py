"""The plots and picture panels that every task gets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from steglight.evaluation.channels import KINDS, split
from steglight.evaluation.exhibits import Mosaic, Panel, Plot, Series, Value
from steglight.evaluation.groups import Group
from steglight.report.tables import robust_metrics
from steglight.tasks import Study, TradeOff

LOSSES = {"train/loss": "Training loss", "val/loss": "Validation loss"}
STEPS = {"step/loss": "Loss", "step/grad_norm": "Gradient's norm"}
MOST_CURVED_IMAGES = 12
MOST_PICTURED_GROUPS = 12
PICTURED_EPOCHS = 4
BARS = "Bars span one deviation across seeds."
HOLLOW = (
    "A hollow point is a mean over fewer images, those that all methods at its payload fit, so it "
    "is not joined to the curve."
)


def training(study: Study) -> Iterator[Plot]:
    titles = {f"val/{name}": study.metric(name).title for name in study.task.curves} | LOSSES
    note = "Real round trips on the validation images. Bands span one deviation across seeds."
    panels = _histories(study, "history", "epoch", titles)
    yield Plot(f"training_{study.task.name}", "Training", note, panels)


def steps(study: Study) -> Iterator[Plot]:
    note = "On the training batches. Bands span one deviation across seeds."
    panels = _histories(study, "steps", "step", STEPS)
    yield Plot(f"steps_{study.task.name}", "Training, by step", note, panels)


def _histories(study: Study, record: str, x: str, titles: dict[str, str]) -> list[Panel]:
    """A panel for each of `titles` that some run has in its rows under `record`."""
    curves = defaultdict(list)
    for group in study.groups:
        rows = pd.DataFrame([row for run in group.runs for row in run.results.get(record, [])])
        for key in rows.columns.intersection(list(titles)):
            seeds = rows.dropna(subset=key).groupby(x)[key]
            mean, deviation = seeds.mean(), list(seeds.std())
            points = list(mean.index), list(mean)
            curves[key].append(
                Series(group.label, group["method"], *points, "band", None, deviation)
            )
    return [Panel(x.capitalize(), titles[key], curves[key]) for key in titles if key in curves]


def _curve(label: str, method: str, points: list[tuple[Value, Value]]) -> Iterator[Series]:
    """A line through the points that are over all images, and the others beside it."""
    points = [(x, y) for x, y in points if x.exists and y.exists]
    for whole in (True, False):
        some = [(x, y) for x, y in points if (x.images is None and y.images is None) == whole]
        if some:
            xs, ys = zip(*sorted(some, key=lambda point: point[0].mean), strict=True)
            yield Series(
                label,
                method,
                [x.mean for x in xs],
                [y.mean for y in ys],
                "line" if whole else "hollow",
                [x.deviation for x in xs],
                [y.deviation for y in ys],
            )


def _note(start: str, panels: list[Panel]) -> str:
    hollow = any(series.style == "hollow" for panel in panels for series in panel.series)
    return f"{start} {BARS}" + f" {HOLLOW}" * hollow


def trade_offs(study: Study) -> Iterator[Plot]:
    """A panel for each set of images, since a curve means something on one set alone."""
    if len(study.tested) < 2 and not study.task.published:
        return
    for trade_off in study.task.trade_offs:
        x, y = trade_off.x, trade_off.y
        panels = []
        for images, groups in study.test_sets.items():
            curves = [
                series
                for label, family in study.families(groups).items()
                for series in _curve(
                    label,
                    family[0]["method"],
                    [(study.value(each, x, y), study.value(each, y, x)) for each in family],
                )
            ]
            if curves:
                panels.append(Panel(study.metric(x).title, study.metric(y).title, curves, images))
        note = _note("Each point is a mean over the test images that carried a payload.", panels)
        if published := list(_published(study, trade_off)):
            note += f" {study.task.published_note}"
            for panel in panels:
                panel.series.extend(published)
        yield Plot(trade_off.name, trade_off.title, note, panels)


def _published(study: Study, trade_off: TradeOff) -> Iterator[Series]:
    for method, rows in study.task.published.items():
        table = pd.DataFrame(rows.values()).reindex(columns=[trade_off.x, trade_off.y]).dropna()
        if len(table):
            x, y = list(table[trade_off.x]), list(table[trade_off.y])
            yield Series(f"{method}, published", method.lower(), x, y, "crosses")


def trade_offs_by_image(study: Study) -> Iterator[Plot]:
    for number, (images, tested) in enumerate(study.test_sets.items(), 1):
        families = study.families([group for group in tested if group.has_rows])
        if max(map(len, families.values()), default=0) < 2:
            continue
        names = next(iter(families.values()))[0].image_names
        for trade_off in study.task.trade_offs:
            axes = trade_off.x, trade_off.y
            points = {
                group: list(zip(*(study.image_values(group, axis) for axis in axes), strict=True))
                for family in families.values()
                for group in family
            }
            panels = []
            for at, name in enumerate(names[:MOST_CURVED_IMAGES]):
                curves = [
                    series
                    for label, family in families.items()
                    for series in _curve(
                        label, family[0]["method"], [points[group][at] for group in family]
                    )
                ]
                x, y = (study.metric(axis).title for axis in axes)
                panels.append(Panel(x, y, curves, name))
            yield Plot(
                f"{trade_off.name}_by_image" + f"_{number}" * (len(study.test_sets) > 1),
                f"{trade_off.title}, by image",
                f"{len(panels)} of the {len(names):,} images of {images}. {BARS}",
                panels,
            )


def against_strength(study: Study) -> Iterator[Plot]:
    """A panel for each kind of channel. A chain has no one strength, and is in the tables alone."""
    kinds: dict[str, dict[str, float]] = defaultdict(dict)
    for channel in study.channels:
        kind, strength = split(channel)
        if strength is not None:
            kinds[kind][channel] = strength
    for name in robust_metrics(study):
        panels = []
        for protocol, block in study.blocks.items():
            for kind, strengths in kinds.items():
                curves = [
                    series
                    for group in block
                    for series in _curve(
                        group.label,
                        group["method"],
                        [
                            (Value(study.metric(kind), at), study.value(group, f"{name}@{channel}"))
                            for channel, at in strengths.items()
                        ],
                    )
                ]
                axis = KINDS[kind].axis if kind in KINDS else f"Strength of {kind}"
                title = str(protocol) if len(study.blocks) > 1 else ""
                if curves:
                    panels.append(Panel(axis, study.metric(name).title, curves, title))
        yield Plot(
            f"{study.task.name}_strength_{name}",
            f"Against the channel's strength: {study.metric(name).title}",
            _note(
                "Means over the test images. What a receiver refused has no such figure.", panels
            ),
            panels,
        )


def pictures(study: Study) -> Iterator[Mosaic]:
    """One run shows its first test images and its training. Several show one image each."""
    groups = [group for group in study.groups if group.runs[0].folder and group.has_rows]
    rows: dict[str, Mapping[str, Path]] = {}
    for group in groups[:MOST_PICTURED_GROUPS]:
        for index, found in group.runs[0].pictures("test").items():
            image = group.image_names[index]
            if len(groups) == 1 or index == 0:
                rows[image if len(groups) == 1 else f"{group.label}: {image}"] = found
    if len(groups) == 1:
        rows |= _epochs(groups[0])
    titles = study.task.picture_titles
    yield Mosaic(
        f"pictures_{study.task.name}",
        "Pictures",
        "Large pictures are cut to their centre, and never scaled down.",
        {
            row: {
                titles.get(name, name.replace("_", " ").capitalize()): found[name]
                for name in sorted(found, key=[*titles, *found].index)
            }
            for row, found in rows.items()
        },
    )


def _epochs(group: Group) -> dict[str, dict[str, Path]]:
    epochs = group.runs[0].pictures("val")
    # Most of the change comes early.
    last = max(epochs, default=1)
    shown = {round(last ** (n / (PICTURED_EPOCHS - 1))) for n in range(PICTURED_EPOCHS)}
    return {f"One validation case after epoch {n}": epochs[n] for n in sorted(shown & set(epochs))}
