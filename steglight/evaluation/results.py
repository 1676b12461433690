"""The files in a run's folder, and reading them back."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import PIL.Image

from steglight import spreadsheet
from steglight.arrays import Image
from steglight.errors import BadData, NewerFormat
from steglight.evaluation import RESULTS

PER_IMAGE = "per_image.csv"
PICTURES = "pictures"
VERSION = 1
PICTURE_SIDE = 256


def write_rows(folder: Path, rows: pd.DataFrame) -> None:
    cells = rows.astype(object).where(rows.notna(), "")
    spreadsheet.write(folder / PER_IMAGE, list(rows.columns), cells.itertuples(index=False))


def write_pictures(folder: Path, row: str, pictures: Mapping[str, Image]) -> dict[str, Path]:
    """Large pictures keep their centre: scaling would blur the very changes that they show."""
    (folder / PICTURES / row).mkdir(parents=True, exist_ok=True)
    largest = max(max(picture.shape[:2]) for picture in pictures.values())
    paths = {}
    for order, (name, picture) in enumerate(pictures.items()):
        side = max(1, PICTURE_SIDE * max(picture.shape[:2]) // largest)
        top, left = (max(0, (length - side) // 2) for length in picture.shape[:2])
        paths[name] = folder / PICTURES / row / f"{order:02}-{name}.png"
        PIL.Image.fromarray(picture[top : top + side, left : left + side]).save(paths[name])
    return paths


@dataclass(frozen=True)
class Run:
    """A finished run. It may be a results file alone, without the rest of its folder."""

    results: dict[str, Any]
    folder: Path | None

    def __getitem__(self, key: str) -> Any:
        return self.results[key]

    @cached_property
    def rows(self) -> pd.DataFrame:
        if self.folder is None or not (self.folder / PER_IMAGE).exists():
            return pd.DataFrame()
        # An image may be called NA or 007.
        names = {"image": spreadsheet.restore_text}
        return pd.read_csv(self.folder / PER_IMAGE, converters=names, encoding="utf-8")

    def pictures(self, stage: str) -> dict[int, dict[str, Path]]:
        """By test image or by epoch, for the stage `test` or `val`."""
        rows = sorted((self.folder / PICTURES).glob(f"{stage}-*")) if self.folder else []
        return {
            int(row.name.partition("-")[2]): {
                path.stem.partition("-")[2]: path for path in sorted(row.glob("*.png"))
            }
            for row in rows
        }


def read_run(path: Path) -> Run:
    try:
        results = json.loads(path.read_bytes())
        newer = results["format"] > VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise BadData(f"{path} does not hold steglight's results") from error
    if newer:
        raise NewerFormat(path, results["format"])
    return Run(results, path.parent if path.name == RESULTS else None)


def find_runs(paths: Iterable[Path]) -> list[Run]:
    """Each path is a results file, or a folder with runs at any depth."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path] if path.is_file() else sorted(path.rglob(RESULTS))
        if not found:
            raise BadData(f"there is no finished run in {path}")
        files |= {file.resolve(): file for file in found}
    return [read_run(file) for file in files.values()]
