"""What `pee` and `mhm` share: the image as a chessboard, whose two colours carry bits in turn."""

from math import isqrt
from typing import ClassVar, Protocol, Self

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits, checksum
from steglight.errors import BadImage, NoRoom, PayloadTooLarge

WHITENING = b"pee"


class Layer(Protocol):
    """The cells of one colour, predicted from the other. It changes the image in place."""

    cells: Array

    @classmethod
    def of(cls, image: Image, colour: int) -> Self: ...

    def room(self) -> int:
        """In bits, after its own side information."""

    def embed(self, image: Image, message: Array) -> None: ...

    def extract(self, image: Image) -> Array: ...


class Chessboard:
    """A reversible method for uint8 grey images, (height, width). A subclass names its `layer`.

    A CRC-32 of cover and payload travels along, so that an altered stego is refused.
    """

    layer: ClassVar[type[Layer]]

    def capacity(self, cover: Image) -> int:
        stego = self._copy(cover)
        try:
            first = self.layer.of(stego, 0)
            room = first.room()
            first.embed(stego, bits.noise(b"capacity", max(room, 0)))
            second = self.layer.of(stego, 1)
        except NoRoom:
            return 0
        # The second layer's room depends on the bits in the first, hence a margin.
        spare = second.room() - 3 * isqrt(len(second.cells))
        return max((room + spare) // 8 - checksum.BYTES, 0) if spare > 0 else 0

    def embed(self, cover: Image, payload: bytes) -> Image:
        first = self.layer.of(self._copy(cover), 0)
        message = bits.whitened(bits.from_bytes(checksum.appended(payload, cover)), WHITENING)
        # Equal halves distort least. Near the capacity, the first layer must take all that it can.
        for share in (len(message) // 2, None):
            split = max(first.room(), 0) if share is None else share
            stego = cover.copy()
            try:
                first.embed(stego, message[:split])
                self.layer.of(stego, 1).embed(stego, message[split:])
            except NoRoom:
                continue
            return stego
        raise PayloadTooLarge(len(payload), self.capacity(cover))

    def extract(self, stego: Image) -> tuple[bytes, Image]:
        cover = self._copy(stego)
        second = self.layer.of(cover, 1).extract(cover)
        first = self.layer.of(cover, 0).extract(cover)
        message = bits.to_bytes(bits.whitened(np.concatenate([first, second]), WHITENING))
        return checksum.verified(message, cover), cover

    def _copy(self, image: Image) -> Image:
        if image.dtype != np.uint8 or image.ndim != 2:
            raise BadImage(f"{type(self).__name__.lower()} takes 8-bit grey images")
        return image.copy()
