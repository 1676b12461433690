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
from steglight.errors import BadData
from steglight.evaluation import RESULTS
from steglight.evaluation.results import settings_from_format_1

RECORD = "run.json"
CONFIG = "config.yaml"
HARDWARE = tuple(
    f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "enable_progress_bar")
)
LOCATIONS = ("train", "test", "root", "url", "downloads")
# Where a run goes and what it runs on. Paths are left out too: the images' digest stands for them.
INCIDENTAL = (
    "launch", "wandb", "resume", "ckpt", "shipped", "objective", "notes", "tuning", *HARDWARE,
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


def code_digest(extra_files: list[Path]) -> str:
    package = Path(steglight.__file__).parent
    files = [*sorted(package.rglob("*.py")), *sorted(package.glob("weights/*.safetensors"))]
    content = hashlib.sha256()
    for path in files + [path for path in extra_files if package not in path.parents]:
        content.update(path.read_bytes())
    return content.hexdigest()[:16]


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError) as error:
        raise BadData(f"{folder} is not a run's folder: it has no readable {RECORD}") from error
    return record


def check_unchanged(folder: Path, record: dict[str, Any], any_code: bool) -> None:
    """Refuse a folder that holds another run."""
    if not (folder / RECORD).exists():
        if (folder / RESULTS).exists():
            raise BadData(f"{folder} already holds results; choose another folder")
        return
    old = read_record(folder)
    old["settings"] = settings_from_format_1(old["settings"])
    # A later release may add settings, which an earlier run cannot have had.
    keys = old["settings"] if any_code else old["settings"] | record["settings"]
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
            OmegaConf.save(config, folder / CONFIG)
            write_json(folder / RECORD, record)
        yield
