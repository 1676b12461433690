"""Coding a file's scans again as its own encoder did, with other coefficients or the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from steglight.arrays import Array
from steglight.errors import CheckFailed
from steglight.imagefiles.jpeg import huffman
from steglight.imagefiles.jpeg.encoder import RUN_RULES, Tokens
from steglight.imagefiles.jpeg.reader import Scan
from steglight.imagefiles.jpeg.segments import DHT, Segment

ONES, ZEROS = b"\xff", b"\0"
MOST_PADDING = 31  # Intervals whose padding a style lists one by one.
Part = Segment | bytes


@dataclass(frozen=True)
class Style:
    """The choices of a file's encoder that its stego does not show. They travel with the payload.

    An optimised table may lack a symbol that the stego needs. If the file's tables are the optimal
    ones, the stego gets its own in their place. Any others stay, and a further segment overrides
    them where it must; `table_segments` then tells the file's own from those.
    """

    runs: int = 0  # One of RUN_RULES.
    padding: bytes = ONES  # For each restart interval in turn, over and over.
    optimal: bool = False
    table_segments: bytes = b""  # How many of them precede each scan.

    def __bytes__(self) -> bytes:
        listed = b"" if self.padding == ONES else self.padding
        flags = len(listed) << 3 | self.runs << 1 | self.optimal
        return bytes([flags]) + listed + self.table_segments

    @classmethod
    def read(cls, data: bytes) -> Style:
        if not data or data[0] >> 1 & 3 >= len(RUN_RULES):
            raise CheckFailed("the image was altered: its note on the original is damaged")
        end = 1 + (data[0] >> 3)
        return cls(data[0] >> 1 & 3, data[1:end] or ONES, bool(data[0] & 1), data[end:])


def likely_styles(scans: Sequence[Scan], blocks: Array) -> Iterator[tuple[Style, list[Part]]]:
    """Styles that the file may have, each with the parts that it gives."""
    for runs in range(len(RUN_RULES) if scans[0].header.frame.progressive else 1):
        tokens = tokenise(scans, blocks, runs)
        style = Style(runs, _padding(scans), optimal=True)
        if _with_optimal_tables(scans, tokens) != [scan.segments for scan in scans]:
            counts = bytes(min(len(_table_places(scan)), 255) for scan in scans)
            style = replace(style, optimal=False, table_segments=counts)
        yield style, list(parts(scans, tokens, style))


def tokenise(scans: Sequence[Scan], blocks: Array, runs: int) -> list[Tokens]:
    return [Tokens(scan.header, blocks, RUN_RULES[runs]) for scan in scans]


def parts(scans: Sequence[Scan], tokens: Sequence[Tokens], style: Style) -> Iterator[Part]:
    """The file's segments and coded data, up to the end of its last scan."""
    headers = [scan.segments for scan in scans]
    if style.optimal:
        headers = _with_optimal_tables(scans, tokens)
    tables, padding = huffman.STANDARD.copy(), cycle(style.padding)
    for scan, segments, coded in zip(scans, headers, tokens, strict=True):
        for segment in segments[:-1]:
            if segment.marker == DHT:
                tables.update(huffman.read_tables(segment.body))
            yield segment
        slots = scan.header.slots()
        words = huffman.code_words({slot: tables[slot] for slot in slots & set(tables)})
        lacking = np.flatnonzero(((coded.counts > 0) & (words == 0)).any(axis=1)).tolist()
        if further := [(slot, huffman.optimal(coded.counts[slot])) for slot in lacking]:
            tables.update(further)
            yield Segment(DHT, huffman.write_tables(further))
        yield segments[-1]
        used = {slot: tables[slot] for slot in slots}
        yield coded.pack(used, bytes(islice(padding, coded.intervals)), scan.remains.stray)


def without_further_tables(scans: Sequence[Scan], style: Style) -> Iterator[Scan]:
    """A stego's scans, less the segments that `parts` added to its original's."""
    defined: set[int] = set()
    for number, scan in enumerate(scans):
        own, places = style.table_segments[number : number + 1], _table_places(scan)
        overrides = False
        for place in places:
            slots = {slot for slot, _ in huffman.read_tables(scan.segments[place].body)}
            overrides, defined = slots <= defined, defined | slots
        # A stego that was coded again since may have any number of segments, and need them all.
        if own and overrides and places[own[0] :] == [len(scan.segments) - 2]:
            scan = replace(scan, segments=scan.segments[:-2] + scan.segments[-1:])
        yield scan


def _table_places(scan: Scan) -> list[int]:
    return [place for place, segment in enumerate(scan.segments) if segment.marker == DHT]


def _padding(scans: Sequence[Scan]) -> bytes:
    """The standard asks for ones. Some encoders write zeros, or what was left in a register."""
    found = np.concatenate([scan.remains.padding for scan in scans])
    spare = np.concatenate([scan.remains.padding_bits for scan in scans])
    if (found == 0xFF).all():
        return ONES
    if not (found & (1 << spare) - 1).any():
        return ZEROS
    return found.tobytes() if len(found) <= MOST_PADDING else ONES


def _with_optimal_tables(
    scans: Sequence[Scan], tokens: Sequence[Tokens]
) -> list[tuple[Segment, ...]]:
    """Each table becomes the best for the scans that use it. One that none uses stays."""
    counts = np.zeros((huffman.SLOTS, 256), np.int64)
    headers = []
    # Backwards, so that a table's uses are all counted when it is reached.
    for scan, coded in zip(reversed(scans), reversed(tokens), strict=True):
        counts += coded.counts
        segments = list(scan.segments)
        for place in reversed(_table_places(scan)):
            tables = []
            for slot, table in reversed(huffman.read_tables(segments[place].body)):
                tables.append(
                    (slot, huffman.optimal(counts[slot]) if counts[slot].any() else table)
                )
                counts[slot] = 0
            segments[place] = segments[place]._replace(body=huffman.write_tables(tables[::-1]))
        headers.append(tuple(segments))
    return headers[::-1]
