"""Replace strips, tiles and tags of a TIFF, and move all that follows by as much as they grew.

Every part keeps its place in the order, so there is no dead space and a cloud-optimised file stays
one. Bytes that no tag accounts for move along. Splicing the old parts back gives the old file.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from steglight.imagefiles.directories import (
    LONG,
    POINTERS,
    SEGMENTS,
    SHORT,
    Directory,
    Field,
    Structure,
)

Tags = dict[int, Field | None]  # None removes a tag.
# Values that hold offsets which only their makers know of: maker notes, Zeiss, Hamamatsu, Canon.
IMMOVABLE = {37500, 34412, 65420, 50740}


@dataclass
class Change:
    offsets_tag: int
    segments: list[bytes | None]  # None keeps a segment as it is.
    tags: Tags
    narrow: set[int] = field(default_factory=set)  # Tags to write in 16 bits, if they fit.
    after: int = 0  # The tag whose value new values follow, if they take no other's place.


@dataclass(eq=False)
class Block:
    """A stretch of the old file, and what takes its place. A new part replaces no bytes."""

    start: int
    end: int
    size: int
    content: Callable[[], bytes] | None = None  # Called once every block has its place.
    aligned: bool = True  # Directories and values start on even bytes.
    at: int = 0  # Its place in the new file.


def has_leaders(data: bytes) -> bool:
    """Whether each tile has its size before it, and its last four bytes again after it."""
    return b"BLOCK_LEADER=SIZE_AS_UINT4" in data[:300]


def with_tags(entries: list[Field], tags: Tags) -> list[Field]:
    changed = [new for entry in entries if (new := tags.get(entry.code, entry))]
    for code, added in sorted(tags.items()):
        if added and all(entry.code != code for entry in changed):
            changed.insert(sum(entry.code < code for entry in changed), added)
    return changed


def splice(structure: Structure, changes: dict[int, Change]) -> bytes:
    """`changes` are by the offset of their directory."""
    return _Splicer(structure, changes).to_bytes()


class _Splicer:
    def __init__(self, structure: Structure, changes: dict[int, Change]) -> None:
        self.structure, self.data = structure, structure.data
        self.blocks: list[Block] = []
        self.tables: dict[int, Block] = {}
        self.immovable = 0  # Nothing before this place may move.
        self.leaders = has_leaders(self.data)
        # The most that the file can grow, which tells whether 16-bit offsets still do.
        self.longest = len(self.data) + sum(
            sum(len(tag.value) + 14 for tag in change.tags.values() if tag)
            + sum(len(segment) + 8 for segment in change.segments if segment)
            - sum(
                size
                for (_, size), new in zip(
                    directory.segments(change.offsets_tag), change.segments, strict=True
                )
                if new
            )
            for directory in structure.directories()
            if (change := changes.get(directory.offset))
        )
        word = structure.word.size
        self.add(word, 2 * word, word, lambda: self.link(structure.pages[0].offset))
        for directory in structure.directories():
            self.add_directory(directory, changes.get(directory.offset, Change(0, [], {})))

    def add(
        self, start: int, end: int, size: int, content: Callable[[], bytes] | None, **more: bool
    ) -> Block:
        self.blocks.append(Block(start, end, size, content, **more))
        return self.blocks[-1]

    def moved(self, offset: int) -> int:
        """Where a directory will be. A pointer to none stays as it is."""
        return self.tables[offset].at if offset in self.tables else offset

    def link(self, offset: int) -> bytes:
        return self.structure.word.pack(self.moved(offset))

    def add_directory(self, directory: Directory, change: Change) -> None:
        order, word = directory.order, self.structure.word.size
        tags = dict(change.tags)
        pointers: dict[int, Callable[[], list[int]]] = {
            code: partial(lambda code: [self.moved(at) for at in directory.numbers(code)], code)
            for code in POINTERS
            if code in directory.fields
        }
        for code, sizes_code in SEGMENTS.items():
            if not directory.segments(code) or code in tags:
                continue
            pointers[code], sizes = self.add_segments(directory, code, change)
            # The offsets get their values later, but their type and so their size now.
            for tag, numbers in ((code, [self.longest] * len(sizes)), (sizes_code, sizes)):
                type = SHORT if tag in change.narrow else directory.fields[tag].type
                fits = max(numbers) < 1 << 16 or (tag == code and self.longest <= len(self.data))
                type = LONG if type == SHORT and not fits else type
                if type != directory.fields[tag].type or (
                    tag == sizes_code and sizes != directory.numbers(tag)
                ):
                    tags[tag] = Field.of(
                        tag, type, [0] * len(sizes) if tag == code else sizes, order
                    )
        entries = with_tags(directory.entries, tags)

        def value(entry: Field) -> bytes:
            if entry.code not in pointers:
                return entry.value
            return Field.of(entry.code, entry.type, pointers[entry.code](), order).value

        def table() -> bytes:
            rows = [self.structure.length.pack(len(entries))]
            for entry, block in zip(entries, values, strict=True):
                slot = self.structure.word.pack(block.at) if block else value(entry)
                slot += (entry.slot or b"")[len(slot) :]
                rows.append(self.structure.entry.pack(entry.code, entry.type, entry.count, slot))
            return b"".join([*rows, self.link(directory.next)])

        grown = (len(entries) - len(directory.entries)) * self.structure.entry.size
        size = directory.end - directory.offset + grown
        self.tables[directory.offset] = self.add(directory.offset, directory.end, size, table)

        # A value that changes its size takes the place of the first that is gone.
        kept = {entry.code for entry in entries if self.stays(directory, entry)}
        gone = [
            (old.offset, old.offset + len(old.value))
            for old in directory.entries
            if old.offset is not None and old.code not in kept
        ]
        vacant = min(gone)[0] if gone else directory.end
        if not gone and (before := directory.fields.get(change.after)) and before.offset:
            vacant = before.offset + len(before.value) + len(before.value) % 2
        values: list[Block | None] = []
        for entry in entries:
            if len(entry.value) <= word:
                values.append(None)
                continue
            start = end = vacant
            if entry.code in kept:
                start = entry.offset or directory.fields[entry.code].offset or 0
                end = start + len(entry.value)
            same = entry.offset is not None and entry.code not in pointers
            content = None if same else partial(value, entry)
            values.append(self.add(start, end, len(entry.value), content))
            if entry.code in IMMOVABLE:
                self.immovable = max(self.immovable, end)
        for start, end in gone:
            self.add(start, end, 0, bytes)

    @staticmethod
    def stays(directory: Directory, entry: Field) -> bool:
        old = directory.fields.get(entry.code)
        return entry.offset is not None or (old is not None and len(old.value) == len(entry.value))

    def add_segments(
        self, directory: Directory, code: int, change: Change
    ) -> tuple[Callable[[], list[int]], list[int]]:
        """What gives their new offsets, and their new sizes."""
        old = directory.segments(code)
        written = change.segments if code == change.offsets_tag else [None] * len(old)
        placed: list[tuple[Block | None, int]] = []
        sizes = []
        for (start, size), new in zip(old, written, strict=True):
            sizes.append(size if new is None else len(new))
            leader = self.data[start - 4 : start] if self.leaders else b""
            margin = 4 if size and leader == size.to_bytes(4, "little") else 0
            if new is not None and margin:
                new = len(new).to_bytes(4, "little") + new + new[-4:]
            if not size and new is None:
                placed.append((None, start))
                continue
            start = start - margin if size else len(self.data)
            end = start + size + 2 * margin
            length, content = (
                (end - start, None) if new is None else (len(new), partial(bytes, new))
            )
            placed.append((self.add(start, end, length, content, aligned=False), margin))
        return lambda: [block.at + more if block else more for block, more in placed], sizes

    def to_bytes(self) -> bytes:
        self.blocks.sort(key=lambda block: (block.start, block.end))
        self.move_to_the_end()
        self.blocks.sort(key=lambda block: (block.start, block.end))
        pieces: list[Block | slice | bytes] = []
        shift = copied = reached = 0
        for block in self.blocks:
            appended = block.start == len(self.data)
            if block.aligned and block.size and (shift + block.start * appended) % 2:
                # Add a byte of padding, or take away the one that there is.
                spare = (block.start - reached) % 2 if block.start > reached else 0
                spare = 0 if appended else spare
                pieces += [slice(copied, block.start - spare), bytes(1 - spare)]
                copied, shift = block.start, shift + 1 - 2 * spare
            block.at = block.start + shift
            if block.content:
                pieces += [slice(copied, block.start), block]
                copied, shift = block.end, shift + block.size - (block.end - block.start)
            reached = max(reached, block.end)
        if not self.structure.big and len(self.data) + shift >= 1 << 32:
            raise ValueError("it would pass the 4 GiB that a TIFF holds: convert it to BigTIFF")
        old = memoryview(self.data)
        return b"".join(
            old[piece]
            if isinstance(piece, slice)
            else piece
            if isinstance(piece, bytes)
            else (piece.content or bytes)()
            for piece in [*pieces, slice(copied, None)]
        )

    def move_to_the_end(self) -> None:
        """For a part that shares its bytes with another, or whose growth would move too much."""
        blocks = [block for block in self.blocks if block.end > block.start]
        shared, furthest = set(), blocks[0]
        for block in blocks[1:]:
            if block.start < furthest.end:
                shared |= {block, furthest}
            furthest = max(furthest, block, key=lambda block: block.end)
        spans = {block.start for block in shared}
        for block in list(self.blocks):
            start, room, content = block.start, block.end - block.start, block.content
            if content is None:
                continue
            if block in shared or (not room and start in spans):
                block.start = block.end = len(self.data)
            elif start < self.immovable and block.size < room:
                block.size = room
                block.content = partial(lambda old, room: old().ljust(room, b"\0"), content, room)
            elif start < self.immovable and block.size > room:
                self.add(start, start + room, room, partial(bytes, room), aligned=False)
                block.start = block.end = len(self.data)
