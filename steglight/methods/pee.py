"""Rhombus prediction-error expansion with sorting (Sachnev, Kim, Nam, Suresh and Shi 2009).

The image is a chessboard. Each colour in turn is predicted from the other, smoothest cells first:
small errors are doubled and take a bit, and larger ones are shifted out of their way.
"""

from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.errors import CheckFailed, NoRoom
from steglight.methods.chessboard import Chessboard

# The ranges of errors that are expanded, from the least distortion to the most room.
RANGES = [(-(step + 1 >> 1), step >> 1) for step in range(1, 33)]
RANGE_BITS = 5


@dataclass
class SortedCells:
    """One colour of the chessboard, sorted. The low bits of its first cells hold its header."""

    header: Array
    cells: Array
    predictions: Array
    errors: Array

    @classmethod
    def of(cls, image: Image, colour: int) -> SortedCells:
        rows, columns = np.ogrid[1 : image.shape[0] - 1, 1 : image.shape[1] - 1]
        cells = (rows * image.shape[1] + columns)[(rows + columns) % 2 == colour]
        steps = (-image.shape[1], 1, image.shape[1], -1)
        around = np.stack([image.ravel()[cells + step] for step in steps]).astype(np.int32)
        gaps = abs(around - np.roll(around, 1, axis=0))
        order = np.argsort(4 * (gaps**2).sum(axis=0) - gaps.sum(axis=0) ** 2, kind="stable")
        header, order = np.split(order, [RANGE_BITS + len(cells).bit_length()])
        if not len(order):
            raise NoRoom("the image is too small")
        predictions = around.sum(axis=0, dtype=np.int32)[order] // 4
        return cls(
            cells[header], cells[order], predictions, image.ravel()[cells[order]] - predictions
        )

    def room(self) -> int:
        return max(int(self._survey(errors)[2].max()) for errors in RANGES)

    def embed(self, image: Image, message: Array) -> None:
        choice, used = self._cheapest(len(message))
        low, high = RANGES[choice]
        once, twice, _ = (part[:used] for part in self._survey((low, high)))
        errors = self.errors[:used]
        displaced = image.flat[self.header] & 1
        carried = (errors >= 0).astype(np.uint8)
        carried[twice & (low <= errors) & (errors <= high)] = np.concatenate(
            [displaced, ~once[~twice], message]
        )
        changed = np.where(once, _modified(errors, carried, low, high), errors)
        image.flat[self.cells[:used]] = self.predictions[:used] + changed
        header = bits.from_fields((choice, RANGE_BITS), (used, len(self.header) - RANGE_BITS))
        image.flat[self.header] ^= displaced ^ header

    def extract(self, image: Image) -> Array:
        header = (image.flat[self.header] & 1).astype(np.uint8)
        fields = bits.Reader(header)
        low, high = RANGES[fields.field(RANGE_BITS)]
        used = fields.field(len(self.header) - RANGE_BITS)
        if used > len(self.cells):
            raise CheckFailed("the image was altered: its header claims more than it holds")
        errors = self.errors[:used]
        certain = self._survey((low, high))[0][:used]
        expanded = (2 * low <= errors) & (errors <= 2 * high + 1)
        stream = bits.Reader((errors[certain & expanded] & 1).astype(np.uint8))
        image.flat[self.header] ^= header ^ stream.take(len(header))
        untouched = ~certain
        untouched[~certain] = stream.take(int(np.count_nonzero(~certain)))
        original = np.where(expanded, errors >> 1, errors - np.where(errors < 0, low, high + 1))
        image.flat[self.cells[:used]] = self.predictions[:used] + np.where(
            untouched, errors, original
        )
        return stream.bits[stream.position :]

    def _survey(self, expanded: tuple[int, int]) -> tuple[Array, Array, Array]:
        """Which cells can change once, and twice, without overflow; and the net bits up to each.

        The receiver can tell that a cell of the second kind was changed. Each of the others costs
        a bit of the location map.
        """
        low, high = expanded
        once = _modified(self.errors, self.errors >= 0, low, high)
        twice = _modified(once, once >= 0, low, high)
        fits_once, fits_twice = ((self.predictions + errors) >> 8 == 0 for errors in (once, twice))
        carries = fits_twice & (low <= self.errors) & (self.errors <= high)
        return fits_once, fits_twice, carries.cumsum() - (~fits_twice).cumsum() - len(self.header)

    def _cheapest(self, size: int) -> tuple[int, int]:
        """The range, and the number of cells, that hold `size` bits with the least distortion."""
        options: list[tuple[float, int, int]] = []
        for choice, (low, high) in enumerate(RANGES):
            enough = np.flatnonzero(self._survey((low, high))[2] == size)
            if len(enough):
                errors = self.errors[: enough[0] + 1]
                cost = sum(
                    ((_modified(errors, bit, low, high) - errors) ** 2).sum() for bit in (0, 1)
                )
                options.append((cost, choice, len(errors)))
                if choice > min(options)[1] + 1:
                    break
        if not options:
            raise NoRoom("the layer is full")
        return min(options)[1:]


class PEE(Chessboard):
    """For uint8 grey images, (height, width)."""

    layer = SortedCells


def _modified(errors: Array, carried: Array | int, low: int, high: int) -> Array:
    shifted = errors + np.where(errors < low, low, high + 1)
    return np.where((low <= errors) & (errors <= high), 2 * errors + carried, shifted)
