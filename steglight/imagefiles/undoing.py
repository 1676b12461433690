"""The bytes with which a restored file gets back its original's layout.

The first names the format and holds two flags. The rest is the format's own description of the
layout. If the original had odd bytes, such as padding that is not zero, a patch comes before it.
"""

import struct
import zlib

import numpy as np

from steglight.imagefiles.formats import FORMATS, Format
from steglight.imagefiles.picture import Picture
from steglight.limits import MAX_SAMPLES

DEFLATED, PATCHED, FORMAT_BITS = 0x80, 0x40, 0x3F
# The CRC-32 of the file that the patch is for, and the number of bytes that it changes.
PATCH = struct.Struct("<II")
# A patch must leave room for the payload: at most one byte for so many samples.
SAMPLES_PER_PATCH = 100


def describe(format: Format, picture: Picture, expanded: bytes) -> tuple[bytes, bool]:
    """The bytes for `apply`, and whether they turn `expanded` into the very file that was read."""
    assert picture.layout is not None
    body, first = picture.layout(), FORMATS.index(format)
    contracted = format.module.contract(expanded, body)
    exact = contracted == picture.data
    if not exact and picture.uncompressed and len(contracted) == len(picture.data):
        change = np.frombuffer(contracted, np.uint8) ^ np.frombuffer(picture.data, np.uint8)
        places = np.flatnonzero(change)
        if len(places) <= 16 + picture.samples.size // SAMPLES_PER_PATCH:
            steps = np.diff(places, prepend=0).astype("<u4")
            head = PATCH.pack(zlib.crc32(contracted), len(places))
            body = head + steps.tobytes() + change[places].tobytes() + body
            first, exact = first | PATCHED, True
    deflated = zlib.compress(body, 9, wbits=-15)
    if len(deflated) < len(body):
        first, body = first | DEFLATED, deflated
    return bytes([first]) + body, exact


def apply(format: Format, data: bytes, undo: bytes) -> bytes:
    if not undo or undo[0] & FORMAT_BITS != FORMATS.index(format):
        return data
    body = undo[1:]
    if undo[0] & DEFLATED:
        body = zlib.decompressobj(-15).decompress(body, MAX_SAMPLES)
    if not undo[0] & PATCHED:
        return format.module.contract(data, body)
    checksum, count = PATCH.unpack_from(body)
    data = format.module.contract(data, body[PATCH.size + 5 * count :])
    if zlib.crc32(data) != checksum:  # The stego was saved again, so the places have moved.
        return data
    patched = np.frombuffer(data, np.uint8).copy()
    places = np.frombuffer(body, "<u4", count, PATCH.size).cumsum()
    patched[places] ^= np.frombuffer(body, np.uint8, count, PATCH.size + 4 * count)
    return patched.tobytes()
