"""An rANS stack that turns cover symbols into stego symbols, and back.

Pushing a symbol under one table and popping one under another share a slot, so the new symbol
lies at the old one's quantile. The stack shrinks by log p(x) − log q(y) bits on the way.
Every format shares this arithmetic, so its results must never change.
"""

from dataclasses import dataclass

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.errors import CheckFailed
from steglight.jit import compiled, inlined, int64
from steglight.methods.transport.spreading import HIGHEST_PRICE, Tables, price_with

TABLE_BITS = 16
STATE_BITS = 24
# A symbol is a row of int16. VALUE is a column of the table in row TABLE, and may become any from
# FIRST to LAST but HOLE. SURCHARGE, 0 or more, is added to the phase's price for this symbol.
COLUMNS = 6
VALUE, TABLE, SURCHARGE, FIRST, LAST, HOLE = range(COLUMNS)
NO_HOLE = -9


@dataclass(frozen=True)
class Stack:
    """The coder's state, without its leading one, above single bits whose last is the top."""

    state: int
    bits: Array

    @classmethod
    def holding(cls, message: Array) -> Stack:
        """A one marks the bottom: the last step may read past it, and gets zeros."""
        state = bits.Reader(message[-STATE_BITS:]).field(STATE_BITS)
        return cls(state, np.concatenate([np.ones(1, np.uint8), message[:-STATE_BITS]]))

    def message(self) -> Array:
        below = self.bits[self.bits.argmax() + 1 :] if len(self.bits) else self.bits
        return np.concatenate([below, bits.from_fields((self.state, STATE_BITS))])

    def push(self, value: int, width: int) -> Stack:
        return Stack(self.state, np.concatenate([self.bits, bits.from_fields((value, width))]))

    def pop(self, width: int) -> tuple[int, Stack]:
        return bits.Reader(self.bits[-width:]).field(width), Stack(self.state, self.bits[:-width])

    def embed(
        self, symbols: Array, turns: Array, tables: Tables, price: int
    ) -> tuple[Array, Stack]:
        """New values for the first symbols: all of them, unless the stack runs out.

        A new value's bin may overlap several old ones, and the slot's place within it tells which
        it came from. `turns` are secret uint32, one for each symbol, or empty. Each rotates that
        place round its bin, so that only a holder of them can find the old values.
        """
        return self._transfer(symbols, turns, tables, price, True)

    def extract(
        self, symbols: Array, turns: Array, tables: Tables, price: int
    ) -> tuple[Array, Stack]:
        values, stack = self._transfer(
            symbols[::-1].copy(), turns[::-1].copy(), tables, price, False
        )
        # The sender stopped at the first empty stack, so the receiver never meets another.
        if not len(stack.bits):
            raise CheckFailed("the image was altered: its payload does not decode")
        return values[::-1], stack

    def _transfer(
        self, symbols: Array, turns: Array, tables: Tables, price: int, embedding: bool
    ) -> tuple[Array, Stack]:
        tables.prepare(price, symbols[:, TABLE].copy(), symbols[:, SURCHARGE].copy())
        # No step adds more than TABLE_BITS, and pages that are never reached take no memory.
        room = np.empty(len(self.bits) + TABLE_BITS * (len(symbols) + 1), np.uint8)
        room[: len(self.bits)] = self.bits
        values, state, top = _transfer(
            symbols, turns, tables.spread, price, embedding, self.state, room, len(self.bits)
        )
        return values, Stack(state, room[:top].copy())


@inlined
def _edge(table: Array, symbol: Array, value: int) -> int:
    """Where `value` starts. Forbidden values give their share to the nearest allowed one."""
    if value <= symbol[FIRST]:
        return 0
    if value > symbol[LAST]:
        return 1 << TABLE_BITS
    return int(table[value - 1] if value == symbol[HOLE] + 1 else table[value])


@compiled
def _transfer(
    symbols: Array,
    turns: Array,
    tables: Array,
    price: int,
    embedding: bool,
    state: int,
    stack: Array,
    top: int,
) -> tuple[Array, int, int]:
    values = np.empty(len(symbols), np.int16)
    state += 1 << STATE_BITS
    done = 0
    while done < len(symbols):
        symbol = symbols[done]
        value = int(symbol[VALUE])
        stego_price = price_with(price, symbol[SURCHARGE])
        old = tables[HIGHEST_PRICE if embedding else stego_price, symbol[TABLE]]
        new = tables[stego_price if embedding else HIGHEST_PRICE, symbol[TABLE]]
        start, end = _edge(old, symbol, value), _edge(old, symbol, value + 1)
        if start != _edge(new, symbol, value) or end != _edge(new, symbol, value + 1):
            while state >= (end - start) << (STATE_BITS + 1 - TABLE_BITS):
                stack[top] = state & 1
                top += 1
                state >>= 1
            laps = state // (end - start)
            place = state - laps * (end - start)
            if len(turns) and not embedding:
                place = (place - int64(turns[done])) % (end - start)
            slot = start + place
            while slot < _edge(new, symbol, value):
                value -= 1
            while slot >= _edge(new, symbol, value + 1):
                value += 1
            start, end = _edge(new, symbol, value), _edge(new, symbol, value + 1)
            place = slot - start
            if len(turns) and embedding:
                place = (place + int64(turns[done])) % (end - start)
            state = laps * (end - start) + place
            while state < 1 << STATE_BITS:
                top -= 1
                state = 2 * state + (stack[top] if top >= 0 else 0)
        values[done] = value
        done += 1
        if top <= 0:
            break
    return values[:done], state - (1 << STATE_BITS), max(top, 0)
