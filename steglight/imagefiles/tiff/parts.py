"""What a TIFF holds beside its frames' samples, in a form that no way of storing them alters."""

import math
from collections.abc import Iterator

import numpy as np
from tifffile import PHOTOMETRIC

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.imagefiles import contents
from steglight.imagefiles.directories import (
    ASCII,
    BYTE,
    POINTERS,
    RATIONAL,
    SEGMENTS,
    SIGNED_RATIONAL,
    SUB_IFDS,
    UNDEFINED,
    Directory,
    Field,
)
from steglight.imagefiles.tiff import pages
from steglight.imagefiles.tiff.expansion import RANGE_TAGS
from steglight.imagefiles.tiff.pages import File, Page
from steglight.imagefiles.tiff.splicing import has_leaders
from steglight.limits import MAX_SAMPLES

# Compression, fill order, strips, free space, planes, predictor, tiles, and codecs' parameters.
STORAGE = {
    *(259, 266, 278, 284, 288, 289, 317, 322, 323, 32998, 50674),
    *(*SEGMENTS, *SEGMENTS.values(), *POINTERS, *pages.JPEG_TAGS, *pages.FAX_TAGS),
}
# What the decoded samples show by themselves.
SHAPE = {pages.WIDTH, pages.HEIGHT, pages.BITS, pages.PHOTOMETRIC_TAG, pages.BANDS, 339}
# A tag that is absent has this value: kind of page, orientation, unit of resolution, page number.
DEFAULTS = {254: [0], 274: [1], 296: [2], 297: [0, 1]}
GDAL_METADATA, GEO_KEYS, GEO_VALUES = 42112, 34735, {34736, 34737}
# None, the fax codings, LZW, deflate, PackBits, LERC, LZMA, PNG, Zstandard and WebP.
EXACTLY_DECODED = {1, 2, 3, 4, 5, 8, 32946, 32773, 34887, 34925, 34933, 50000, 50001}


def parts(file: File, samples: Image, mask: Array | None) -> Iterator[contents.Part]:
    frames, decoded = set(file.frames), 0
    for top in file.pages:
        for page in (top, *file.below(top)):
            if page in frames:
                yield from ((contents.TAGS, tag) for tag in _page_tags(page, expanded=True))
                continue
            if (decoded := decoded + math.prod(page.image.shaped)) > MAX_SAMPLES:
                raise BadImage(f"its other pages pass the limit of {MAX_SAMPLES:,} samples")
            kind = contents.OVERVIEWS if page.image.is_reduced else contents.PAGES
            kind = contents.MASKS if page.image.is_mask else kind
            yield from ((kind, tag) for tag in _page_tags(page, expanded=False))
            yield from ((kind, part) for part in _samples(file, page))
    if mask is not None:
        yield contents.MASKS, _little_endian(samples[mask])
    end = file.structure.end + 4 * has_leaders(file.data)
    yield contents.TRAILER, file.data[end:].strip(b"\0")


def _page_tags(page: Page, expanded: bool) -> Iterator[bytes]:
    packed = expanded and page.is_packed
    bits = 8 if packed else np.max(page.image.bitspersample)
    photometric = page.photometric if expanded or not page.is_indexed else PHOTOMETRIC.PALETTE
    yield b"page of %d bits in colour space %d" % (bits, photometric)
    ignored = STORAGE | SHAPE | ({pages.COLOUR_MAP, *RANGE_TAGS} if packed else set())
    # GDAL drops a list of geo keys' values that no key refers to.
    ignored |= GEO_VALUES - set(page.directory.numbers(GEO_KEYS)[5::4])
    if photometric != PHOTOMETRIC.YCBCR:
        ignored |= set(pages.YCBCR_TAGS)
    yield from _tags(page.directory, ignored)


def _tags(directory: Directory, ignored: set[int]) -> Iterator[bytes]:
    for entry in sorted(directory.entries, key=lambda entry: entry.code):
        default = entry.code in DEFAULTS and directory.numbers(entry.code) == DEFAULTS[entry.code]
        if entry.code not in ignored and not default and (value := _value(entry, directory.order)):
            yield b"%d:" % entry.code + value
    for code, children in sorted(directory.children.items()):
        for child in children if code != SUB_IFDS else ():
            yield b"directory %d" % code
            yield from _tags(child, set(POINTERS))


def _value(entry: Field, order: str) -> bytes:
    if entry.code == GDAL_METADATA:  # GDAL notes here how hard it compressed.
        lines = (line.strip() for line in entry.value.rstrip(b"\0").splitlines())
        items = (line for line in lines if b'domain="IMAGE_STRUCTURE"' not in line)
        return b"\n".join(items).replace(b"<GDALMetadata>\n</GDALMetadata>", b"")
    if entry.type == ASCII:
        return entry.value.rstrip(b"\0")
    if entry.type in (BYTE, UNDEFINED):
        return entry.value
    numbers = entry.numbers(order)
    if entry.type in (RATIONAL, SIGNED_RATIONAL):
        # libtiff holds these as 32-bit floats, and writes them back as other fractions.
        return (numbers[::2] / np.maximum(numbers[1::2], 1e-9)).astype("<f4").tobytes()
    return numbers.astype("<f8" if numbers.dtype.kind == "f" else "<i8").tobytes()


def _samples(file: File, page: Page) -> Iterator[bytes]:
    image = page.image
    yield b"%d by %d" % (image.imagewidth, image.imagelength)
    # Lossy decoders differ in their last bit, so there the coded bytes stand for the samples.
    exact = image.compression in EXACTLY_DECODED and not image.is_subsampled
    if exact and image.dtype is not None and all(image.shaped):
        yield _little_endian(page.stored())
    else:
        yield page.directory.value(pages.JPEG_TAGS[0]) or b""
        for code in SEGMENTS:
            yield from (file.data[at : at + size] for at, size in page.directory.segments(code))


def _little_endian(samples: Array) -> bytes:
    return samples.astype(samples.dtype.newbyteorder("<"), copy=False).tobytes()
