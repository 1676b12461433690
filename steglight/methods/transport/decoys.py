"""What keeps a sealed stego of an image with evenly spaced levels from being restored by rounding.

The payload moves samples only a little off those levels, which anyone can undo. So a few samples,
known only by the key, first trade their level for a neighbouring one.
"""

import numpy as np

from steglight.arrays import Array
from steglight.coding.envelope import Key
from steglight.methods.samples import Rules, scattered
from steglight.methods.transport.symbols import Lattice

DECOYS = 256
DRAWS = 1 << 16  # Most of an image may be no-data.
# With fewer levels, as in a mask or a drawing, a step to the next one would show.
FEWEST_LEVELS = 32


def suit(planes: Array, rules: Rules) -> bool:
    samples = _changeable(planes, rules, scattered(DRAWS, planes.size))
    return len(np.unique(planes.ravel()[samples])) >= FEWEST_LEVELS


def trade(planes: Array, rules: Rules, lattice: Lattice, key: Key) -> None:
    """In place. Doing it again undoes it."""
    draws = np.frombuffer(key.stream("decoys", 8 * DRAWS), "<u8")
    samples = _changeable(planes, rules, (draws % np.uint64(planes.size)).astype(np.int64))
    numbers = planes.ravel()[samples].astype(np.int64) // lattice.step
    partners = (numbers ^ 1) * lattice.step + lattice.offset
    chosen = np.flatnonzero(rules.allows(partners))[:DECOYS]
    planes.ravel()[samples[chosen]] = partners[chosen]


def _changeable(planes: Array, rules: Rules, samples: Array) -> Array:
    bands = samples // planes[0, 0].size % planes.shape[1]
    free: Array = samples[rules.allows(planes.ravel()[samples]) & ~np.isin(bands, rules.keep)]
    return free
