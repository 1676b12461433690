"""The settings with which a deflate stream was made, so that it can be made again.

A file whose samples are compressed just as they were comes back byte for byte. Stegos name a
recipe by its place in `RECIPES`, so new ones go at the end.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import imagecodecs

STEP = 1 << 14
# So much of a stream must agree. Settings that differ do so within the first block as a rule.
COMPARED = 1 << 12
LONGEST_BLOCK = 400_000  # Of libdeflate's input, with some to spare.


@dataclass(frozen=True)
class Zlib:
    level: int
    strategy: int
    memory: int

    def compress(self, raw: bytes) -> bytes:
        return b"".join(self._pieces(raw))

    def start(self, raw: bytes) -> bytes:
        start = b""
        for piece in self._pieces(raw):
            if len(start := start + piece) >= COMPARED:
                break
        return start

    def _pieces(self, raw: bytes) -> Iterator[bytes]:
        deflater = zlib.compressobj(self.level, zlib.DEFLATED, 15, self.memory, self.strategy)
        for start in range(0, len(raw), STEP):
            yield deflater.compress(raw[start : start + STEP])
        yield deflater.flush()


@dataclass(frozen=True)
class Libdeflate:
    level: int

    def compress(self, raw: bytes) -> bytes:
        return bytes(imagecodecs.deflate_encode(raw, self.level))

    def start(self, raw: bytes) -> bytes:
        return self.compress(raw[:LONGEST_BLOCK])


Recipe = Zlib | Libdeflate
LEVELS = (6, 9, 7, 8, 1, 5, 4, 3, 2)  # The likeliest first.
RECIPES: list[Recipe] = [
    *(Zlib(*each) for each in product(LEVELS, (zlib.Z_FILTERED, zlib.Z_DEFAULT_STRATEGY), (8, 9))),
    Zlib(1, zlib.Z_RLE, 8),  # OpenCV's.
    Zlib(0, zlib.Z_DEFAULT_STRATEGY, 8),
    *map(Libdeflate, LEVELS),
]
# The second byte of a stream tells its level roughly, which rules most recipes out.
ROUGH_LEVELS = [recipe.compress(b"\0")[1] >> 6 for recipe in RECIPES]


def find(stream: bytes) -> Recipe | None:
    try:
        raw = zlib.decompressobj().decompress(stream[: 1 << 20], 1 << 20)
    except zlib.error:
        return None
    for recipe, rough in zip(RECIPES, ROUGH_LEVELS, strict=True) if raw else ():
        if rough == stream[1] >> 6 and recipe.start(raw)[2:COMPARED] == stream[2:COMPARED]:
            return recipe
    return None
