"""Bytes with their length in front: seven bits to a byte, lowest first, as in LEB128."""

from steglight.errors import CheckFailed

MORE = 128  # Set in every byte of a length but the last.


def prefixed(data: bytes) -> bytes:
    length, prefix = len(data), b""
    while length >= MORE:
        length, low = divmod(length, MORE)
        prefix += bytes([MORE + low])
    return prefix + bytes([length]) + data


def split(data: bytes) -> tuple[bytes, bytes]:
    """What `prefixed` was given, and all that follows it."""
    length = 0
    for start, byte in enumerate(data[:8], 1):
        length += byte % MORE * MORE ** (start - 1)
        if byte < MORE and start + length <= len(data):
            return data[start : start + length], data[start + length :]
    raise CheckFailed("the image was altered: its payload does not decode")
