"""How a metric is declared, and the measures of 8-bit images that tasks build theirs from.

A figure that does not exist, such as the PSNR of equal images, is NaN and is left out of means.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from skimage.metrics import structural_similarity

from steglight import quality
from steglight.arrays import Array, Image
from steglight.errors import BadSetting
from steglight.settings import signature

SSIM_WINDOW = 11
SCALE_WEIGHTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Metric:
    """A figure of one round trip.

    `direction` says which end is better. `function` is given the round trip's values that `inputs`
    names, or else those that its own parameters name: `lambda cover, stego: ...`. A metric without
    a function describes a figure that comes from elsewhere, such as a method's `inspect`.
    """

    name: str
    title: str
    digits: int = 4
    direction: Literal["max", "min"] | None = None
    function: Callable[..., Any] | None = None
    inputs: tuple[str, ...] = ()
    test_only: bool = False  # Too slow to measure after every epoch.

    def __post_init__(self) -> None:
        if self.direction not in ("max", "min", None):
            raise BadSetting(f"{self.name}'s direction is max, min or null, not {self.direction}")
        if type(self.digits) is not int or not 0 <= self.digits <= 17:
            raise BadSetting(f"{self.name}'s digits are from 0 to 17, not {self.digits}")

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        if self.inputs or self.function is None:
            return tuple(self.inputs)
        parameters = signature(self.function).parameters.values()
        return tuple(
            each.name
            for each in parameters
            if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
        )

    def measure(self, values: Mapping[str, Any]) -> float:
        assert self.function is not None
        value = float(self.function(*(values[name] for name in self.arguments)))
        return value if math.isfinite(value) else math.nan

    def format(self, value: float) -> str:
        return f"{value:.{self.digits}f}"


def check_name(kind: str, name: str) -> None:
    """Names become columns and logged keys, in which `@` and `/` have meanings."""
    if not re.fullmatch(r"[^\W\d]\w*", str(name)) or name == "image":
        raise BadSetting(f"a {kind}'s name is letters, digits and _, and cannot be {name}")


def means(rows: pd.DataFrame) -> dict[str, float]:
    return {str(name): float(mean) for name, mean in rows.mean(numeric_only=True).dropna().items()}


def psnr(original: Array, changed: Array) -> float:
    """In dB, over all bands."""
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


def ms_ssim(original: Image, changed: Image) -> float:
    """Wang, Simoncelli and Bovik (2003), averaged over the bands. It needs sides of 176 pixels."""
    if min(original.shape[:2]) < SSIM_WINDOW << len(SCALE_WEIGHTS) - 1:
        return math.nan
    pair = np.stack([np.atleast_3d(original), np.atleast_3d(changed)]) / 255
    terms = []
    for _ in SCALE_WEIGHTS:
        luminance, structure = _ssim_maps(*pair)
        terms.append(structure.mean(axis=(0, 1)))
        even = pair[:, : pair.shape[1] // 2 * 2, : pair.shape[2] // 2 * 2]
        pair = np.mean([even[:, top::2, left::2] for top in (0, 1) for left in (0, 1)], axis=0)
    terms[-1] = (luminance * structure).mean(axis=(0, 1))
    return float((np.clip(terms, 0, None).T ** SCALE_WEIGHTS).prod(axis=1).mean())


def _ssim_maps(first: Array, second: Array) -> tuple[Array, Array]:
    """SSIM's luminance term, and its contrast and structure term, wherever the window fits."""
    radius = SSIM_WINDOW // 2
    mean, other_mean, squares, product = (
        gaussian_filter(moment, 1.5, radius=radius, axes=(0, 1))[radius:-radius, radius:-radius]
        for moment in (first, second, first**2 + second**2, first * second)
    )
    joint, apart = mean * other_mean, mean**2 + other_mean**2
    luminance = (2 * joint + 0.01**2) / (apart + 0.01**2)
    return luminance, (2 * (product - joint) + 0.03**2) / (squares - apart + 0.03**2)


def mae(original: Image, changed: Image) -> float:
    """In 8-bit levels."""
    return float(abs(original.astype(np.int16) - changed).mean())


def rmse(original: Image, changed: Image) -> float:
    """In 8-bit levels."""
    return math.sqrt(quality.squared_error(original, changed) / original.size)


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


def distortions(
    original: str, changed: str, prefix: str, title: str
) -> tuple[Metric, Metric, Metric, Metric, Metric]:
    """PSNR, SSIM, MS-SSIM, MAE and RMSE between the two values with those names."""
    pair = original, changed
    return (
        Metric(f"{prefix}psnr", f"{title} PSNR (dB)", 2, "max", psnr, pair),
        Metric(f"{prefix}ssim", f"{title} SSIM", 4, "max", ssim, pair),
        Metric(f"{prefix}ms_ssim", f"{title} MS-SSIM", 4, "max", ms_ssim, pair, test_only=True),
        Metric(f"{prefix}mae", f"{title} MAE", 3, "min", mae, pair),
        Metric(f"{prefix}rmse", f"{title} RMSE", 3, "min", rmse, pair),
    )


STEGO_METRICS = distortions("cover", "stego", "", "Stego")
