"""A JPEG file as a carrier: its mark is in the quantised coefficients, and it stays a JPEG."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from steglight import carriers, imagefiles, models
from steglight.coding.envelope import Envelope, Keyring, Opener
from steglight.errors import BadImage, BadOutput
from steglight.imagefiles import Plan, contents, reading
from steglight.imagefiles.formats import BY_NAME, BY_SUFFIX
from steglight.imagefiles.jpeg import Jpeg, Style, excerpts
from steglight.methods.dct import Components
from steglight.methods.mark import Mark
from steglight.methods.transport import jpeg as transport

FORMAT = BY_NAME["JPEG"]
MOST_MEASURED = 1 << 19  # Pixels, for `qualities`.


@dataclass(frozen=True)
class Coefficients:
    """A JPEG's components as a `Carrier`. `size` is the picture's height and width."""

    components: Components
    size: tuple[int, int]
    model: models.Source = None
    made_from: Self | None = None  # A new stego's cover, which its self-check need not hash again.

    def fingerprint(self) -> bytes:
        """Of the picture alone, so that coding it again leaves this as it is."""
        return self._digest

    @cached_property
    def _digest(self) -> bytes:
        content = hashlib.sha256(np.array(self.size, "<u4").data)
        for part in self.components:
            shape = [*part.coefficients.shape[:2], part.pixels]
            content.update(np.concatenate([shape, part.steps]).astype("<u4").data)
            for row in part.coefficients:
                content.update(row.astype("<i2", copy=False).data)
        return content.digest()

    def mark(self) -> Mark | None:
        return transport.mark_of(self.components)

    def capacity(self) -> int:
        return models.for_jpeg(self.model).capacity(self.components, sealed=True)

    def embed(self, data: bytes, envelope: Envelope) -> Self:
        stego = models.for_jpeg(self.model).embed(self.components, data, envelope)
        return replace(self, components=stego, made_from=self)

    def open[Result](
        self, keyring: Keyring, check: Callable[[bytes, Self, Opener], Result]
    ) -> Result:
        return models.for_jpeg(self.model).open(
            self.components,
            keyring,
            lambda data, cover, envelope: check(data, self._restored(cover), envelope),
        )

    def _restored(self, components: Components) -> Self:
        if self.made_from and all(
            np.array_equal(ours.coefficients.view(np.int64), theirs.coefficients.view(np.int64))
            for ours, theirs in zip(components, self.made_from.components, strict=True)
        ):
            return self.made_from
        return replace(self, components=components, made_from=None)


class JpegDocument:
    """A `Document` whose carrier is its coefficients."""

    def __init__(self, data: bytes, model: models.Source = None) -> None:
        self.data = data
        self.jpeg = Jpeg.read(data)
        self.model = model
        self._last: tuple[Coefficients, Jpeg] | None = None

    @classmethod
    def read(cls, path: Path, model: models.Source) -> Self:
        with reading.reading(path):
            return cls(reading.bytes_of(path), model)

    @cached_property
    def carrier(self) -> Coefficients:
        frame = self.jpeg.frame
        return Coefficients(self.jpeg.components, (frame.height, frame.width), self.model)

    @property
    def hazards(self) -> tuple[str, ...]:
        return (contents.C2PA,) if self.jpeg.has_content_credentials else ()

    def views(self) -> Iterator[JpegDocument]:
        yield self

    def digests(self) -> Mapping[str, bytes]:
        return contents.digests(self.jpeg.content())

    def plan(self, target: Path) -> Plan:
        style, exact = self._style
        return Plan(dict(self.digests()), bytes(style), "bytes" if exact else "content")

    def keeps_format(self, target: Path) -> bool:
        return stays_jpeg(target)

    def encode(self, target: Path, carrier: Coefficients, undo: bytes = b"") -> bytes:
        style = Style.read(undo) if undo else self._style[0]
        changed = self._with(carrier).without_further_tables(style)
        data = changed.write(style)
        # A stego must hold its original's tables, unless those can be found again.
        tables = not (undo or style.optimal)
        try:
            faithful = Jpeg.read(data).without_further_tables(style).is_like(changed, tables)
        except BadImage:
            faithful = False
        if not faithful:
            raise BadOutput(f"cannot write {target}: the JPEG would not read back as it should")
        if stays_jpeg(target):
            return data
        return imagefiles.encode(target, reading.decode(FORMAT, data))

    def psnr(self, stego: Coefficients) -> float:
        return excerpts.psnr(self.jpeg, self._with(stego))

    def qualities(self, size: int) -> tuple[list[tuple[int, float]], bool]:
        strips = excerpts.strips(self.jpeg, MOST_MEASURED)
        part = self if strips is self.jpeg else JpegDocument(strips.write(Style()), self.model)
        return carriers.qualities(part.carrier, part.psnr, size, part is not self), part is not self

    @cached_property
    def _style(self) -> tuple[Style, bool]:
        return self.jpeg.find_style(self.data)

    def _with(self, carrier: Coefficients) -> Jpeg:
        """Writing a stego and measuring it share one copy of its blocks."""
        if self._last is None or self._last[0] is not carrier:
            self._last = carrier, self.jpeg.with_components(carrier.components)
        return self._last[1]


def is_jpeg(path: Path) -> bool:
    with reading.reading(path):
        return imagefiles.format_of(path) == FORMAT.name


def mark_of(data: bytes) -> Mark | None:
    """For a JPEG that is taken as pixels, and so may be of a kind that holds no mark."""
    try:
        return JpegDocument(data).carrier.mark()
    except BadImage:
        return None


def stays_jpeg(target: Path) -> bool:
    """Whether a JPEG that is written to `target` is a JPEG there."""
    return not target.suffix or BY_SUFFIX.get(target.suffix.lower()) is FORMAT
