"""The settings with which a deflate stream was made, so that it can be made again.

A file whose samples are compressed just as they were comes back byte for byte. Stegos name a
recipe by its place in `RECIPES`, so new ones go at the end.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

STEP = 1 << 14
# So much of a stream must agree. Settings that differ do so within the first block as a rule.
COMPARED = 1 << 12


@dataclass(frozen=True)
class Recipe:
    level: int
    strategy: int
    memory: int

    def pieces(self, raw: bytes | memoryview) -> Iterator[bytes]:
        deflater = zlib.compressobj(self.level, zlib.DEFLATED, 15, self.memory, self.strategy)
        for start in range(0, len(raw), STEP):
            yield deflater.compress(raw[start : start + STEP])
        yield deflater.flush()

    def compress(self, raw: bytes | memoryview) -> bytes:
        return b"".join(self.pieces(raw))

    def gives(self, raw: bytes, stream: bytes) -> bool:
        start = b""
        for piece in self.pieces(raw):
            start += piece
            # The header's second byte tells the level roughly. Its first may be rewritten.
            if len(start) > COMPARED or (start and start[1] >> 6 != stream[1] >> 6):
                break
        return start[1] >> 6 == stream[1] >> 6 and start[2:COMPARED] == stream[2:COMPARED]


# The likeliest first: libpng's and zlib's defaults, and then their best.
RECIPES = [
    Recipe(*settings)
    for settings in product(
        (6, 9, 7, 8, 1, 5, 4, 3, 2), (zlib.Z_FILTERED, zlib.Z_DEFAULT_STRATEGY), (8, 9)
    )
] + [Recipe(1, zlib.Z_RLE, 8)]  # OpenCV's.


def find(stream: bytes) -> Recipe | None:
    try:
        raw = zlib.decompressobj().decompress(stream[: 1 << 20], 1 << 22)
    except zlib.error:
        return None
    return next((recipe for recipe in RECIPES if recipe.gives(raw, stream)), None)
