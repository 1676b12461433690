"""Where a header lies: in the low bits of a run of samples, at one of several fixed places.

A place cannot depend on a file's tags, and any one of them may be all no-data.
Released formats use these places, so they must never change.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array
from steglight.errors import NoRoom
from steglight.jit import compiled, int64
from steglight.methods.samples import Rules, scattered

PLACES = 256
WINDOW = 2048
NOTHING = np.empty(0, np.int64)


@dataclass(frozen=True)
class Place:
    """No other sample from `start` to the last of `samples` may change."""

    start: int
    samples: Array

    def first(self, count: int) -> Place:
        return Place(self.start, self.samples[:count])

    def span(self, planes: Array) -> tuple[int, int]:
        """Its start and its length. It may wrap round the image's end."""
        return self.start, (int(self.samples[-1]) - self.start) % planes.size + 1

    def read(self, planes: Array) -> Array:
        low: Array = (planes.ravel()[self.samples] & 1).astype(np.uint8)
        return low

    def write(self, planes: Array, low: Array | int) -> None:
        planes.ravel()[self.samples] ^= self.read(planes) ^ low


def choose_place(planes: Array, rules: Rules, length: int, avoid: Array = NOTHING) -> Place:
    """The first place whose first `length` low bits may all flip. It skips the samples `avoid`."""
    for start in scattered(PLACES, planes.size).tolist():
        for skipping in (False, True):
            samples = _run(planes, start, skipping, np.sort(avoid), length)
            if len(samples) == length and rules.can_flip(planes, samples).all():
                return Place(start, samples)
    raise NoRoom(f"the image is too small: it has no run of {length} samples for the header")


def find_magic(planes: Array, magic: Array, avoid: Array = NOTHING) -> Iterator[Place]:
    """Every place whose low bits start with `magic`, at its full length."""
    starts, avoid = scattered(PLACES, planes.size), np.sort(avoid)
    for index, skipping in np.argwhere(_showing(planes, starts, avoid, magic)).tolist():
        start = int(starts[index])
        yield Place(start, _run(planes, start, bool(skipping), avoid, WINDOW + planes.shape[1]))


@compiled
def _showing(planes: Array, starts: Array, avoid: Array, magic: Array) -> Array:
    values = planes.ravel()
    showing = np.zeros((len(starts), 2), np.bool_)
    for index, start in enumerate(starts):
        for skipping in range(2):
            run = _run(planes, start, skipping == 1, avoid, len(magic))
            matched = 0
            while matched < len(run) and values[run[matched]] & 1 == magic[matched]:
                matched += 1
            showing[index, skipping] = matched == len(magic)
    return showing


@compiled
def _run(planes: Array, start: int, skipping: bool, avoid: Array, length: int) -> Array:
    """Up to `length` samples from `start` on, without those in the sorted `avoid`.

    The receiver does not know the no-data value yet. So each start gives a second run, which can
    cross no-data by `skipping` the samples that equal the first but for their low bit.
    """
    values = planes.ravel()
    run = np.empty(length, np.int64)
    count, first, passed = 0, -1, 0
    for step in range(min(WINDOW + planes.shape[1], len(values))):
        sample = start + step
        if sample >= len(values):
            sample -= len(values)
        if sample == 0:
            passed = 0
        while passed < len(avoid) and avoid[passed] < sample:
            passed += 1
        if passed < len(avoid) and avoid[passed] == sample:
            continue
        if first < 0:
            first = int64(values[sample]) >> 1
        if not (skipping and int64(values[sample]) >> 1 == first):
            run[count] = sample
            count += 1
            if count == length:
                break
    return run[:count]
