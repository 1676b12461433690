"""An image file's samples, with what must stay true of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import PIL.ExifTags
import PIL.Image

from steglight.arrays import Array, Image

Colour = Literal["grey", "inverted grey", "RGB", "CMYK", "YCbCr", "other"]
# The maker, and the directories of camera and GPS data: EXIF that is more than housekeeping.
EXIF_TAGS = {271, 34665, 34853}
ORIENTATION = PIL.ExifTags.Base.Orientation


@dataclass(frozen=True)
class Picture:
    samples: Image  # (frames, height, width, bands), as stored: not turned upright
    colour: Colour
    declared_range: tuple[int, int] | None = None
    nodata: int | None = None
    alpha: tuple[int, ...] = ()
    orientation: int = 1
    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    # Kinds of metadata that an output must not drop, as a message names them.
    tags: frozenset[str] = frozenset()
    format: str | None = None
    # Gives the bytes of the same file with other samples in it.
    rewrite: Callable[[Image], bytes] | None = field(default=None, repr=False)
    # Whether rewriting with the original samples gives the original bytes.
    byte_exact: bool = False

    @property
    def value_range(self) -> tuple[int, int]:
        limits = np.iinfo(self.samples.dtype)
        return self.declared_range or (limits.min, limits.max)

    def upright(self) -> Image:
        """The first frame as a viewer shows it, `(height, width, bands)`."""
        frame: Image = self.samples[0]
        if self.orientation in (2, 3, 7, 8):
            frame = frame[:, ::-1]
        if self.orientation in (3, 4, 6, 7):
            frame = frame[::-1]
        return frame.swapaxes(0, 1) if self.orientation in (5, 6, 7, 8) else frame

    def to_pillow(self) -> PIL.Image.Image:
        """The upright first frame in 8 bits, without alpha. Deeper samples are scaled."""
        frame: Array = np.delete(self.upright(), self.alpha, axis=2)
        lowest, highest = self.value_range
        if (lowest, highest) != (0, 255):
            frame = np.rint((frame.astype(np.float32) - lowest) * (255 / (highest - lowest)))
        if self.colour == "inverted grey":
            frame = 255 - frame
        mode = (
            self.colour
            if self.colour in ("CMYK", "YCbCr")
            else "RGB"
            if frame.shape[2] > 2
            else "L"
        )
        frame = frame[..., : PIL.Image.getmodebands(mode)].clip(0, 255).astype(np.uint8)
        return PIL.Image.frombytes(mode, (frame.shape[1], frame.shape[0]), frame.tobytes())


def plain(samples: Image) -> Picture:
    """A grey or RGB image without metadata. A second or fourth band is alpha."""
    bands = 1 if samples.ndim == 2 else samples.shape[2]
    return Picture(
        samples.reshape(1, *samples.shape[:2], bands),
        "other" if bands > 4 else "RGB" if bands > 2 else "grey",
        alpha=(bands - 1,) if bands in (2, 4) else (),
    )


def exif_of(picture: Picture) -> bytes | None:
    """The picture's EXIF block, or one that gives its orientation alone."""
    if picture.exif or picture.orientation == 1:
        return picture.exif
    exif = PIL.Image.Exif()
    exif[ORIENTATION] = picture.orientation
    return exif.tobytes()
