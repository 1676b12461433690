"""Image files as surfaces for a stamp. A target path only says which format is wanted."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from steglight import documents, jpeg_documents, quality
from steglight.arrays import Array, Image
from steglight.coding.envelope import Keyring
from steglight.documents import PictureDocument
from steglight.errors import BadImage
from steglight.imagefiles import Picture, lossy, metadata, pillow, reading
from steglight.jpeg_documents import JpegDocument, is_jpeg, stays_jpeg
from steglight.methods.dct import LARGEST, ZIGZAG, Component
from steglight.methods.mark import Mark
from steglight.methods.samples import Rules, scattered, without_opaque_alpha
from steglight.methods.stamp import luma, mark_of
from steglight.methods.stamp.sender import error_at
from steglight.methods.stamp.surface import ROUNDING, Proof, Samples, Surface

BLOCKS_MEASURED = 1 << 13
PATCH = 192  # Pixels. A lossy format is tried on four by four such patches.
# A lossy format gets the lowest quality that leaves this share of the floor's error to the stamp.
STAMP_SHARE = 0.6

_steps = np.arange(8)
_DCT = np.cos(np.pi * _steps[:, None] * (_steps + 0.5) / 8) / np.where(_steps, 2, 8**0.5)[:, None]
BASIS = np.kron(_DCT, _DCT)[ZIGZAG].astype(np.float32)


class Cover(Surface[Any], Protocol):
    """A file, for a stego in a given format."""

    @property
    def hazards(self) -> tuple[str, ...]:
        """As `Document.hazards`."""

    @property
    def lost(self) -> Iterable[str]:
        """What the new file does not hold."""

    def mark(self, keyring: Keyring) -> Mark | None:
        """The header of a payload or a hidden image, which a stamp would destroy."""

    def encode(self, stego: Any) -> bytes: ...


def read_cover(source: Path, target: Path, floor: float) -> Cover:
    if stays_jpeg(target) and is_jpeg(source):
        return JpegCover(JpegDocument.read(source, None), source, target)
    picture = lossy.read(source)
    if name := lossy.output_format(target, picture):
        return LossyCover(picture, target, name, floor)
    return ExactCover(picture, target)


def shown(source: Path) -> Image:
    """The file's picture as the reader takes it: see `Surface.shown`."""
    if is_jpeg(source):
        with reading.reading(source):
            return shown_in_jpeg(reading.bytes_of(source))
    return _shown(lossy.read(source))


def marks_of(source: Path) -> list[Mark]:
    """What anyone can see in a file: a header, a stamp, or both in that order."""
    picture = None if is_jpeg(source) else lossy.read(source, tolerant=True)
    views = (
        documents.views_of(source, picture, None) if picture else documents.read_views(source, None)
    )
    marks = [documents.mark_of(views)]
    with suppress(BadImage):  # A JPEG's header may be readable where Pillow refuses its tags.
        marks.append(mark_of(_shown(picture) if picture else shown(source)))
    return [mark for mark in marks if mark]


def _shown(picture: Picture) -> Image:
    picture = replace(picture, samples=picture.samples[:1])
    try:
        return _samples(picture if picture.mask is not None else picture.carrier()).shown
    except BadImage:  # A stamped picture may have been converted since, as to CMYK.
        return luma.reduced(picture.to_pillow().convert("RGB"))


def shown_in_jpeg(data: bytes) -> Image:
    """A large one is decoded at a half, a quarter or an eighth of its size, which is faster."""
    image = pillow.open_image(data)
    size = luma.reduced_size(image.size)
    _, box = image.draft(None, size) or (None, None)
    # Without the box, a block that the picture fills in part would count as a whole one.
    return luma.reduced(image.convert("L" if image.mode == "L" else "RGB"), size, box)


def _samples(view: Picture) -> Samples:
    if view.colour not in ("grey", "RGB") or view.samples.shape[3] - len(view.alpha) not in (1, 3):
        bands = view.samples.shape[3]
        raise BadImage(f"a stamp is for grey or RGB, and this is {view.colour} in {bands} bands")
    return Samples(view.samples, Rules.of(view.samples, **view.rules), view.peak)


class JpegCover:
    """The stamp goes into the quantised luma, so the file's tables, chroma and tags all stay."""

    overhead = 2 * ROUNDING  # Cover and stego are each rounded when they are decoded.
    lost = ()

    def __init__(self, file: JpegDocument, source: Path, target: Path) -> None:
        self.file, self.target = file, target
        self.hazards = self.file.hazards
        space = self.file.jpeg.colour_space
        if space in ("CMYK", "YCCK"):
            raise BadImage("a stamp is for grey or RGB, and this is CMYK")
        self.changed = 3 if space == "RGB" else 1
        with reading.reading(source):
            self.shown = shown_in_jpeg(file.data)

    def mark(self, keyring: Keyring) -> Mark | None:
        return self.file.carrier.mark()

    def encode(self, stego: bytes) -> bytes:
        return stego

    def stamper(self, pattern: Array) -> Callable[[float], Proof[bytes]]:
        cover, pixels = self.file.carrier, np.asarray(pillow.open_image(self.file.data))
        parts = cover.components[: self.changed]
        changes = [self._in_steps(pattern, index) for index in range(self.changed)]

        def stamp(error: float) -> Proof[bytes]:
            stamped = [_added(*pair, error) for pair in zip(parts, changes, strict=True)]
            stego = replace(cover, components=[*stamped, *cover.components[self.changed :]])
            data = self.file.encode(self.target, stego)
            psnr = quality.psnr(pixels, np.asarray(pillow.open_image(data)), 255)
            return Proof(data, shown_in_jpeg(data), psnr)

        return stamp

    def _in_steps(self, pattern: Array, index: int) -> Array:
        """The pattern's coefficients for one component, in its quantisation steps."""
        frame, part = self.file.jpeg.frame, self.file.carrier.components[index]
        height = -(-frame.height * frame.components[index].down // frame.unit[0])
        width = -(-frame.width * frame.components[index].across // frame.unit[1])
        padding = (0, -height % 8), (0, -width % 8)
        plane = np.pad(luma.resampled(pattern, (height, width)), padding, "edge")
        blocks = plane.reshape(len(plane) // 8, 8, -1, 8).swapaxes(1, 2).reshape(-1, 64)
        change: Array = blocks @ (BASIS.T / part.steps.clip(1).astype(np.float32))
        return change


def _added(part: Component, change: Array, error: float) -> Component:
    """With the multiple of `change` that, once it is rounded to whole steps, costs `error`."""
    some, low, high = change[scattered(BLOCKS_MEASURED, len(change))], 0.0, 64.0
    squares = part.steps.astype(np.float32) ** 2 / 64
    for _ in range(16):
        gain = (low + high) / 2
        fits = np.mean(np.rint(gain * some) ** 2 @ squares) <= error
        low, high = (gain, high) if fits else (low, gain)
    old = part.coefficients
    new = old + np.rint(low * change).astype(np.int16).reshape(old.shape)
    return replace(part, coefficients=np.where(abs(new) > LARGEST, old, new))


class _Decoded:
    """A cover whose samples are stamped."""

    def __init__(self, picture: Picture, target: Path) -> None:
        self.file, self.target = PictureDocument.of(picture, None), target
        self.hazards = self.file.hazards
        self.samples = _samples(self.file.view)
        self.shown = self.samples.shown

    def mark(self, keyring: Keyring) -> Mark | None:
        if self.file.picture.format == "JPEG":
            return jpeg_documents.mark_of(self.file.data)
        return documents.mark_under(keyring, self.file.views())


class ExactCover(_Decoded):
    """Writing such a file checks that it reads back as the very samples that were stamped."""

    def __init__(self, picture: Picture, target: Path) -> None:
        super().__init__(picture, target)
        self.overhead, self.stamper = self.samples.overhead, self.samples.stamper
        same = self.file.keeps_format(target)
        self.lost = () if same else self.file.plan(target).lost

    def encode(self, stego: Image) -> bytes:
        return self.file.encode(self.target, replace(self.file.carrier, image=stego))


class LossyCover(_Decoded):
    """It is compressed anew, and the floor holds for that loss and the stamp together."""

    def __init__(self, picture: Picture, target: Path, name: str, floor: float) -> None:
        if picture.alpha:
            samples = without_opaque_alpha(picture.samples)
            alpha = picture.alpha if samples.shape == picture.samples.shape else ()
            picture = replace(picture, samples=samples, alpha=alpha)
        super().__init__(picture, target)
        self.name = name
        rows, columns = map(_spread, picture.samples.shape[1:3])
        patches = picture.samples[:, rows[:, None], columns]
        for self.settings in lossy.QUALITIES[name]:
            found = self._saved(patches)
            self.overhead = ROUNDING + error_at(Samples(patches).psnr(found.samples))
            if self.overhead <= (1 - STAMP_SHARE) * error_at(floor):
                break
        dropped = metadata.names(picture.metadata) - metadata.names(found.metadata)
        before, after = (each[..., list(picture.alpha)] for each in (patches, found.samples))
        inexact = set() if np.array_equal(before, after) else {"exact alpha"}
        self.lost = sorted(dropped | picture.extras | inexact)

    def encode(self, stego: bytes) -> bytes:
        return stego

    def stamper(self, pattern: Array) -> Callable[[float], Proof[bytes]]:
        add = self.samples.adder(pattern)

        def stamp(error: float) -> Proof[bytes]:
            found = self._saved(add(error))
            shown, psnr = self.samples.show(found.samples), self.samples.psnr(found.samples)
            return Proof(found.data, shown, psnr)

        return stamp

    def _saved(self, samples: Image) -> Picture:
        picture = replace(self.file.picture, samples=samples)
        return lossy.encode(self.name, self.target, picture, self.settings)


def _spread(side: int) -> Array:
    """The places along one side that lie in a patch. Patches start where a codec's blocks do."""
    starts = np.linspace(0, max(side - PATCH, 0), 4).astype(int) // 16 * 16
    return np.unique((starts[:, None] + np.arange(PATCH)).clip(max=side - 1))
