"""PNG. New samples replace the IDAT chunks, and every other chunk stays where it is."""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any

import imagecodecs
import numpy as np

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.imagefiles import contents, metadata, packing, palette, png_rows, recipes
from steglight.imagefiles.picture import Metadata, Picture, plain
from steglight.imagefiles.png_rows import Header
from steglight.limits import check_size

Chunk = tuple[bytes, bytes]
SIGNATURE = b"\x89PNG\r\n\x1a\n"
PALETTE = 3
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By the number of bands.
# These speak of samples in a form that an expanded picture no longer has.
PACKED = {b"PLTE", b"tRNS", b"hIST", b"sBIT", b"bKGD"}
TEXTS = {b"tEXt", b"zTXt", b"iTXt"}
XMP, IPTC, COMMENT = b"XML:com.adobe.xmp", b"Raw profile type iptc", b"Comment"
HAZARDS = {b"caBX": contents.C2PA, b"dSIG": contents.SIGNATURE}
# By the rough level that they put into a stream's header.
USUAL_LEVELS = {0: 1, 2: 6, 3: 9}
MOST_INFLATED = 1 << 26
INCH = 0.0254


@dataclass(frozen=True)
class File:
    header: Header
    chunks: list[Chunk]  # Between IHDR and IEND. One empty IDAT stands for all of them.
    stream: bytes = b""  # What the IDAT chunks hold.
    piece: int = 1 << 20  # The size of each.
    trailer: bytes = b""

    @classmethod
    def parse(cls, data: bytes) -> File:
        chunks: list[Chunk] = []
        pieces, at = [], len(SIGNATURE)
        while not chunks or chunks[-1][0] != b"IEND":
            end = at + 8 + int.from_bytes(data[at : at + 4])
            kind, body = data[at + 4 : at + 8], data[at + 8 : end]
            if end + 4 > len(data):
                raise ValueError("it ends before its last chunk does")
            if zlib.crc32(body, zlib.crc32(kind)) != int.from_bytes(data[end : end + 4]):
                raise ValueError(f"the checksum of its {kind.decode('latin-1')!r} chunk is wrong")
            if kind == b"IDAT":
                pieces.append(body)
            # Apple's index into the compressed rows would go stale.
            if kind != b"iDOT" and not (kind == b"IDAT" and len(pieces) > 1):
                chunks.append((kind, b"" if kind == b"IDAT" else body))
            at = end + 4
        if chunks[0][0] != b"IHDR" or not pieces:
            raise ValueError("it lacks its header or its samples")
        piece = max(map(len, pieces)) if len(pieces) > 1 else 2**31 - 1
        return cls(Header.unpack(chunks[0][1]), chunks[1:-1], b"".join(pieces), piece, data[at:])

    def to_bytes(self) -> bytes:
        written = [SIGNATURE]
        for kind, whole in [(b"IHDR", self.header.pack()), *self.chunks, (b"IEND", b"")]:
            starts = range(0, len(self.stream), self.piece)
            pieces = (self.stream[start : start + self.piece] for start in starts)
            for body in pieces if kind == b"IDAT" else [whole]:
                checksum = zlib.crc32(body, zlib.crc32(kind))
                written += [len(body).to_bytes(4), kind, body, checksum.to_bytes(4)]
        return b"".join([*written, self.trailer])

    def chunk(self, kind: bytes) -> bytes | None:
        return next((body for name, body in self.chunks if name == kind), None)

    def holding(self, frame: Array, **layout: Any) -> File:
        """With other samples, and perhaps another depth or colour type. Rows keep their filters."""
        header = replace(self.header, **layout)
        filters = png_rows.filters(self.header, self.stream) if self.stream else repeat(None)
        rows = png_rows.filtered(header, frame, filters)
        return replace(self, header=header, stream=packing.deflate(rows, like=self.stream))


def decode(data: bytes) -> Picture:
    file = File.parse(data)
    header, key = file.header, file.chunk(b"tRNS")
    check_size(header.width * header.height, header.bands)
    if file.chunk(b"fdAT") is not None:
        raise BadImage("animations are not supported")
    picture = _with_metadata(plain(_samples(file)), file)
    expanded = header.colour_type == PALETTE or header.depth < 8
    if key and not expanded and header.colour_type in (0, 2):
        # A transparent colour stays one if no sample enters or leaves its values.
        values = np.frombuffer(key, ">u2").tolist()
        opaque = replace(picture, samples=picture.samples[..., :-1])
        expanded = not opaque.can_reserve(*values)
        picture = replace(picture, reserved=() if expanded else tuple(values))
    if header.depth == 16 and (bits := file.chunk(b"sBIT")):
        most = max(bits[: 3 if header.bands > 2 else 1])
        picture = replace(picture, significant_bits=most if 8 <= most < 16 else None)
        if picture.peak and picture.samples[..., 0].max() <= picture.peak:
            picture = replace(picture, bounds=(0, picture.peak))
    return replace(
        picture,
        hazards=tuple(hazard for kind, hazard in HAZARDS.items() if file.chunk(kind) is not None),
        digests=contents.later(partial(_parts, file, expanded, picture.metadata.icc)),
        rewrite=partial(_rewrite, file, expanded),
        layout=partial(_layout, file) if expanded else None,
        hint=recipes.Hint.of(file.stream).to_bytes(),
    )


def encode(picture: Picture) -> bytes:
    frame, known = picture.samples[0], picture.metadata
    chunks = []
    if known.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(known.icc)))
    if exif := metadata.exif_block(known):
        chunks.append((b"eXIf", exif))
    if known.xmp:
        chunks.append((b"iTXt", XMP + bytes(5) + known.xmp))
    if known.photoshop:  # In the form that ImageMagick began, and that ExifTool reads.
        text = f"\nIPTC profile\n{len(known.photoshop):8}\n{known.photoshop.hex(chr(10), -36)}\n"
        chunks.append((b"zTXt", IPTC + bytes(2) + zlib.compress(text.encode())))
    if known.comment:
        chunks.append((b"iTXt", COMMENT + bytes(5) + _as_utf8(known.comment)))
    if known.dpi:
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(dpi / INCH) for dpi in known.dpi), 1)))
    file = File(Header(frame.shape[1], frame.shape[0], 8, 0), [*chunks, (b"IDAT", b"")])
    return _expanded(file, frame).to_bytes()


def contract(data: bytes, layout: bytes) -> bytes:
    file, description = File.parse(data), io.BytesIO(layout)
    frame = _samples(file)
    depth, colour_type, count = description.read(3)
    listed = [struct.unpack(">4sHH", description.read(8)) for _ in range(count)]
    bodies = {kind: description.read(size) for kind, _, size in listed if size}
    bands = (3 if colour_type else 1) + any(kind == b"tRNS" for kind, _, _ in listed)
    frame = _with_bands(frame, bands)
    if colour_type == PALETTE:
        table, frame = palette.recover(description, frame)
        opacities = table[: int.from_bytes(description.read(2)), 3:]
        bodies |= {b"PLTE": table[:, :3].tobytes(), b"tRNS": opacities.tobytes()}
    else:
        frame = frame[..., : 3 if colour_type else 1] // (255 // ((1 << depth) - 1) or 1)
    chunks = [chunk for chunk in file.chunks if chunk[0] not in PACKED]
    for kind, place, _ in listed:
        chunks.insert(min(place, chunks.index((b"IDAT", b""))), (kind, bodies.get(kind, b"")))
    return (
        replace(file, chunks=chunks).holding(frame, depth=depth, colour_type=colour_type).to_bytes()
    )


def recompress(data: bytes, hint_bytes: bytes) -> bytes:
    file, hint = File.parse(data), recipes.Hint.from_bytes(hint_bytes)
    header, raw = file.header, zlib.decompress(file.stream)
    if len(raw) > 256 << hint.window and hint.window < 7:
        return data  # No recipe has so small a window.
    for recipe in recipes.candidates(hint.rough_level):
        if hint.fits(recipe.start(raw)):
            return replace(file, stream=hint.headed(recipe.compress(raw))).to_bytes()
    # Pillow and imagecodecs' libpng each bring a zlib-ng, whose streams differ from zlib's.
    plain_depth = header.depth == 8 or (header.depth, header.bands) == (16, 1)
    if plain_depth and not header.interlaced:
        frame = _indices(file) if header.colour_type == PALETTE else _samples(file)
        frame = np.atleast_3d(frame)[..., : header.bands]
        for compress in _writers(header, hint.rough_level):
            if hint.fits(compress(frame[: 1 + (1 << 18) // frame[0].nbytes])):
                return replace(file, stream=compress(frame)).to_bytes()
    return data


def _writers(header: Header, rough_level: int) -> Iterator[Callable[[Array], bytes]]:
    """Each gives the stream that a library would write for a frame."""
    if level := USUAL_LEVELS.get(rough_level):
        if level == 9:
            yield partial(_as_pillow_would, header, {"optimize": True})
        yield partial(_as_pillow_would, header, {"compress_level": level})
        yield lambda frame: File.parse(bytes(imagecodecs.png_encode(frame, level))).stream


def _as_pillow_would(header: Header, options: dict[str, int], frame: Array) -> bytes:
    from steglight.imagefiles import pillow

    image = pillow.image_of(frame)
    if header.colour_type == PALETTE:
        image.putpalette(bytes(768))
    return File.parse(pillow.save(image, "PNG", **options)).stream


def _indices(file: File) -> Array:
    as_grey = replace(file, header=replace(file.header, colour_type=0), chunks=[(b"IDAT", b"")])
    indices: Array = _samples(as_grey)[..., 0] // (255 // ((1 << file.header.depth) - 1))
    return indices


def _samples(file: File) -> Array:
    """`(height, width, bands)`, with a palette, a low depth and a transparent colour expanded."""
    needed = [chunk for chunk in file.chunks if chunk[0] in (b"PLTE", b"tRNS", b"IDAT")]
    bare = replace(file, chunks=needed, piece=1 << 20, trailer=b"")
    return np.atleast_3d(imagecodecs.png_decode(bare.to_bytes()))


def _with_bands(frame: Array, bands: int) -> Array:
    """A program that saved the stego again may have added or dropped an opaque alpha band."""
    opaque = np.full_like(frame[..., :1], np.iinfo(frame.dtype).max)
    return np.dstack([frame, opaque]) if frame.shape[2] < bands else frame[..., :bands]


def _expanded(file: File, frame: Array) -> File:
    kept = replace(file, chunks=[chunk for chunk in file.chunks if chunk[0] not in PACKED])
    return kept.holding(frame, depth=8 * frame.itemsize, colour_type=COLOUR_TYPES[frame.shape[2]])


def _rewrite(file: File, expanded: bool, samples: Image) -> bytes:
    frame, bands = samples[0], file.header.bands
    if not expanded and frame.shape[2] > bands:
        key = np.frombuffer(file.chunk(b"tRNS") or b"", ">u2")
        expanded = not np.array_equal((frame[..., :bands] == key).all(2), frame[..., -1] == 0)
    return (_expanded(file, frame) if expanded else file.holding(frame[..., :bands])).to_bytes()


def _layout(file: File) -> bytes:
    header, indexed = file.header, file.header.colour_type == PALETTE
    listed = [
        (kind, place, b"" if indexed and kind in (b"PLTE", b"tRNS") else body)
        for place, (kind, body) in enumerate(file.chunks)
        if kind in PACKED
    ]
    layout = bytes([header.depth, header.colour_type, len(listed)])
    layout += b"".join(struct.pack(">4sHH", kind, place, len(body)) for kind, place, body in listed)
    layout += b"".join(body for _, _, body in listed)
    if not indexed:
        return layout
    table = np.frombuffer(file.chunk(b"PLTE") or b"", np.uint8).reshape(-1, 3)
    if (opacities := file.chunk(b"tRNS")) is not None:
        table = np.column_stack([table, np.frombuffer(opacities.ljust(len(table), b"\xff"), "u1")])
    return layout + palette.describe(table, _indices(file)) + len(opacities or b"").to_bytes(2)


def _parts(file: File, expanded: bool, icc: bytes | None) -> Iterator[contents.Part]:
    # A transparent colour shows in the samples, as their alpha band.
    ignored = {b"IDAT", b"tRNS", *(PACKED if expanded else ())}
    parts = []
    for kind, body in file.chunks:
        if kind in TEXTS:
            parts.append(b"text" + b"\0".join(_text(kind, body)))
        elif kind == b"iCCP":
            parts.append(kind + (icc or body))
        elif kind not in ignored:
            parts.append(kind + body)
    yield from ((contents.TAGS, part) for part in sorted(parts))
    yield contents.TRAILER, file.trailer


def _with_metadata(picture: Picture, file: File) -> Picture:
    texts = {}
    extras = {contents.TRAILER} if file.trailer else set()
    for kind, body in file.chunks:
        if kind in TEXTS:
            keyword, _, text = _text(kind, body)
            if keyword in (XMP, IPTC, COMMENT) and keyword not in texts:
                texts[keyword] = text
            else:
                extras.add(f"PNG text {keyword.decode('latin-1')!r}")
        elif kind not in (b"IDAT", b"PLTE", b"tRNS", b"iCCP", b"eXIf", b"pHYs"):
            extras.add(f"PNG chunk {kind.decode('latin-1')!r}")
    profile, size, dpi, photoshop = file.chunk(b"iCCP"), file.chunk(b"pHYs"), None, None
    if size and len(size) == 9:
        across, down, metric = struct.unpack(">IIB", size)
        dpi = (across * INCH, down * INCH) if metric and across and down else None
        extras |= set() if dpi or across == down else {"pixel aspect ratio"}
    with suppress(ValueError, IndexError):
        block = bytes.fromhex(texts.get(IPTC, b"").decode().split("\n", 3)[3])
        photoshop = block if block.startswith(b"8BIM") else metadata.with_iptc(None, block)
    known = Metadata(
        icc=_inflate(profile.partition(b"\0")[2][1:]) or None if profile else None,
        exif=file.chunk(b"eXIf"),
        xmp=texts.get(XMP),
        photoshop=photoshop,
        comment=texts.get(COMMENT),
        dpi=dpi,
    )
    return metadata.attach(replace(picture, extras=frozenset(extras)), known)


def _text(kind: bytes, body: bytes) -> tuple[bytes, bytes, bytes]:
    """The keyword, the language with the translated keyword, and the text."""
    keyword, _, rest = body.partition(b"\0")
    if kind != b"iTXt":
        return keyword, b"", _inflate(rest[1:]) if kind == b"zTXt" else rest
    *language, text = rest[2:].split(b"\0", 2)
    return keyword, b"".join(language), _inflate(text) if rest[:1] == b"\1" else text


def _inflate(stream: bytes) -> bytes:
    """A stream that is damaged, or absurdly large, stands for itself."""
    with suppress(zlib.error):
        inflater = zlib.decompressobj()
        text = inflater.decompress(stream, min(MOST_INFLATED, 200 * len(stream) + (1 << 16)))
        if inflater.eof:
            return text
    return stream


def _as_utf8(text: bytes) -> bytes:
    try:
        return text.decode().replace("\0", "").encode()
    except UnicodeDecodeError:
        return text.decode("latin-1").replace("\0", "").encode()
