"""The bytes with which a restored file gets back its original's layout and compression.

The first names the format, and says in its high bits what follows, all of it optional:

- a hint at how the original was compressed, of up to three bytes;
- a patch, if the original had odd bytes, such as padding that is not zero;
- the format's own description of the layout. This and the patch may be deflated.
"""

import struct
import zlib

import numpy as np

from steglight.imagefiles.formats import FORMATS, Format
from steglight.imagefiles.picture import Picture
from steglight.limits import MAX_SAMPLES

DEFLATED, PATCHED, HINT_SIZE, FORMAT_NUMBER = 0x80, 0x40, 0x30, 0x0F
# The CRC-32 of the file that the patch is for, and the number of bytes that it changes.
PATCH = struct.Struct("<II")
# A patch must leave room for the payload: at most one byte for so many samples.
SAMPLES_PER_PATCH = 100


def describe(format: Format, picture: Picture, expanded: bytes) -> tuple[bytes, bool]:
    """The bytes for `apply`, and whether they are sure to give the very file that was read.

    A compressed file is not sure to, since the receiver's compressor may be another release.
    """
    hint, body, exact = picture.hint, b"", picture.uncompressed
    first = FORMATS.index(format) | len(hint) << 4
    if picture.layout:
        body = picture.layout()
    if body and picture.uncompressed:
        patch = _patch(format.module.contract(expanded, body), picture)
        exact = patch is not None
        if patch:
            first, body = first | PATCHED, patch + body
    deflated = zlib.compress(body, 9, wbits=-15)
    if len(deflated) < len(body):
        first, body = first | DEFLATED, deflated
    return bytes([first]) + hint + body if hint or body else b"", exact


def apply(format: Format, data: bytes, undo: bytes) -> bytes:
    if not undo or undo[0] & FORMAT_NUMBER != FORMATS.index(format):
        return data
    start = 1 + ((undo[0] & HINT_SIZE) >> 4)
    hint, body = undo[1:start], undo[start:]
    if undo[0] & DEFLATED:
        body = zlib.decompressobj(-15).decompress(body, MAX_SAMPLES)
    if undo[0] & PATCHED:
        _, count = PATCH.unpack_from(body)
        data = _patched(format.module.contract(data, body[PATCH.size + 5 * count :]), body)
    elif body:
        data = format.module.contract(data, body)
    return format.module.recompress(data, hint) if hint else data


def _patch(contracted: bytes, picture: Picture) -> bytes | None:
    """Empty if there is nothing to mend, and None if there is too much."""
    if len(contracted) != len(picture.data):
        return None
    change = np.frombuffer(contracted, np.uint8) ^ np.frombuffer(picture.data, np.uint8)
    places = np.flatnonzero(change)
    if len(places) > 16 + picture.samples.size // SAMPLES_PER_PATCH:
        return None
    steps = np.diff(places, prepend=0).astype("<u4")
    patch = PATCH.pack(zlib.crc32(contracted), len(places)) + steps.tobytes()
    return patch + change[places].tobytes() if len(places) else b""


def _patched(data: bytes, patch: bytes) -> bytes:
    checksum, count = PATCH.unpack_from(patch)
    if zlib.crc32(data) != checksum:  # The stego was saved again, so the places have moved.
        return data
    patched = np.frombuffer(data, np.uint8).copy()
    places = np.frombuffer(patch, "<u4", count, PATCH.size).cumsum()
    patched[places] ^= np.frombuffer(patch, np.uint8, count, PATCH.size + 4 * count)
    return patched.tobytes()
