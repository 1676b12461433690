"""Fields and bytes as arrays of single bits, most significant first."""

import hashlib

import numpy as np

from steglight.arrays import Array
from steglight.errors import CheckFailed


def from_bytes(data: bytes) -> Array:
    return np.unpackbits(np.frombuffer(data, np.uint8))


def to_bytes(bits: Array) -> bytes:
    return np.packbits(bits).tobytes()


def from_fields(*fields: tuple[int, int]) -> Array:
    """Join `(value, width)` pairs."""
    assert all(0 <= value < 1 << width for value, width in fields)
    bits = [value >> bit & 1 for value, width in fields for bit in reversed(range(width))]
    return np.array(bits, np.uint8)


def optional(*fields: tuple[int, int]) -> list[tuple[int, int]]:
    """The fields, if there are any, after a bit that says whether there are."""
    return [(bool(fields), 1), *fields]


class Reader:
    def __init__(self, bits: Array) -> None:
        self.bits = bits
        self.position = 0

    def take(self, count: int) -> Array:
        if self.position + count > len(self.bits):
            raise CheckFailed("the image was altered: its header claims more than it holds")
        self.position += count
        return self.bits[self.position - count : self.position]

    def optional(self, *widths: int) -> list[int]:
        return [self.field(width) for width in widths] if self.field(1) else []

    def field(self, width: int) -> int:
        return int.from_bytes(to_bytes(self.take(width))) >> -width % 8


def noise(seed: bytes, count: int) -> Array:
    """Bits that look random and are the same in every release, which NumPy's are not."""
    return from_bytes(hashlib.shake_128(seed).digest((count + 7) // 8))[:count]


def whitened(message: Array, seed: bytes) -> Array:
    """Makes any message look random. Whitening twice gives it back."""
    mixed: Array = message ^ noise(seed, len(message))
    return mixed
