"""A table as CSV, Markdown and LaTeX."""

import math
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from steglight import spreadsheet
from steglight.evaluation.exhibits import Cell, Table, Value

MARKS = {
    "†": "†n: over the n images on which all rows of its block have this figure.",
    "‡": "‡n: over n images that are not those of the other rows, so not to be compared.",
}
BOLD = "Bold is the best among rows with the same images, size and payload."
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
    "−": "$-$",
    "²": "$^2$",
    "β": r"$\beta$",
    "σ": r"$\sigma$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "×": r"$\times$",
    "\n": " ",
    "\r": " ",
}
HEADER_WIDTH = 12


def full_note(table: Table) -> str:
    """The note, with the meaning of each mark that the table uses."""
    values = [cell for row in table.rows for cell in row if isinstance(cell, Value)]
    used = {value.mark[:1] for value in values}
    keys = [BOLD] * any(value.best for value in values) + [MARKS[m] for m in MARKS if m in used]
    return " ".join([table.note, *keys])


def is_text(table: Table) -> list[bool]:
    """For each column, whether it is set to the left."""
    return [isinstance(cell, str) for cell in table.rows[0]]


def write(table: Table, stem: Path) -> None:
    _write_csv(table, Path(f"{stem}.csv"))
    for suffix, lines in (("md", _markdown(table)), ("tex", _latex(table))):
        Path(f"{stem}.{suffix}").write_text("\n".join(lines) + "\n", "utf-8", "backslashreplace")


def _write_csv(table: Table, path: Path) -> None:
    """Deviations and marks get columns of their own, so that every figure stays a number."""
    columns = []
    for title, cells in zip(table.header, zip(*table.rows, strict=True), strict=True):
        parts = zip(*map(_csv_parts, cells), strict=True)
        for ending, column in zip(("", ", deviation", ", mark"), parts, strict=True):
            if not ending or any(cell != "" for cell in column):
                columns.append((title + ending, *column))
    header, *rows = zip(*columns, strict=True)
    spreadsheet.write(path, header, rows)


def _csv_parts(cell: Cell) -> list[object]:
    if not isinstance(cell, Value):
        return [cell, "", ""]
    numbers = cell.mean, cell.deviation
    return [
        *("" if math.isnan(x) else round(x, cell.metric.digits + 2) for x in numbers),
        cell.mark,
    ]


def _markdown(table: Table) -> list[str]:
    def escaped(cell: Cell) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(cell).splitlines()))
        return f"**{text}**" if isinstance(cell, Value) and cell.best else text

    def line(row: Sequence[Cell]) -> str:
        return "| " + " | ".join(map(escaped, row)) + " |"

    rule = "".join("|---" if text else "|--:" for text in is_text(table)) + "|"
    return [line(table.header), rule, *map(line, table.rows), "", escaped(full_note(table))]


def _latex(table: Table) -> list[str]:
    def escaped(text: str) -> str:
        return text.translate(str.maketrans(LATEX))

    def cell_of(cell: Cell) -> str:
        if not isinstance(cell, Value):
            return escaped(str(cell))
        number = escaped(cell.number.replace("-", "−"))
        number = rf"\textbf{{{number}}}" if cell.best else number
        return number + rf"\textsuperscript{{{escaped(cell.mark)}}}" * bool(cell.mark)

    def stacked(title: str, side: str) -> str:
        lines = [
            escaped(line) for line in textwrap.wrap(title, HEADER_WIDTH, break_long_words=False)
        ]
        return rf"\shortstack[{side}]{{" + r"\\".join(lines) + "}" if lines[1:] else escaped(title)

    sides = ["l" if text else "r" for text in is_text(table)]
    return [
        "% " + escaped(f"{table.title}. {full_note(table)} Needs booktabs."),
        rf"\begin{{tabular}}{{{''.join(sides)}}}",
        r"\toprule",
        " & ".join(map(stacked, table.header, sides, strict=True)) + r" \\",
        *(
            "\\midrule\n" * (at in (0, *table.breaks)) + " & ".join(map(cell_of, row)) + r" \\"
            for at, row in enumerate(table.rows)
        ),
        r"\bottomrule",
        r"\end{tabular}",
    ]
