"""What a JPEG holds beside its picture. It is carried along unread, but for these few matters."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from steglight.imagefiles.jpeg.segments import (
    APP0,
    APP2,
    APP11,
    APP14,
    COM,
    DHT,
    DQT,
    DRI,
    SOF0,
    SOF1,
    SOF2,
    SOI,
    SOS,
    Frame,
    Segment,
)

MP_ENTRIES = 0xB002
DECODED = {SOI, DQT, SOF0, SOF1, SOF2, DHT, DRI, SOS}
NO_DENSITY = bytes([0, 0, 1, 0, 1, 0, 0])  # Square pixels, no unit and no thumbnail.


def is_picture_index(segment: Segment) -> bool:
    """The multi-picture index (CIPA DC-007), by which previews and gain maps are found."""
    return segment.marker == APP2 and segment.body.startswith(b"MPF\0")


def moved_index(index: Segment, longer: int, further: int) -> Segment:
    """The first picture is `longer` by so many bytes, and the others `further` from the index."""
    body = bytearray(index.body)
    order = "<" if body[4:6] == b"II" else ">"
    for number, at in enumerate(_entries(index.body, order)):
        size, offset = struct.unpack_from(order + "II", body, at)
        if not number:
            size += longer
        elif size:
            offset += further
        struct.pack_into(order + "II", body, at, size % 2**32, offset % 2**32)
    return index._replace(body=bytes(body))


def _entries(body: bytes, order: str) -> range:
    """Where each picture's size and offset lie. A malformed index has none, and stays as it is."""
    with suppress(struct.error):
        directory = 4 + struct.unpack_from(order + "I", body, 8)[0]
        for field in range(struct.unpack_from(order + "H", body, directory)[0]):
            end = directory + 2 + 12 * (field + 1)
            tag, _, length, start = struct.unpack_from(order + "HHII", body, end - 12)
            if tag == MP_ENTRIES and end <= 4 + start <= len(body) - length:
                return range(8 + start, 8 + start + length // 16 * 16, 16)
    return range(0)


def has_content_credentials(segments: Sequence[Segment]) -> bool:
    """A C2PA manifest signs the file's bytes."""
    return any(part.marker == APP11 and b"c2pa" in part.body[:64] for part in segments)


def for_decoding(segments: Sequence[Segment]) -> Iterator[Segment]:
    """Those without which the picture would decode otherwise, and no stray bytes."""
    colours = {*_named(segments, APP0, b"JFIF\0"), *_named(segments, APP14, b"Adobe")}
    for segment in segments:
        if segment.marker in DECODED or (segment in colours and len(segment.body) >= 12):
            yield segment._replace(before=b"")


def content(segments: Sequence[Segment], frame: Frame) -> Iterator[bytes]:
    """The metadata, in a form that coding the picture again leaves alone.

    `jpegtran` writes its own JFIF and Adobe segments, so of those only the meaning counts.
    """
    jfif, adobe = _named(segments, APP0, b"JFIF\0"), _named(segments, APP14, b"Adobe")
    yield colour_space(segments, frame).encode()
    yield jfif[-1].body[7:] if jfif else NO_DENSITY
    rewritten = {*jfif, *adobe}
    for segment in segments:
        if APP0 <= segment.marker <= COM and segment not in rewritten:
            yield bytes([segment.marker]) + segment.body


def _named(segments: Sequence[Segment], marker: int, name: bytes) -> list[Segment]:
    return [part for part in segments if part.marker == marker and part.body.startswith(name)]


def colour_space(segments: Sequence[Segment], frame: Frame) -> str:
    """As libjpeg decides it."""
    jfif, adobe = _named(segments, APP0, b"JFIF\0"), _named(segments, APP14, b"Adobe")
    transform = adobe[-1].body[11:12] if adobe else b""
    names = bytes(part.name for part in frame.components)
    if len(names) == 4:
        return "CMYK" if transform in (b"", b"\0") else "YCCK"
    if len(names) == 3:
        plain = transform == b"\0" if transform else names == b"RGB"
        return "RGB" if plain and not jfif else "YCbCr"
    return "grey"
