"""Cost functions: for one band, how much a change of ±1 would show at each sample."""

import numpy as np
from scipy import ndimage

from steglight.arrays import Array, Image

KER_BOHME = np.outer([1, -2, 1], [1, -2, 1]) / 4
# Keeps the cost of a flat area finite.
LEAST_TEXTURE = np.finfo(np.float32).eps


def hill(band: Image) -> Array:
    """A high-pass filter and two low-pass ones (Li, Wang, Huang and Li, 2014).

    Texture is cheap, and the wide second filter keeps changes away from smooth areas beside it.
    """
    residual = ndimage.correlate(band.astype(float), KER_BOHME)
    texture = ndimage.uniform_filter(abs(residual), 3)
    costs: Array = ndimage.uniform_filter(1 / np.maximum(texture, LEAST_TEXTURE), 15)
    return costs
