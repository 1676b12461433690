"""Format 2: the end of its header, which is the same on every kind of carrier.

A header is the carrier's own fields, then the envelope's label, the attempt and the `Ending`.
"""

from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.coding.envelope import LABEL, Envelope, Key, Keyring, blaming
from steglight.methods.transport import coder
from steglight.methods.transport.coder import Area, Ending

VERSION = 2
# The attempt only changes the whitening, which gives a payload that just failed another chance.
ATTEMPT_BITS = 3


def start_of_header(fields: Array, label: bytes, attempt: int) -> Array:
    """All that comes before the ending. `fields` are the carrier's."""
    sealing = bits.optional(*((byte, 8) for byte in label))
    return np.concatenate([fields, bits.from_fields(*sealing, (attempt, ATTEMPT_BITS))])


def whitening_of(start: Array, key: Key) -> bytes:
    """The coder needs bits that look random. This seed also puts the header under the check."""
    return key.digest(bits.to_bytes(start))


@dataclass(frozen=True)
class Trailer:
    """A header, as far as it does not depend on the carrier."""

    start: Array
    label: bytes
    ending: Ending
    length: int  # Of the whole header, in bits.

    @classmethod
    def read(cls, reader: bits.Reader, phases: int, size: int) -> Trailer:
        """`reader` began at the header's first bit, and has passed the carrier's fields."""
        label = bits.to_bytes(reader.take(8 * LABEL * reader.field(1)))
        reader.take(ATTEMPT_BITS)
        start = reader.bits[: reader.position]
        ending = Ending.read(reader, phases, size)
        return cls(start, label, ending, reader.position)

    def undo(self, area: Area, keyring: Keyring) -> tuple[bytes, Envelope]:
        """Restore the cover in `area`. Return the data, and the envelope that unwraps it."""
        envelope = keyring.envelope(self.label)
        whitening = whitening_of(self.start, envelope.key)
        with blaming(envelope):
            return coder.undo(area, self.length, self.ending, envelope.key, whitening), envelope
