"""One evaluator for each contract.

Sender and receiver are separate objects, and only a copy of the integer stego passes between them.
"""

import math
import zlib
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from steglight.arrays import Image
from steglight.errors import BadSetting, NoRoom, SteglightError
from steglight.evaluation import metrics
from steglight.methods import Findings, Hiding, Reversible


@dataclass
class Case:
    """What one round trip starts from. A hiding method's case has a secret."""

    index: int
    name: str
    cover: Image
    secret: Image | None = None


class RoundTrip(Protocol):
    def __call__(self, sender: Any, receiver: Any, case: Case) -> Findings: ...


class ReversibleTrip:
    """`payload` is bits (10000), bits for each pixel (0.5 or 0.5bpp), or None for the capacity."""

    def __init__(self, payload: float | str | None, seed: int) -> None:
        self.seed = seed
        self.amount = None
        if payload is None:
            return
        try:
            self.amount = float(str(payload).removesuffix("bpp"))
        except ValueError:
            self.amount = math.nan
        if not 0 <= self.amount < math.inf:
            raise BadSetting(f"a payload is bits (10000) or bits a pixel (0.5bpp), not {payload}")
        self.per_pixel = str(payload).endswith("bpp") or (type(payload) is float and payload < 8)

    def __call__(self, sender: Reversible, receiver: Reversible, case: Case) -> Findings:
        cover = case.cover
        found = sender.inspect(cover) if hasattr(sender, "inspect") else Findings()
        found.pictures = {"cover": cover} | found.pictures
        own = {"scr": 0.0, "psnr": math.nan, "ssim": math.nan, "recovered": math.nan, "fits": 0.0}
        found.metrics = own | found.metrics
        pixels = cover.shape[0] * cover.shape[1]
        if self.amount is None:
            if not (size := sender.capacity(cover)):
                return found
        else:
            size = math.ceil(self.amount * (pixels if self.per_pixel else 1) / 8)
        if size > cover.nbytes:
            return found
        name = zlib.crc32(ascii(case.name).encode())
        payload = np.random.default_rng((self.seed, name)).bytes(size)
        try:
            stego = _as_saved(sender.embed(cover, payload), cover)
        except NoRoom:
            return found
        try:
            extracted, restored = receiver.extract(stego.copy())
            recovered = extracted == payload and np.array_equal(restored, cover)
        except SteglightError:
            recovered = False
        found.pictures["stego"] = stego
        found.metrics |= {
            "scr": 8 * size / pixels,
            "psnr": metrics.psnr(cover, stego),
            "ssim": metrics.ssim(cover, stego),
            "recovered": recovered,
            "fits": 1,
        }
        return found


class HidingTrip:
    def __call__(self, sender: Hiding, receiver: Hiding, case: Case) -> Findings:
        cover, secret = case.cover, case.secret
        assert secret is not None
        try:
            stego = _as_saved(sender.hide(cover, secret), cover)
        except NoRoom:
            return Findings({"fits": 0}, {"cover": cover, "secret": secret})
        extracted = _as_saved(receiver.reveal(stego.copy()), secret)
        residual = abs(stego.astype(np.int16) - cover)
        return Findings(
            {
                "psnr": metrics.psnr(cover, stego),
                "ssim": metrics.ssim(cover, stego),
                "secret_psnr": metrics.psnr(secret, extracted),
                "secret_ssim": metrics.ssim(secret, extracted),
                "changing_rate": metrics.changing_rate(cover, stego),
                "extracting_rate": metrics.extracting_rate(secret, extracted),
                "secret_exact": np.array_equal(secret, extracted),
                "leakage": metrics.leakage(cover, stego, secret),
                "luma_psnr": metrics.luma_psnr(cover, stego),
                "secret_luma_psnr": metrics.luma_psnr(secret, extracted),
                "relative_capacity": secret.size / cover.size,
                "fits": 1,
            },
            {"cover": cover, "secret": secret, "stego": stego, "extracted": extracted}
            | {
                f"residual_x{gain}": (residual * gain).clip(max=255).astype(np.uint8)
                for gain in (1, 5, 20)
            },
        )


def _as_saved(image: Image, like: Image) -> Image:
    """Refuses what a file could not hold, such as an unrounded stego."""
    if not isinstance(image, np.ndarray) or (image.dtype, image.shape) != (like.dtype, like.shape):
        raise TypeError(f"the method must return a {like.dtype} array of shape {like.shape}")
    return image
