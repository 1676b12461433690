"""The files of a folder, at any depth, sorted by what a command does with each."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from steglight.imagefiles import formats, sidecar_files
from steglight.imagefiles.formats import BY_SUFFIX, DICOM


@dataclass(frozen=True)
class Entry:
    """A sidecar is copied with its image, and a file that `passes` is copied as it is."""

    path: Path
    role: Literal["image", "sidecar", "passes", "other", "unsupported"]
    reason: str = ""


def find(folder: Path) -> list[Path]:
    """The files that claim to be images, by their name or as DICOM.

    Hidden files and folders are passed over: macOS leaves a `._name.png` beside each picture.
    """
    return sorted(
        entry.path
        for entry in _walk(folder, hidden=False)
        if entry.role == "image" or (entry.path.suffix.lower() in BY_SUFFIX and _is_broken(entry))
    )


def survey(folder: Path, lossy: bool = False) -> list[Entry]:
    """Every file, in the order of their paths. With `lossy`, AVIF and HEIC count as images."""
    entries = {entry.path: entry for entry in _walk(folder, hidden=True)}
    taken = {formats.unsupported(name) for name in formats.LOSSY if lossy}
    entries |= {path: Entry(path, "image") for path in entries if entries[path].reason in taken}
    candidates = {path for path, entry in entries.items() if entry.role != "image"}
    for image in [path for path, entry in entries.items() if entry.role == "image"]:
        for path in (
            sidecar_files.among(image, image, candidates.__contains__) if candidates else ()
        ):
            if path.is_file():
                entries[path] = Entry(path, "sidecar", f"it is a sidecar of {image.name}")
    return [entries[path] for path in sorted(entries)]


def _is_broken(entry: Entry) -> bool:
    return entry.role == "unsupported" and not entry.path.exists()


def _walk(folder: Path, hidden: bool) -> Iterator[Entry]:
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents)}
        for path in [Path(parent, name) for name in folders]:
            # A link back to a parent would be followed for ever.
            if path.name[0] == "." or path.resolve() in above:
                folders.remove(path.name)
                what = "a hidden folder" if path.name[0] == "." else "a link to a folder above it"
                yield from [Entry(path, "other", f"it is {what}")] if hidden else []
        yield from (_entry(Path(parent, name)) for name in names if hidden or name[0] != ".")


def _raise(error: OSError) -> None:
    raise error


def _entry(path: Path) -> Entry:
    named = path.suffix.lower() in BY_SUFFIX
    if path.name[0] == ".":
        return Entry(path, "other", "it is hidden")
    if not path.is_file():
        reason = "it is not an ordinary file" if path.exists() else "it is a link to nothing"
        return Entry(path, "unsupported" if named else "other", reason)
    try:
        start = formats.start_of(path)
    except OSError as error:  # It may be an image, so it is not to be passed over.
        return Entry(path, "image" if named else "unsupported", error.strerror or "")
    format = formats.recognise(start)
    if path.name.upper() == "DICOMDIR":
        return Entry(path, "passes", "it is a DICOM directory")
    if format is DICOM:
        from steglight.imagefiles import dicom

        holds = dicom.holds_image(path)
        if holds is False:
            return Entry(path, "passes", "it is a DICOM file without an image")
        if holds or named or start[128:] == b"DICM":
            return Entry(path, "image")
        format = None
    if why := formats.why_unsupported(path, start):
        return Entry(path, "unsupported", why)
    if named or (format and not path.suffix):
        return Entry(path, "image")
    if format:
        return Entry(path, "other", f"it holds a {format.name} image, but is not named as one")
    return Entry(path, "other", "it is not an image")
