"""WebP. New samples are written losslessly, and every other chunk stays where it is."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from steglight.arrays import Image
from steglight.imagefiles import contents, metadata, packing, pillow
from steglight.imagefiles.picture import Picture

Chunk = tuple[bytes, bytes]
CODED = (b"VP8 ", b"VP8L")
STORAGE = (b"VP8X", b"ALPH", *CODED)
ALPHA_IS_USED = 0x10  # In the fifth byte of a lossless stream.
# Without `exact`, WebP drops the colour under transparent pixels.
LOSSLESS = {"lossless": True, "exact": True}
EFFORTS = ({"method": 4, "quality": 75}, {"method": 6, "quality": 100})


def decode(data: bytes) -> Picture:
    chunks, trailer = _parse(data)
    kinds = {kind for kind, _ in chunks}
    unknown = kinds - {*STORAGE, b"ICCP", b"EXIF", b"XMP "}
    extras = {f"WebP chunk {kind.decode('latin-1')!r}" for kind in unknown}
    return replace(
        pillow.picture_of(pillow.open_image(data)),
        extras=frozenset(extras | ({contents.TRAILER} if trailer else set())),
        hazards=(contents.C2PA,) if b"C2PA" in kinds else (),
        digests=contents.later(partial(_parts, chunks, trailer)),
        rewrite=partial(_rewrite, chunks, trailer) if kinds & set(CODED) else None,
    )


def encode(picture: Picture) -> bytes:
    known = picture.metadata
    blocks = {"icc_profile": known.icc, "exif": metadata.exif_block(known), "xmp": known.xmp}
    options = {name: block for name, block in blocks.items() if block}
    return pillow.save(pillow.image_of(picture.samples[0]), "WEBP", **LOSSLESS, **options)


def is_lossy(data: bytes) -> bool:
    return b"VP8 " in dict(_parse(data)[0])


def _parse(data: bytes) -> tuple[list[Chunk], bytes]:
    chunks, at, end = [], 12, 8 + int.from_bytes(data[4:8], "little")
    if end > len(data):
        raise ValueError("it ends before its last chunk does")
    while at + 8 <= end:
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        chunks.append((data[at : at + 4], data[at + 8 : at + 8 + size]))
        at += 8 + size + size % 2
    return chunks, data[end:]


def _rewrite(chunks: list[Chunk], trailer: bytes, samples: Image) -> bytes:
    def compress(effort: dict[str, int]) -> bytes:
        bare, _ = _parse(pillow.save(pillow.image_of(samples[0]), "WEBP", **LOSSLESS, **effort))
        stream = bytearray(dict(bare)[b"VP8L"])
        stream[4] |= ALPHA_IS_USED * (samples.shape[3] == 4)
        return bytes(stream)

    written = b"WEBP"
    for kind, body in chunks:
        if kind in CODED:
            kind, body = b"VP8L", packing.as_small_as(len(body), compress, EFFORTS)
        if kind != b"ALPH":
            written += kind + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)
    return b"RIFF" + len(written).to_bytes(4, "little") + written + trailer


def _parts(chunks: list[Chunk], trailer: bytes) -> Iterator[contents.Part]:
    yield from (
        (contents.TAGS, kind + body) for kind, body in sorted(chunks) if kind not in STORAGE
    )
    yield contents.TRAILER, trailer
