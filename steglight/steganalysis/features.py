"""Features of one image, for a linear detector."""

from itertools import pairwise

import numpy as np

from steglight.arrays import Array, Image

# Differences are cut to ±THRESHOLD.
THRESHOLD = 3
LEVELS = 2 * THRESHOLD + 1
STRAIGHT, DIAGONAL = ((0, 1), (1, 0)), ((1, 1), (1, -1))


def spam(image: Image) -> Array:
    """Second-order SPAM (Pevný, Bas and Fridrich, 2010): 686 figures for a grey image.

    A colour image has twice as many: the mean over its bands, and that over their differences, in
    which most of the picture cancels.
    """
    bands = np.moveaxis(np.atleast_3d(image), 2, 0).astype(np.int16)
    kinds = [bands] if len(bands) == 1 else [bands, bands - np.roll(bands, 1, axis=0)]
    parts = [
        np.mean([_transitions(plane, *step) for plane in planes for step in steps], axis=0)
        for planes in kinds
        for steps in (STRAIGHT, DIAGONAL)
    ]
    return np.ravel(parts)


def _transitions(plane: Array, down: int, across: int) -> Array:
    """The probability of a difference given the two before it, along a direction and back."""
    if across < 0:
        plane, across = plane[:, ::-1], 1
    height, width = (max(0, side) for side in np.subtract(plane.shape, (3 * down, 3 * across)))
    run = [plane[n * down :, n * across :][:height, :width] for n in range(4)]
    cells = np.zeros((height, width), np.int16)
    for first, second in pairwise(run):
        cells = cells * LEVELS + (first - second).clip(-THRESHOLD, THRESHOLD) + THRESHOLD
    forth = np.bincount(cells.ravel(), minlength=LEVELS**3).reshape((LEVELS,) * 3)
    # Going back, the same differences come in the opposite order and with the opposite sign.
    both = np.stack([forth, np.flip(forth).T])
    probabilities: Array = (both / np.maximum(both.sum(axis=3, keepdims=True), 1)).mean(axis=0)
    return probabilities
