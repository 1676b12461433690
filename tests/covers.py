"""Covers of every awkward kind, from a seed."""

import numpy as np
from skimage import data

KINDS = ("photo", "flat", "white", "black", "two-level", "noisy", "grainy", "saturated", "ramp")
PHOTO = data.camera()


def make_cover(kind, height, width, seed):
    random = np.random.default_rng(seed)
    top, left = random.integers(256, size=2)
    photo = np.resize(PHOTO[top : top + height, left:], (height, 512 - left))
    photo = np.tile(photo, (1, -(-width // photo.shape[1])))[:, :width]
    shape = height, width
    levels = {
        "photo": photo,
        "flat": np.full(shape, random.integers(256)),
        "white": np.full(shape, 255),
        "black": np.zeros(shape),
        "two-level": random.integers(2, size=shape) * 255,
        "noisy": random.integers(256, size=shape),
        "grainy": random.normal(128, 4, shape),
        "saturated": (photo - 100.0) * 3 + random.normal(0, 0.5, shape),
        "ramp": np.arange(height * width).reshape(shape) / 7 % 256,
    }[kind]
    return levels.clip(0, 255).astype(np.uint8)
