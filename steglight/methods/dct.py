"""A JPEG picture as the methods see it: quantised DCT coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from steglight.arrays import Array

# For each place in JPEG's zigzag order: 8 × the vertical frequency + the horizontal one.
ZIGZAG = np.array(
    sorted(range(64), key=lambda k: (k // 8 + k % 8, k if (k // 8 + k % 8) % 2 else -k))
)
# The largest size of an AC coefficient that a JPEG of 8 bits can code.
LARGEST = 1023


@dataclass(frozen=True)
class Component:
    """One colour component, without the blocks that lie wholly outside the picture."""

    coefficients: Array  # (block rows, block columns, 64) int16, in zigzag order
    steps: Array  # (64,) quantisation steps, in the same order
    pixels: int = 1  # How many of the picture's pixels each sample covers: 4 for 4:2:0 chroma.


type Components = Sequence[Component]


class ReversibleInJpeg(Protocol):
    """Hides bytes in a JPEG's coefficients, so that both they and the cover come back exactly."""

    def capacity(self, cover: Components) -> int:
        """A number of bytes that fits whatever they are; 0 if there is no room."""

    def embed(self, cover: Components, payload: bytes) -> Components:
        """Return the stego, or raise `NoRoom`."""

    def extract(self, stego: Components) -> tuple[bytes, Components]:
        """Return the payload and the cover."""
