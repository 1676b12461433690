"""JPEG files to quantised coefficients, and back to the same bytes.

Baseline and progressive files of 8 bits with Huffman coding, as nearly all are. Only the scans are
coded again, and the Huffman tables where they must be. Everything else stays as it is.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from steglight.arrays import Array
from steglight.imagefiles import contents
from steglight.imagefiles.jpeg import metadata, writer
from steglight.imagefiles.jpeg.reader import Reader, Scan
from steglight.imagefiles.jpeg.segments import DHT, Frame, Segment
from steglight.imagefiles.jpeg.writer import Part, Style
from steglight.methods.dct import Component, Components

__all__ = ["Jpeg", "Style"]


@dataclass(frozen=True)
class Jpeg:
    """A parsed file. A multi-picture index in it counts from the first picture's end."""

    frame: Frame
    blocks: Array  # (blocks, 64) int16, as `frame` numbers them, in zigzag order
    steps: tuple[Array, ...]
    scans: tuple[Scan, ...]
    closing: tuple[Segment, ...]  # The segments after the last scan, with the end marker.
    trailer: bytes  # Whatever follows: further pictures, a video, padding.

    @classmethod
    def read(cls, data: bytes) -> Jpeg:
        reader = Reader(data)
        scans, closing, blocks = reader.read()
        segments = _with_index_moved(scans[0].segments, reader.position, -1)
        scans[0] = replace(scans[0], segments=segments)
        steps = tuple(table for _, table in sorted(reader.steps.items()))
        trailer = data[reader.position :]
        return cls(scans[0].header.frame, blocks, steps, tuple(scans), closing, trailer)

    @property
    def components(self) -> list[Component]:
        """Their coefficients are views of `blocks`."""
        finest = self.frame.unit[0] * self.frame.unit[1]
        return [
            Component(
                self.frame.visible(self.blocks, n), steps, finest // (part.down * part.across)
            )
            for n, (part, steps) in enumerate(zip(self.frame.components, self.steps, strict=True))
        ]

    @property
    def has_content_credentials(self) -> bool:
        return metadata.has_content_credentials(self._segments)

    @property
    def colour_space(self) -> str:
        return metadata.colour_space(self._segments, self.frame)

    def with_components(self, components: Components) -> Jpeg:
        changed = replace(self, blocks=self.blocks.copy())
        for old, new in zip(changed.components, components, strict=True):
            old.coefficients[:] = new.coefficients
        return changed

    def find_style(self, data: bytes) -> tuple[Style, bool]:
        """The style in which `write` gives `data`, the file's own bytes, and whether one does."""
        styles = []
        for style, parts in writer.likely_styles(self.scans, self.blocks):
            if self._joined(parts) == data:
                return style, True
            styles.append(style)
        return styles[0], False

    def write(self, style: Style) -> bytes:
        tokens = writer.tokenise(self.scans, self.blocks, style.runs)
        return self._joined(writer.parts(self.scans, tokens, style))

    def without_further_tables(self, style: Style) -> Jpeg:
        """Undo what writing a stego in `style` added to the original's Huffman tables."""
        return replace(self, scans=tuple(writer.without_further_tables(self.scans, style)))

    def is_like(self, other: Jpeg, tables: bool) -> bool:
        """Whether the two have the same blocks and all else, their Huffman `tables` too or not."""

        def kept(jpeg: Jpeg) -> list[object]:
            segments = [part for part in jpeg._segments if tables or part.marker != DHT]
            return [segments, [scan.remains.stray for scan in jpeg.scans], jpeg.trailer]

        same = np.array_equal(self.blocks.view(np.int64), other.blocks.view(np.int64))
        return same and kept(self) == kept(other)

    def content(self) -> list[contents.Part]:
        """All that the file holds beside its picture, whatever its coding."""
        segments = self._segments
        pictures = any(map(metadata.is_picture_index, segments))
        tags = [(contents.TAGS, part) for part in metadata.content(segments, self.frame)]
        return [*tags, (contents.PAGES if pictures else contents.TRAILER, self.trailer)]

    @property
    def _segments(self) -> list[Segment]:
        return [segment for scan in self.scans for segment in scan.segments] + list(self.closing)

    def _joined(self, parts: Iterable[Part]) -> bytes:
        parts = [*parts, *self.closing]
        head = [part for part in parts[: len(self.scans[0].segments)] if isinstance(part, Segment)]
        parts[: len(head)] = _with_index_moved(head, sum(len(bytes(part)) for part in parts), 1)
        return b"".join([*map(bytes, parts), self.trailer])


def _with_index_moved(head: Iterable[Segment], size: int, sign: int) -> tuple[Segment, ...]:
    """Add the first picture's `size` to the multi-picture index, or take it away."""
    moved, position = [], 0
    for segment in head:
        position += len(bytes(segment))
        if metadata.is_picture_index(segment):
            rest = size - position + len(segment.body)
            segment = metadata.moved_index(segment, sign * size, sign * rest)
        moved.append(segment)
    return tuple(moved)
