"""Run a convolutional function over an image of any size in bounded memory."""

from collections.abc import Callable

import numpy as np

from steglight.arrays import Array


def tiled(function: Callable[..., Array], *images: Array, tile: int, halo: int) -> Array:
    """Apply `function` to overlapping parts of `(height, width, ...)` images and join the results.

    The result equals `function(*images)` if no output pixel depends on one over `halo` away.
    """
    height, width = images[0].shape[:2]
    rows = []
    for top in range(0, height, tile):
        parts = []
        for left in range(0, width, tile):
            above, before = min(top, halo), min(left, halo)
            window = np.s_[top - above : top + tile + halo, left - before : left + tile + halo]
            part = function(*(image[window] for image in images))
            parts.append(part[above : above + tile, before : before + tile])
        rows.append(np.concatenate(parts, axis=1))
    return np.concatenate(rows)
