"""Levels that a band leaves unused, as one does whose contrast was stretched.

A sample just under such a gap can step into it, and the receiver knows that it did. That costs far
less error than any prediction, and needs no network.
"""

from typing import NamedTuple

import numpy as np

from steglight.arrays import Array
from steglight.coding import bits
from steglight.methods.samples import Rules, scattered

COUNT_BITS = 4
PROBES = 1 << 16  # For each band, in whole rows from all over the image.
# The level under a gap is at least so many times as common. Samples in a gap are coded too, dearly.
CONTRAST = 64


class Gap(NamedTuple):
    band: int
    level: int


def find(planes: Array, rules: Rules) -> dict[Gap, float]:
    """The best few, best first, each with the share of all samples that lie just under it."""
    frames, bands, height, width = planes.shape
    frame, row = np.divmod(scattered(-(-PROBES // width), frames * height), height)
    found = {}
    for band in set(range(bands)) - set(rules.keep):
        probes = planes[frame, band, row].ravel()
        counts = np.append(np.bincount(probes), 0)
        levels = 1 + np.flatnonzero(counts[:-1] >= CONTRAST * (counts[1:] + 1))
        # No level may both be a gap and lie under one.
        levels = levels[~np.isin(levels - 1, levels)]
        for level in levels[rules.allows(levels) & rules.allows(levels - 1)]:
            found[Gap(band, int(level))] = counts[level - 1] / len(probes) / bands
    return dict(
        sorted(found.items(), key=lambda item: (-item[1], item[0]))[: (1 << COUNT_BITS) - 1]
    )


def sides(gaps: tuple[Gap, ...], planes: Array, samples: Array) -> tuple[Array, Array]:
    """Those of `samples` that are in a gap or just under one, and for each 1 if it is in it."""
    bands = samples // planes[0, 0].size % planes.shape[1]
    # One number for a band and a level, with room between the bands.
    places = bands << 17 | planes.ravel()[samples]
    wanted = [band << 17 | level for band, level in gaps]
    inside = np.isin(places, wanted)
    near = inside | np.isin(places + 1, wanted)
    return samples[near], inside[near].astype(np.uint16)


def to_fields(gaps: tuple[Gap, ...], bands: int, depth: int) -> list[tuple[int, int]]:
    each = [zip(gap, _widths(bands, depth), strict=True) for gap in gaps]
    count = bits.optional(*[(len(gaps), COUNT_BITS)] * bool(gaps))
    return [*count, *(field for fields in each for field in fields)]


def read(reader: bits.Reader, bands: int, depth: int) -> tuple[Gap, ...]:
    count = sum(reader.optional(COUNT_BITS))
    return tuple(Gap(*map(reader.field, _widths(bands, depth))) for _ in range(count))


def _widths(bands: int, depth: int) -> tuple[int, int]:
    return (bands - 1).bit_length(), depth
