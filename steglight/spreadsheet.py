"""CSV files in which text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from steglight.atomic import replacing

# A spreadsheet would run a cell that starts with one of these, unless an apostrophe comes first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], **access: Any
) -> None:
    """`access` is for `atomic.replacing`."""
    with (
        replacing(path, **access) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def restore_text(cell: str) -> str:
    return cell.removeprefix("'")


def _cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
