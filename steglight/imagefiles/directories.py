"""The directories of a TIFF file or an EXIF block, with the place of each of their parts.

tifffile decodes the samples. This reader is for what it does not tell or tolerates: where every
byte belongs, and whether the file is whole.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from steglight.arrays import Array

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL = 1, 2, 3, 4, 5, 7, 10
# NumPy's name for each type of field. A rational is two of these.
TYPES = {
    **{1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4"},
    **{10: "i4", 11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8"},
}
SUB_IFDS, EXIF, GPS = 330, 34665, 34853
POINTERS = (SUB_IFDS, 400, EXIF, GPS, 40965)
# The tags that give the offsets and the sizes of strips, of tiles and of a thumbnail.
SEGMENTS = {273: 279, 324: 325, 513: 514}
DEEPEST, MOST_EXIF_TAGS = 4, 1000


@dataclass(frozen=True)
class Field:
    code: int
    type: int
    count: int
    value: bytes  # In the file's byte order.
    offset: int | None = None  # Where the value lies, unless it is within its directory.
    slot: bytes | None = None  # The bytes that stand for the value in the directory.

    @classmethod
    def of(cls, code: int, type: int, numbers: Iterable[float], order: str) -> Field:
        value = np.array(list(numbers), order + TYPES[type]).tobytes()
        return cls(code, type, len(value) // size_of(type), value)

    def numbers(self, order: str) -> Array:
        return np.frombuffer(self.value, order + TYPES.get(self.type, "u1"))


@dataclass
class Directory:
    offset: int
    end: int
    order: str
    entries: list[Field]
    next: int
    children: dict[int, list[Directory]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.fields = {entry.code: entry for entry in reversed(self.entries)}

    def numbers(self, code: int) -> list[int]:
        found = self.fields.get(code)
        return [] if found is None else found.numbers(self.order).astype(np.int64).tolist()

    def number(self, code: int, default: int) -> int:
        return next(iter(self.numbers(code)), default)

    def value(self, code: int) -> bytes | None:
        return self.fields[code].value or None if code in self.fields else None

    def segments(self, code: int) -> list[tuple[int, int]]:
        """The offset and size of each, for one of the keys of `SEGMENTS`."""
        return list(zip(self.numbers(code), self.numbers(SEGMENTS[code]), strict=False))

    def family(self) -> Iterator[Directory]:
        yield self
        for children in self.children.values():
            for child in children:
                yield from child.family()


class Structure:
    """Raises `ValueError` unless there is a first page. Lesser faults are listed in `damage`."""

    def __init__(self, data: bytes) -> None:
        if data[:2] not in (b"II", b"MM") or len(data) < 16:
            raise ValueError("it has no TIFF header")
        self.data = data
        self.damage: list[str] = []
        self.order = "<" if data[:2] == b"II" else ">"
        self.big = b"+" in data[2:4]
        self.word = struct.Struct(self.order + "IQ"[self.big])  # An offset.
        self.length = struct.Struct(self.order + "HQ"[self.big])  # The number of entries.
        self.entry = struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))
        self._seen: set[int] = set()
        # Pages may share values, but not so many that a small file takes much memory.
        self._allowance = 8 * len(data) + (1 << 26)
        self.pages = self._chain(self.word.unpack_from(data, self.word.size)[0], 0)
        if not self.pages:
            raise ValueError(next(iter(self.damage), "it has no pages"))
        self.end = max(end for _, end in self._extents())
        if self.end > len(data):
            self.damage.append("the samples of a page lie past its end")

    def directories(self) -> Iterator[Directory]:
        for page in self.pages:
            yield from page.family()

    def _extents(self) -> Iterator[tuple[int, int]]:
        """The start and end of every directory, value, strip and tile."""
        for directory in self.directories():
            yield directory.offset, directory.end
            for entry in directory.entries:
                if entry.offset is not None:
                    yield entry.offset, entry.offset + len(entry.value)
            for code in SEGMENTS:
                yield from ((at, at + size) for at, size in directory.segments(code) if at and size)

    def _chain(self, offset: int, depth: int) -> list[Directory]:
        chain: list[Directory] = []
        while offset and offset not in self._seen and self._fits(offset):
            chain.append(self._directory(offset, depth))
            offset = chain[-1].next
        if offset in self._seen:
            self.damage.append("its list of pages runs in a circle")
        elif offset:
            self.damage.append("one of its pages lies past its end")
        return chain

    def _fits(self, offset: int) -> bool:
        start = offset + self.length.size
        return start <= len(self.data) and (
            start + self.length.unpack_from(self.data, offset)[0] * self.entry.size
            <= len(self.data)
        )

    def _directory(self, offset: int, depth: int) -> Directory:
        self._seen.add(offset)
        start = offset + self.length.size
        end = start + self.length.unpack_from(self.data, offset)[0] * self.entry.size
        found = (self._field(*entry) for entry in self.entry.iter_unpack(self.data[start:end]))
        following = self.data[end : end + self.word.size].ljust(self.word.size, b"\0")
        directory = Directory(
            offset,
            end + self.word.size,
            self.order,
            list(found),
            *self.word.unpack(following),
        )
        for code in POINTERS if depth < DEEPEST else ():
            if children := self._children(code, directory.numbers(code), depth + 1):
                directory.children[code] = children
        return directory

    def _children(self, code: int, offsets: list[int], depth: int) -> list[Directory]:
        children = []
        for offset in offsets:
            if offset in self._seen or not offset:
                continue
            if code == SUB_IFDS:
                children += self._chain(offset, depth)
            elif offset >= len(self.data) or (self._is_table(offset) and not self._fits(offset)):
                self.damage.append("a directory of its tags lies past its end")
            elif self._is_table(offset):
                children.append(self._directory(offset, depth))
        return children

    def _is_table(self, offset: int) -> bool:
        """Programs that do not know EXIF leave its pointer behind, pointing at anything."""
        start = self.data[offset : offset + self.length.size + 4].ljust(12, b"\0")
        (count,) = self.length.unpack_from(start)
        _, type = struct.unpack_from(self.order + "HH", start, self.length.size)
        return bool(count < MOST_EXIF_TAGS and type in TYPES)

    def _field(self, code: int, type: int, count: int, slot: bytes) -> Field:
        size = count * size_of(type)
        (offset,) = self.word.unpack(slot)
        if size > len(slot) and offset + size > len(self.data):
            self.damage.append(f"the value of its tag {code} lies past its end")
            size = 0
        self._allowance -= size + 200
        if self._allowance < 0:
            raise ValueError("its directories overlap")
        if size <= len(slot):
            return Field(code, type, count, slot[:size], None, slot)
        return Field(code, type, count, self.data[offset : offset + size], offset, slot)


def size_of(type: int) -> int:
    """Readers pass over a type that they do not know, so that has no size."""
    return int(TYPES[type][1]) << (type in (RATIONAL, SIGNED_RATIONAL)) if type in TYPES else 0


def new_file(order: str) -> bytearray:
    return bytearray(b"II*\0\0\0\0\0" if order == "<" else b"MM\0*\0\0\0\0")


def append_directory(file: bytearray, fields: Iterable[Field]) -> int:
    """Add a directory and its values to a classic TIFF, so that the file ends with its link."""
    order = "<" if file[:2] == b"II" else ">"
    table = []
    for entry in sorted((each for each in fields if each.value), key=lambda entry: entry.code):
        slot = entry.value
        if len(slot) > 4:
            file += bytes(len(file) % 2)
            slot = struct.pack(order + "I", len(file))
            file += entry.value
        table.append(struct.pack(order + "HHI4s", entry.code, entry.type, entry.count, slot))
    file += bytes(len(file) % 2)
    offset = len(file)
    file += struct.pack(order + "H", len(table)) + b"".join(table) + bytes(4)
    return offset


def append_page(file: bytearray, fields: Iterable[Field], link: int = 4) -> int:
    """Make the offset at `link` point to a new directory. Returns the link for the next page."""
    offset = append_directory(file, fields)
    struct.pack_into("<I" if file[:2] == b"II" else ">I", file, link, offset)
    return len(file) - 4
