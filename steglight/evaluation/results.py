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
VERSION = 2
# The columns of a method's baseline start with this.
BASELINE = "baseline/"
# What every results file holds, whatever its format.
KEYS = {
    "experiment": str, "method": str, "task": str, "recipe": str, "seed": int, "images": int,
    "images_without_room": int, "metrics": dict, "data": dict, "departures": list,
    "overrides": list, "settings": dict, "history": list, "versions": dict,
}  # fmt: skip
DATA_KEYS = {"name", "size", "test", "digest", "test_digest"}
DETECTION_KEYS = {
    "detector", "shuffled_labels", "tested_sources", "roc", "history", "p_e", "p_e_interval",
    "auc", "auc_interval", "misses_at_5", "misses_at_5_interval",
}  # fmt: skip
PICTURE_SIDE = 256


def write_rows(folder: Path, rows: pd.DataFrame) -> None:
    cells = rows.astype(object).where(rows.notna(), "")
    spreadsheet.write(folder / PER_IMAGE, list(rows.columns), cells.itertuples(index=False))


def write_pictures(folder: Path, row: str, pictures: Mapping[str, Image]) -> dict[str, Path]:
    """Large pictures keep their centre: scaling would blur the very changes that they show."""
    (folder / PICTURES / row).mkdir(parents=True, exist_ok=True)
    largest = max((max(picture.shape[:2]) for picture in pictures.values()), default=1)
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
        """One for each test image. A results file alone has them only under `per_image`."""
        if self.folder is None or not (file := self.folder / PER_IMAGE).exists():
            return pd.DataFrame(self.results.get("per_image", []))
        try:
            # An image may be called NA or 007.
            rows = pd.read_csv(file, converters={"image": spreadsheet.restore_text})
            rows = rows.astype(dict.fromkeys(rows.columns.drop("image"), float))
        except (ValueError, KeyError) as error:
            raise BadData(f"{file} is damaged: {error}") from error
        if len(rows) != self["images"] or "fits" not in rows:
            raise BadData(f"{file} does not hold the {self['images']} rows of its run")
        return rows

    @cached_property
    def baseline(self) -> Run | None:
        """The baseline that was tested with the method, as if it were a run of its own."""
        if not self["baseline"]:
            return None
        settings = {
            key.removeprefix("baseline."): value
            for key, value in self["settings"].items()
            if key.startswith(("baseline.method.", "task.", "data.", "secrets.", "payload"))
            or key in ("datamodule.colour", "channels")
        }
        columns = {name: name.removeprefix(BASELINE) for name in self.rows if BASELINE in name}
        rows = self.rows.filter(["image", *columns]).rename(columns=columns)
        untrained: dict[str, Any] = {
            "history": [],
            "steps": [],
            "departures": [],
            "origin": None,
            "tested_model": None,
            "cost": {},
            "detection": None,
        }
        own = {"settings": settings, "per_image": rows, "baseline": None, "failure": None}
        # The method's recipe and training images made no difference to it.
        data = {role: part | {"digest": part["test_digest"]} for role, part in self["data"].items()}
        own |= {"recipe": "baseline", "data": data}
        return Run(self.results | untrained | own | self["baseline"], None)

    def pictures(self, stage: str) -> dict[int, dict[str, Path]]:
        """By test image or by epoch, for the stage `test` or `val`."""
        rows = sorted((self.folder / PICTURES).glob(f"{stage}-*")) if self.folder else []
        return {
            int(row.name.partition("-")[2]): {
                path.stem.partition("-")[2]: path for path in sorted(row.glob("*.png"))
            }
            for row in rows
        }


def origin_of(training: Mapping[str, Any]) -> dict[str, Any]:
    """What made a model, from its run's results. Models that differ in `seed` alone are seeds."""
    return {
        "seed": training["seed"],
        "settings": training["settings"],
        "images": "".join(part["digest"][:4] for part in training["data"].values()),
        "code": training["versions"]["code"],
    }


def settings_from_format_1(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had the task's name under `task`, and its arguments under `round_trip`."""
    if "round_trip._target_" not in settings:
        return dict(settings)
    task = settings["task"]
    return {
        key.replace("round_trip.", "task."): value
        for key, value in settings.items()
        if key not in ("task", "round_trip.seed")
    } | {"task._target_": f"steglight.tasks.{task}.{task.capitalize()}Task"}


def _from_format_1(results: dict[str, Any]) -> dict[str, Any]:
    """It had no baseline, and knew only two tasks, whose descriptions are in the code."""
    lacking: dict[str, Any] = {"baseline": None, "origin": None, "failure": None, "description": {}}
    return lacking | results | {"settings": settings_from_format_1(results["settings"])}


def read_run(path: Path) -> Run:
    try:
        results = json.loads(path.read_bytes())
        if results["format"] > VERSION:
            raise NewerFormat(path, results["format"])
        if results["format"] == 1:
            results = _from_format_1(results)
        for key, kind in (KEYS | {"description": dict}).items():
            if not isinstance(results[key], kind):
                raise TypeError(key)
        if not all(part.keys() >= DATA_KEYS for part in results["data"].values()):
            raise KeyError("data")
        if results.get("detection") and DETECTION_KEYS - results["detection"].keys():
            raise KeyError("detection")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadData(f"{path} does not hold steglight's results") from error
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
