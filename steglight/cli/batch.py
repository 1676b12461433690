"""A verb over many files, side by side. One bad file does not stop the rest."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import typer
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from steglight import imagefiles, spreadsheet
from steglight.cli import terminal
from steglight.errors import BadData, BadOutput, SteglightError

LOG = "steglight-log.csv"
COLUMNS = ("file", "status", "reason", "output", "bytes", "psnr", "restores")
MOST_JOBS = 8

Row = dict[str, Any]
Work = Callable[[], Row]


def images_in(folder: Path, *outputs: Path | None) -> list[Path]:
    """Paths relative to `folder`. An output folder inside it is passed over."""
    resolved = [output.resolve() for output in outputs if output]
    inner = [output for output in resolved if folder.resolve() in output.parents]
    found = [
        path.relative_to(folder)
        for path in imagefiles.find(folder)
        if not any(output in path.resolve().parents for output in inner)
    ]
    if not found:
        raise BadData(f"there are no images in {folder}")
    return found


def output_names(names: list[Path], in_place: bool) -> dict[Path, Path]:
    """A JPEG cannot hold a payload, so `a.jpg` gives `a.jpg.png`: `a.png` may be taken."""
    outputs = {
        name: name.with_name(f"{name.name}.png")
        if name.suffix.lower() in (".jpg", ".jpeg", ".gif")
        else name
        for name in names
    }
    if in_place:  # What an earlier run made of a JPEG is not a cover.
        made = {output for name, output in outputs.items() if output != name}
        outputs = {name: output for name, output in outputs.items() if name not in made}
    for output, count in Counter(outputs.values()).items():
        if count > 1:
            raise BadOutput(f"two images would both be written to {output}")
    return outputs


def run(
    work: Sequence[tuple[str, Work]], jobs: int | None, log: Path | None, as_json: bool
) -> None:
    """Do each named piece of work, report a row for each, and fail if any did."""
    if log is not None:
        log.parent.mkdir(parents=True, exist_ok=True)
    jobs = jobs or min(os.cpu_count() or 1, MOST_JOBS)
    rows = []
    # The heavy steps release the interpreter's lock, so threads do. Each gets one core.
    with threadpool_limits(1), ThreadPoolExecutor(jobs) as pool:
        try:
            for row in tqdm(
                pool.map(_attempt, work), total=len(work), unit="file", disable=None, leave=False
            ):
                rows.append(row)
        finally:
            pool.shutdown(cancel_futures=True)
            if log is not None:
                spreadsheet.write(
                    log, COLUMNS, ([row.get(key, "") for key in COLUMNS] for row in rows)
                )
    counts = {
        status: sum(row["status"] == status for row in rows)
        for status in ("done", "skipped", "failed")
    }
    for row in rows:
        if row["status"] == "failed":
            terminal.warn(f"Failed: {row['file']}: {row['reason']}")
    if as_json:
        terminal.say_json(counts | {"files": rows})
    else:
        summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        terminal.say(summary + (f". Each file has a row in {log}" if log else ""))
    if counts["failed"]:
        raise typer.Exit(1)


def _attempt(named: tuple[str, Work]) -> Row:
    name, work = named
    try:
        return {"file": name, "status": "done"} | work()
    except (SteglightError, OSError, MemoryError) as error:
        return {"file": name, "status": "failed", "reason": terminal.reason(error)}
