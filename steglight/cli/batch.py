"""A verb over many files, side by side, and its log. One bad file does not stop the rest."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import typer
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from steglight import parallel, spreadsheet
from steglight.cli import terminal
from steglight.cli.files import Row
from steglight.cli.outputs import Outputs, make_folder
from steglight.errors import SteglightError

COLUMNS = (
    *("file", "status", "reason", "output", "bytes", "psnr", "restores"),
    *("payload", "sealed", "checked", "changed", "lost", "hazards"),
)
STAMP_COLUMNS = (
    *("file", "status", "reason", "output", "bytes", "psnr", "payload", "sealed"),
    *("survived", "not_survived", "checked_at", "lost", "hazards"),
)
STATUSES = ("done", "skipped", "failed", "copied")


class Work(NamedTuple):
    name: str
    do: Callable[[], Row]  # The row's status is "done" unless it says otherwise. {} makes no row.
    late: bool = False  # It only reports on other work, so it runs after all that.


class Log(NamedTuple):
    """A row for each file, in `folder`. It is no more open than the files of `source`."""

    folder: Path
    source: Path
    outputs: Outputs
    # False for a log that lies among the stegos, and would be handed on with them.
    shows_sealed: bool = True
    columns: Sequence[str] = COLUMNS

    def free_path(self) -> Path:
        """Only an earlier log is replaced, and not even that if it is the manifest."""
        make_folder(self.folder, self.source)
        names = chain(["steglight-log.csv"], (f"steglight-log-{n}.csv" for n in count(2)))
        for path in (self.folder / name for name in names):
            if not os.path.lexists(path) or (is_log(path) and not self.outputs.input_at(path)):
                self.outputs.reserve(path, self.source, successor=False)
                return path
        raise AssertionError

    def write(self, path: Path, rows: list[Row]) -> None:
        if not self.shows_sealed:
            rows = [row | {"payload": None} if row.get("sealed") else row for row in rows]
        cells = ([_cell(row.get(column)) for column in self.columns] for row in rows)
        private = any(row.get("sealed") and row.get("payload") for row in rows)
        spreadsheet.write(path, self.columns, cells, sources=self.outputs.statuses, private=private)


def is_log(path: Path) -> bool:
    if not (re.fullmatch(r"steglight-log(-\d+)?\.csv", path.name) and path.is_file()):
        return False
    start = ",".join(COLUMNS[:4]).encode()
    try:
        with path.open("rb") as file:
            return file.read(len(start)) == start
    except OSError:
        return False


def run(
    work: Sequence[Work],
    jobs: int | None,
    log: Log | None,
    as_json: bool,
    lists_payloads: bool = False,
) -> None:
    """Do each piece of work, report a row for each, and fail if any did."""
    path = log and log.free_path()
    rows = []
    try:
        with _pool(jobs) as pool:
            early = pool.map(_attempt, (piece for piece in work if not piece.late))
            done = chain(early, (_attempt(piece) for piece in work if piece.late))
            for row in tqdm(done, total=len(work), unit="file", disable=None, leave=False):
                rows += [row] if row else []
    finally:
        if log and path:
            log.write(path, rows)
    counts = Counter(dict.fromkeys(STATUSES, 0))
    counts.update(row["status"] for row in rows)
    for row in rows:
        if row["status"] == "failed":
            terminal.warn(f"Failed: {row['file']}: {row['reason']}")
        elif row.get("changed"):
            terminal.warn(f"{row['file']}: its {terminal.listing(row['changed'])} were changed.")
        elif lists_payloads and not as_json and row["status"] == "done":
            terminal.say(f"{row['file']}: {row['payload'] or 'not text: -o saves it'}")
    if as_json:
        terminal.say_json(dict(counts) | {"files": rows})
    else:
        _summarise(rows, counts, path)
    if counts["failed"]:
        raise typer.Exit(1)


def any_of(test: Callable[[Path], bool], paths: Iterable[Path]) -> bool:
    with _pool(None) as pool:
        return any(pool.map(test, paths))


@contextmanager
def _pool(jobs: int | None) -> Iterator[ThreadPoolExecutor]:
    """The heavy steps release the interpreter's lock, so threads do. Each gets one core."""
    pool = ThreadPoolExecutor(jobs or parallel.CORES)
    with threadpool_limits(1):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _attempt(work: Work) -> Row:
    try:
        row = work.do()
    except (SteglightError, OSError, MemoryError) as error:
        row = {"status": "failed", "reason": terminal.reason(error)}
    return row and {"file": work.name, "status": "done"} | row


def _summarise(rows: list[Row], counts: Counter[str], log: Path | None) -> None:
    shown = [f"{counts[status]:,} {status}" for status in STATUSES[: 3 + bool(counts["copied"])]]
    terminal.say(", ".join(shown) + (f". Each file has a row in {log}" if log else ""))
    done = [row for row in rows if row["status"] == "done"]
    remarks = {
        "only the samples were checked": sum(row.get("checked") == "samples" for row in done),
        "the payload is public": sum(
            row.get("sealed") is False for row in done if "checked" in row
        ),
        "the stamp failed a harsh channel; the log says which": sum(
            bool(row.get("not_survived")) for row in done
        ),
        "something was lost; the log says what": sum(
            bool(row.get("lost") or row.get("hazards")) for row in done
        ),
    }
    for remark, files in remarks.items():
        if files:
            terminal.say(f"In {files:,} of those done, {remark}.")


def _cell(value: object) -> object:
    if isinstance(value, list):
        return "; ".join(value)
    return str(value).lower() if isinstance(value, bool) else value
