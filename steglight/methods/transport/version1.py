"""The reader of format 1, which release 0.1.0 wrote. Nothing here may ever change.

It shares the coder and the symbols with later formats, and tests/test_golden.py pins those.
"""

from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.coding.envelope import Envelope1, Key, Keyring
from steglight.errors import CheckFailed
from steglight.methods.samples import Rules, scattered
from steglight.methods.transport import coder
from steglight.methods.transport.coder import Area, Ending
from steglight.methods.transport.symbols import Lattice, Layout, count_tiles

PHASES = 9


@dataclass(frozen=True)
class Header:
    model: int
    sealed: bool
    layout: Layout
    ending: Ending
    whitening: bytes
    length: int

    @classmethod
    def read(cls, reader: bits.Reader, planes: Array, depth: int) -> Header:
        """`reader` has passed the magic and the version."""
        model, sealed, _nonce = map(reader.field, (12, 1, 3))
        all_tiles = count_tiles(planes)
        tiles = reader.field(all_tiles.bit_length())
        rules = Rules.read(reader, planes.shape[1], depth)
        levels = reader.optional(depth, depth)
        lattice = Lattice(*levels) if levels else None
        grain = () if lattice else tuple(reader.field(4) for _ in range(6))
        if tiles > all_tiles or (lattice and lattice.step < 2):
            raise CheckFailed(coder.DAMAGED_HEADER)
        layout = Layout(rules, lattice, grain, np.sort(scattered(tiles, all_tiles)))
        whitening = bits.to_bytes(reader.bits[: reader.position])
        ending = Ending.read(reader, PHASES, planes.size // 2)
        return cls(model, bool(sealed), layout, ending, whitening, reader.position)

    def undo(self, area: Area, keyring: Keyring) -> tuple[bytes, Envelope1]:
        data = coder.undo(area, self.length, self.ending, Key(), self.whitening)
        return data, Envelope1(keyring, self.sealed)
