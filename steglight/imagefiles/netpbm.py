"""PBM, PGM and PPM. New samples replace the old ones, so comments and spacing stay."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.imagefiles import contents, packing
from steglight.imagefiles.picture import Picture, plain
from steglight.limits import check_size

_GAP = rb"(?:\s|#[^\r\n]*+)++"
HEADER = re.compile(
    rb"P(?P<kind>(?P<bitmap>[14])|[2356])%b(?P<width>\d+)%b(?P<height>\d+)"
    rb"(?(bitmap)|%b(?P<maximum>\d+))(?:#[^\r\n]*+)?\s" % (_GAP, _GAP, _GAP)
)
COMMENT = re.compile(rb"#[^\r\n]*")
PLAIN_RASTER = re.compile(rb"(?:[\d\s]++|#[^\r\n]*+)*+")


@dataclass(frozen=True)
class Page:
    """One image of a file, which may hold several."""

    header: re.Match[bytes]
    raster: bytes
    gap: bytes = b""  # White space before the next image.

    @property
    def kind(self) -> int:
        return int(self.header["kind"])

    @property
    def maximum(self) -> int:
        return int(self.header["maximum"] or 1)

    @property
    def shape(self) -> tuple[int, int, int]:
        return int(self.header["height"]), int(self.header["width"]), 1 if self.kind % 3 else 3

    @property
    def bits(self) -> int:
        return 1 if self.header["bitmap"] else 8 if self.maximum < 256 else 16

    def values(self) -> Array:
        height, width, bands = self.shape
        if self.kind == 4:
            rows = np.frombuffer(self.raster, np.uint8).reshape(height, -1)
            return packing.unpack(rows, 1, width).reshape(self.shape)
        if self.kind > 4:
            return np.frombuffer(self.raster, f">u{self.bits // 8}").reshape(self.shape)
        text = COMMENT.sub(b"", self.raster)
        text = text.replace(b"0", b"0 ").replace(b"1", b"1 ") if self.kind == 1 else text
        values = np.fromstring(text, np.int64, sep=" ")
        if len(values) != height * width * bands or values.max() > self.maximum:
            raise ValueError("its samples do not match its header")
        return values.reshape(self.shape)

    def samples(self) -> Array:
        """With fewer than 256 levels expanded."""
        values = 1 - self.values() if self.header["bitmap"] else self.values()
        if self.maximum < 255:
            values = np.rint(values * (255 / self.maximum))
        return values.astype(np.uint8 if self.maximum < 256 else np.uint16)

    def holding(self, values: Array, kind: int, maximum: int) -> bytes:
        """The page with other values, and perhaps of another kind."""
        text, start = self.header[0], self.header.start()
        height_end = self.header.end("height") - start
        if self.header["bitmap"] and kind % 3 != 1:
            text = text[:height_end] + b"\n%d" % maximum + text[height_end:]
        elif self.header["maximum"] and (maximum != self.maximum or kind != self.kind):
            first, last = (end - start for end in self.header.span("maximum"))
            before = text[:height_end] if kind % 3 == 1 else text[:first] + b"%d" % maximum
            text = before + text[last:]
        text = b"P%d" % kind + text[2:]
        if kind > 3:
            bits = 1 if kind == 4 else 8 if maximum < 256 else 16
            return text + packing.pack(values, bits).tobytes() + self.gap
        # A plain bitmap needs no space between its digits, so each gains one or loses one.
        token = rb"\d" if self.kind == 1 else rb"\d+ ?" if kind == 1 else rb"\d+"
        form = b"%d " if self.kind == 1 != kind else b"%d"
        numbers = iter(values.ravel().tolist())
        return text + re.sub(
            rb"(#[^\r\n]*)|" + token, lambda found: found[1] or form % next(numbers), self.raster
        )


def decode(data: bytes) -> Picture:
    pages, trailer = _parse(data)
    first = pages[0]
    samples = np.stack([page.samples() for page in pages])
    commented = any(b"#" in page.header[0] for page in pages)
    extras = ["PNM comments"] * commented + [contents.TRAILER] * bool(trailer.strip())
    expanded = first.maximum < 255
    # Numbers in a plain file are written back without leading zeros.
    padded = first.kind in (2, 3) and re.search(rb"(?<!\d)0\d", first.raster) is not None
    return replace(
        plain(samples[0]),
        samples=samples,
        declared_range=(0, max(first.maximum, 255)),
        extras=frozenset(extras),
        digests=contents.later(partial(_parts, pages, trailer)),
        rewrite=partial(_rewrite, pages, trailer),
        uncompressed=not padded,
        layout=(lambda: bytes([first.kind % 3, first.maximum])) if expanded else None,
    )


def encode(picture: Picture) -> bytes:
    _, height, width, bands = picture.samples.shape
    if bands not in (1, 3):
        raise ValueError("it holds one band or three")
    maximum = picture.value_range[1]
    header = b"P%d\n%d %d\n%d\n" % (5 if bands == 1 else 6, width, height, maximum)
    bits = 8 * picture.samples.itemsize
    return b"".join(header + packing.pack(frame, bits).tobytes() for frame in picture.samples)


def contract(data: bytes, layout: bytes) -> bytes:
    (pages, trailer), bitmap, maximum = _parse(data), layout[0] == 1, layout[1]
    written = []
    for page in pages:
        values = np.rint(page.samples() * (maximum / 255)).astype(np.uint8)
        written.append(page.holding(values ^ bitmap, page.kind - bitmap, maximum))
    return b"".join([*written, trailer])


def _parse(data: bytes) -> tuple[list[Page], bytes]:
    """The images that are like the first, and the bytes after them."""
    pages: list[Page] = []
    at = 0
    while header := HEADER.match(data, at):
        page, start = Page(header, b""), header.end()
        height, width, bands = page.shape
        if pages and header.groups() != pages[0].header.groups():
            break
        check_size((len(pages) + 1) * height * width, bands)
        if page.maximum > 65535:
            raise BadImage("it has more than 16 bits a sample")
        if not (height and width and page.maximum):
            raise ValueError("its header is not valid")
        end = start + height * ((width * bands * page.bits + 7) // 8)
        if page.kind < 4 and (raster := PLAIN_RASTER.match(data, start)):
            end = raster.end()
        if end > len(data):
            raise ValueError("it ends before its samples do")
        gap = re.compile(rb"\s*").match(data, end)
        at = gap.end() if gap else end
        pages.append(Page(header, data[start:end], data[end:at]))
    if not pages:
        raise ValueError("its header is not valid")
    return pages, data[at:]


def _rewrite(pages: list[Page], trailer: bytes, samples: Image) -> bytes:
    written = [
        page.holding(frame, page.kind + (page.bits == 1), max(page.maximum, 255))
        for page, frame in zip(pages, samples, strict=True)
    ]
    return b"".join([*written, trailer])


def _parts(pages: list[Page], trailer: bytes) -> Iterator[contents.Part]:
    for page in pages:
        text = page.header[0] + (page.raster if page.kind < 4 else b"")
        yield from ((contents.TAGS, comment) for comment in COMMENT.findall(text))
    if pages[0].maximum not in (*range(256), 65535):
        yield contents.TAGS, b"maximum %d" % pages[0].maximum
    yield contents.PAGES if HEADER.match(trailer) else contents.TRAILER, trailer
