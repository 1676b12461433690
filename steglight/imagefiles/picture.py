"""An image file's samples, with what must stay true of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from steglight.arrays import Array, Image
from steglight.imagefiles import contents

if TYPE_CHECKING:
    import PIL.Image

Colour = Literal["grey", "inverted grey", "RGB", "CMYK", "YCbCr", "other"]
LEAST_FREE_SHARE = 1 / 3
PALETTE_DATA = "it is palette data: changing an index would change its meaning"


@dataclass(frozen=True, repr=False)
class Metadata:
    """What several formats can hold, so that it survives a change of format."""

    orientation: int = 1
    icc: bytes | None = None
    exif: bytes | None = None  # From its TIFF header on.
    xmp: bytes | None = None
    photoshop: bytes | None = None  # Image resource blocks, one of which holds IPTC.
    comment: bytes | None = None
    dpi: tuple[float, float] | None = None
    further: Callable[[], list[Picture]] | None = None  # The other pictures of an MPO file.


@dataclass(frozen=True)
class Picture:
    samples: Image  # (frames, height, width, bands), as stored: not turned upright
    colour: Colour
    declared_range: tuple[int, int] | None = None
    nodata: int | None = None
    alpha: tuple[int, ...] = ()
    metadata: Metadata = field(default_factory=Metadata)
    # What only this format holds, as a message names it. Another format is refused if it would
    # drop one of the `essentials`, and reports the `extras` that it drops.
    essentials: frozenset[str] = frozenset()
    extras: frozenset[str] = frozenset()

    bounds: tuple[int, int] | None = None  # The smallest and largest sample, as tags state them.
    reserved: tuple[int, ...] = ()  # More values that act like `nodata`.
    fixed_bands: tuple[int, ...] = ()  # Bands that the file cannot change pixel by pixel.
    mask: Array | None = None  # (frames, height, width): true where there is no data.
    significant_bits: int | None = None
    hazards: tuple[str, ...] = ()  # Why marking would harm the file.
    damage: str | None = None  # What is wrong with the file, beyond these samples.

    format: str | None = None
    data: bytes = field(default=b"", repr=False)  # The file that was read.
    # Of what the file holds beside these samples, for each of `contents.KINDS`.
    digests: Callable[[], dict[str, bytes]] = field(default=contents.later(tuple), repr=False)
    # Gives the bytes of the same file with other samples in it.
    rewrite: Callable[[Image], bytes] | None = field(default=None, repr=False)
    uncompressed: bool = False  # So that the file's bytes follow from the samples' values.
    # Set if the samples were expanded. Gives what the format's `contract` needs to undo that.
    layout: Callable[[], bytes] | None = field(default=None, repr=False)
    hint: bytes = b""  # What the format's `recompress` needs to compress as the original was.
    # Set in a view. Gives the file's own picture for other samples of the view.
    behind: Callable[[Image], Picture] | None = field(default=None, repr=False)

    @property
    def value_range(self) -> tuple[int, int]:
        limits = np.iinfo(self.samples.dtype)
        return self.declared_range or (limits.min, limits.max)

    @property
    def peak(self) -> int | None:
        """The span of values, where the file says that it is less than the type's."""
        if self.declared_range:
            return self.declared_range[1] - self.declared_range[0]
        if self.significant_bits is None or _scale(self, self.significant_bits) is not None:
            return None
        # Against PNG's rule, instruments store such samples unscaled.
        highest = (1 << self.significant_bits) - 1
        return highest if np.mean(self.samples[..., 0] > highest) < 0.01 else None

    @property
    def rules(self) -> dict[str, Any]:
        """Which samples marking may change, and into what, as the API's arguments."""
        (lowest, highest), values = self._free_range()
        return {
            "value_range": (lowest, highest),
            "nodata": values[0] if values else None,
            "keep": self.alpha + self.fixed_bands,
        }

    def can_reserve(self, *values: int) -> bool:
        """Whether the rules could protect these values too."""
        return len(replace(self, reserved=self.reserved + values)._free_range()[1]) < 2

    def _free_range(self) -> tuple[tuple[int, int], list[int]]:
        """The rules have one no-data value. Others are shut out by the range, where it can."""
        lowest, highest = self.value_range
        if self.bounds and max(lowest, self.bounds[0]) < min(highest, self.bounds[1]):
            lowest, highest = max(lowest, self.bounds[0]), min(highest, self.bounds[1])
        special = {*self.reserved, self.nodata}
        values = sorted(v for v in special if v is not None and lowest <= v <= highest)
        if len(values) > 1:
            used = self.samples[~np.isin(self.samples, values)]
            least, most = int(used.min(initial=highest)), int(used.max(initial=lowest))
            while len(values) > 1 and values[0] < least and values[0] + 1 < highest:
                lowest = values.pop(0) + 1
            while len(values) > 1 and values[-1] > most and values[-1] - 1 > lowest:
                highest = values.pop() - 1
        return (lowest, highest), values

    def carrier(self) -> Picture:
        """The view whose samples are marked. `encode` turns it back into the file's own."""
        if self.mask is not None and self.mask.any():
            # A stego that needs no mask to be read is the better one.
            return self._without_masked_values(self.mask) or self._without_masked_samples(self.mask)
        if self.alpha and "geo tags" in self.essentials:  # To GDAL, alpha is a mask.
            return self._without_masked_values(self.samples[..., self.alpha[0]] == 0) or self
        if self.significant_bits and self.nodata is None and not self.reserved:
            return self._significant(self.significant_bits) or self
        return self

    def views(self) -> Iterator[Picture]:
        """Where a mark may lie, the likeliest first."""
        carrier = self.carrier()
        yield carrier
        if carrier.behind:
            yield self
        elif self.mask is not None and self.mask.any():
            # The sender's choice went by no-data tags too, which may be gone.
            yield self._without_masked_samples(self.mask)
        elif self.samples.dtype == np.uint16:
            # A program that saved the stego again may have dropped its sBIT chunk.
            yield from islice(filter(None, map(self._significant, range(8, 16))), 1)

    def _without_masked_values(self, mask: Array) -> Picture | None:
        """With rules that spare every value found under the mask, if that leaves enough."""
        (lowest, highest), _ = self._free_range()
        colours = np.delete(self.samples, self.alpha, axis=3)
        hidden = colours[mask]
        hidden = hidden[self._free(hidden)]
        if not hidden.size:
            return self
        least, most = int(hidden.min()), int(hidden.max())
        ways: list[Picture] = []
        if least == most and self.can_reserve(least):
            ways.append(replace(self, reserved=(*self.reserved, least)))
        for bounds in ((most + 1, highest), (lowest, least - 1)):
            ways += [replace(self, bounds=bounds)] if bounds[0] < bounds[1] else []
        shown = colours[~mask]
        enough = LEAST_FREE_SHARE * np.count_nonzero(self._free(shown))
        return next((way for way in ways if np.count_nonzero(way._free(shown)) > enough), None)

    def _free(self, values: Array) -> Array:
        """Which of these the rules let change."""
        (lowest, highest), spared = self._free_range()
        free: Array = (lowest <= values) & (values <= highest) & ~np.isin(values, spared)
        return free

    def _without_masked_samples(self, mask: Array) -> Picture:
        hidden, filler = mask[..., None], np.iinfo(self.samples.dtype).min
        return replace(
            self,
            samples=np.where(hidden, filler, self.samples),
            reserved=(*self.reserved, filler),
            behind=lambda new: replace(self, samples=np.where(hidden, self.samples, new)),
        )

    def _significant(self, bits: int) -> Picture | None:
        """The samples as they were before they were scaled up to 16 bits, if they were."""
        scale = _scale(self, bits)
        if scale is None:
            return None
        colours = slice(self.samples.shape[3] - len(self.alpha))

        def scaled(new: Image) -> Picture:
            samples = new.copy()
            samples[..., colours] = scale[new[..., colours]]
            return replace(self, samples=samples)

        samples = self.samples.copy()
        samples[..., colours] >>= 16 - bits
        return replace(self, samples=samples, declared_range=(0, len(scale) - 1), behind=scaled)

    def upright(self) -> Image:
        """The first frame as a viewer shows it, `(height, width, bands)`."""
        frame: Image = self.samples[0]
        orientation = self.metadata.orientation
        if orientation in (2, 3, 7, 8):
            frame = frame[:, ::-1]
        if orientation in (3, 4, 6, 7):
            frame = frame[::-1]
        return frame.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else frame

    def to_pillow(self) -> PIL.Image.Image:
        """The upright first frame in 8 bits, without alpha. Deeper samples are scaled."""
        import PIL.Image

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


def bit_range(bits: int, signed: bool) -> tuple[int, int]:
    lowest = -(1 << bits - 1) if signed else 0
    return lowest, lowest + (1 << bits) - 1


def _scale(picture: Picture, bits: int) -> Array | None:
    """The 16-bit value of each level, if all samples were scaled in one of PNG's three ways."""
    shift, levels = 16 - bits, np.arange(1 << bits)
    samples = picture.samples[..., : picture.samples.shape[3] - len(picture.alpha)]
    for values in (
        levels << shift,
        levels << shift | levels >> bits - shift,
        np.rint(levels * (65535 / levels[-1])),
    ):
        scale = values.astype(np.uint16)
        # A sparse grid first, on which most images fail at once.
        if all((scale[part >> shift] == part).all() for part in (samples[:, ::31, ::31], samples)):
            return scale
    return None
