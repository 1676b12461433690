"""A palette and its indices, in few bytes for someone who has the colours of the pixels.

The description holds the number of entries, and a bit for each that says whether its colour is
given by its rank among the picture's. The ranks follow, then the other colours band by band, all
as differences. Where entries share a colour, it goes on to say which each such pixel uses.
"""

import zlib
from typing import Any, BinaryIO

import numpy as np

from steglight.arrays import Array


def describe(table: Array, indices: Array) -> bytes:
    """`table` is `(entries, bands)` of uint8, with at most four bands."""
    keys, kind = _keys(table), _index_type(len(table))
    present = np.zeros(len(table), bool)
    present[indices] = True
    colours = np.unique(keys[present])
    order, first, sharing = _twins(keys)
    choices = (np.argsort(order) - first).astype(kind)[indices[(sharing > 1)[indices]]]

    def with_ranks(ranked: Array) -> bytes:
        ranks = np.searchsorted(colours, keys[ranked]).astype(kind)
        return b"".join(
            [
                (len(table) - 1).to_bytes(2, "little"),
                np.packbits(np.append(ranked, choices.any())).tobytes(),
                np.diff(ranks, prepend=kind.type(0)).astype(kind).tobytes(),
                np.diff(table[~ranked].T, prepend=np.uint8(0)).tobytes(),
            ]
        )

    # A regular palette, such as a ramp or a cube, deflates better without ranks.
    ways = (with_ranks(np.isin(keys, colours)), with_ranks(np.zeros_like(present)))
    shortest = min(ways, key=lambda way: len(zlib.compress(way)))
    return shortest + (choices.tobytes() if choices.any() else b"")


def recover(description: BinaryIO, pixels: Array) -> tuple[Array, Array]:
    """The table and the indices. `pixels` has the table's bands as its last axis."""

    def take(count: int, kind: np.dtype[Any]) -> Array:
        return np.frombuffer(description.read(int(count) * kind.itemsize), kind, count)

    byte, bands = np.dtype(np.uint8), pixels.shape[-1]
    entries = int.from_bytes(description.read(2), "little") + 1
    kind = _index_type(entries)
    flags = np.unpackbits(take(entries // 8 + 1, byte)).astype(bool)
    ranked, pixel_keys = flags[:entries], _keys(pixels)
    colours = np.unique(pixel_keys)[take(ranked.sum(), kind).cumsum(dtype=kind)]
    table = np.empty((entries, bands), np.uint8)
    table[ranked] = colours[:, None] >> 8 * np.arange(bands)[::-1] & 255
    table[~ranked] = take((~ranked).sum() * bands, byte).reshape(bands, -1).cumsum(1, byte).T
    keys = _keys(table)
    order, _, sharing = _twins(keys)
    places = np.searchsorted(keys[order], pixel_keys)
    if flags[entries]:
        ambiguous = (sharing[order] > 1)[places]
        places[ambiguous] += take(int(ambiguous.sum()), kind)
    return table, order.astype(kind)[places]


def _index_type(entries: int) -> np.dtype[Any]:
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
