"""A run's folder: what it was started with, and whether a job may skip, resume or use it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

import steglight
from steglight.atomic import write_json
from steglight.errors import BadData, NewerFormat
from steglight.runs.migrations import record_from_format_1

RECORD = "run.json"
CONFIG = "config.yaml"
DETECTOR = "detector"
VERSION = 2
FIELDS = {"id": str, "overrides": list, "settings": dict, "images": dict, "code": str}
# What a run writes or reads in its folder. Without a record beside them, these are someone else's.
OWN_FILES = (
    CONFIG, "results.json", "per_image.csv", "report.html", "report_files", "pictures", "stegos",
    "last.ckpt", "best.ckpt", "model.safetensors", "model.trained_on.txt", DETECTOR,
)  # fmt: skip
HARDWARE = tuple(
    f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "enable_progress_bar")
)
LOCATIONS = ("train", "test", "root", "url", "downloads", "stegos")
# Where a run goes and what it runs on. Paths are left out too: the images' digest stands for them.
INCIDENTAL = (
    "launch", "wandb", "resume", "ckpt", "shipped", "objective", "notes", "outlook", "tuning",
    "logger", "save_stegos", "allow_training_images", "trainer.log_every_n_steps", *HARDWARE,
    *(f"{source}.{key}" for source in ("data", "secrets") for key in LOCATIONS),
)  # fmt: skip


def settings_of(config: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """The values that decide a run's result, under dotted keys."""
    settings: dict[str, Any] = {}
    unused = ("network", "module") if config.get("ckpt") else ()
    for name, value in config.items():
        if (key := f"{prefix}{name}") not in INCIDENTAL + unused:
            settings |= settings_of(value, f"{key}.") if isinstance(value, dict) else {key: value}
    return settings


def is_incidental(key: str) -> bool:
    return any(f"{key}.".startswith(f"{start}.") for start in (*INCIDENTAL, "hydra"))


def code_digest(extra_files: list[Path]) -> str:
    package = Path(steglight.__file__).parent
    files = [*sorted(package.rglob("*.py")), *sorted(package.glob("weights/*.safetensors"))]
    content = hashlib.sha256()
    for path in files + [path for path in extra_files if package not in path.parents]:
        content.update(path.read_bytes())
    return content.hexdigest()[:16]


def read_record(folder: Path) -> dict[str, Any]:
    """In today's format, whichever release wrote it."""
    try:
        record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError) as error:
        raise BadData(f"{folder} is not a run's folder: it has no readable {RECORD}") from error
    try:
        if record.setdefault("format", 1) > VERSION:
            raise NewerFormat(folder / RECORD, record["format"])
        parts = [(record[name], kind) for name, kind in FIELDS.items()]
        parts += [(override, str) for override in record["overrides"]]
        parts += [(counts["digest"], str) for counts in record["images"].values()]
        if "model" not in record or not all(isinstance(*part) for part in parts):
            raise TypeError
        return record_from_format_1(record) if record["format"] == 1 else record
    except (AttributeError, LookupError, TypeError) as error:
        raise BadData(f"{folder / RECORD} is damaged: it is not a run's record") from error


def check_unchanged(folder: Path, record: dict[str, Any], any_code: bool) -> None:
    """Refuse a folder that holds another run."""
    if not (folder / RECORD).exists():
        if found := [name for name in OWN_FILES if (folder / name).exists()]:
            raise BadData(
                f"{folder} is no run's folder, and already holds {found[0]}; choose another folder"
            )
        return
    old = read_record(folder)
    # A later release may add settings, which an earlier run cannot have had.
    keys = old["settings"] if any_code else old["settings"] | record["settings"]
    if "detector.name" in record["settings"].keys() - old["settings"].keys():
        raise BadData(
            f"{folder} holds a run without a detector, and was left as it is. Start a new run "
            "with one; ckpt= takes a trained model"
        )
    changes = [
        f"{key} ({old['settings'].get(key)}, now {record['settings'].get(key)})"
        for key in keys
        if old["settings"].get(key) != record["settings"].get(key)
    ]
    parts = {"images": "the image list", "model": "the tested model"}
    if not any_code:
        parts["code"] = "the code"
    changes += [name for key, name in parts.items() if old[key] != record[key]]
    if changes:
        raise BadData(
            f"{folder} holds a run that differs in {', '.join(changes[:5])}; it was left as it is"
        )


@contextmanager
def claimed(folder: Path, record: dict[str, Any], config: DictConfig) -> Iterator[None]:
    """Hold the folder against other jobs, and say in it what runs there."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise BadData(f"another job is running in {folder}") from None
    with lock:
        if not (folder / RECORD).exists():
            write_json(folder / RECORD, record)
        if not (folder / CONFIG).exists():
            OmegaConf.save(config, folder / CONFIG)
        yield
