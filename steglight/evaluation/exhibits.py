"""Tables and plots as plain data. Tasks make them, and `report/` draws them.

`name` is the stem of an exhibit's files, and `note` says how to read it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from steglight.arrays import Array
from steglight.evaluation.metrics import Metric


@dataclass(frozen=True)
class Value:
    """A mean, with the deviation across seeds if they differ."""

    metric: Metric
    mean: float = math.nan
    deviation: float = math.nan
    images: int | None = None  # How many the mean is over, if not all that were tested.
    comparable: bool = True  # Whether the rows beside it are over the same images.
    best: bool = False

    @property
    def exists(self) -> bool:
        return not math.isnan(self.mean)

    @property
    def number(self) -> str:
        if not self.exists:
            return "–"
        spread = f" ± {self.metric.format(self.deviation)}" if self.deviation > 1e-12 else ""
        return self.metric.format(self.mean) + spread

    @property
    def mark(self) -> str:
        return "" if self.images is None else f"{'†' if self.comparable else '‡'}{self.images}"

    def __str__(self) -> str:
        return f"{self.number} {self.mark}".strip()


type Cell = str | int | Value


@dataclass(frozen=True)
class Table:
    """`breaks` are the rows that start a block, and get a rule above them."""

    name: str
    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]
    breaks: Sequence[int] = ()


@dataclass(frozen=True)
class Series:
    """Points under one entry of the legend.

    `method` chooses the colour, which it keeps throughout a report. A `band` is a line with its
    `y_error` shaded, a `box` shows the quartiles of `y` at the first `x`, and a `guide` is a thin
    black line.
    """

    label: str
    method: str
    x: Sequence[float] | Array
    y: Sequence[float] | Array
    style: Literal["line", "band", "points", "hollow", "crosses", "box", "guide"] = "line"
    x_error: Sequence[float] | None = None
    y_error: Sequence[float] | Array | None = None  # For a line, it may be (2, points): down, up.


@dataclass(frozen=True)
class Panel:
    """`x` and `y` title the axes. `ticks` name the places 0, 1, 2... of an x axis of categories."""

    x: str
    y: str
    series: list[Series]
    title: str = ""
    ticks: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    note: str
    panels: list[Panel]


@dataclass(frozen=True)
class Mosaic:
    """Picture files, by the titles of their row and their column."""

    name: str
    title: str
    note: str
    rows: dict[str, dict[str, Path]] = field(default_factory=dict)


type Exhibit = Table | Plot | Mosaic
