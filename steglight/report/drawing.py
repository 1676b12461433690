"""Plots and picture panels as Matplotlib figures."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import PIL.Image
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from steglight.evaluation.exhibits import Mosaic, Panel, Plot, Series

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "text.parse_math": False,  # Names with a $ stay text.
}
# The first are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *(to_hex(colormaps["tab20b"](shade + hue)) for shade in (0, 2) for hue in range(0, 20, 4)),
)
MARKERS = "os^Dv<>ph*"
DASHES = ("-", "--", ":", "-.")
MOST_POINTS = 2000
# In inches.
PICTURE, GAP, CAPTION = 1.3, 0.05, 0.19


class Palette:
    """A method has one colour throughout a report, and each of its labels in a plot a marker."""

    def __init__(self, methods: Iterable[str]) -> None:
        self.labels: dict[str, list[str]] = {method: [] for method in methods}

    def start_plot(self) -> None:
        self.labels = {method: [] for method in self.labels}

    def look(self, series: Series) -> dict[str, Any]:
        if series.style == "guide":
            return {"color": "black", "linewidth": 1}
        labels = self.labels.setdefault(series.method, [])
        number = list(self.labels).index(series.method)
        colour = {"color": COLOURS[number % len(COLOURS)]}
        if series.style == "crosses":
            return colour | {"marker": "x", "linestyle": ""}
        if series.label not in labels:
            labels.append(series.label)
        variant = labels.index(series.label)
        return colour | {
            "fillstyle": "none" if series.style == "hollow" else "full",
            "marker": MARKERS[(number + variant) % len(MARKERS)],
            "linestyle": DASHES[variant % len(DASHES)] if series.style in ("line", "band") else "",
        }


def draw_plot(plot: Plot, palette: Palette) -> Figure:
    panels = [panel for panel in plot.panels if panel.series]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure(layout="constrained")
    palette.start_plot()
    legend: dict[str, Line2D] = {}
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, xlabel=panel.x, ylabel=panel.y)
        for series in panel.series:
            look = palette.look(series)
            _draw_series(axes, series, look)
            if series.label not in legend or series.style == "line":
                legend[series.label] = Line2D([], [], **look)
        _finish(axes, panel, 42 if columns > 1 else 70)
    # In inches. A label that is wider than the panels widens the figure.
    widest = (max(map(len, legend), default=0) + 8) / 13
    width = max(3.1 * columns, 5, widest)
    across = min(int(width // widest), 5)
    figure.set_size_inches(width, 2.5 * rows + (columns == 1) + 0.2 * -(-len(legend) // across))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=across)
    return figure


def _draw_series(axes: Axes, series: Series, look: dict[str, Any]) -> None:
    x, y = np.array(series.x, float), np.array(series.y, float)
    x_error, y_error = (
        None if error is None or np.isnan(error).all() else np.array(error)
        for error in (series.x_error, series.y_error)
    )
    match series.style:
        case "band":
            axes.plot(x, y, markevery=max(1, len(x) // 10), **look)
            if y_error is not None:
                axes.fill_between(
                    x, y - y_error, y + y_error, color=look["color"], alpha=0.15, lw=0
                )
        case "points":
            step = max(1, -(-len(x) // MOST_POINTS))
            axes.plot(x[::step], y[::step], markersize=3, alpha=0.7, **look)
        case "box":
            line, y = {"color": look["color"]}, y[~np.isnan(y)]
            axes.boxplot(
                y, positions=x[:1], widths=0.5, boxprops=line, medianprops=line, showfliers=False
            )
            axes.plot(x[0], y.mean(), **look)
        case _:
            axes.errorbar(x, y, y_error, x_error, capsize=2, elinewidth=1, **look)


def _finish(axes: Axes, panel: Panel, title_width: int) -> None:
    axes.set_title(textwrap.fill(panel.title, title_width))
    if panel.ticks:
        axes.set_xticks(range(len(panel.ticks)), panel.ticks)
        return
    whole = all(float(x).is_integer() for series in panel.series for x in series.x)
    ticks = MaxNLocator(
        6 if whole else 4, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2
    )
    axes.xaxis.set_major_locator(ticks)


def draw_mosaic(mosaic: Mosaic) -> Figure:
    """The pictures go into the PDF pixel for pixel, under one line of column titles."""
    columns = list(dict.fromkeys(title for row in mosaic.rows.values() for title in row))
    longest = max(map(len, mosaic.rows)) / 15
    width = max(len(columns) * (PICTURE + GAP) + GAP, longest)
    height = len(mosaic.rows) * (PICTURE + CAPTION + GAP) + CAPTION
    figure = Figure(figsize=(width, height))
    # One pair of axes, in inches from the top left corner: each further one is slow to make.
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    lefts = {title: GAP + place * (PICTURE + GAP) for place, title in enumerate(columns)}
    for title, left in lefts.items():
        axes.text(left + PICTURE / 2, CAPTION / 2, title, size=8, ha="center", va="center")
    for number, (caption, row) in enumerate(mosaic.rows.items()):
        top = CAPTION + number * (PICTURE + CAPTION + GAP)
        axes.text(GAP, top + PICTURE + CAPTION / 2, caption, size=8, va="center")
        for title, path in row.items():
            with PIL.Image.open(path) as picture:
                across, down = (PICTURE * side / max(picture.size) for side in picture.size)
                extent = lefts[title], lefts[title] + across, top + down, top
                axes.imshow(picture.convert("RGB"), extent=extent, interpolation="none")
    return figure
