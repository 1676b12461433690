"""Image files to arrays and back, with their metadata."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from steglight.atomic import replacing
from steglight.errors import BadImage, BadOutput
from steglight.imagefiles import dicom, netpbm, pillow, pngs, tiff
from steglight.imagefiles.picture import Picture, plain
from steglight.limits import MAX_SAMPLES

__all__ = ["Picture", "encode", "find", "output_format", "plain", "read", "write"]

# Their warnings about harmless oddities would bury our one line for each file.
for library in ("tifffile", "imagecodecs", "pydicom"):
    logging.getLogger(library).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes  # A pattern for the start of the file.
    suffixes: str
    decode: Callable[[bytes], Picture]
    encode: Callable[[Picture], bytes] | None = None


FORMATS = [
    # First, because a DICOM file's preamble may imitate a TIFF.
    Format("DICOM", rb".{128}DICM|[\x02\x08]\0[\0-\x16]\0", ".dcm .dicom", dicom.decode),
    Format("PNG", rb"\x89PNG", ".png", pngs.decode, pngs.encode),
    Format("TIFF", rb"II[*+]\0|MM\0[*+]", ".tif .tiff .btf", tiff.decode, tiff.encode),
    Format("PNM", rb"P[1-6]\s", ".pgm .ppm .pnm .pbm", netpbm.decode, netpbm.encode),
    Format(
        "BMP", rb"BM.{12}.\0\0\0", ".bmp", pillow.decode_bmp, partial(pillow.encode, format="BMP")
    ),
    Format("WebP", rb"RIFF....WEBP", ".webp", pillow.decode, partial(pillow.encode, format="WEBP")),
    Format("JPEG", rb"\xff\xd8\xff", ".jpg .jpeg", pillow.decode),
    Format("GIF", rb"GIF8", ".gif", pillow.decode),
]
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes.split()}
DICOM = BY_SUFFIX[".dcm"]


def find(folder: Path) -> list[Path]:
    """The files at any depth that claim to be images, by their name or as DICOM.

    Hidden files and folders are passed over: macOS leaves a `._name.png` beside each picture.
    """
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        # A link back to a parent would be followed for ever.
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents)}
        folders[:] = [
            name for name in folders if name[0] != "." and Path(parent, name).resolve() not in above
        ]
        for path in (Path(parent, name) for name in names if name[0] != "." and name != "DICOMDIR"):
            if path.suffix.lower() in BY_SUFFIX or (path.is_file() and _format_of(path) is DICOM):
                found.append(path)
    return sorted(found)


def _raise(error: OSError) -> None:
    raise error


def read(path: Path) -> Picture:
    try:
        format = _format_of(path)
        if format is None:
            raise BadImage(f"it is not a {', '.join(known.name for known in FORMATS)} file")
        if path.stat().st_size > 3 * MAX_SAMPLES:
            raise BadImage("the file is larger than any image within the limit")
        return replace(format.decode(path.read_bytes()), format=format.name)
    # Decoders answer a damaged file with almost any kind of exception.
    except Exception as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        damaged = (
            ""
            if isinstance(error, BadImage) or not path.is_file()
            else "it is damaged or cut short: "
        )
        raise BadImage(f"cannot read {path}: {damaged}{reason}") from error


def output_format(path: Path, source: str | None = None) -> Format:
    """The format that `path` asks for, given the name of the picture's own."""
    format = BY_SUFFIX.get(path.suffix.lower())
    if source == "DICOM" and format in (None, DICOM):
        return DICOM
    if format is None or format.encode is None:
        raise BadOutput(
            f"{path} would not hold the samples exactly: use .png, .tif, .pgm, .ppm, .bmp or .webp"
        )
    return format


def encode(path: Path, picture: Picture) -> bytes:
    """What `write` would put at `path`."""
    format = output_format(path, picture.format)
    if format.name == picture.format and picture.rewrite:
        return picture.rewrite(picture.samples)
    assert format.encode is not None
    return format.encode(picture)


def write(path: Path, picture: Picture) -> None:
    """Write the file whole or not at all. It takes its name only once it has been read back."""
    format = output_format(path, picture.format)
    refusal = f"cannot write {path}: {format.name} would not keep the image's"
    try:
        data = encode(path, picture)
    except (ValueError, TypeError, OSError, RuntimeError) as error:
        raise BadOutput(f"{refusal} {_describe(picture)} ({error})") from error
    with replacing(path) as draft:
        draft.write_bytes(data)
        del data
        try:
            lost = _losses(picture, read(draft))
        except BadImage:
            lost = [_describe(picture)]
        if lost:
            raise BadOutput(f"{refusal} {' or '.join(lost)}")


def _format_of(path: Path) -> Format | None:
    with path.open("rb") as file:
        start = file.read(132)
    return next((known for known in FORMATS if re.match(known.signature, start, re.DOTALL)), None)


def _describe(picture: Picture) -> str:
    frames, _, _, bands = picture.samples.shape
    lowest, highest = picture.value_range
    return f"samples ({frames} × {bands}-band {picture.colour}, from {lowest} to {highest})"


def _losses(wanted: Picture, found: Picture) -> list[str]:
    same_samples = _describe(wanted) == _describe(found) and np.array_equal(
        wanted.samples, found.samples
    )
    kept = {
        _describe(wanted): same_samples,
        "alpha": wanted.alpha == found.alpha,
        "ICC profile": wanted.icc == found.icc,
        "orientation": wanted.orientation == found.orientation,
    }
    return [name for name, same in kept.items() if not same] + sorted(wanted.tags - found.tags)
