"""The sender of format 2, on any kind of carrier.

What it chooses is no part of the format, and may always improve: the receiver reads the choices.
"""

from collections.abc import Iterator
from functools import partial
from math import isqrt
from typing import NamedTuple, Protocol

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.coding.envelope import LABEL, Envelope
from steglight.errors import NoRoom, PayloadTooLarge
from steglight.methods.samples import scattered
from steglight.methods.transport import coder, prices, version2
from steglight.methods.transport.ans import Stack
from steglight.methods.transport.coder import Area, Ending
from steglight.methods.transport.prices import Policy
from steglight.methods.transport.spreading import Tables

# Early phases make the later ones noisier, so a payload that nearly fills the cover may need
# them to take this many times their share.
EAGERNESS = (1.15, 1.5)
MOST_BITS_PER_SYMBOL = 6
PRICED_SYMBOLS = 4096  # Enough to tell at which price a phase takes the most bits.
NO_TURNS = np.empty(0, np.uint32)


class NewArea(Area, Protocol):
    @property
    def fields(self) -> Array:
        """The carrier's own bits at the start of the header: its magic, version, model, layout."""


class Cover[Chosen: NewArea](Protocol):
    """What a kind of carrier offers the sender. Each area is a fresh copy of the cover."""

    @property
    def lowest_price(self) -> int: ...

    def disturbance_of(self, price: int) -> int:
        """From 0 to 7: how much the samples change if the first phase has this price."""

    def attempts(self, length: int) -> Iterator[tuple[Chosen, Policy]]:
        """Ways to embed `length` bits, the cheapest first. The first that holds them is kept."""

    def whole(self) -> Chosen:
        """The area with the most room."""


class Room(NamedTuple):
    size: int  # The capacity in bytes: what a random payload reached, less a safety margin.
    margin: int  # About that margin, in bytes.
    schedule: list[int]  # The price that each phase had.


class Filled(NamedTuple):
    bits: int
    symbols: int
    schedule: list[int]


def send[Chosen: NewArea](cover: Cover[Chosen], data: bytes, envelope: Envelope) -> Chosen:
    """An area that holds `data`. If it is within what `room_of` promises, there is one."""
    holds = partial(fits, cover, data, envelope)
    length = 8 * (len(data) + len(envelope.label))
    for area, policy in cover.attempts(length):
        if holds(area, policy):
            return area
    room = room_of(cover, envelope.sealed)
    if len(data) <= room.size + 2 * room.margin:
        for eagerness in EAGERNESS:
            area = cover.whole()
            if holds(area, prices.equal_shares(area.phases, cover.lowest_price, eagerness)):
                return area
        for attempt in range(1 << version2.ATTEMPT_BITS):
            area = cover.whole()
            if holds(area, lambda number, *_: room.schedule[number], attempt):
                return area
    if room.size <= 0:
        raise NoRoom("the image has no room: it is too small or too noisy")
    raise PayloadTooLarge(len(data), room.size)


def room_of(cover: Cover[NewArea], sealed: bool) -> Room:
    area = cover.whole()
    header = _header_length(area, version2.start_of_header(area.fields, bytes(LABEL * sealed), 0))
    area.clear_header(header)
    total, symbols, schedule = fill(cover, area)
    # Other bits give another yield. On flat and saturated covers, where it varies most, its
    # deviation is about its square root, and choosing the best prices has flattered it too.
    margin = isqrt(symbols) + 6 * isqrt(max(total, 0)) + total // 100
    spent = header + (area.phases - 1) * coder.LONGEST_LINK
    return Room((total - margin - spent) // 8, margin // 8 + 16, schedule)


def fill(cover: Cover[NewArea], area: Area) -> Filled:
    """Embed random bits in `area`, as many as each phase takes."""
    schedule: list[int] = []
    total = symbols = 0
    for number in range(area.phases):
        phase = area.read(number, cover.disturbance_of(schedule[0]) if schedule else 0)
        some = Trials.of_noise(area.tables, thinned(phase.symbols, PRICED_SYMBOLS), number)
        schedule.append(prices.most_bits(some.taken, cover.lowest_price))
        trials = Trials.of_noise(area.tables, phase.symbols, number)
        values, left = trials.run(schedule[-1])
        area.write(phase, values)
        total += len(trials.stack.bits) - len(left.bits)
        symbols += len(phase.symbols)
    return Filled(total, symbols, schedule)


def thinned(symbols: Array, most: int) -> Array:
    """At most so many, from all over."""
    return symbols if len(symbols) <= most else symbols[scattered(most, len(symbols))]


def _header_length(area: Area, start: Array) -> int:
    return len(start) + len(Ending().to_bits(area.phases, area.size))


def fits(
    cover: Cover[NewArea],
    data: bytes,
    envelope: Envelope,
    area: NewArea,
    policy: Policy,
    attempt: int = 0,
) -> bool:
    """Embed in `area`, and say whether the stack was emptied."""
    if 8 * len(data) > MOST_BITS_PER_SYMBOL * area.phases * area.size:
        return False
    start = version2.start_of_header(area.fields, envelope.label, attempt)
    displaced = area.clear_header(_header_length(area, start))
    message = np.concatenate([displaced, bits.from_bytes(data)])
    stack = Stack.holding(bits.whitened(message, version2.whitening_of(start, envelope.key)))
    disturbance, price = 0, prices.FIRST_GUESS
    for number in range(area.phases):
        if number == 1:
            disturbance = cover.disturbance_of(price)
        phase = area.read(number, disturbance)
        turns = coder.turns_of(envelope.key, number, len(phase.symbols))
        trials = Trials(area.tables, phase.symbols, turns, stack, price if number else None)
        price = policy(number, trials.taken, price, len(stack.bits))
        values, stack = trials.run(price)
        area.write(phase, values)
        if not len(stack.bits):
            ending = Ending(disturbance, price, number, len(values), stack.state)
            area.write_header(np.concatenate([start, ending.to_bits(area.phases, area.size)]))
            return True
    return False


class Trials(NamedTuple):
    """One phase at any price. Coding costs little beside predicting, so prices are really tried."""

    tables: Tables
    symbols: Array
    turns: Array
    stack: Stack
    previous_price: int | None

    @classmethod
    def of_noise(cls, tables: Tables, symbols: Array, seed: int) -> Trials:
        """With more random bits than the symbols can take."""
        noise = bits.noise(bytes([seed]), MOST_BITS_PER_SYMBOL * len(symbols) + 256)
        return cls(tables, symbols, NO_TURNS, Stack.holding(noise), None)

    def run(self, price: int) -> tuple[Array, Stack]:
        stack = self.stack
        if self.previous_price is not None:
            stack = coder.push_link(stack, self.previous_price, price)
        return stack.embed(self.symbols, self.turns, self.tables, price)

    def taken(self, price: int) -> int:
        return len(self.stack.bits) - len(self.run(price)[1].bits)
