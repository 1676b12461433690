"""A JPEG file's marker segments, and its frame and scan headers (ITU-T T.81, annex B)."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.errors import BadImage
from steglight.limits import check_size

SOF0, SOF1, SOF2, DHT = 0xC0, 0xC1, 0xC2, 0xC4
RST0, SOI, EOI, SOS, DQT, DRI = 0xD0, 0xD8, 0xD9, 0xDA, 0xDB, 0xDD
APP0, APP2, APP11, APP13, APP14, COM = 0xE0, 0xE2, 0xEB, 0xED, 0xEE, 0xFE
WITHOUT_BODY = {0x01, *range(RST0, EOI + 1)}
UNSUPPORTED = {
    **dict.fromkeys([0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF], "an arithmetic-coded JPEG"),
    **dict.fromkeys([0xC5, 0xC6, 0xC7, 0xDE], "a hierarchical JPEG"),
    0xC3: "a lossless JPEG",
    0xF7: "a JPEG-LS file",
}
MARKER = re.compile(rb"\xff[^\0\xff]")
MOST_BLOCKS_IN_A_UNIT = 10
LARGEST_SIDE = 65_500  # libjpeg reads no larger picture.


class Damaged(BadImage):
    def __str__(self) -> str:
        return f"the JPEG is damaged or cut short: {self.args[0]}"


class Unsupported(BadImage):
    def __str__(self) -> str:
        return f"it is {self.args[0]}, whose coefficients steglight cannot read"


class Segment(NamedTuple):
    marker: int
    body: bytes
    before: bytes = b""  # Fill bytes, or stray ones that decoders pass over.

    def __bytes__(self) -> bytes:
        length = b"" if self.marker in WITHOUT_BODY else (len(self.body) + 2).to_bytes(2)
        return b"".join([self.before, bytes([0xFF, self.marker]), length, self.body])


def next_segment(data: bytes, position: int) -> tuple[Segment, int]:
    """The first segment from `position` on, and where it ends."""
    if not (found := MARKER.search(data, position)):
        raise Damaged("it has no end marker")
    marker, start, before = found[0][1], found.end(), data[position : found.start()]
    if marker in WITHOUT_BODY:
        return Segment(marker, b"", before), start
    end = start + int.from_bytes(data[start : start + 2])
    if not start + 2 <= end <= len(data):
        raise Damaged("a segment has an impossible length")
    return Segment(marker, data[start + 2 : end], before), end


def quantisation_tables(body: bytes) -> Iterator[tuple[int, Array]]:
    position = 0
    while position < len(body):
        wide, number = divmod(body[position], 16)
        start, position = position + 1, position + 1 + 64 * (1 + wide)
        if wide > 1 or number > 3 or position > len(body):
            raise Damaged("a quantisation table is malformed")
        yield number, np.frombuffer(body[start:position], ">u2" if wide else "u1").astype(np.int64)


class Sampling(NamedTuple):
    """A component as the frame header gives it, with its blocks in one coded unit."""

    name: int
    across: int
    down: int
    table: int


@dataclass(frozen=True)
class Frame:
    """All blocks have a number: by component, row and column, in whole units."""

    progressive: bool
    height: int
    width: int
    components: tuple[Sampling, ...]

    @classmethod
    def read(cls, segment: Segment) -> Frame:
        body = segment.body
        if len(body) < 9 or len(body) != 6 + 3 * body[5]:
            raise Damaged("its frame header is malformed")
        depth, height, width, count = struct.unpack_from(">BHHB", body)
        if depth != 8:
            raise Unsupported(f"a {depth}-bit JPEG")
        if not height:
            raise Unsupported("a JPEG that gives its height last")
        components = tuple(
            Sampling(name, factors // 16, factors % 16, table)
            for name, factors, table in struct.iter_unpack("BBB", body[6:])
        )
        sound = all(1 <= part.across <= 4 and 1 <= part.down <= 4 for part in components)
        if not sound or not width or count > 4:
            raise Damaged("its frame header is malformed")
        check_size(height * width, count)
        frame = cls(segment.marker == SOF2, height, width, components)
        if max(height, width) > LARGEST_SIDE:
            raise Unsupported(f"a JPEG with a side of more than {LARGEST_SIDE:,} pixels")
        if count == 2:
            raise Unsupported("a JPEG of two components")
        if any(frame.unit[0] % part.down or frame.unit[1] % part.across for part in components):
            raise Unsupported("a JPEG that is subsampled by a fraction")
        return frame

    @cached_property
    def unit(self) -> tuple[int, int]:
        """The height and width of a minimum coded unit, in blocks of the finest component."""
        return (
            max(part.down for part in self.components),
            max(part.across for part in self.components),
        )

    @cached_property
    def units(self) -> tuple[int, int]:
        return -(-self.height // (8 * self.unit[0])), -(-self.width // (8 * self.unit[1]))

    @cached_property
    def starts(self) -> list[int]:
        """Each component's first block, and then the number of all blocks."""
        sizes = [part.down * part.across for part in self.components]
        return [self.units[0] * self.units[1] * sum(sizes[:n]) for n in range(len(sizes) + 1)]

    def padded(self, blocks: Array, index: int) -> Array:
        """One component's share of `blocks`, in rows and columns."""
        share = blocks[self.starts[index] : self.starts[index + 1]]
        return share.reshape(self.units[0] * self.components[index].down, -1, *blocks.shape[1:])

    def visible(self, blocks: Array, index: int) -> Array:
        """Likewise, without the blocks that only fill up a unit."""
        part = self.components[index]
        rows = -(-self.height * part.down // (8 * self.unit[0]))
        columns = -(-self.width * part.across // (8 * self.unit[1]))
        return self.padded(blocks, index)[:rows, :columns]


class Band(NamedTuple):
    """What a scan codes: the coefficients from `first` to `last`, down to the bit `shift`."""

    first: int
    last: int
    shift: int
    refines: bool  # Whether an earlier scan has given the higher bits.


class Member(NamedTuple):
    """A component in a scan. Huffman tables have slots: 0 to 3 for DC, and 4 to 7 for AC."""

    component: int
    dc: int
    ac: int


@dataclass(frozen=True)
class ScanHeader:
    frame: Frame
    members: tuple[Member, ...]
    band: Band
    restart: int  # Units between restart markers, or 0.

    @classmethod
    def read(cls, body: bytes, frame: Frame, restart: int) -> ScanHeader:
        if len(body) < 6 or len(body) != 4 + 2 * body[0]:
            raise Damaged("a scan's header is malformed")
        band = _band(body) if frame.progressive else Band(0, 63, 0, False)
        unused = dict(enumerate(frame.components))
        members, in_a_unit = [], 0
        for name, tables in struct.iter_unpack("BB", body[1:-3]):
            # Some encoders give two components one name, and decoders take them in turn.
            index = next((index for index, part in unused.items() if part.name == name), None)
            if index is None or tables & 0xCC:
                raise Damaged("a scan names a component or a table that cannot exist")
            part = unused.pop(index)
            in_a_unit += part.down * part.across
            members.append(Member(index, tables >> 4, 4 + tables % 16))
        if len(members) > 1 and in_a_unit > MOST_BLOCKS_IN_A_UNIT:
            raise Damaged("a scan's units are too large")
        return cls(frame, tuple(members), band, restart)

    def slots(self) -> set[int]:
        """The Huffman tables that the scan needs."""
        dc = {member.dc for member in self.members if not self.band.first and not self.band.refines}
        return dc | {member.ac for member in self.members if self.band.last}

    def order(self) -> tuple[Array, Array, int]:
        """The blocks' numbers as `(units, blocks)`, the member for each block of a unit, and the
        units in a restart interval.
        """
        frame, members = self.frame, np.array(self.members)
        numbers = np.arange(frame.starts[-1], dtype=np.int32)
        if len(members) == 1:
            parts = [frame.visible(numbers, members[0, 0]).reshape(-1, 1)]
        else:
            rows, columns = frame.units
            parts = [
                frame.padded(numbers, index)
                .reshape(rows, frame.components[index].down, columns, -1)
                .swapaxes(1, 2)
                .reshape(rows * columns, -1)
                for index in members[:, 0]
            ]
        units = np.ascontiguousarray(np.hstack(parts))
        return (
            units,
            members.repeat([part.shape[1] for part in parts], 0),
            self.restart or len(units),
        )


def _band(body: bytes) -> Band:
    first, last, (previous, shift) = body[-3], body[-2], divmod(body[-1], 16)
    sound = first <= last <= 63 and body[0] == 1 if first else last == 0
    if not sound or shift > 13 or previous not in (0, shift + 1):
        raise Damaged("a progressive scan's header is malformed")
    return Band(first, last, shift, previous > 0)
