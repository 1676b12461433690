"""A TIFF's metadata for another format, and a new TIFF for another format's picture."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, TIFF

from steglight.imagefiles import contents, directories, metadata, packing
from steglight.imagefiles.directories import (
    ASCII,
    BYTE,
    EXIF,
    GPS,
    LONG,
    POINTERS,
    RATIONAL,
    SHORT,
    UNDEFINED,
    Directory,
    Field,
)
from steglight.imagefiles.metadata import ORIENTATION
from steglight.imagefiles.picture import Metadata, Picture
from steglight.imagefiles.tiff import pages, parts
from steglight.imagefiles.tiff.pages import COLOURS, File

DESCRIPTION, XMP, IPTC, PHOTOSHOP, ICC, USER_COMMENT = 270, 700, 33723, 34377, 34675, 37510
KIND_OF_PAGE, ACROSS, DOWN, UNIT, EXTRA_SAMPLES = 254, 282, 283, 296, 338
# The tags that TIFF and EXIF share: description, make, model, software, date, artist, colours,
# rating, copyright, and Windows' titles.
DESCRIPTIVE = {270, 271, 272, 305, 306, 315, 301, 318, 319, 18246, 33432, *range(40091, 40096)}
LAYOUT = {*parts.STORAGE, *parts.SHAPE, *pages.YCBCR_TAGS, KIND_OF_PAGE, EXTRA_SAMPLES}
CARRIED = {*DESCRIPTIVE, ORIENTATION, XMP, IPTC, PHOTOSHOP, ICC, ACROSS, DOWN, UNIT}
STRIP_BYTES = 1 << 18


def with_metadata(picture: Picture, file: File) -> Picture:
    page = file.frames[0]
    directory, exif, dpi = page.directory, None, None
    if DESCRIPTIVE & directory.fields.keys() or {EXIF, GPS} & directory.children.keys():
        block = directories.new_file(directory.order)
        codes = DESCRIPTIVE | {ORIENTATION, EXIF, GPS}
        directories.append_page(block, _copied(block, directory, codes))
        exif = bytes(block)
    per_inch = {2: 1, 3: 2.54}.get(directory.number(UNIT, 2))
    ratios = [directory.numbers(code) for code in (ACROSS, DOWN)]
    if per_inch and all(len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        dpi = per_inch * ratios[0][0] / ratios[0][1], per_inch * ratios[1][0] / ratios[1][1]
    known = Metadata(
        orientation=directory.number(ORIENTATION, 1),
        icc=directory.value(ICC),
        exif=exif,
        xmp=directory.value(XMP),
        photoshop=metadata.with_iptc(directory.value(PHOTOSHOP), directory.value(IPTC)),
        dpi=dpi,
    )
    others = directory.fields.keys() - LAYOUT - CARRIED
    extras = {f"TIFF tag {TIFF.TAGS.get(code, str(code))}" for code in others}
    if file.data[file.structure.end + 4 :].strip(b"\0"):
        extras.add(contents.TRAILER)
    if len(file.frames) > 1:
        extras.add("tags of its further pages")
    return metadata.attach(replace(picture, extras=frozenset(extras)), known)


def _copied(block: bytearray, directory: Directory, codes: Iterable[int]) -> list[Field]:
    """These fields, with the directories that they point to added to `block`."""
    fields = []
    for code in sorted(directory.fields.keys() & set(codes)):
        if code not in POINTERS:
            fields.append(directory.fields[code])
        for child in directory.children.get(code, [])[:1]:
            offset = directories.append_directory(block, _copied(block, child, child.fields))
            fields.append(Field.of(code, LONG, [offset], directory.order))
    return fields


def encode(picture: Picture) -> bytes:
    # An EXIF block is a TIFF without samples. To build on it keeps a maker note's offsets true.
    known = picture.metadata
    exif = metadata.parse_exif(known.exif)
    order = exif.order if exif else "<"
    file = bytearray(exif.data) if exif else directories.new_file(order)
    inherited = {
        code: field
        for code, field in (exif.pages[0].fields if exif else {}).items()
        if code not in LAYOUT or code in (EXIF, GPS)
    }
    link = 4
    for frame in range(len(picture.samples)):
        fields = inherited | _fields(file, picture, frame, order)
        if known.comment:
            code = USER_COMMENT if DESCRIPTION in fields else DESCRIPTION
            text = known.comment + b"\0" if code == DESCRIPTION else bytes(8) + known.comment
            fields[code] = Field(code, ASCII if code == DESCRIPTION else UNDEFINED, len(text), text)
        link = directories.append_page(file, fields.values(), link)
    for other in known.further() if known.further else []:
        # As another version of the image, so that it is never taken for a frame.
        kind = Field.of(KIND_OF_PAGE, LONG, [1], order)
        link = directories.append_page(file, [kind, *_fields(file, other, 0, order).values()], link)
    return bytes(file)


def _fields(file: bytearray, picture: Picture, index: int, order: str) -> dict[int, Field]:
    """Add a frame's strips to the file, and return the fields of its page."""
    frame, known = picture.samples[index], picture.metadata
    height, width, bands = frame.shape
    lowest, highest = picture.value_range
    bits = (highest - lowest).bit_length() if lowest == 0 else 8 * frame.itemsize
    rows, offsets, sizes = max(STRIP_BYTES // frame[0].nbytes, 1), [], []
    for start in range(0, height, rows):
        strip = frame[start : start + rows]
        if bits % 8 == 0:
            strip = np.diff(strip, axis=1, prepend=frame.dtype.type(0))
        offsets.append(len(file))
        file += packing.deflate(packing.pack(strip, bits, order).tobytes())
        sizes.append(len(file) - offsets[-1])
    colours = {"RGB": 3, "YCbCr": 3, "CMYK": 4}.get(picture.colour, 1)
    shorts: dict[int, list[int]] = {
        pages.BITS: [bits] * bands,
        pages.COMPRESSION_TAG: [COMPRESSION.ADOBE_DEFLATE],
        pages.PHOTOMETRIC_TAG: [
            {name: code for code, name in COLOURS.items()}.get(picture.colour, 1)
        ],
        pages.BANDS: [bands],
        pages.PLANAR: [1],
        pages.PREDICTOR: [1 if bits % 8 else 2],
        pages.SAMPLE_FORMAT: [2 if frame.dtype.kind == "i" else 1] * bands,
        EXTRA_SAMPLES: [
            EXTRASAMPLE.UNASSALPHA * (band in picture.alpha) for band in range(colours, bands)
        ],
        ORIENTATION: [known.orientation],
        UNIT: [2 if known.dpi else 1],
        530: [1, 1] * (picture.colour == "YCbCr"),  # No subsampling.
    }
    longs = {pages.WIDTH: [width], pages.HEIGHT: [height], 273: offsets, 278: [rows], 279: sizes}
    dpi = zip((ACROSS, DOWN), known.dpi or (1, 1), strict=True)
    ratios = {code: [round(value * 100), 100] for code, value in dpi}
    fields = {
        code: Field.of(code, type, numbers, order)
        for type, values in ((SHORT, shorts), (LONG, longs), (RATIONAL, ratios))
        for code, numbers in values.items()
        if numbers
    }
    iptc = metadata.resources(known.photoshop).get(metadata.IPTC_RESOURCE)
    for code, block in {ICC: known.icc, XMP: known.xmp, PHOTOSHOP: known.photoshop}.items():
        if block:
            fields[code] = Field(code, UNDEFINED if code == ICC else BYTE, len(block), block)
    if iptc:  # By custom, its bytes are declared as 32-bit numbers.
        iptc += bytes(-len(iptc) % 4)
        fields[IPTC] = Field(IPTC, LONG, len(iptc) // 4, iptc)
    return fields
