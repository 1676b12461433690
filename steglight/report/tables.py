"""The report's tables, and their CSV, Markdown and LaTeX forms."""

import math
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeAlias

import pandas as pd

from steglight import spreadsheet
from steglight.report import published
from steglight.report.groups import Group
from steglight.report.names import METRICS, digits_of, format_value, title_of

MOST_IMAGES = 50
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "β": r"$\beta$",
    "\n": " ",
}


@dataclass(frozen=True)
class Value:
    """A mean, with the deviation across seeds if there are several."""

    metric: str
    mean: float
    deviation: float = math.nan

    def __str__(self) -> str:
        parts = [value for value in (self.mean, self.deviation) if not math.isnan(value)]
        return " ± ".join(format_value(self.metric, value) for value in parts) or "–"

    def numbers(self) -> list[float | str]:
        digits = digits_of(self.metric) + 2
        return ["" if math.isnan(x) else round(x, digits) for x in (self.mean, self.deviation)]


Cell: TypeAlias = str | int | Value


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]

    def write(self, folder: Path) -> None:
        self._write_csv(folder / f"{self.name}.csv")
        texts = [self.header, *([str(cell) for cell in row] for row in self.rows)]
        markdown = ["| " + " | ".join(_markdown(cell) for cell in row) + " |" for row in texts]
        markdown.insert(1, "|---" * len(self.header) + "|")
        latex = [
            " & ".join(cell.translate(str.maketrans(LATEX)) for cell in row) + r" \\"
            for row in texts
        ]
        columns = "".join("l" if isinstance(cell, str) else "r" for cell in self.rows[0])
        latex = [
            f"% {self.title}. {self.note} Needs booktabs.",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", latex[0], r"\midrule", *latex[1:], r"\bottomrule"),
            r"\end{tabular}",
        ]
        for suffix, lines in (("md", [*markdown, "", self.note]), ("tex", latex)):
            (folder / f"{self.name}.{suffix}").write_text("\n".join(lines) + "\n", "utf-8")

    def _write_csv(self, path: Path) -> None:
        """Means and deviations get columns of their own, so that both stay numbers."""
        columns: dict[str, list[object]] = {}
        for title, cells in zip(self.header, zip(*self.rows, strict=True), strict=True):
            pairs = [cell.numbers() if isinstance(cell, Value) else [cell, ""] for cell in cells]
            columns[title] = [pair[0] for pair in pairs]
            if any(pair[1] != "" for pair in pairs):
                columns[f"{title}, deviation"] = [pair[1] for pair in pairs]
        spreadsheet.write(path, list(columns), zip(*columns.values(), strict=True))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.splitlines()))


def _value(table: pd.DataFrame, metric: str) -> Value:
    if metric not in table:
        return Value(metric, math.nan)
    return Value(metric, float(table[metric].mean()), float(table[metric].std()))


def _in_order(names: list[str]) -> list[str]:
    return sorted(dict.fromkeys(names), key=[*METRICS, *names].index)


def summary(groups: list[Group], task: str) -> Table:
    metrics = _in_order([name for group in groups for name in group.metrics])
    rows: list[list[Cell]] = [
        [
            group.label,
            len(group.runs),
            group["images"],
            *(_value(group.metrics, name) for name in metrics),
        ]
        for group in groups
    ]
    note = "Means over the test images, from real round trips; ± is the deviation across seeds. "
    if task == "hiding":
        note += "Published rows are single pairs from Table 3 of the TDHN paper, on its own data."
        for method, pairs in published.TDHN_TABLE_3.items():
            for number, pair in enumerate(pairs, 1):
                values = dict(zip(published.TDHN_COLUMNS, pair, strict=True))
                cells = [Value(name, values.get(name, math.nan)) for name in metrics]
                rows.append([f"{method}, published, single pair {number}", "", 1, *cells])
    else:
        note += "An image that the payload does not fit counts as 0 in SCR, and not at all in PSNR."
    title = "Image hiding" if task == "hiding" else "Reversible embedding"
    return Table(
        task, title, note, ["Experiment", "Seeds", "Images", *map(title_of, metrics)], rows
    )


def standard_images(groups: list[Group]) -> Table:
    """Table 1 of the ALIS paper, for those of its images that were tested."""
    metrics = [*published.ALIS_COLUMNS, "scr"]
    cells: dict[tuple[str, int], list[list[Cell]]] = {}
    for group in groups:
        if group.plane not in range(1, 5) or group.rows.empty:
            continue
        assert group.plane is not None
        known = group.rows["image"].map(
            lambda name: published.ALIS_IMAGES.get(PurePosixPath(name).stem.lower())
        )
        for image, rows in group.rows.groupby(known.to_numpy()):
            values = [*published.ALIS_TABLE_1[image][group.plane - 1], math.nan]
            theirs: list[Cell] = [
                image,
                group.plane,
                "ALIS, published",
                *map(Value, metrics, values),
            ]
            ours: list[Cell] = [
                image,
                group.plane,
                group.label,
                *(_value(rows, name) for name in metrics),
            ]
            cells.setdefault((image, group.plane), [theirs]).append(ours)
    return Table(
        "alis_table1",
        "Standard images (ALIS, Table 1)",
        "The published SCR is gross: it does not pay for the RS map. Net SCR is what fits.",
        ["Image", "β", "Source", *map(title_of, metrics)],
        [row for key in sorted(cells) for row in cells[key]],
    )


def per_image(group: Group) -> Table:
    rows = group.runs[0].rows
    metrics = _in_order([name for name in rows if name not in ("image", "fits")])
    return Table(
        "images",
        "Test images",
        f"{min(len(rows), MOST_IMAGES)} of {len(rows):,}; per_image.csv has all of them.",
        ["Image", "Result", *map(title_of, metrics)],
        [
            [
                row["image"],
                "fits" if row["fits"] else "no room",
                *(Value(name, row[name]) for name in metrics),
            ]
            for row in rows.head(MOST_IMAGES).to_dict("records")
        ],
    )
