"""The header of a JPEG stego, in the low bits of scattered coefficients of its first component."""

from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.errors import CheckFailed, NewerFormat
from steglight.methods.dct import Components
from steglight.methods.transport import version2
from steglight.methods.transport.coder import DAMAGED_HEADER
from steglight.methods.transport.jpeg.area import Layout, count_tiles, header_place, size_of
from steglight.methods.transport.jpeg.context import PHASES
from steglight.methods.transport.model import NUMBER_BITS

MAGIC = bits.from_fields((0x5E61C, 20))
VERSION = 1
VERSION_BITS = 4
LONGEST = 512


def fields_of(components: Components, model: int, layout: Layout) -> Array:
    values = VERSION, model, *layout
    fields = zip(values, (VERSION_BITS, *_widths(components)), strict=True)
    return np.concatenate([MAGIC, bits.from_fields(*fields)])


def find(components: Components) -> tuple[int, bits.Reader] | None:
    """The version and a reader that has passed it, if the components show the magic."""
    coefficients = components[0].coefficients
    place = np.unravel_index(header_place(components[0], LONGEST), coefficients.shape)
    reader = bits.Reader((coefficients[place] & 1).astype(np.uint8))
    if not np.array_equal(reader.take(len(MAGIC)), MAGIC):
        return None
    return reader.field(VERSION_BITS), reader


@dataclass(frozen=True)
class Header:
    model: int
    layout: Layout
    trailer: version2.Trailer

    @classmethod
    def read(cls, components: Components, version: int, reader: bits.Reader) -> Header:
        if version > VERSION:
            raise NewerFormat("the image", version)
        model, *fields = map(reader.field, _widths(components))
        layout = Layout(*fields)
        if version < VERSION or not 0 < layout.tiles <= sum(map(count_tiles, components)):
            raise CheckFailed(DAMAGED_HEADER)
        return cls(model, layout, version2.Trailer.read(reader, PHASES, size_of(layout)))


def _widths(components: Components) -> tuple[int, ...]:
    """Of the model's number, and of the layout's fields."""
    return NUMBER_BITS, sum(map(count_tiles, components)).bit_length(), 5, 4
