"""A file to its picture, or to the reason why it has none."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from steglight.errors import BadImage
from steglight.imagefiles import formats, sidecar_files
from steglight.imagefiles.formats import FORMATS, Format
from steglight.imagefiles.picture import Picture
from steglight.limits import MAX_SAMPLES

DAMAGED = "it is damaged or cut short"

# Their warnings about harmless oddities would bury our one line for each file.
for library in ("tifffile", "imagecodecs", "pydicom"):
    logging.getLogger(library).setLevel(logging.CRITICAL)


def format_of(path: Path) -> str | None:
    """The name of the format that the file's first bytes show."""
    format = formats.recognise(formats.start_of(path))
    return format.name if format else None


def read(path: Path, tolerant: bool = False) -> Picture:
    """The file's picture, with what its sidecars say of its samples.

    If `tolerant`, a file that is damaged only beyond these samples is taken, with the damage as its
    first hazard: a payload may still be had from it.
    """
    with reading(path):
        start = formats.start_of(path)
        if reason := formats.why_unsupported(path, start):
            raise BadImage(reason)
        format = formats.recognise(start)
        if format is None:
            raise BadImage(f"it is not a {', '.join(known.name for known in FORMATS)} file")
        picture = decode(format, bytes_of(path))
        if picture.damage and not tolerant:
            raise ValueError(picture.damage)
    if picture.damage:
        picture = replace(picture, hazards=(f"{DAMAGED}: {picture.damage}", *picture.hazards))

    digests = cache(reading(path)(picture.digests))
    return sidecar_files.apply(path, replace(picture, digests=digests))


def bytes_of(path: Path) -> bytes:
    if path.stat().st_size > 3 * MAX_SAMPLES:
        raise BadImage("the file is larger than any image within the limit")
    return path.read_bytes()


def decode(format: Format, data: bytes) -> Picture:
    return replace(format.module.decode(data), format=format.name, data=data)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError, ImportError:  # Neither is the file's fault.
        raise
    # Decoders answer a damaged file with almost any kind of exception.
    except Exception as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        if isinstance(error, NotImplementedError):
            reason = f"its coding is not supported: {reason}"
        elif not isinstance(error, BadImage) and not getattr(error, "strerror", None):
            reason = f"{DAMAGED}: {reason}"
        raise BadImage(f"cannot read {path}: {reason}") from error
