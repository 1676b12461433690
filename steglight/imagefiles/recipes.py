"""The settings with which a deflate stream was made, so that it can be made again.

A file whose samples are compressed just as they were comes back byte for byte.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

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
    *map(Libdeflate, (7, 6, 9, 8, 1, 5, 4, 3, 2)),  # GDAL's default, and then tifffile's.
]


@cache
def candidates(rough_level: int) -> list[Recipe]:
    """Those that put this level into a stream's header, which rules most recipes out."""
    return [recipe for recipe in RECIPES if recipe.compress(b"\0")[1] >> 6 == rough_level]


def find(streams: Iterable[bytes]) -> Recipe | None:
    """The first that gives them all. Short streams leave several in doubt."""
    recipes: Iterable[Recipe] = RECIPES
    for stream in streams:
        try:
            raw = zlib.decompressobj().decompress(stream[: 1 << 20], 1 << 20)
        except zlib.error:
            return None
        rough = candidates(stream[1] >> 6) if raw else []
        start = stream[2:COMPARED]
        recipes = [r for r in recipes if r in rough and r.start(raw)[2:COMPARED] == start]
        if len(recipes) < 2:
            break
    return next(iter(recipes), None)


class Hint(NamedTuple):
    """Two bytes by which a receiver knows the right recipe, so that a sender need not look."""

    window: int  # As the stream's header gives these two.
    rough_level: int
    checksum: int  # Of the stream's start.

    @classmethod
    def of(cls, stream: bytes) -> Hint:
        return cls(stream[0] >> 4 & 7, stream[1] >> 6, zlib.crc32(stream[2:COMPARED]) & 0x7FF)

    @classmethod
    def from_bytes(cls, data: bytes) -> Hint:
        return cls(data[0] >> 5, data[0] >> 3 & 3, int.from_bytes(data) & 0x7FF)

    def to_bytes(self) -> bytes:
        return (self.window << 13 | self.rough_level << 11 | self.checksum).to_bytes(2)

    def fits(self, start: bytes) -> bool:
        return Hint.of(start).checksum == self.checksum

    def headed(self, stream: bytes) -> bytes:
        """With the original's header: libpng declares a smaller window for a small image."""
        header = self.window << 12 | zlib.DEFLATED << 8 | self.rough_level << 6
        return (header + 31 - header % 31).to_bytes(2) + stream[2:]
