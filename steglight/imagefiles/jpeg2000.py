"""JPEG 2000. New samples are written losslessly, and every other box stays where it is."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from steglight.arrays import Image
from steglight.errors import BadImage
from steglight.imagefiles import codestream, contents
from steglight.imagefiles.codestream import Header
from steglight.imagefiles.picture import PALETTE_DATA, Colour, Metadata, Picture, bit_range
from steglight.limits import check_size

SIGNATURE = b"\0\0\0\x0cjP  \r\n\x87\n"
GEO_JP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
COLOURS: dict[int, Colour] = {12: "CMYK", 16: "RGB", 17: "grey", 18: "YCbCr"}
STRUCTURE = {b"jP  ", b"ftyp", b"jp2h", b"jp2c", b"rreq", b"ihdr", b"colr", b"cdef", b"bpcc"}


@dataclass(frozen=True)
class Box:
    kind: bytes
    body: bytes
    length: int | None = None  # 0 if it runs to the file's end, 1 if it has a 64-bit length.

    def to_bytes(self) -> bytes:
        if self.length == 1:
            return struct.pack(">I4sQ", 1, self.kind, len(self.body) + 16) + self.body
        length = 0 if self.length == 0 else len(self.body) + 8
        return struct.pack(">I4s", length, self.kind) + self.body


def decode(data: bytes) -> Picture:
    bare = data.startswith(codestream.START)
    boxes, trailer = ([Box(b"jp2c", data)], b"") if bare else _parse(data)
    inner = [child for box in boxes if box.kind == b"jp2h" for child in _parse(box.body)[0]]
    bodies = {box.kind: box.body for box in reversed(boxes + inner)}
    if b"pclr" in bodies:
        raise BadImage(PALETTE_DATA)
    if b"jp2c" not in bodies or codestream.END not in bodies[b"jp2c"][-16:]:
        raise ValueError("it ends before its samples do")
    header = Header.parse(bodies[b"jp2c"])
    height, width, bands = header.shape
    check_size(height * width, bands)
    if header.precision > 16:
        raise BadImage(f"it has {header.precision} bits a sample, and the most is 16")
    space = bodies.get(b"colr", b"")
    colour = COLOURS.get(int.from_bytes(space[3:7])) if space[:1] == b"\1" else None
    channels = struct.iter_unpack(">HHH", bodies.get(b"cdef", b"")[2:])
    xmp = (box.body[16:] for box in boxes if box.body.startswith(XMP))
    geo = any(box.body.startswith(GEO_JP2) or b"gml.data" in box.body[:32] for box in boxes)
    others = [b for b in boxes + inner if b.kind not in STRUCTURE and not b.body.startswith(XMP)]
    signed = any(box.kind in (b"jumb", b"uuid") and b"c2pa" in box.body[:256] for box in boxes)
    return Picture(
        codestream.decode(bodies[b"jp2c"])[None],
        colour or ("RGB" if bands in (3, 4) else "grey"),
        declared_range=bit_range(header.precision, header.signed),
        alpha=tuple(band for band, kind, _ in channels if kind in (1, 2)),
        metadata=Metadata(
            icc=space[3:] if space[:1] in (b"\2", b"\3") else None, xmp=next(xmp, None)
        ),
        essentials=frozenset(["geo tags"] * geo),
        extras=frozenset(f"JPEG 2000 box {box.kind.decode('latin-1')!r}" for box in others),
        hazards=(contents.C2PA,) * signed,
        digests=contents.later(partial(_parts, boxes, inner, trailer)),
        rewrite=partial(_rewrite, None if bare else boxes, trailer, header),
    )


def encode(picture: Picture) -> bytes:
    height, width, bands = picture.samples.shape[1:]
    lowest, highest = picture.value_range
    header = Header((height, width, bands), (highest - lowest).bit_length(), lowest < 0)
    depth = header.precision - 1 | header.signed << 7
    space = {name: code for code, name in COLOURS.items()}.get(picture.colour, 17)
    icc = picture.metadata.icc
    inner = [
        Box(b"ihdr", struct.pack(">IIHBBxx", height, width, bands, depth, 7)),
        Box(b"colr", b"\2\0\0" + icc if icc else b"\1\0\0" + space.to_bytes(4)),
    ]
    if picture.alpha:
        roles = ((b, 1, 0) if b in picture.alpha else (b, 0, b + 1) for b in range(bands))
        channels = b"".join(struct.pack(">HHH", *role) for role in roles)
        inner.append(Box(b"cdef", bands.to_bytes(2) + channels))
    boxes = [
        Box(b"ftyp", b"jp2 \0\0\0\0jp2 "),
        Box(b"jp2h", b"".join(box.to_bytes() for box in inner)),
        *([Box(b"uuid", XMP + picture.metadata.xmp)] if picture.metadata.xmp else []),
        Box(b"jp2c", codestream.encode(picture.samples[0], header)),
    ]
    return SIGNATURE + b"".join(box.to_bytes() for box in boxes)


def _parse(data: bytes) -> tuple[list[Box], bytes]:
    """The boxes, and the bytes after them that are no box."""
    boxes: list[Box] = []
    at = 0
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        start = at + (16 if length == 1 else 8)
        end = at + {0: len(data) - at, 1: int.from_bytes(data[at + 8 : start])}.get(length, length)
        if not kind.replace(b" ", b"a").isalnum():
            break
        if not start <= end <= len(data):
            if kind in STRUCTURE or kind in (b"uuid", b"xml ", b"asoc"):
                raise ValueError("it ends before its last box does")
            break
        boxes.append(Box(kind, data[start:end], length))
        at = end
    return boxes, data[at:]


def _rewrite(boxes: list[Box] | None, trailer: bytes, header: Header, samples: Image) -> bytes:
    stream = codestream.encode(samples[0], header)
    if boxes is None:
        return stream
    first = next(box for box in boxes if box.kind == b"jp2c")
    written = (replace(box, body=stream) if box is first else box for box in boxes)
    return b"".join(box.to_bytes() for box in written) + trailer


def _parts(boxes: list[Box], inner: list[Box], trailer: bytes) -> Iterator[contents.Part]:
    described = [box for box in boxes + inner if box.kind not in STRUCTURE - {b"colr", b"cdef"}]
    yield from sorted((contents.TAGS, box.kind + box.body) for box in described)
    yield from [(contents.PAGES, box.body) for box in boxes if box.kind == b"jp2c"][1:]
    yield contents.TRAILER, trailer
