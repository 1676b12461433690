"""Figures for one 8-bit image at a time, and their collection across ranks.

A figure that does not exist, such as the PSNR of equal images, is NaN and is left out of means.
"""

import json
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from skimage.metrics import structural_similarity
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from steglight import quality
from steglight.arrays import Array, Image

SSIM_WINDOW = 11
LUMA = np.array([0.299, 0.587, 0.114])


def psnr(original: Array, changed: Array) -> float:
    value = quality.psnr(original, changed, 255)
    return value if math.isfinite(value) else math.nan


def luma_psnr(original: Image, changed: Image) -> float:
    """On BT.601 luma at full range."""
    return math.nan if np.array_equal(original, changed) else psnr(original @ LUMA, changed @ LUMA)


def ssim(original: Image, changed: Image) -> float:
    """With the Gaussian window of Wang et al. (2004), averaged over the bands."""
    if min(original.shape[:2]) < SSIM_WINDOW:
        return math.nan
    return float(
        structural_similarity(
            original,
            changed,
            data_range=255,
            channel_axis=2 if original.ndim == 3 else None,
            gaussian_weights=True,
            use_sample_covariance=False,
        )
    )


def changing_rate(cover: Image, stego: Image) -> float:
    """TDHN's eq. 9, in per cent."""
    levels = cover.astype(np.float64)
    return 100 * float(np.mean(abs(stego - levels) / (levels + 1)))


def extracting_rate(secret: Image, extracted: Image) -> float:
    """TDHN's eq. 10, in per cent."""
    return 100 - changing_rate(secret, extracted)


def leakage(cover: Image, stego: Image, secret: Image) -> float:
    """The largest absolute correlation between a band of stego − cover and one of the secret."""

    def unit_bands(image: Array) -> Array:
        bands = np.moveaxis(image, 2, 0).reshape(image.shape[2], -1).astype(np.float64)
        bands -= bands.mean(axis=1, keepdims=True)
        # A flat band correlates with nothing.
        unit: Array = bands / np.linalg.norm(bands, axis=1, keepdims=True).clip(min=1e-9)
        return unit

    residual = unit_bands(stego.astype(np.int16) - cover)
    return float(abs(np.einsum("ap,bp->ab", residual, unit_bands(secret))).max())


class PerImage(Metric):
    """A row for each image. Means over padded batches, or of pooled errors, would be wrong."""

    # Rows travel as lines of JSON, since a method may add columns that only some images have.
    lines: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("lines", default=[], dist_reduce_fx="cat")

    def update(self, index: int, name: str, row: Mapping[str, float]) -> None:
        line = json.dumps([index, {"image": name} | {key: float(row[key]) for key in row}]) + "\n"
        self.lines.append(
            torch.frombuffer(bytearray(line.encode()), dtype=torch.uint8).to(self.device)
        )

    def compute(self) -> pd.DataFrame:
        """One row for each image, in order, however many ranks have seen it."""
        rows = dict(map(json.loads, dim_zero_cat(self.lines).cpu().numpy().tobytes().splitlines()))
        return pd.DataFrame([rows[index] for index in sorted(rows)])


def means(table: pd.DataFrame) -> dict[str, float]:
    return {
        str(name): float(value) for name, value in table.mean(numeric_only=True).dropna().items()
    }
