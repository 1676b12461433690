"""The report's plots."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.ticker import MaxNLocator

from steglight.report import published
from steglight.report.groups import Group, labels
from steglight.report.names import CURVES, title_of

STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.markersize": 4,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "text.parse_math": False,  # Names with a $ stay text.
}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
MARKERS = "os^Dv"
MOST_POINTS = 2000


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    note: str
    figure: Figure


class Canvas:
    """Panels with one legend, in which each label keeps its colour and marker."""

    def __init__(self, *axes: tuple[str, str]) -> None:
        columns = min(len(axes), 3)
        rows = -(-len(axes) // columns)
        self.figure = Figure(figsize=(max(3.1 * columns, 5), 2.5 * rows + (columns == 1)))
        self.panels: list[Axes] = []
        for number, (x, y) in enumerate(axes, 1):
            panel = self.figure.add_subplot(
                rows, columns, number, xlabel=title_of(x), ylabel=title_of(y)
            )
            self.panels.append(panel)
        looks = ({"color": c, "marker": m} for c, m in zip(cycle(COLOURS), cycle(MARKERS)))
        self.looks: dict[str, dict[str, str]] = defaultdict(lambda: next(looks))
        self.legend: dict[str, Any] = {}

    def line(self, panel: int, label: str, x: Any, y: Any, **style: Any) -> None:
        options: Any = self.looks[label] | style
        (self.legend[label],) = self.panels[panel].plot(x, y, **options)

    def points(self, panel: int, label: str, rows: pd.DataFrame, x: str, y: str) -> None:
        shown = rows.iloc[:: -(-len(rows) // MOST_POINTS)]
        self.line(panel, label, shown[x], shown[y], linestyle="", markersize=2.5, alpha=0.6)

    def done(self, name: str, title: str, note: str) -> Plot:
        # In inches. A label that is wider than the panels widens the figure.
        widest = (max(map(len, self.legend)) + 8) / 13
        self.figure.set_figwidth(max(self.figure.get_figwidth(), widest))
        columns = min(int(self.figure.get_figwidth() // widest), 5)
        self.figure.set_figheight(
            self.figure.get_figheight() + 0.2 * -(-len(self.legend) // columns)
        )
        handles, names = list(self.legend.values()), list(self.legend)
        self.figure.legend(handles, names, loc="outside lower center", ncols=columns)
        return Plot(name, title, note, self.figure)


def plots(groups: list[Group], task: str) -> Iterator[Plot]:
    yield from _training(groups, task)
    if task == "hiding":
        yield from _cover_against_secret(groups)
        return
    alis = [group for group in groups if "ber" in group.rows]
    if len(groups) > 1:
        yield from _capacity_against_distortion(groups)
        yield from [_ber_by_plane(alis)] if alis else []
        yield from _rs_maps(groups)
    if alis:
        yield _accuracy_and_map(alis)
        yield from _accuracy_capacity_distortion(alis)


def _training(groups: list[Group], task: str) -> Iterator[Plot]:
    histories = {
        group.label: pd.DataFrame([row for run in group.runs for row in run["history"]]).groupby(
            "epoch"
        )
        for group in groups
        if group["history"]
    }
    keys = [f"val/{name}" for name in CURVES[task]] + ["train/loss"]
    # A curve that has no points still gets its panel, as PSNR does while no image has room.
    keys = [
        key
        for key in keys
        if key[4:] in ("psnr", "ssim") or any(key in found.obj for found in histories.values())
    ]
    if not histories:
        return
    canvas = Canvas(
        *(
            ("Epoch", key.removeprefix("val/").replace("train/loss", "Training loss"))
            for key in keys
        )
    )
    for number, key in enumerate(keys):
        canvas.panels[number].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for label, history in histories.items():
            if key in history.obj:
                mean, deviation = history[key].mean(), history[key].std().fillna(0)
                canvas.line(number, label, mean.index, mean, markevery=max(1, len(mean) // 10))
                canvas.panels[number].fill_between(
                    mean.index,
                    mean - deviation,
                    mean + deviation,
                    color=canvas.looks[label]["color"],
                    alpha=0.15,
                    linewidth=0,
                )
    yield canvas.done(
        f"training_{task}",
        "Training",
        "Real round trips on the validation images. Bands span one deviation across seeds.",
    )


def _families(groups: list[Group]) -> dict[str, list[Group]]:
    """Groups that lie on one curve: they differ in plane, payload or PSNR floor alone."""
    along = ("method.plane", "payload", "method.psnr", "model")
    families = defaultdict(list)
    for group, label in zip(
        groups, labels(groups, lambda group: group["method"], along), strict=True
    ):
        families[label].append(group)
    return families


def _trade_off(groups: list[Group], x: str, y: str) -> Canvas:
    canvas = Canvas((x, y))
    for label, family in _families(groups).items():
        points = sorted(
            (group.metrics[x].mean(), group.metrics[y].mean())
            for group in family
            if x in group.metrics and y in group.metrics
        )
        if points:
            canvas.line(0, label, *zip(*points, strict=True))
    return canvas


def _capacity_against_distortion(groups: list[Group]) -> Iterator[Plot]:
    canvas = _trade_off(groups, "scr", "psnr")
    if canvas.legend:
        note = (
            "Each point is a mean over the test images, at one plane or payload (ALIS, Figure 5)."
        )
        yield canvas.done("capacity_distortion", "Capacity against distortion", note)


def _cover_against_secret(groups: list[Group]) -> Iterator[Plot]:
    canvas = _trade_off(groups, "psnr", "secret_psnr")
    for method, pairs in published.TDHN_TABLE_3.items():
        table = pd.DataFrame(pairs, columns=published.TDHN_COLUMNS)
        label = f"{method}, published single pairs"
        canvas.line(0, label, table["psnr"], table["secret_psnr"], linestyle="", fillstyle="none")
    note = (
        "RGB PSNR through the 8-bit stego. Secrets that come back exact are left out of their mean."
    )
    yield canvas.done("cover_secret", "Cover against secret", note)


def _ber_by_plane(groups: list[Group]) -> Plot:
    groups = sorted(groups, key=lambda group: group.plane or 0)
    canvas = Canvas(("Plane β", "ber"))
    for place, group in enumerate(groups):
        line = {"color": canvas.looks[group.label]["color"]}
        canvas.panels[0].boxplot(
            group.rows["ber"],
            positions=[place],
            widths=0.5,
            boxprops=line,
            medianprops=line,
            showfliers=False,
        )
        canvas.line(0, group.label, place, group.rows["ber"].mean(), linestyle="")
    canvas.panels[0].set_xticks(range(len(groups)), [str(group.plane) for group in groups])
    note = "Quartiles and means over the test images (ALIS, Figure 2)."
    return canvas.done("alis_figure2", "BER of the synthetic planes", note)


def _accuracy_and_map(groups: list[Group]) -> Plot:
    canvas = Canvas(("ber", "dcr"), ("ber", "unusable"))
    for panel, metric in enumerate(("dcr", "unusable")):
        found = {
            group.label: group.rows.reindex(columns=["ber", metric]).dropna() for group in groups
        }
        for label, rows in found.items():
            if len(rows):
                canvas.points(panel, label, rows, "ber", metric)
        every = pd.concat(found.values())
        if every["ber"].nunique() > 2:
            ends = np.array([every["ber"].min(), every["ber"].max()])
            fitted = np.polyval(np.polyfit(every["ber"], every[metric], 1), ends)
            canvas.line(panel, "Regression", ends, fitted, color="black", marker="", linewidth=1)
    note = "One point for each image (ALIS, Figure 3)."
    return canvas.done("alis_figure3", "Accuracy and the RS map", note)


def _accuracy_capacity_distortion(groups: list[Group]) -> Iterator[Plot]:
    pairs = ("ber", "scr"), ("ber", "scr_gross"), ("scr_gross", "psnr")
    canvas = Canvas(*pairs)
    for group in groups:
        for panel, (x, y) in enumerate(pairs):
            canvas.points(panel, group.label, group.rows, x, y)
    note = "One point for each image. The paper plots the gross SCR (ALIS, Figure 4)."
    yield canvas.done("alis_figure4", "Accuracy, capacity and distortion", note)


def _rs_maps(groups: list[Group]) -> Iterator[Plot]:
    """Figure 8 of the ALIS paper: a row for each method, and a column for each plane."""
    maps = {
        (label, group.plane): path
        for label, family in _families([group for group in groups if group.plane]).items()
        for group in family
        if (path := group.runs[0].pictures("test").get(0, {}).get("rs_map"))
    }
    if len(maps) < 2:
        return
    rows, planes = (sorted(set(part)) for part in zip(*maps, strict=True))
    figure = Figure(figsize=(1.9 * len(planes), 2.1 * len(rows)))
    for (label, plane), path in maps.items():
        place = rows.index(label) * len(planes) + planes.index(plane) + 1
        panel = figure.add_subplot(len(rows), len(planes), place)
        panel.imshow(imread(path), cmap="gray", vmin=0, vmax=1, interpolation="none")
        panel.set_title(f"{label}, β = {plane}", fontsize=8, wrap=True)
        panel.set_axis_off()
    note = "Regular blocks are black, singular white and unusable grey (ALIS, Figure 8)."
    yield Plot("alis_figure8", "RS maps", note, figure)
