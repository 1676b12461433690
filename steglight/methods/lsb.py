"""The TDHN paper's classic baseline: the secret's high four bits replace the cover's low four."""

from steglight.arrays import Image
from steglight.errors import BadSetting


class LSB:
    """`fill` stands in for the secret's lost bits: the paper has 0, and 8 halves the error."""

    def __init__(self, fill: int = 0) -> None:
        if fill not in range(16):
            raise BadSetting(f"the fill must be from 0 to 15, not {fill}")
        self.fill = fill

    def hide(self, cover: Image, secret: Image) -> Image:
        return cover & 0xF0 | secret >> 4

    def reveal(self, stego: Image) -> Image:
        return stego << 4 | self.fill
