"""Multiple histograms modification (Li, Zhang, Gui and Yang, IEEE TIFS 2015).

Each cell of a chessboard's colour is predicted from its four neighbours, and its surroundings get a
complexity. That sorts the prediction errors into 16 histograms of equal size. In each, the two bins
`b` and `-b - 1` take a bit, and those further out move by 1; `b` rises with the complexity.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.errors import CheckFailed, NoRoom
from steglight.jit import compiled, int64
from steglight.methods.chessboard import Chessboard

HISTOGRAMS = 16
# `b` is one of 0 to 7. The value 8 stands for a histogram that is left alone.
BINS = 8
COMPLEXITY_BITS = 10
MOST_COMPLEX = (1 << COMPLEXITY_BITS) - 2
# The complexity sums the differences within these pairs of neighbours, as (row, column) from the
# cell. Those of its own colour all come later, so a receiver that goes backwards has restored them.
CONTEXT = {(-1, 2), (0, -1), (0, 1), (0, 2), *((row, at) for row in (1, 2) for at in range(-1, 3))}
PAIRS = sorted(
    ((row, column), other)
    for row, column in CONTEXT
    for other in ((row + 1, column), (row, column + 1))
    if other in CONTEXT
)


@dataclass
class Histograms:
    """One colour of the chessboard.

    The side information replaces the low bits of the first pixels of the image's frame, which are
    no cells: for each `b`, the complexity below which it is used, and then the cells used.
    """

    header: Array
    cells: Array
    pairs: Array  # `PAIRS` as steps in the flattened image.
    image: Image  # As it was before this layer changed it.

    @classmethod
    def of(cls, image: Image, colour: int) -> Histograms:
        height, width = image.shape
        inner = np.zeros(image.shape, bool)
        inner[1:-2, 1:-2] = True
        rows, columns = np.ogrid[:height, :width]
        cells = np.flatnonzero(inner & ((rows + columns) % 2 == colour))
        size = BINS * COMPLEXITY_BITS + len(cells).bit_length()
        header = np.flatnonzero(~inner)[:size]
        if len(header) < size or not len(cells):
            raise NoRoom("the image is too small")
        return cls(header, cells, np.array(PAIRS) @ [width, 1], image.copy())

    def room(self) -> int:
        return int(_best_cuts(*self._survey[:2], 0)[1]) - len(self.header)

    def embed(self, image: Image, message: Array) -> None:
        message = np.concatenate([image.flat[self.header] & 1, message])
        gains, costs, bounds = self._survey
        cuts, room = _best_cuts(gains, costs, len(message))
        if room < len(message):
            raise NoRoom("the layer is full")
        limits = bounds[cuts]
        used = _embed(self._cleared(image), image.shape[1], self.cells, self.pairs, limits, message)
        fields = [(int(limit), COMPLEXITY_BITS) for limit in limits]
        image.flat[self.header] |= bits.from_fields(*fields, (used, len(self.cells).bit_length()))

    def extract(self, image: Image) -> Array:
        fields = bits.Reader((image.flat[self.header] & 1).astype(np.uint8))
        limits = np.array([fields.field(COMPLEXITY_BITS) for _ in range(BINS)])
        cells = self.cells[: fields.field(len(self.cells).bit_length())]
        message = _extract(self._cleared(image), image.shape[1], cells, self.pairs, limits)
        if len(message) < len(self.header):
            raise CheckFailed("the image was altered: its header claims more than it holds")
        image.flat[self.header] |= message[: len(self.header)]
        rest: Array = message[len(self.header) :]
        return rest

    def _cleared(self, image: Image) -> Array:
        """A flat view, with the header's bits at 0: both sides see the frame like that."""
        image.flat[self.header] &= 0xFE
        return image.reshape(-1)

    @cached_property
    def _survey(self) -> tuple[Array, Array, Array]:
        """For each `b`, the bits and the doubled squared error of the first n histograms.

        Also the complexity at which each histogram starts.
        """
        pixels = self._cleared(self.image)
        errors, complexities = _measure(pixels, self.image.shape[1], self.cells, self.pairs)
        shares = np.arange(1, HISTOGRAMS) / HISTOGRAMS
        inner = np.quantile(complexities, shares, method="inverted_cdf") + 1
        bounds = np.array([0, *inner, MOST_COMPLEX + 1], np.int64)
        histograms = np.searchsorted(inner, complexities, side="right")
        gains, costs = _tally(pixels[self.cells], errors, histograms)
        return gains.cumsum(axis=1), costs.cumsum(axis=1), bounds


class MHM(Chessboard):
    """For uint8 grey images, (height, width). No pixel moves by more than 1."""

    layer = Histograms


@compiled
def _predict(pixels: Array, width: int, cell: int) -> int:
    around = (
        int64(pixels[cell - width]) + pixels[cell - 1] + pixels[cell + 1] + pixels[cell + width]
    )
    return int(around + 3) // 4


@compiled
def _complexity(pixels: Array, cell: int, pairs: Array) -> int:
    total = 0
    for pair in range(len(pairs)):
        total += abs(int64(pixels[cell + pairs[pair, 0]]) - int64(pixels[cell + pairs[pair, 1]]))
    return min(total, MOST_COMPLEX)


@compiled
def _measure(pixels: Array, width: int, cells: Array, pairs: Array) -> tuple[Array, Array]:
    errors, complexities = np.empty(len(cells), np.int64), np.empty(len(cells), np.int64)
    for at, cell in enumerate(cells):
        errors[at] = int64(pixels[cell]) - _predict(pixels, width, cell)
        complexities[at] = _complexity(pixels, cell, pairs)
    return errors, complexities


@compiled
def _outwards(level: int, error: int) -> tuple[int, int, int]:
    """A cell's bin counted from the middle, its step outwards, and the steps that it has left.

    Where the prediction itself is black or white, as in a burnt-out sky, the bin is -1: unused.
    """
    if level - error in (0, 255):
        return -1, 0, 0
    return (error, 1, 255 - level) if error >= 0 else (-error - 1, -1, level)


@compiled
def _tally(levels: Array, errors: Array, histograms: Array) -> tuple[Array, Array]:
    gains, costs = np.zeros((2, BINS, HISTOGRAMS + 1), np.int64)
    for at in range(len(levels)):
        place, _, left = _outwards(int64(levels[at]), errors[at])
        for b in range(min(place + 1, BINS)):
            # A cell that may end at black or white costs a bit of the location map.
            gains[b, histograms[at] + 1] += int(place == b and left > 0) - int(left <= 1)
            costs[b, histograms[at] + 1] += 1 if place == b else 2
    return gains, costs


@compiled
def _best_cuts(gains: Array, costs: Array, wanted: int) -> tuple[Array, int]:
    """The histograms below `cuts[0]` get b = 0, the next ones up to `cuts[1]` b = 1, and so on.

    Of all choices that hold `wanted` bits, it finds the one with the least error for each bit. It
    also returns the most bits that any choice holds.
    """
    cuts, best = np.zeros(BINS, np.int64), np.zeros(BINS, np.int64)
    least, most = np.inf, 0
    while True:
        gain = cost = start = 0
        for b in range(BINS):
            gain += gains[b, cuts[b]] - gains[b, start]
            cost += costs[b, cuts[b]] - costs[b, start]
            start = cuts[b]
        most = max(most, gain)
        if gain >= max(wanted, 1) and cost < least * gain:
            least, best[:] = cost / gain, cuts
        b = BINS - 1
        while b >= 0 and cuts[b] == HISTOGRAMS:
            b -= 1
        if b < 0:
            return best, most
        cuts[b:] = cuts[b] + 1


@compiled
def _beyond(
    pixels: Array, width: int, cell: int, pairs: Array, limits: Array
) -> tuple[int, int, int]:
    """As `_outwards`, with the bin counted from the cell's own `b`: negative if it is unused."""
    level = int64(pixels[cell])
    place, step, left = _outwards(level, level - _predict(pixels, width, cell))
    b = int(np.searchsorted(limits, _complexity(pixels, cell, pairs), side="right"))
    return (place - b if b < BINS else -1), step, left


@compiled
def _embed(
    pixels: Array, width: int, cells: Array, pairs: Array, limits: Array, message: Array
) -> int:
    """Returns the number of cells used.

    The bits still to send are a stack. A cell that ends at black or white puts one more on it,
    which says whether it was there before. The receiver, going backwards, meets that bit in time.
    """
    stack = np.concatenate((np.zeros(len(cells), np.uint8), message))
    top = len(cells)
    for used, cell in enumerate(cells):
        if top == len(stack):
            return used
        place, step, left = _beyond(pixels, width, cell, pairs, limits)
        if place < 0:
            continue
        moved = int(left > 0)
        if moved and place == 0:
            moved, top = int(stack[top]), top + 1
        pixels[cell] += moved * step
        if left == moved:
            top -= 1
            stack[top] = left == 0
    return len(cells)


@compiled
def _extract(pixels: Array, width: int, cells: Array, pairs: Array, limits: Array) -> Array:
    """Undoes `_embed`. An altered image gives nonsense, or nothing."""
    stack = np.empty(len(cells), np.uint8)
    top = len(stack)
    for cell in cells[::-1]:
        place, step, left = _beyond(pixels, width, cell, pairs, limits)
        if place < 0:
            continue
        if left == 0:
            if top == len(stack):
                break
            top += 1
            if stack[top - 1]:
                continue
        if place <= 1:
            top -= 1
            stack[top] = place
        pixels[cell] -= min(place, 1) * step
    return stack[top:]
