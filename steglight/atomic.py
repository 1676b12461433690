"""Files that appear whole or not at all."""

import json
import os
import secrets
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

DRAFTS = ".steglight-*.part"
GROUP, OTHERS = 0o070, 0o007


@contextmanager
def replacing(
    path: Path,
    *,
    sources: Sequence[os.stat_result] = (),
    private: bool = False,
    exclusive: bool = False,
) -> Iterator[Path]:
    """Yield a path to write to, which takes the name `path` if the block ends well.

    A file that is replaced keeps its mode. But whoever may not read one of `sources` gets no
    access, and a `private` file is for its owner alone. If `exclusive`, nothing is replaced:
    FileExistsError is raised, even if another process got there just before.
    """
    path = Path(os.path.realpath(path))  # A link stays a link.
    try:
        with _draft(path.parent) as draft:
            mode = _mode_for(path, draft, sources, private)
            _set_mode(draft, 0o600)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            _set_mode(draft, mode)
            if exclusive:
                _claim(path, draft)
            else:
                draft.replace(path)
    except OSError as error:
        if error.filename is None or Path(str(error.filename)).match(DRAFTS):
            error.filename = str(path)
        raise


def write_json(path: Path, content: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def remove_abandoned_drafts(folder: Path) -> None:
    """Delete what killed processes left. A living one holds a lock on its draft."""
    for draft in folder.glob(DRAFTS):
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":
                fcntl.flock(stack.enter_context(draft.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    with ExitStack() as stack:
        while True:
            draft = folder / DRAFTS.replace("*", secrets.token_hex(6))
            stack.callback(draft.unlink, missing_ok=True)
            draft.touch(exist_ok=False)
            if sys.platform != "win32":
                with suppress(OSError):  # Some file systems have no locks.
                    fcntl.flock(stack.enter_context(draft.open("rb+")), fcntl.LOCK_EX)
            if draft.exists():  # Before it was locked, another process could think it abandoned.
                break
        yield draft


def _mode_for(path: Path, draft: Path, sources: Sequence[os.stat_result], private: bool) -> int:
    """Also gives `draft` the owner and group of the file that it replaces, as far as allowed."""
    closed = GROUP | OTHERS if private else 0
    if path.exists():
        old = path.stat()
        mode, sources = stat.S_IMODE(old.st_mode), [old, *sources]
        for owner in (-1, old.st_uid) if sys.platform != "win32" else ():
            with suppress(OSError):
                os.chown(draft, owner, old.st_gid)
    else:
        mode = stat.S_IMODE(draft.stat().st_mode)
        for source in sources:
            mode &= source.st_mode | stat.S_IRUSR
    for source in sources:
        if not source.st_mode & stat.S_IROTH:
            same_readers = source.st_mode & stat.S_IRGRP and source.st_gid == draft.stat().st_gid
            closed |= OTHERS if same_readers else GROUP | OTHERS
    return mode & ~closed


def _set_mode(draft: Path, mode: int) -> None:
    with suppress(PermissionError):  # FAT and some network shares have no modes.
        draft.chmod(mode)


def _claim(path: Path, draft: Path) -> None:
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        raise
    except OSError:  # Where there are no hard links, an empty file holds the name for a moment.
        path.touch(exist_ok=False)
        draft.replace(path)
