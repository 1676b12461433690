"""The RS method's discrimination functions: a natural block scores low, a disturbed one high.

Scores are integers, so that a tie is a tie on every machine.
"""

from abc import ABC, abstractmethod

import numpy as np

from steglight.arrays import Array, Image


def split_blocks(image: Image, block: int) -> Array:
    """`(block², rows, columns)`, each block in reading order. Leftover edges are dropped."""
    rows, columns = image.shape[0] // block, image.shape[1] // block
    grid = image[: rows * block, : columns * block].reshape(rows, block, columns, block)
    return grid.transpose(1, 3, 0, 2).reshape(block * block, rows, columns)


class Discrimination(ABC):
    def reference(self, image: Image, plane: int) -> Image | None:
        """An estimate of the image that does not depend on `plane`, for functions that use one."""
        return None

    @abstractmethod
    def score(self, blocks: Array, reference: Array | None) -> Array:
        """One score for each block of `split_blocks`."""


class FiniteDifference(Discrimination):
    """The original function: the sum of steps between a block's pixels in reading order."""

    def score(self, blocks: Array, reference: Array | None) -> Array:
        steps: Array = abs(np.diff(blocks.astype(np.int16), axis=0)).sum(axis=0, dtype=np.int64)
        return steps


class LocalVariance(Discrimination):
    """LocVar: a block's variance, times the square of its pixel count."""

    def score(self, blocks: Array, reference: Array | None) -> Array:
        squares = np.square(blocks, dtype=np.uint16).sum(axis=0, dtype=np.int64)
        spread: Array = len(blocks) * squares - blocks.sum(axis=0, dtype=np.int64) ** 2
        return spread
