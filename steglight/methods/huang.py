"""Histogram shifting in a JPEG's coefficients (Huang, Qu, Kim and Huang 2016).

An AC coefficient of ±1 carries a bit by staying or becoming ±2, and larger ones move outwards to
make room. Zeros stay, so both sides can sort the blocks by them: those with the most go first.
"""

from dataclasses import replace

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.errors import NoRoom, PayloadTooLarge
from steglight.methods.dct import LARGEST, Components

WHITENING = b"huang"


class Huang:
    """In the first component alone. The payload's length goes before it, and nothing checks it."""

    def capacity(self, cover: Components) -> int:
        values, places = _sorted(cover)
        # The largest value cannot move outwards, so the payload must end before it.
        sizes = np.append(abs(values[places]), LARGEST)
        ones = np.count_nonzero(sizes[: np.argmax(sizes >= LARGEST)] == 1)
        return max(int(ones) - _length_bits(values), 0) // 8

    def embed(self, cover: Components, payload: bytes) -> Components:
        if not (room := self.capacity(cover)):
            raise NoRoom("the image has no room: it has too few coefficients of ±1")
        if len(payload) > room:
            raise PayloadTooLarge(len(payload), room)
        values, places = _sorted(cover)
        length = bits.from_fields((len(payload), _length_bits(values)))
        message = np.r_[length, bits.whitened(bits.from_bytes(payload), WHITENING)]
        carriers = np.flatnonzero(abs(values[places]) == 1)[: len(message)]
        moves = np.ones(carriers[-1] + 1, np.int16)
        moves[carriers] = message
        return _moved(cover, values, places, moves)

    def extract(self, stego: Components) -> tuple[bytes, Components]:
        values, places = _sorted(stego)
        sizes = abs(values[places])
        carriers = np.flatnonzero(sizes <= 2)
        message = bits.Reader((sizes[carriers] - 1).astype(np.uint8))
        payload = message.take(8 * message.field(_length_bits(values)))
        moves = -(sizes[: carriers[message.position - 1] + 1] > 1).astype(np.int16)
        cover = _moved(stego, values, places, moves)
        return bits.to_bytes(bits.whitened(payload, WHITENING)), cover


def _sorted(components: Components) -> tuple[Array, Array]:
    """A flat copy of the coefficients, and in order the places of the AC ones that are not 0."""
    blocks = components[0].coefficients.reshape(-1, 64).copy()
    order = np.argsort(np.count_nonzero(blocks[:, 1:], axis=1), kind="stable")
    ranks, frequencies = np.nonzero(blocks[order, 1:])
    return blocks.ravel(), 64 * order[ranks] + frequencies + 1


def _length_bits(values: Array) -> int:
    return (len(values) // 8).bit_length()


def _moved(components: Components, values: Array, places: Array, moves: Array) -> Components:
    """With the first of `places` moved outwards by `moves`."""
    first, *others = components
    values[places[: len(moves)]] += np.sign(values[places[: len(moves)]]) * moves
    return [replace(first, coefficients=values.reshape(first.coefficients.shape)), *others]
