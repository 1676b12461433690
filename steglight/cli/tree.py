"""A folder as a command's input: the work on each of its images, and a row for every other file."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from steglight import atomic, imagefiles
from steglight.cli.batch import Work, is_log
from steglight.cli.files import Row
from steglight.cli.manifest import Manifest
from steglight.cli.outputs import Outputs, make_folder, same_file
from steglight.errors import BadData

PAYLOAD_SUFFIX = ".bin"
RECEIPTS = ".steglight-restored"


def skipped(reason: str) -> Row:
    return {"status": "skipped", "reason": reason}


def failed(reason: str) -> Row:
    return {"status": "failed", "reason": reason}


class Tree:
    """Names are paths relative to `root`. Nothing in it may be replaced but by its own output.

    Files in one of `output_folders` that lies inside `root` are not worked on. With `lossy`,
    AVIF and HEIC files count as images.
    """

    def __init__(
        self, root: Path, outputs: Outputs, *output_folders: Path | None, lossy: bool = False
    ) -> None:
        self.root = root
        self.outputs = outputs
        entries = [entry for entry in imagefiles.survey(root, lossy) if not _is_ours(entry.path)]
        # Payloads that an earlier run left among the images are outputs like any other.
        outputs.protect(entry.path for entry in entries if not _is_payload(entry))
        inner = [_real(folder) for folder in output_folders if folder]
        inner = [folder for folder in inner if _real(root) in folder.parents]
        self.entries: list[imagefiles.Entry] = []
        self.passed_over: list[imagefiles.Entry] = []
        for entry in entries:
            within = any(_real(entry.path).is_relative_to(folder) for folder in inner)
            (self.passed_over if within else self.entries).append(entry)
        self.images = self._names("image")
        if not self.images and not self._names("unsupported"):
            raise BadData(f"there are no images in {root}")

    def writing(
        self,
        target: Path | None,
        do: Callable[[Path], Row],
        manifest: Manifest | None = None,
    ) -> list[Work]:
        """Work for a verb that writes each image, with what goes with it, under `target`.

        `do` takes an image's name. With a manifest, only the images that it lists are taken.
        """
        work = []
        for entry in self.entries:
            name = entry.path.relative_to(self.root)
            late = False
            job: Callable[[], Row]
            if entry.role in ("image", "unsupported") and manifest and name not in manifest:
                job = partial(skipped, "not in the manifest")
            elif entry.role == "image":
                self.outputs.take(entry.path)
                job = partial(do, name)
                if target is not None and (twin := self._twin(name, target)):
                    job = partial(_same_as, twin, name, manifest)
            elif entry.role == "unsupported":
                job = partial(failed, entry.reason)
            elif entry.role == "passes" and target is not None:
                job = partial(self._pass_through, name, target)
            elif entry.role == "sidecar" and target is not None:
                job, late = partial(self._sidecar, entry.path), True
            else:
                job = partial(skipped, entry.reason or "it holds no payload")
            work.append(Work(name.as_posix(), job, late))
        return work + list(self._rest(manifest))

    def reading(self, do: Callable[[Path], Row]) -> list[Work]:
        """Work for a verb that writes no images."""
        return self.writing(None, do)

    def folder_for(self, name: Path, target: Path) -> Path:
        """Make the folder in which the output of `name` goes, and return that output's path."""
        make_folder((target / name).parent, (self.root / name).parent)
        return target / name

    def _names(self, role: str) -> list[Path]:
        return [entry.path.relative_to(self.root) for entry in self.entries if entry.role == role]

    def _twin(self, name: Path, target: Path) -> Path | None:
        """Reserve the output, so that no race decides whose it is. A link may share it."""
        owner, _ = self.outputs.reserve(target / name, self.root / name)
        shared = owner != self.root / name and same_file(owner, self.root / name)
        return owner.relative_to(self.root) if shared else None

    def _pass_through(self, name: Path, target: Path) -> Row:
        output = self.folder_for(name, target)
        self.outputs.copy(self.root / name, output)
        return {"status": "copied", "output": str(output)}

    def _sidecar(self, path: Path) -> Row:
        if path in self.outputs.copied:
            return {"status": "copied", "output": str(self.outputs.copied[path])}
        return skipped("it is a sidecar, and its image was not written")

    def _rest(self, manifest: Manifest | None) -> Iterator[Work]:
        for entry in self.passed_over:
            name = entry.path.relative_to(self.root).as_posix()
            yield Work(name, partial(self._in_output_folder, entry.path), late=True)
        if manifest:
            yield from missing(manifest, self.images + self._names("unsupported"), self.root)

    def _in_output_folder(self, path: Path) -> Row:
        """An output of this very command needs no row of its own."""
        return {} if self.outputs.is_reserved(path) else skipped("it is in the output folder")


def missing(manifest: Manifest, names: list[Path], where: object) -> list[Work]:
    reason = f"it is in the manifest, but there is no such image in {where}"
    return [Work(name, partial(failed, reason)) for name in manifest.lacking(names)]


def _same_as(twin: Path, name: Path, manifest: Manifest | None) -> Row:
    if manifest and manifest[twin] != manifest[name]:
        return failed(f"it is the same file as {twin}, which has another payload")
    return skipped(f"it is the same file as {twin}")


def _is_payload(entry: imagefiles.Entry) -> bool:
    return entry.role == "other" and entry.path.suffix == PAYLOAD_SUFFIX


def _is_ours(path: Path) -> bool:
    return path.name == RECEIPTS or path.match(atomic.DRAFTS) or is_log(path)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
