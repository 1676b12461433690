"""What a report shows of the runs that had a detector."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from steglight.evaluation.detection import CAUTION, FALSE_ALARMS, FIGURES, P_E
from steglight.evaluation.exhibits import Cell, Exhibit, Panel, Plot, Series, Table, Value
from steglight.evaluation.groups import Group
from steglight.tasks import Study
from steglight.tasks.study import across

MEANING = (
    "P_E is the mean of false alarms and misses, at a threshold that was fixed on validation "
    "pairs: 0.5 is guessing, and 0 finds every stego."
)
INTERVALS = "95% intervals over the tested pictures; for several seeds, the means of their ends."
# What P_E is plotted against, where a task measures it.
AXES = {"scr": "payload", "psnr": "distortion"}


def exhibits(study: Study) -> Iterator[Exhibit]:
    sets = {
        images: detected
        for images, groups in study.test_sets.items()
        if (detected := [group for group in groups if _found(group)])
    }
    if not sets:
        return
    groups = [group for detected in sets.values() for group in detected]
    yield _table(study, groups)
    yield _roc(study, sets)
    for axis, word in AXES.items():
        panels = [_against(study, images, detected, axis) for images, detected in sets.items()]
        # A single run's page is spared the second plot of one point.
        if axis == "scr" or len(groups) > 1:
            note = f"Bars are {INTERVALS} {CAUTION}"
            yield Plot(f"{study.task.name}_p_e_{word}", f"P_E against the {word}", note, panels)
    yield _training(study, groups)


def sentences(found: dict[str, Any]) -> list[str]:
    """For the end of a run."""
    figures = "; ".join(
        "{} {} ({} to {})".format(
            metric.title,
            *map(metric.format, (found[metric.name], *found[f"{metric.name}_interval"])),
        )
        for metric in FIGURES
    )
    lines = [
        f"Detection by {_detector(found)}, tested on {found['tested_pairs']:,} pairs from "
        f"{found['tested_sources']:,} pictures, with 95% intervals: {figures}."
    ]
    if count := found["unchanged_pairs"]:
        lines.append(f"In {count:,} of the {found['pairs']:,} pairs, the stego equals its cover.")
    return [*lines, f"A P_E of 0.5 is guessing. {CAUTION}"]


def _found(group: Group) -> list[dict[str, Any]]:
    return [run["detection"] for run in group.runs if run.results.get("detection")]


def _detector(found: dict[str, Any]) -> str:
    return str(found["detector"]) + " with shuffled labels" * bool(found["shuffled_labels"])


def _label(label: str, group: Group) -> str:
    return label if "detector=" in label else f"{label}, detector={_detector(_found(group)[0])}"


def _interval(group: Group, name: str) -> list[float]:
    return list(np.mean([found[f"{name}_interval"] for found in _found(group)], axis=0))


def _table(study: Study, groups: list[Group]) -> Table:
    rows: list[list[Cell]] = []
    for group in groups:
        seeds = _found(group)
        row: list[Cell] = [study.short_labels[group], str(study.protocol(group))]
        row += [_detector(seeds[0]), len(seeds), seeds[0]["tested_sources"]]
        for metric in FIGURES:
            row.append(across(metric, [found[metric.name] for found in seeds]))
            row += [Value(metric, end) for end in _interval(group, metric.name)]
        rows.append(row)
    header = ["Experiment", "Tested on", "Detector", "Seeds", "Pictures"]
    header += [
        title
        for metric in FIGURES
        for title in (metric.title, *(f"{metric.title.split()[0]} {end}" for end in ("from", "to")))
    ]
    note = f"{MEANING} From and to are {INTERVALS} {CAUTION}"
    return Table(f"{study.task.name}_detection", "Detection", note, header, rows)


def _roc(study: Study, sets: dict[str, list[Group]]) -> Plot:
    panels = []
    for images, groups in sets.items():
        curves = []
        for group in groups:
            seeds = pd.DataFrame([found["roc"] for found in _found(group)])
            mean, deviation = list(seeds.mean()), list(seeds.std())
            label = _label(group.label, group)
            curves.append(
                Series(label, group["method"], FALSE_ALARMS, mean, "band", None, deviation)
            )
        curves.append(Series("Guessing", "", [0, 1], [0, 1], "guide"))
        panels.append(Panel("False alarms", "Stegos found", curves, images))
    note = "On the tested pairs of all rounds. Bands span one deviation across seeds."
    return Plot(f"{study.task.name}_roc", "ROC curves", note, panels)


def _against(study: Study, images: str, groups: list[Group], axis: str) -> Panel:
    curves = []
    for label, family in study.families(groups).items():
        points = [
            (
                x.mean,
                np.mean([found[P_E.name] for found in _found(group)]),
                *_interval(group, "p_e"),
            )
            for group in family
            if (x := study.value(group, axis)).exists
        ]
        if points:
            xs, ys, lows, highs = np.transpose(sorted(points))
            bars = abs(np.stack([lows, highs]) - ys)
            label = _label(label, family[0])
            curves.append(Series(label, family[0]["method"], xs, ys, "line", None, bars))
    if places := [x for curve in curves for x in curve.x]:
        span = [0.95 * min(places), 1.05 * max(places)]
        curves.append(Series("Guessing", "", span, [0.5, 0.5], "guide"))
    return Panel(study.metric(axis).title, P_E.title, curves, images)


def _training(study: Study, groups: list[Group]) -> Plot:
    titles = {"train_loss": "Training loss", "val_loss": "Validation loss", "val_p_e": "P_E"}
    panels = {key: Panel("Epoch", title, []) for key, title in titles.items()}
    for group in groups:
        rows = pd.DataFrame([row for found in _found(group) for row in found["history"]])
        for key in rows.columns.intersection(list(titles)):
            epochs = rows.groupby("epoch")[key]
            points = list(epochs.mean().index), list(epochs.mean())
            label = _label(group.label, group)
            panels[key].series.append(
                Series(label, group["method"], *points, "band", None, list(epochs.std()))
            )
    note = (
        "P_E is on the validation pairs, at their own best threshold. Bands span one deviation "
        "across rounds and seeds."
    )
    return Plot(f"{study.task.name}_detector", "The detector's training", note, [*panels.values()])
