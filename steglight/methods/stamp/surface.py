"""What a stamp is put on. An array is one kind of surface, and `stamp_files` has others."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import PIL.Image

from steglight import quality
from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.methods.peaks import peak_of
from steglight.methods.samples import Rules, as_frames
from steglight.methods.stamp import luma

ROUNDING = 1 / 12  # The mean squared error of rounding to whole levels.
STRIP = 1 << 16  # Pixels that are worked on at a time.


class Proof[Stego](NamedTuple):
    """A stego as it would be saved, with what it then shows."""

    stego: Stego
    shown: Image
    psnr: float


class Surface[Stego](Protocol):
    """Errors are mean squares, in levels of 8 bits."""

    @property
    def shown(self) -> Image:
        """The cover as a viewer shows it: 8-bit grey or RGB, and `luma.reduced`."""

    @property
    def overhead(self) -> float:
        """About the error that saving adds to a stamp's own."""

    def stamper(self, pattern: Array) -> Callable[[float], Proof[Stego]]:
        """A function that adds `pattern` to the luma, at a given error.

        The pattern has the shape of `shown`, and a mean square of 1.
        """


class Samples:
    """An array as a `Surface`. A second or fourth band is alpha, and stays as it is."""

    def __init__(
        self, image: Image, rules: Rules | None = None, declared_peak: int | None = None
    ) -> None:
        frames = as_frames(image)
        if len(frames) > 1 or frames.shape[3] > 4 or image.dtype.kind == "i":
            raise BadImage(
                "a stamp is for one grey or RGB picture with unsigned samples, not for "
                f"{len(frames)} × {frames.shape[3]} bands of {image.dtype}"
            )
        self.shape = image.shape
        self.frame = frames[0]
        self.colours = 1 if frames.shape[3] < 3 else 3
        self.rules = rules or Rules.of(image)
        declared = declared_peak or np.iinfo(image.dtype).max
        used = peak_of(image, self.rules, declared)
        # Twelve bits stored in sixteen are scaled before anyone sees them. A dim picture is not.
        self.peak = used if 2 * used + 1 < declared else declared
        self.overhead = ROUNDING * (255 / self.peak) ** 2

    @cached_property
    def shown(self) -> Image:
        return self.show(self.frame)

    def show(self, image: Image) -> Image:
        """For any samples like the cover's. White shows through where they are transparent."""
        frame = as_frames(image)[0]
        if frame.dtype != np.uint8 or self.peak != 255:
            levels = np.arange(1 << 8 * frame.itemsize) * (255 / self.peak)
            frame = levels.round().clip(0, 255).astype(np.uint8)[frame]
        picture = PIL.Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)
        if frame.shape[2] > self.colours:
            front, picture = picture, PIL.Image.new(picture.mode[:-1], picture.size, "white")
            picture.paste(front, mask=front)
        return luma.reduced(picture)

    def psnr(self, stego: Image) -> float:
        """Alpha and no-data do not count, or they would let the rest fall below the floor."""
        error, count, changed = 0.0, 0, as_frames(stego)[0]
        for part in self._strips():
            error += quality.squared_error(self.frame[part], changed[part])
            count += int(np.count_nonzero(self.rules.allows(self.frame[part])))
        return quality.decibels(error, count, self.peak)

    def stamper(self, pattern: Array) -> Callable[[float], Proof[Image]]:
        add = self.adder(pattern)

        def stamp(error: float) -> Proof[Image]:
            stego = add(error)
            return Proof(stego, self.show(stego), self.psnr(stego))

        return stamp

    def adder(self, pattern: Array) -> Callable[[float], Image]:
        """As `stamper`, for the samples alone."""
        pattern = luma.resampled(pattern, self.frame.shape)
        highest = min(self.rules.highest, max(self.peak, int(self.frame.max())))

        def add(error: float) -> Image:
            stego: Image = self.frame.copy()
            gain = np.float32(error**0.5 * self.peak / 255)
            for part in self._strips():
                old = self.frame[part]
                new = old + np.rint(gain * pattern[part[0]]).astype(np.int32)[..., None]
                new = new.clip(self.rules.lowest, highest)
                free = self.rules.allows(old) & self.rules.allows(new)
                np.copyto(stego[part], new, "unsafe", free)
            return stego.reshape(self.shape)

        return add

    def _strips(self) -> list[tuple[slice, slice, slice]]:
        """Of the colour bands."""
        height, width = self.frame.shape[:2]
        rows = -(-STRIP // width)
        return [np.s_[top : top + rows, :, : self.colours] for top in range(0, height, rows)]
