"""What the tasks that send bytes share: the payload's size, and its metrics."""

import math
from dataclasses import dataclass

from steglight.arrays import Image
from steglight.errors import BadSetting, NoRoom


@dataclass(frozen=True)
class Payload:
    """A size in bits, or in bits for each pixel."""

    amount: float
    per_pixel: bool

    @classmethod
    def parse(cls, payload: float | str) -> Payload:
        try:
            amount = float(str(payload).removesuffix("bpp"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            raise BadSetting(f"a payload is bits (10000) or bits a pixel (0.5bpp), not {payload}")
        return cls(amount, str(payload).endswith("bpp") or (type(payload) is float and payload < 8))

    def size(self, cover: Image) -> int:
        """In whole bytes."""
        pixels = cover.shape[0] * cover.shape[1] if self.per_pixel else 1
        return bounded(math.ceil(self.amount * pixels / 8), cover)

    def __str__(self) -> str:
        return f"{self.amount:g} bpp" if self.per_pixel else f"{self.amount:,.0f} bits"


def bounded(size: int, cover: Image) -> int:
    """Refuses a size before its bytes are drawn, which could take all memory."""
    if size > cover.nbytes:
        raise NoRoom("the payload is larger than the cover")
    return size


def scr(cover: Image, payload: bytes) -> float:
    return float(8 * len(payload) / (cover.shape[0] * cover.shape[1]))


def wrong_payload(payload: bytes, extracted: bytes) -> bool:
    return extracted != payload
