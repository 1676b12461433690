"""LSB matching (Sharp, 2001): a sample whose low bit is wrong goes up or down by one, at random."""

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.methods.additive.keyed import LENGTH_BITS, Keyed


class LSBMatching(Keyed):
    """One bit in each sample along the key's path, so half of those samples change."""

    header = LENGTH_BITS

    def changes(self, cover: Image, path: Array, message: Array) -> Array:
        values = cover.ravel()[path[: len(message)]]
        rising = bits.noise(self.key + values.tobytes() + message.tobytes(), len(message)) == 1
        steps = np.where((rising | (values == 0)) & (values < 255), 1, -1)
        changes: Array = steps * (values & 1 != message)
        return changes

    def read(self, values: Array, count: int) -> Array:
        return values[:count] & 1
