"""A picture to the bytes of a file, which are read back before anyone gets them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from steglight.atomic import replacing
from steglight.errors import BadImage, BadOutput
from steglight.imagefiles import contents, metadata, undoing
from steglight.imagefiles.formats import BY_NAME, BY_SUFFIX, DICOM, Format
from steglight.imagefiles.picture import Picture
from steglight.imagefiles.reading import decode


@dataclass(frozen=True)
class Plan:
    """What is known of a stego before its samples are."""

    digests: dict[str, bytes]  # As the stego will give them.
    undo: bytes  # For `encode`, to restore the original's layout.
    restores: Literal["bytes", "content", "samples"]
    lost: tuple[str, ...] = ()  # What a change of format drops.


def output_format(path: Path, source: str | None = None) -> Format:
    """The format that `path` asks for, given the name of the picture's own."""
    format = BY_SUFFIX.get(path.suffix.lower())
    if source == "DICOM" and format in (None, DICOM):
        return DICOM
    if source and not path.suffix:
        format = BY_NAME[source]
    if format is None or format.read_only:
        raise BadOutput(
            f"{path} would not hold the samples exactly: "
            "use .png, .tif, .jp2, .pgm, .ppm, .bmp or .webp"
        )
    return format


def plan(picture: Picture, target: Path) -> Plan:
    """Raises `BadOutput` if the target's format would drop something essential."""
    format = output_format(target, picture.format)
    if format.name != picture.format:
        # What a format keeps does not depend on the picture's size, so a corner will tell.
        corner = replace(picture, samples=picture.samples[:, :8, :8])
        found = _checked(target, format, corner)
        lost = (metadata.names(picture.metadata) - format.holds) | picture.extras
        lost |= {"palette or low depth"} if picture.layout else set()
        return Plan(found.digests(), b"", "samples", tuple(sorted(lost)))
    unmarked = _checked(target, format, picture) if picture.layout else picture
    with _writing(target, format, picture):
        undo, exact = undoing.describe(format, picture, unmarked.data)
    return Plan(unmarked.digests(), undo, "bytes" if exact else "content")


def encode(path: Path, picture: Picture, undo: bytes = b"") -> bytes:
    """The file for `path`. `undo` comes from the plan, and suits the original's samples alone."""
    if picture.behind:
        picture = picture.behind(picture.samples)
    return _checked(path, output_format(path, picture.format), picture, undo).data


def write(path: Path, picture: Picture, undo: bytes = b"") -> None:
    """Write the file whole or not at all."""
    data = encode(path, picture, undo)
    with replacing(path) as draft:
        draft.write_bytes(data)


def _checked(path: Path, format: Format, picture: Picture, undo: bytes = b"") -> Picture:
    """Encode, and return what a reader then finds."""
    own = format.name == picture.format
    with _writing(path, format, picture):
        if own and picture.rewrite:
            data = picture.rewrite(picture.samples)
        else:
            data = format.module.encode(picture)
        found = decode(format, undoing.apply(format, data, undo))
        if picture.alpha == found.alpha:
            lost = _losses(picture, found)
        else:  # Programs and formats add or drop an opaque alpha band as they please.
            lost = _losses(_without_opaque_alpha(picture), _without_opaque_alpha(found))
        if own and not undo:
            lost += _changed_kinds(picture, found)
    if lost:
        raise BadOutput(f"{_refusal(path, format)} {' or '.join(lost)}")
    return found


@contextmanager
def _writing(path: Path, format: Format, picture: Picture) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    # Encoders answer samples that do not suit them with almost any kind of exception.
    except Exception as error:
        raise BadOutput(f"{_refusal(path, format)} {_describe(picture)} ({error})") from error


def _refusal(path: Path, format: Format) -> str:
    return f"cannot write {path}: {format.name} would not keep the image's"


def _describe(picture: Picture) -> str:
    frames, _, _, bands = picture.samples.shape
    lowest, highest = picture.value_range
    return f"samples ({frames} × {bands}-band {picture.colour}, from {lowest} to {highest})"


def _changed_kinds(wanted: Picture, found: Picture) -> list[str]:
    try:
        before = wanted.digests()
    except BadImage:  # A stego's damaged overview must not keep its original from anyone.
        return []
    # The digest of a mask covers the samples under it, which the first release marked too.
    exempt = () if wanted.mask is None else (contents.MASKS,)
    after = found.digests()
    return [kind for kind in before if before[kind] != after[kind] and kind not in exempt]


def _without_opaque_alpha(picture: Picture) -> Picture:
    bands = picture.samples.shape[3]
    if picture.alpha != (bands - 1,) or picture.samples[..., -1].min() < picture.value_range[1]:
        return picture
    return replace(picture, samples=picture.samples[..., :-1], alpha=())


def _losses(wanted: Picture, found: Picture) -> list[str]:
    same_samples = _describe(wanted) == _describe(found) and np.array_equal(
        wanted.samples, found.samples
    )
    kept = {_describe(wanted): same_samples, "alpha": wanted.alpha == found.alpha}
    return [name for name, same in kept.items() if not same] + lost_tags(wanted, found)


def lost_tags(wanted: Picture, found: Picture) -> list[str]:
    """Those without which no file is written."""
    kept = {
        "ICC profile": wanted.metadata.icc == found.metadata.icc,
        "orientation": wanted.metadata.orientation == found.metadata.orientation,
    }
    lost = [name for name, same in kept.items() if not same]
    return lost + sorted(wanted.essentials - found.essentials)
