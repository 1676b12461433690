"""A CRC-32 of cover and payload that travels with the payload, so an altered stego is refused."""

import zlib

from steglight.arrays import Image
from steglight.errors import CheckFailed

BYTES = 4


def appended(payload: bytes, cover: Image) -> bytes:
    return payload + zlib.crc32(payload, zlib.crc32(cover.tobytes())).to_bytes(BYTES)


def verified(message: bytes, cover: Image) -> bytes:
    """The payload, if `message` is what `appended` makes of it and this cover."""
    if appended(message[:-BYTES], cover) != message:
        raise CheckFailed("the image was altered, or holds no payload")
    return message[:-BYTES]
