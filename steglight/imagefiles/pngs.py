"""PNG. imagecodecs keeps 16 bits, where Pillow would not, and PyPNG carries the other chunks."""

import io
import struct
import zlib
from dataclasses import replace
from functools import partial

import imagecodecs
import numpy as np
import png

from steglight.arrays import Image
from steglight.imagefiles.picture import Picture, exif_of, plain
from steglight.imagefiles.pillow import open_image, with_metadata

Chunk = tuple[bytes, bytes]
STRUCTURE = {b"IHDR", b"IDAT", b"IEND", b"iDOT"}
# These speak of samples in a form that an expanded picture no longer has.
PACKED = {b"PLTE", b"tRNS", b"hIST", b"sBIT", b"bKGD"}


def decode(data: bytes) -> Picture:
    header = open_image(data)
    reader = png.Reader(bytes=data)
    chunks = [(kind, bytes(body)) for kind, body in reader.chunks() if kind != b"IDAT"]
    reader = png.Reader(bytes=data)
    reader.preamble()
    expanded = reader.colormap or reader.bitdepth < 8 or reader.trns is not None
    dropped = STRUCTURE | PACKED if expanded else STRUCTURE
    kept = [chunk for chunk in chunks if chunk[0] not in dropped]
    picture = plain(imagecodecs.png_decode(data))
    picture = with_metadata(picture, header.info | {"exif": dict(kept).get(b"eXIf")})
    return replace(picture, rewrite=partial(_assemble, kept))


def encode(picture: Picture) -> bytes:
    chunks = []
    if picture.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc)))
    if exif := exif_of(picture):
        chunks.append((b"eXIf", exif.removeprefix(b"Exif\0\0")))
    if picture.xmp:
        chunks.append((b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + picture.xmp))
    if picture.dpi:
        chunks.append(
            (b"pHYs", struct.pack(">IIB", *(round(dpi / 0.0254) for dpi in picture.dpi), 1))
        )
    return _assemble(chunks, picture.samples)


def _assemble(chunks: list[Chunk], samples: Image) -> bytes:
    bare = imagecodecs.png_encode(np.ascontiguousarray(samples[0]))
    header, *rest = png.Reader(bytes=bare).chunks()
    file = io.BytesIO()
    png.write_chunks(file, [header, *chunks, *rest])
    return file.getvalue()
