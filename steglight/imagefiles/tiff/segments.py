"""New samples as a page's strips or tiles, in the compression that it has."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, TIFF

from steglight.arrays import Array
from steglight.imagefiles import packing, recipes
from steglight.imagefiles.directories import SHORT, Directory, Field, Structure
from steglight.imagefiles.recipes import Recipe
from steglight.imagefiles.tiff import pages
from steglight.imagefiles.tiff.pages import File, Page
from steglight.imagefiles.tiff.splicing import Change, Tags, with_tags

DEFLATES = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
# These take a predictor, and compress bytes.
OF_BYTES = {*DEFLATES, COMPRESSION.LZW, COMPRESSION.LZMA, COMPRESSION.ZSTD}
# These compress an image, each with what makes it lossless.
OF_IMAGES: dict[int, dict[str, object]] = {
    COMPRESSION.LERC: {},
    COMPRESSION.PNG: {},
    COMPRESSION.WEBP: {"lossless": True},
    COMPRESSION.JPEGXL: {"lossless": True},
    COMPRESSION.JPEGXL_DNG: {"lossless": True},
    COMPRESSION.JPEG2000: {"reversible": True, "codecformat": "j2k"},
}
FAXES: dict[int, str] = {
    COMPRESSION.CCITTRLE: "tiff_ccitt",
    COMPRESSION.CCITTFAX3: "group3",
    COMPRESSION.CCITTFAX4: "group4",
}
KEPT = {COMPRESSION.NONE, COMPRESSION.PACKBITS, *OF_BYTES, *OF_IMAGES}
FILL_ORDER, FAX_OPTIONS, LERC_PARAMETERS, HORIZONTAL = 266, 292, 50674, 2
PROBED = 8  # The most strips or tiles that are tried to tell how a page was deflated.


def lossless_tags(page: Page) -> Tags:
    """The changes with which a lossy compression, such as JPEG, gives way to deflate."""
    if page.image.compression in KEPT:
        return {}
    values = {
        pages.COMPRESSION_TAG: COMPRESSION.ADOBE_DEFLATE,
        pages.PHOTOMETRIC_TAG: page.photometric,
        pages.PREDICTOR: 1 if page.image.bitspersample % 8 else HORIZONTAL,
    }
    order = page.directory.order
    dropped = pages.JPEG_TAGS + pages.YCBCR_TAGS * (page.photometric != page.image.photometric)
    changed = {code: Field.of(code, SHORT, [value], order) for code, value in values.items()}
    return dict.fromkeys(dropped) | changed


def change(file: File, page: Page, tags: Tags, new: Array, old: Array | None = None) -> Change:
    """Store `new` as the tags say once they are changed. `old` is what the page holds now."""
    target = replace(page.directory, entries=with_tags(page.directory.entries, tags))
    uncompressed = target.number(pages.COMPRESSION_TAG, 1) == COMPRESSION.NONE
    places = page.directory.segments(page.offsets_tag)
    written: list[bytes | None] = [None] * len(places)
    recipe = None
    if page.image.compression in DEFLATES:
        largest = sorted(places, key=lambda place: -place[1])[:PROBED]
        recipe = recipes.find(file.data[at : at + size] for at, size in largest if size)
    for index, (segment, before) in enumerate(
        zip(_split(page, new), _split(page, new if old is None else old), strict=True)
    ):
        offset, size = places[index]
        raw = file.data[offset : offset + size]
        size = len(raw)
        if tags and (size or page.is_packed):
            written[index] = _encode(target, segment, recipe=recipe)
        elif np.array_equal(segment, before):
            continue
        elif uncompressed and size:
            # Only the bits that change are touched, so padding stays as it was.
            flips = _encode(target, segment ^ before)[:size].ljust(size, b"\0")
            written[index] = (np.frombuffer(raw, "u1") ^ np.frombuffer(flips, "u1")).tobytes()
        else:
            written[index] = _encode(target, segment, raw, recipe)
    return Change(page.offsets_tag, written, tags)


def _split(page: Page, samples: Array) -> Iterator[Array]:
    """Each strip or tile in the file's order, as `(rows, columns, bands)`."""
    image = page.image
    steps = (1, image.rowsperstrip or image.imagelength, image.imagewidth)
    if image.is_tiled:
        steps = (image.tiledepth, image.tilelength, image.tilewidth)
    starts = [range(0, size, step) for size, step in zip(samples.shape[:3], steps, strict=True)]
    for plane, (z, y, x) in product(np.split(samples, image.shaped[0], axis=3), product(*starts)):
        segment = plane[z : z + steps[0], y : y + steps[1], x : x + steps[2]]
        if image.is_tiled and segment.shape[:3] != steps:
            missing = [(0, want - has) for want, has in zip(steps, segment.shape, strict=False)]
            segment = np.pad(segment, [*missing, (0, 0)])
        yield segment.reshape(-1, *segment.shape[2:])


def _encode(
    directory: Directory, segment: Array, like: bytes = b"", recipe: Recipe | None = None
) -> bytes:
    compression = directory.number(pages.COMPRESSION_TAG, 1)
    if compression in OF_IMAGES:
        options = OF_IMAGES[compression]
        if compression == COMPRESSION.LERC:
            further = [*directory.numbers(LERC_PARAMETERS), 0, 0][1]
            options = {"version": 4, "compression": (None, "deflate", "zstd")[further]}
        image = np.ascontiguousarray(segment[..., 0] if segment.shape[2] == 1 else segment)
        return bytes(TIFF.COMPRESSORS[compression](image, **options))
    if directory.number(pages.PREDICTOR, 1) == HORIZONTAL and compression in OF_BYTES:
        segment = np.diff(segment, axis=1, prepend=segment.dtype.type(0))
    rows = packing.pack(segment, directory.number(pages.BITS, 1), directory.order)
    if compression in DEFLATES:
        raw = recipe.compress(rows.tobytes()) if recipe else packing.deflate(rows.tobytes(), like)
    elif compression == COMPRESSION.ZSTD:
        raw = packing.as_small_as(
            len(like), lambda level: bytes(imagecodecs.zstd_encode(rows.tobytes(), level)), (9, 19)
        )
    elif compression == COMPRESSION.PACKBITS:
        raw = bytes(imagecodecs.packbits_encode(rows, axis=-1))  # No run may cross a row's end.
    elif compression in FAXES:
        raw = _fax(segment, FAXES[compression], directory.number(FAX_OPTIONS, 0))
    else:
        raw = bytes(TIFF.COMPRESSORS[compression](rows.tobytes()))
    return bytes(imagecodecs.bitorder_encode(raw)) if directory.number(FILL_ORDER, 1) == 2 else raw


def _fax(segment: Array, compression: str, options: int) -> bytes:
    """Only Pillow's libtiff can write these, and only as a file."""
    from steglight.imagefiles import pillow

    tags = {FAX_OPTIONS: options} if compression == "group3" else {}
    data = pillow.save(
        pillow.image_of(segment.astype(bool)),
        "TIFF",
        compression=compression,
        strip_size=1 << 40,
        tiffinfo=tags,
    )
    ((offset, size),) = Structure(data).pages[0].segments(pages.STRIP_OFFSETS)
    return data[offset : offset + size]
