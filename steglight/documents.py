"""Image files as carriers, and the note about the original that travels with a file's payload.

Nothing here writes to disk. A target path only says which format is wanted.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from steglight import carriers, imagefiles, jpeg_documents, models, quality
from steglight.arrays import Image
from steglight.carriers import Carrier, Pixels
from steglight.coding.envelope import Contents, Keyring
from steglight.errors import (
    BadImage,
    BadOutput,
    CheckFailed,
    NewerFormat,
    NoPayload,
    SteglightError,
)
from steglight.imagefiles import KINDS, Picture, Plan
from steglight.jpeg_documents import JpegDocument, is_jpeg, stays_jpeg
from steglight.methods.mark import Mark
from steglight.methods.peaks import peak_of
from steglight.methods.samples import Rules
from steglight.methods.transport import Transport

# A note's parts, in bytes: flags, a digest of the file, one of all its content beside the marked
# samples, and a byte for each kind of that content, which only serves to name a change.
FILE_DIGEST = 8
CONTENT_DIGEST = 7
NOTE = 1 + FILE_DIGEST + CONTENT_DIGEST + len(KINDS)

CONVERTED = (*jpeg_documents.FORMAT.suffixes, ".gif")
DECODED = "it carries a payload in its JPEG coefficients, which another format would not hold"

# In samples. Above the first size, `transport` estimates its qualities. Another method measures
# them on a part of at most the second.
MOST_EMBEDDED = 1 << 16
MOST_MEASURED = 1 << 21
STRIP = 48


class Document[Kind: Carrier](Protocol):
    """An image file, seen as one kind of carrier."""

    @property
    def data(self) -> bytes:
        """The file's bytes."""

    @property
    def carrier(self) -> Kind: ...

    @property
    def hazards(self) -> tuple[str, ...]:
        """Clauses that say what marking would harm, such as a signature."""

    def views(self) -> Iterator[Document[Any]]:
        """Each way in which the file may have been marked, the likeliest first."""

    def digests(self) -> Mapping[str, bytes]:
        """For each of `imagefiles.KINDS`, of what the file holds beside its carrier."""

    def plan(self, target: Path) -> Plan:
        """What a stego in the target's format would keep and lose, or `BadOutput`."""

    def encode(self, target: Path, carrier: Kind, undo: bytes = b"") -> bytes:
        """The file with another carrier in it. With a plan's `undo`, in the original's layout."""

    def keeps_format(self, target: Path) -> bool: ...

    def psnr(self, stego: Kind) -> float: ...

    def qualities(self, size: int) -> tuple[list[tuple[int, float]], bool]:
        """The PSNR at a few payloads up to `size` bytes, and whether those are estimates."""


def read_cover(source: Path, target: Path, model: models.Source) -> Document[Any]:
    """The file as a sender marks it, for a stego at `target`."""
    if stays_jpeg(target) and is_jpeg(source):
        return JpegDocument.read(source, model)
    return PictureDocument.of(imagefiles.read(source, tolerant=True), model)


def read_views(source: Path, model: models.Source) -> Iterator[Document[Any]]:
    """The file as a receiver tries it: see `Document.views`."""
    if is_jpeg(source):
        return JpegDocument.read(source, model).views()
    return views_of(source, imagefiles.read(source, tolerant=True), model)


def views_of(source: Path, picture: Picture, model: models.Source) -> Iterator[Document[Any]]:
    """A damaged file may still open. If no view does, the damage is the reason."""
    yield from _picture_views(picture, model)
    if picture.damage:
        raise BadImage(f"cannot read {source}: {picture.hazards[0]}")


def usual_target(source: Path, target: Path, jpeg_to_png: bool) -> Path:
    """`target`, or `a.gif.png` for `a.gif`, whose format cannot hold a payload."""
    jpeg = stays_jpeg(target) and is_jpeg(source)
    if not (jpeg_to_png if jpeg else target.suffix.lower() in CONVERTED):
        return target
    suffix = ".tif" if imagefiles.read(source).colour == "CMYK" else ".png"
    return target.with_name(target.name + suffix)


def mark_of(views: Iterable[Document[Any]]) -> Mark | None:
    return next(filter(None, (view.carrier.mark() for view in views)), None)


def mark_under(keyring: Keyring, views: Iterable[PictureDocument]) -> Mark | None:
    return next(filter(None, (view.carrier.mark_under(keyring) for view in views)), None)


def first_that_opens[View, Result](views: Iterable[View], read: Callable[[View], Result]) -> Result:
    failure: SteglightError | None = None
    for view in views:
        try:
            return read(view)
        except (NoPayload, CheckFailed) as error:
            failure = error if failure is None or isinstance(failure, NoPayload) else failure
    assert failure is not None
    raise failure


class Note(NamedTuple):
    """What a stego says of its original file. docs/formats.md specifies it."""

    converted: bool  # The stego is in another format, so `content` describes the stego alone.
    file: bytes
    content: bytes
    undo: bytes

    @classmethod
    def of(cls, cover: Document[Any], plan: Plan) -> Note:
        converted = plan.restores == "samples"
        return cls(converted, _file_digest(cover.data), _content_digest(plan.digests), plan.undo)

    def to_bytes(self) -> bytes:
        return bytes([self.converted]) + self.file + self.content + self.undo

    @classmethod
    def read(cls, note: bytes) -> Note:
        if note[0] > 1:
            raise NewerFormat("the note about the original", 1 + note[0] // 2)
        if len(note) < NOTE:
            raise CheckFailed("the note about the original is cut short")
        file, content = note[1 : 1 + FILE_DIGEST], note[1 + FILE_DIGEST : NOTE]
        return cls(bool(note[0]), file, content, note[NOTE:])


def _file_digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:FILE_DIGEST]


def _content_digest(digests: Mapping[str, bytes]) -> bytes:
    parts = [digests[kind] for kind in KINDS]
    whole = hashlib.sha256(b"".join(parts)).digest()
    return whole[:CONTENT_DIGEST] + bytes(part[0] for part in parts)


@dataclass
class Unmarked:
    """A stego file whose payload and restored samples have passed their check."""

    stego: Document[Any]
    payload: bytes
    sealed: bool
    cover: Carrier
    note: Note | None  # Format 1 and the array API write none.

    @classmethod
    def of(cls, views: Iterable[Document[Any]], keyring: Keyring) -> Unmarked:
        def unmark(view: Document[Any]) -> Unmarked:
            payload, note, cover, sealed = carriers.take(view.carrier, keyring)
            return cls(view, payload, sealed, cover, Note.read(note) if note else None)

        return first_that_opens(views, unmark)

    @cached_property
    def changes(self) -> list[str]:
        """The kinds of content that are not as they were marked. Empty too without a note."""
        if self.note is None:
            return []
        try:
            found = _content_digest(self.stego.digests())
        except SteglightError:
            return ["other pages or overviews"]  # They no longer decode.
        pairs = zip(KINDS, found[CONTENT_DIGEST:], self.note.content[CONTENT_DIGEST:], strict=True)
        named = [kind for kind, now, then in pairs if now != then]
        return named or ["tags or other content"] * (found != self.note.content)

    def restored(self, target: Path) -> tuple[bytes, str]:
        """The original's file, and what is the same in it: "bytes", "content" or "samples"."""
        if self.note is not None:
            # It fails if the stego was saved again in a form that the note does not fit.
            with suppress(BadOutput):
                data = self.stego.encode(target, self.cover, self.note.undo)
                if _file_digest(data) == self.note.file:
                    return data, "bytes"
                whole = self.stego.keeps_format(target) and not self.note.converted
                return data, "content" if whole and not self.changes else "samples"
        return self.stego.encode(target, self.cover), "samples"


def marked[Kind: Carrier](
    cover: Document[Kind], plan: Plan, payload: bytes, keyring: Keyring
) -> Kind:
    """The stego's carrier, with the note about the original beside the payload."""
    return carriers.put(cover.carrier, Contents(payload, Note.of(cover, plan).to_bytes()), keyring)


def room(cover: Document[Any], plan: Plan) -> int:
    return carriers.room(cover.carrier, Note.of(cover, plan).to_bytes())


@dataclass(frozen=True)
class PictureDocument:
    """A `Document` whose carrier is its samples."""

    picture: Picture
    view: Picture  # The samples that are marked: see `Picture.views`.
    model: models.Source

    @classmethod
    def of(cls, picture: Picture, model: models.Source) -> PictureDocument:
        return cls(picture, picture.carrier(), model)

    @property
    def data(self) -> bytes:
        return self.picture.data

    @property
    def carrier(self) -> Pixels:
        return Pixels(self.view.samples, **self.view.rules, model=self.model)

    @property
    def hazards(self) -> tuple[str, ...]:
        marked = self.picture.format == "JPEG" and bool(jpeg_documents.mark_of(self.data))
        return self.picture.hazards + (DECODED,) * marked

    @property
    def declared_peak(self) -> int:
        return self.view.peak or (1 << 8 * self.view.samples.itemsize) - 1

    def views(self) -> Iterator[PictureDocument]:
        return _picture_views(self.picture, self.model)

    def digests(self) -> Mapping[str, bytes]:
        return self.picture.digests()

    def plan(self, target: Path) -> Plan:
        return imagefiles.plan(self.picture, target)

    def encode(self, target: Path, carrier: Pixels, undo: bytes = b"") -> bytes:
        return imagefiles.encode(target, replace(self.view, samples=carrier.image), undo=undo)

    def keeps_format(self, target: Path) -> bool:
        return imagefiles.output_format(target, self.picture.format).name == self.picture.format

    def psnr(self, stego: Pixels) -> float:
        return quality.psnr(self.view.samples, stego.image, self._peak())

    def qualities(self, size: int) -> tuple[list[tuple[int, float]], bool]:
        method, samples = models.reversible(self.model), self.view.samples
        if isinstance(method, Transport) and samples.size > MOST_EMBEDDED:
            sizes = carriers.shares_of(size)
            errors = method.estimate_errors(*self.carrier.bands_and_rules(), sizes, size)
            decibels = [quality.decibels(error, samples.size, self._peak()) for error in errors]
            return list(zip(sizes, decibels, strict=True)), True
        part = replace(self.carrier, image=_part_of(self.view.samples))
        estimated = part.image.size < self.view.samples.size

        def psnr(stego: Pixels) -> float:
            return quality.psnr(part.image, stego.image, self._peak())

        return carriers.qualities(part, psnr, size, estimated), estimated

    def _peak(self) -> int:
        samples = self.view.samples
        return peak_of(samples, Rules.of(samples, **self.view.rules), self.declared_peak)


def _picture_views(picture: Picture, model: models.Source) -> Iterator[PictureDocument]:
    return (PictureDocument(picture, view, model) for view in picture.views())


def _part_of(samples: Image) -> Image:
    """Evenly spaced frames, or strips of rows, that stand for a large image."""
    frames = samples[:: math.ceil(samples.size / MOST_MEASURED)]
    kept = np.arange(samples.shape[1]) // STRIP % math.ceil(frames.size / MOST_MEASURED) == 0
    return frames[:, kept]
