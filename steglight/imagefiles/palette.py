"""A palette and its indices, in few bytes for someone who has the colours of the pixels.

The description holds the number of entries, a bit for each that says whether its colour is in the
picture, the rank of each such colour, and the other colours in full. Where entries share a colour,
it goes on to say which of them each such pixel uses.
"""

from typing import BinaryIO

import numpy as np

from steglight.arrays import Array


def describe(table: Array, indices: Array) -> bytes:
    """`table` is `(entries, bands)` of uint8, with at most four bands."""
    keys, kind = _keys(table), _index_type(len(table))
    present = np.zeros(len(table), bool)
    present[indices] = True
    colours = np.unique(keys[present])
    shown = np.isin(keys, colours)
    order, first, sharing = _twins(keys)
    choices = (np.argsort(order) - first).astype(kind)[indices[(sharing > 1)[indices]]]
    return b"".join(
        [
            (len(table) - 1).to_bytes(2, "little"),
            np.packbits(np.append(shown, choices.any())).tobytes(),
            np.searchsorted(colours, keys[shown]).astype(kind).tobytes(),
            table[~shown].tobytes(),
            choices.tobytes() if choices.any() else b"",
        ]
    )


def recover(description: BinaryIO, pixels: Array) -> tuple[Array, Array]:
    """The table and the indices. `pixels` has the table's bands as its last axis."""

    def take(count: int, kind: np.dtype[np.generic]) -> Array:
        return np.frombuffer(description.read(int(count) * kind.itemsize), kind, count)

    byte, bands = np.dtype(np.uint8), pixels.shape[-1]
    entries = int.from_bytes(description.read(2), "little") + 1
    kind = _index_type(entries)
    flags = np.unpackbits(take(entries // 8 + 1, byte)).astype(bool)
    shown, pixel_keys = flags[:entries], _keys(pixels)
    colours = np.unique(pixel_keys)[take(shown.sum(), kind)]
    table = np.empty((entries, bands), np.uint8)
    table[shown] = colours[:, None] >> 8 * np.arange(bands)[::-1] & 255
    table[~shown] = take((~shown).sum() * bands, byte).reshape(-1, bands)
    keys = _keys(table)
    order, _, sharing = _twins(keys)
    places = np.searchsorted(keys[order], pixel_keys)
    if flags[entries]:
        ambiguous = (sharing[order] > 1)[places]
        places[ambiguous] += take(ambiguous.sum(), kind)
    return table, order.astype(kind)[places]


def _index_type(entries: int) -> np.dtype[np.generic]:
    return np.dtype("u1" if entries <= 256 else "<u2")


def _keys(colours: Array) -> Array:
    keys = np.zeros(colours.shape[:-1], np.uint32)
    for band in range(colours.shape[-1]):
        keys <<= 8
        keys |= colours[..., band]
    return keys


def _twins(keys: Array) -> tuple[Array, Array, Array]:
    """The entries by colour; and for each, where its colour starts there and how many share it."""
    order = np.argsort(keys, kind="stable")
    first = np.searchsorted(keys[order], keys)
    return order, first, np.searchsorted(keys[order], keys, "right") - first
