"""Parsing a whole file, and refusing one that is not complete and sound."""

from dataclasses import dataclass, field

import numpy as np

from steglight.arrays import Array
from steglight.errors import BadImage
from steglight.imagefiles.jpeg import decoder, huffman, segments
from steglight.imagefiles.jpeg.segments import Damaged, Frame, ScanHeader, Segment, Unsupported

# Each scan passes over the whole picture, however few its bytes. libjpeg's tools write 100 at most.
MOST_SCANS = 100
MOST_SEGMENTS = 1 << 16
NOT_CODED = -1


@dataclass(frozen=True)
class Scan:
    """`segments` are all since the scan before, and end with this one's header."""

    segments: tuple[Segment, ...]
    header: ScanHeader
    remains: decoder.Remains


@dataclass
class Reader:
    """Keeps what the segments so far have defined, as a decoder does."""

    data: bytes
    position: int = 0
    frame: Frame | None = None
    restart: int = 0
    tables: dict[int, bytes] = field(default_factory=huffman.STANDARD.copy)
    quantisation: dict[int, Array] = field(default_factory=dict)
    steps: dict[int, Array] = field(default_factory=dict)  # By component.
    segments_read: int = 0

    def read(self) -> tuple[list[Scan], tuple[Segment, ...], Array]:
        """The scans, the segments after them, and the blocks."""
        if not self.data.startswith(b"\xff\xd8"):
            raise BadImage("it is not a JPEG file")
        found = self._until_scan()
        if not (frame := self.frame):
            raise Damaged("it has no frame header")
        # Every block takes a bit at least, so a tiny file cannot ask for much memory.
        numbers = np.broadcast_to(0, frame.starts[-1])
        if frame.visible(numbers, 0).size > 8 * len(self.data):
            raise Damaged("it has too few bytes for its size")
        blocks = np.zeros((frame.starts[-1], 64), np.int16)
        lowest_bits = np.full((len(frame.components), 64), NOT_CODED)
        scans: list[Scan] = []
        while found[-1].marker == segments.SOS:
            if len(scans) == MOST_SCANS:
                raise BadImage(f"the JPEG has more scans than the limit of {MOST_SCANS}")
            header = ScanHeader.read(found[-1].body, frame, self.restart)
            self._start(header, lowest_bits)
            remains, self.position = decoder.decode(
                self.data, self.position, header, self.tables, blocks
            )
            scans.append(Scan(found, header, remains))
            found = self._until_scan()
        if lowest_bits.any():
            raise Damaged("its scans leave out some of the picture")
        return scans, found, blocks

    def _until_scan(self) -> tuple[Segment, ...]:
        """Read up to the next scan's header, or the end marker."""
        found: list[Segment] = []
        while not found or found[-1].marker not in (segments.SOS, segments.EOI):
            segment, self.position = segments.next_segment(self.data, self.position)
            self._define(segment)
            found.append(segment)
            self.segments_read += 1
            if self.segments_read > MOST_SEGMENTS:
                raise BadImage(f"the JPEG has more segments than the limit of {MOST_SEGMENTS:,}")
        return tuple(found)

    def _define(self, segment: Segment) -> None:
        match segment.marker:
            case marker if marker in segments.UNSUPPORTED:
                raise Unsupported(segments.UNSUPPORTED[marker])
            case segments.SOI if self.segments_read:
                raise Damaged("another picture starts before its end")
            case segments.SOF0 | segments.SOF1 | segments.SOF2:
                if self.frame:
                    raise Damaged("it has two frame headers")
                self.frame = Frame.read(segment)
            case segments.DHT:
                self.tables.update(huffman.read_tables(segment.body))
            case segments.DQT:
                self.quantisation.update(segments.quantisation_tables(segment.body))
            case segments.DRI:
                if len(segment.body) != 2:
                    raise Damaged("its restart interval is malformed")
                self.restart = int.from_bytes(segment.body)
            case marker if 1 < marker < segments.SOF0:
                raise Damaged(f"it has the unknown marker {marker:02X}")

    def _start(self, header: ScanHeader, lowest_bits: Array) -> None:
        """Check that the scan codes the next bits of its coefficients, and note them as coded."""
        first, last, shift, refines = header.band
        for index, *_ in header.members:
            coded = lowest_bits[index, first : last + 1]
            if (coded != (shift + 1 if refines else NOT_CODED)).any():
                raise Damaged("its scans are repeated or out of order")
            coded[:] = shift
            if index not in self.steps:
                table = header.frame.components[index].table
                if table not in self.quantisation:
                    raise Damaged("a quantisation table is missing")
                self.steps[index] = self.quantisation[table]
