"""Palette and low-depth pages to 8 bits a sample, and back.

A page's description lists the tags that the expansion changed, with their old values. Its palette
follows: its place, the high bytes as `palette` describes them, then how the low bytes differ.
"""

import io
import struct
from dataclasses import replace

import numpy as np
from tifffile import COMPRESSION

from steglight.errors import BadImage
from steglight.imagefiles import palette
from steglight.imagefiles.directories import SEGMENTS, SHORT, TYPES, Field
from steglight.imagefiles.tiff import pages, segments, splicing
from steglight.imagefiles.tiff.pages import File, Page
from steglight.imagefiles.tiff.splicing import Tags

RANGE_TAGS = (280, 281, 340, 341)
RECORD = struct.Struct("<HBB")  # A tag's code, its type (0 if it was absent) and its count.
LOW_BYTES_ZERO, LOW_BYTES_REPEAT, LOW_BYTES_LISTED, ONE_BYTE = range(4)


def tags(page: Page) -> Tags:
    """The changes that expand a page."""
    directory, image = page.directory, page.image
    if page.is_indexed and image.shaped[0] > 1:
        raise BadImage("a palette with further bands in separate planes is not supported")
    bands = image.samplesperpixel + 2 * page.is_indexed
    values = {pages.BITS: [8] * bands}
    if page.is_indexed:
        values |= {pages.PHOTOMETRIC_TAG: [page.photometric], pages.BANDS: [bands]}
        present = {pages.PLANAR: [1], pages.SAMPLE_FORMAT: [1] * bands}
        values |= {code: value for code, value in present.items() if code in directory.fields}
    if image.compression not in segments.KEPT:
        values[pages.COMPRESSION_TAG] = [COMPRESSION.ADOBE_DEFLATE]
    dropped = {pages.COLOUR_MAP, *RANGE_TAGS, *pages.FAX_TAGS} & directory.fields.keys()
    return dict.fromkeys(dropped) | {
        code: Field.of(code, SHORT, value, directory.order)
        for code, value in values.items()
        if directory.numbers(code) != value
    }


def layout(file: File) -> bytes:
    described = []
    for page in file.frames:
        fields, order = page.directory.fields, page.directory.order
        codes = sorted(tags(page).keys() - {pages.COLOUR_MAP}) if page.is_packed else []
        # Offsets and sizes in 16 bits may have had to grow.
        narrow = [code for code in _places(page) if fields[code].type == SHORT and page.is_packed]
        described.append(bytes([len(codes) + len(narrow) | page.is_indexed << 7]))
        for old in (fields.get(code, Field(code, 0, 0, b"")) for code in codes):
            numbers = old.numbers(order)
            value = numbers.astype(numbers.dtype.newbyteorder("<")).tobytes()
            described.append(RECORD.pack(old.code, old.type, len(numbers)) + value)
        described += [RECORD.pack(code, SHORT, 0) for code in narrow]
        if page.is_indexed:
            described.append(_before_colour_map(page).to_bytes(2))
            high, low = page.colour_map()
            described.append(palette.describe(high, page.stored()[..., 0]))
            if low is None:
                described.append(bytes([ONE_BYTE]))
            elif not low.any() or np.array_equal(low, high):
                described.append(bytes([LOW_BYTES_REPEAT if low.any() else LOW_BYTES_ZERO]))
            else:
                described.append(bytes([LOW_BYTES_LISTED]) + low.tobytes())
    return b"".join(described)


def contract(data: bytes, layout: bytes) -> bytes:
    file, description, changes = File(data), io.BytesIO(layout), {}
    order = file.structure.order
    for page in file.frames:
        indexed, count = divmod(description.read(1)[0], 128)
        if not count and not indexed:
            continue
        old: Tags = {}
        for _ in range(count):
            code, type, length = RECORD.unpack(description.read(RECORD.size))
            kind = np.dtype("<" + TYPES.get(type, "u1"))
            numbers = np.frombuffer(description.read(length * kind.itemsize), kind)
            old[code] = Field.of(code, type, numbers, order) if type else None
        narrow = [code for code in _places(page) if old.pop(code, None)]
        old = {code: field for code, field in old.items() if field is None or field.count}
        samples = page.samples()
        bits = 8
        if pages.BITS in old:
            bits = int(field.numbers(order)[0]) if (field := old[pages.BITS]) else 1
        if bits < 8 and page.directory.number(pages.PREDICTOR, 1) != 1:
            old[pages.PREDICTOR] = None  # A program that saved the stego again added it.
        after = int.from_bytes(description.read(2 * indexed))
        if indexed:
            high, indices = palette.recover(description, samples[..., :3])
            (way,) = description.read(1)
            low = high * (way == LOW_BYTES_REPEAT)
            if way == LOW_BYTES_LISTED:
                low = np.frombuffer(description.read(high.size), np.uint8).reshape(high.shape)
            entries = (high if way == ONE_BYTE else high.astype(np.uint16) << 8 | low).T.ravel()
            old[pages.COLOUR_MAP] = Field.of(pages.COLOUR_MAP, SHORT, entries, order)
            samples = np.concatenate([indices[..., None], samples[..., 3:]], axis=3)
        else:
            samples = np.rint(np.arange(256) * ((2**bits - 1) / 255)).astype(np.uint8)[samples]
        change = segments.change(file, page, old, samples)
        changes[page.directory.offset] = replace(change, narrow=set(narrow), after=after)
    return splicing.splice(file.structure, changes)


def _before_colour_map(page: Page) -> int:
    """The tag whose value lies just before it, or 0."""
    place = page.directory.fields[pages.COLOUR_MAP].offset or 0
    values = [(entry.offset, entry.code) for entry in page.directory.entries if entry.offset]
    return max((value for value in values if value[0] < place), default=(0, 0))[1]


def _places(page: Page) -> tuple[int, int]:
    return page.offsets_tag, SEGMENTS[page.offsets_tag]
