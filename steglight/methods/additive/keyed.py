"""What a key decides: the order of the samples, and the bits that stand for a payload.

A message is the payload's length, the payload and a check, all whitened. The whitening is the same
for every message under one key, so it is no encryption.
"""

import hashlib
from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.errors import BadImage, NoPayload, NoRoom, PayloadTooLarge

LENGTH_BITS = 32
CHECK_BYTES = 4


class Keyed(ABC):
    """A `Message` method on uint8 images, grey or with bands. It holds up to a bit a sample."""

    # The samples at the path's start that hold the length.
    header: int

    def __init__(self, key: str | int = "steglight") -> None:
        self.key = hashlib.sha256(str(key).encode(errors="backslashreplace")).digest()

    @abstractmethod
    def changes(self, cover: Image, path: Array, message: Array) -> Array:
        """What to add to the first samples along `path`, so that they hold `message`."""

    @abstractmethod
    def read(self, values: Array, count: int) -> Array:
        """The bits of a message of that `count`, from the samples along the path."""

    def capacity(self, cover: Image) -> int:
        return max(0, self._room(cover))

    def embed(self, cover: Image, payload: bytes) -> Image:
        _check(cover)
        if self._room(cover) < 0:
            raise NoRoom("the cover is too small to hold a payload's length")
        if len(payload) > self._room(cover):
            raise PayloadTooLarge(len(payload), self._room(cover))
        framed = len(payload).to_bytes(LENGTH_BITS // 8) + payload + self._check_of(payload)
        path = _path(self.key, cover.size)
        changes = self.changes(cover, path, self._whitened(bits.from_bytes(framed)))
        stego = cover.flatten()
        stego[path[: len(changes)]] += changes.astype(np.uint8)
        return stego.reshape(cover.shape)

    def extract(self, image: Image) -> bytes:
        _check(image)
        if self._room(image) >= 0:
            values = image.ravel()[_path(self.key, image.size)]
            length = int.from_bytes(self._bytes(values, LENGTH_BITS))
            if length <= self._room(image):
                framed = self._bytes(values, LENGTH_BITS + 8 * (length + CHECK_BYTES))
                payload = framed[LENGTH_BITS // 8 : -CHECK_BYTES]
                if framed[-CHECK_BYTES:] == self._check_of(payload):
                    return payload
        raise NoPayload("the image holds no payload under this key, or it was altered")

    def _room(self, image: Image) -> int:
        return (image.size - self.header) // 8 - CHECK_BYTES

    def _bytes(self, values: Array, count: int) -> bytes:
        return bits.to_bytes(self._whitened(self.read(values, count)))

    def _whitened(self, message: Array) -> Array:
        return bits.whitened(message, b"message" + self.key)

    def _check_of(self, payload: bytes) -> bytes:
        return hashlib.blake2s(payload, digest_size=CHECK_BYTES, key=self.key).digest()


def _check(image: Image) -> None:
    if image.dtype != np.uint8 or image.ndim not in (2, 3):
        raise BadImage("the image must be uint8, (height, width) or (height, width, bands)")


@lru_cache(maxsize=1)
def _path(key: bytes, samples: int) -> Array:
    """Each sample's number goes into the low bits of a random one, so that no two tie."""
    numbers = np.frombuffer(hashlib.shake_128(b"path" + key).digest(8 * samples), "<i8")
    low = (1 << samples.bit_length()) - 1
    path: Array = np.sort(numbers & ~low | np.arange(samples)) & low
    return path
