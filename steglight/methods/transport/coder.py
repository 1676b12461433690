"""The phases of a transport, forwards and back, on any kind of symbols.

Every format shares this, so what it computes must never change: see docs/formats.md.

The receiver undoes the phases backwards. The header's `Ending` gives it the last phase's price,
and under each phase's bits on the stack lies a link: the price of the phase before.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.coding.envelope import Key
from steglight.errors import CheckFailed
from steglight.methods.transport.ans import STATE_BITS, Stack
from steglight.methods.transport.spreading import HIGHEST_PRICE, Tables

DISTURBANCE_BITS = 3
PRICE_BITS = 8
# A link is a small difference of prices, or else the code FAR above a whole price.
NEAR_BITS = 3
FAR = (1 << NEAR_BITS) - 1
LONGEST_LINK = NEAR_BITS + PRICE_BITS
DAMAGED_HEADER = "the image was altered: its header is damaged"


class Phase(NamedTuple):
    """Samples that can change together, since none is in another's context."""

    samples: Array  # (count,), in whatever terms the area's `write` needs.
    symbols: Array  # (count, ans.COLUMNS) of int16


class Area(Protocol):
    """A working copy of a carrier, and the part of it that holds a message.

    A carrier is an image's samples, say, or a JPEG's coefficients. The methods change the copy.
    """

    @property
    def tables(self) -> Tables: ...

    @property
    def phases(self) -> int: ...

    @property
    def size(self) -> int:
        """No phase has more symbols than this."""

    def read(self, number: int, disturbance: int) -> Phase:
        """Phase `number`, predicted from the other phases' samples as they now are.

        `disturbance`, from 0 to 7, is how much the earlier phases were changed; 0 in the first.
        """

    def write(self, phase: Phase, values: Array) -> None:
        """Give the phase's first symbols these values."""

    def clear_header(self, length: int) -> Array:
        """Set aside the low bits of `length` samples. Return those bits, and make them zero."""

    def write_header(self, low_bits: Array) -> None: ...


@dataclass(frozen=True)
class Ending:
    """Where the sender stopped, which is where the receiver starts."""

    disturbance: int = 0
    price: int = HIGHEST_PRICE
    phase: int = 0
    count: int = 0  # The symbols coded in that phase.
    state: int = 0

    def to_bits(self, phases: int, size: int) -> Array:
        values = self.disturbance, HIGHEST_PRICE - self.price, self.phase, self.count, self.state
        fields = bits.from_fields(*zip(values, _widths(phases, size), strict=True))
        # A parity bit: a neighbouring price can decode alike, so nothing else would notice it.
        return np.append(fields, np.uint8(fields.sum() % 2))

    @classmethod
    def read(cls, reader: bits.Reader, phases: int, size: int) -> Ending:
        disturbance, discount, phase, count, state = map(reader.field, _widths(phases, size))
        ending = cls(disturbance, HIGHEST_PRICE - discount, phase, count, state)
        if phase >= phases or reader.field(1) != ending.to_bits(phases, size)[-1]:
            raise CheckFailed(DAMAGED_HEADER)
        return ending


def _widths(phases: int, size: int) -> tuple[int, ...]:
    return DISTURBANCE_BITS, PRICE_BITS, (phases - 1).bit_length(), size.bit_length(), STATE_BITS


def turns_of(key: Key, number: int, count: int) -> Array:
    """Secret numbers for a phase's symbols, as `Stack.embed` takes them. None if public."""
    stream = key.stream(f"phase {number}", 4 * count) if key.secret else b""
    return np.frombuffer(stream, "<u4").astype(np.uint32)


def push_link(stack: Stack, previous: int, price: int) -> Stack:
    if abs(previous - price) <= FAR // 2:
        return stack.push(previous - price + FAR // 2, NEAR_BITS)
    return stack.push(HIGHEST_PRICE - previous, PRICE_BITS).push(FAR, NEAR_BITS)


def pop_link(stack: Stack, price: int) -> tuple[int, Stack]:
    near, stack = stack.pop(NEAR_BITS)
    if near != FAR:
        return price + near - FAR // 2, stack
    far, stack = stack.pop(PRICE_BITS)
    return HIGHEST_PRICE - far, stack


def undo(area: Area, header_length: int, ending: Ending, key: Key, whitening: bytes) -> bytes:
    """Restore the cover in `area`, and return the data that it carried."""
    area.clear_header(header_length)
    stack, price = Stack(ending.state, np.empty(0, np.uint8)), ending.price
    for number in reversed(range(ending.phase + 1)):
        phase = area.read(number, ending.disturbance if number else 0)
        count = ending.count if number == ending.phase else len(phase.symbols)
        if count > len(phase.symbols):
            raise CheckFailed("the image was altered: its header claims more than it holds")
        turns = turns_of(key, number, count)
        values, stack = stack.extract(phase.symbols[:count], turns, area.tables, price)
        area.write(phase, values)
        if number:
            price, stack = pop_link(stack, price)
    message = bits.Reader(bits.whitened(stack.message(), whitening))
    area.write_header(message.take(header_length))
    data = message.bits[message.position :]
    if len(data) % 8:
        raise CheckFailed("the image was altered: its payload does not decode")
    return bits.to_bytes(data)
