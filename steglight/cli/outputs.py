"""Every file that a command writes goes through `Outputs`, which lets none replace an input."""

import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from steglight import atomic, imagefiles
from steglight.errors import BadOutput


def same_file(first: Path, second: Path) -> bool:
    """Under any name: through a link, or in another case where the file system ignores that."""
    try:
        return first.samefile(second)
    except OSError:
        return False


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def make_folder(folder: Path, like: Path) -> None:
    """With its parents. Each is no more open than `like`, or than its parent at that height."""
    if not folder.is_dir():
        like = like.absolute()
        make_folder(folder.parent, like.parent)
        folder.mkdir(like.stat().st_mode & 0o777 | 0o700, exist_ok=True)


class Outputs:
    """The inputs and outputs of one command. Its threads share it.

    An output is made from a `source`. It may replace that source if it is its `successor`: the
    same image, marked or restored. Nothing replaces any other input, even with `force`.
    """

    def __init__(self, force: bool = False) -> None:
        self.force = force
        self.copied: dict[Path, Path] = {}  # Each sidecar that was copied, and where to.
        self.statuses: list[os.stat_result] = []  # Of the inputs, as they were at the start.
        self._inputs: dict[tuple[int, int], Path] = {}
        self._taken: set[tuple[int, int]] = set()
        self._owners: dict[str, tuple[Path, bool]] = {}
        self._swept: set[Path] = set()
        self._copying = threading.Lock()

    def protect(self, paths: Iterable[Path | None]) -> None:
        for path in filter(None, paths):
            with suppress(OSError):  # Reading it will say what is wrong.
                if path.is_file() and self._inputs.setdefault(_identity(path), path) is path:
                    self.statuses.append(path.stat())

    def take(self, path: Path) -> None:
        """Say that the command works on this input, rather than passing it over."""
        with suppress(OSError):
            self._taken.add(_identity(path))

    def input_at(self, path: Path) -> Path | None:
        return self._inputs.get(_identity(path)) if path.exists() else None

    def reserve(self, path: Path, source: Path, successor: bool = True) -> tuple[Path, bool]:
        """The first to ask for a path keeps it. Returns its `source` and `successor`."""
        real = os.path.realpath(path)
        if (folder := Path(real).parent) not in self._swept:
            self._swept.add(folder)
            atomic.remove_abandoned_drafts(folder)
        return self._owners.setdefault(real, (source, successor))

    def is_reserved(self, path: Path) -> bool:
        return os.path.realpath(path) in self._owners

    def claim(self, path: Path, source: Path, successor: bool = True) -> None:
        if (owner := self.reserve(path, source, successor)) != (source, successor):
            raise BadOutput(f"{path} is taken: another output, of {owner[0]}, goes there")

    def check(self, path: Path, source: Path, successor: bool = True, own: bool = False) -> None:
        """`own` says that what lies at `path` has proved to be an earlier output of `source`.

        That is then no input, unless the command takes it as one.
        """
        self.claim(path, source, successor)
        if path.is_dir():
            raise BadOutput(f"{path} is a folder")
        if not path.exists():
            if not path.parent.is_dir():
                raise BadOutput(f"there is no folder {path.parent}")
            return
        if not path.is_file():
            raise BadOutput(f"{path} is not an ordinary file")
        own = (own and _identity(path) not in self._taken) or (
            successor and same_file(path, source)
        )
        if not own and (other := self.input_at(path)):
            raise BadOutput(f"{path} would take the place of an image or other input, {other}")
        if not self.force:
            raise BadOutput(f"{path} exists: give --force to replace it")

    def write(
        self, path: Path, data: bytes, sources: Sequence[Path], private: bool = False
    ) -> None:
        """`path` has passed `check`. It is no more open than any of `sources`."""
        if same_file(path, sources[0]):  # A file that is changed in place keeps its mode.
            sources, private = [], False
        limits = [source.stat() for source in sources if source.is_file()]
        try:
            with atomic.replacing(
                path, sources=limits, private=private, exclusive=not self.force
            ) as draft:
                draft.write_bytes(data)
        except FileExistsError:
            raise BadOutput(f"{path} exists: give --force to replace it") from None

    def copy(self, source: Path, target: Path) -> None:
        with self._copying:  # Two images may share a sidecar.
            self.reserve(target, source, False)
            if not (same_file(source, target) or holds(target, source.read_bytes())):
                self.check(target, source, False)
                self.write(target, source.read_bytes(), [source])
            self.copied[source] = target

    def copy_sidecars(self, source: Path, target: Path) -> None:
        """Do this before the image is written, so that it never stands without them."""
        sidecars = imagefiles.sidecars(source, target)
        self.protect(sidecars)
        for sidecar, copy in sidecars.items():
            self.copy(sidecar, copy)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
