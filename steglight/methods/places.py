"""Where a header lies: in the low bits of a run of samples, at one of several fixed places.

A place cannot depend on a file's tags, and any one of them may be all no-data.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array
from steglight.errors import NoRoom
from steglight.methods.samples import Rules, scattered

PLACES = 256
WINDOW = 2048


@dataclass(frozen=True)
class Place:
    """No other sample from `start` to the last of `samples` may change."""

    start: int
    samples: Array

    def first(self, count: int) -> "Place":
        return Place(self.start, self.samples[:count])

    def span(self, planes: Array) -> tuple[int, int]:
        """Its start and its length. It may wrap round the image's end."""
        return self.start, (int(self.samples[-1]) - self.start) % planes.size + 1

    def read(self, planes: Array) -> Array:
        low: Array = (planes.ravel()[self.samples] & 1).astype(np.uint8)
        return low

    def write(self, planes: Array, low: Array | int) -> None:
        planes.ravel()[self.samples] ^= self.read(planes) ^ low


def choose_place(planes: Array, rules: Rules, length: int, avoid: Array | None = None) -> Place:
    for place in _places(planes, avoid):
        samples = place.samples[:length]
        if len(samples) == length and rules.can_flip(planes, samples).all():
            return place.first(length)
    raise NoRoom(f"the image is too small: it has no run of {length} samples for the header")


def find_magic(planes: Array, magic: Array, avoid: Array | None = None) -> Iterator[Place]:
    for place in _places(planes, avoid):
        if np.array_equal(place.first(len(magic)).read(planes), magic):
            yield place


def _places(planes: Array, avoid: Array | None) -> Iterator[Place]:
    """The receiver does not know the no-data value yet. So each start gives a second run, which
    skips the samples that equal the first but for their low bit.
    """
    steps = np.arange(min(WINDOW + planes.shape[1], planes.size))
    for start in scattered(PLACES, planes.size).tolist():
        run = (start + steps) % planes.size
        if avoid is not None:
            run = run[~np.isin(run, avoid)]
        yield Place(start, run)
        values = planes.ravel()[run] >> 1
        yield Place(start, run[values != values[:1]])
