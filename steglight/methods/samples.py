"""Any supported array as unsigned planes, and the rules on which samples may change."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, isqrt

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.errors import BadImage, BadSetting
from steglight.limits import check_size


@dataclass(frozen=True)
class Rules:
    """Values count up from the lowest that the array's type holds.

    Samples outside the range, equal to `nodata` or in the bands `keep` stay as they are, and no
    other sample becomes one of them.
    """

    lowest: int
    highest: int
    nodata: int | None = None
    keep: tuple[int, ...] = ()

    @classmethod
    def of(
        cls,
        image: Image,
        value_range: tuple[int, int] | None = None,
        nodata: int | None = None,
        keep: Sequence[int] | None = None,
    ) -> Rules:
        bands = as_frames(image).shape[3]
        limits = np.iinfo(image.dtype)
        lowest, highest = (limits.min, limits.max) if value_range is None else value_range
        if not (limits.min <= lowest < highest <= limits.max and lowest % 1 == highest % 1 == 0):
            raise BadSetting(f"{lowest} to {highest} is not a range of {image.dtype} values")
        if keep is None:
            keep = (bands - 1,) if bands in (2, 4) else ()
        if not all(band in range(-bands, bands) for band in keep):
            raise BadSetting(f"cannot keep bands {list(keep)} of an image with {bands}")
        reachable = nodata is not None and lowest <= nodata <= highest and nodata % 1 == 0
        return cls(
            int(lowest) - limits.min,
            int(highest) - limits.min,
            int(nodata) - limits.min if nodata is not None and reachable else None,
            tuple(sorted({int(band) % bands for band in keep})),
        )

    def allows(self, values: Array) -> Array:
        allowed: Array = (self.lowest <= values) & (values <= self.highest)
        return allowed if self.nodata is None else allowed & (values != self.nodata)

    def can_flip(self, planes: Array, samples: Array) -> Array:
        """Which of these samples may have either low bit."""
        values = planes.ravel()[samples]
        bands = samples // planes[0, 0].size % planes.shape[1]
        return self.allows(values) & self.allows(values ^ 1) & ~np.isin(bands, self.keep)

    def to_fields(self, bands: int, depth: int) -> list[tuple[int, int]]:
        limits = self.lowest, self.highest
        narrowed = limits != (0, (1 << depth) - 1)
        return [
            *bits.optional(*((limit, depth) for limit in limits if narrowed)),
            *bits.optional(*((value, depth) for value in [self.nodata] if value is not None)),
            *bits.optional(*((band in self.keep, 1) for band in range(bands) if self.keep)),
        ]

    @classmethod
    def read(cls, reader: bits.Reader, bands: int, depth: int) -> Rules:
        lowest, highest = reader.optional(depth, depth) or (0, (1 << depth) - 1)
        nodata = next(iter(reader.optional(depth)), None)
        kept = reader.optional(*[1] * bands)
        return cls(lowest, highest, nodata, tuple(np.flatnonzero(kept).tolist()))

    @property
    def limits(self) -> tuple[int, int, int]:
        """For compiled code, with -1 for no no-data value."""
        return self.lowest, self.highest, -1 if self.nodata is None else self.nodata


def as_frames(image: Image) -> Image:
    """A `(frames, height, width, bands)` view."""
    if not isinstance(image, np.ndarray):
        raise BadImage(f"an image is a NumPy array, not a {type(image).__name__}")
    if image.dtype.kind not in "iu" or image.dtype.itemsize > 2:
        raise BadImage(f"an image has integer samples of 8 or 16 bits, not {image.dtype}")
    if image.ndim not in (2, 3, 4) or not image.size:
        raise BadImage(
            "an image is (height, width), (height, width, bands) or "
            f"(frames, height, width, bands), not {image.shape}"
        )
    frames = np.asarray(image) if image.ndim == 4 else np.atleast_3d(np.asarray(image))[None]
    check_size(frames[..., 0].size, frames.shape[3])
    return frames


def without_opaque_alpha(image: Image) -> Image:
    """Lossless programs drop such a band, or add one, so it is no part of a stego."""
    frames, image = as_frames(image), np.asarray(image)
    opaque = frames.shape[3] in (2, 4) and frames[..., -1].min() == np.iinfo(image.dtype).max
    return image[..., :-1] if opaque else image


def with_alpha_of(original: Image, bands: Image) -> Image:
    """Undo `without_opaque_alpha`."""
    if bands.shape == original.shape:
        return bands
    whole = np.array(original)
    whole[..., :-1] = bands
    return whole


def to_planes(image: Image) -> Array:
    """A new `(frames, bands, height, width)` array of uint16."""
    planes = np.moveaxis(as_frames(image), 3, 1).astype(np.uint16, order="C")
    if image.dtype.kind == "i":
        planes += np.uint16(-np.iinfo(image.dtype).min)
    return planes


def from_planes(planes: Array, like: Image) -> Image:
    image = np.empty(like.shape, like.dtype)
    if like.dtype.kind == "i":
        planes = planes - np.uint16(-np.iinfo(like.dtype).min)
    for band in range(planes.shape[1]):
        as_frames(image)[..., band] = planes[:, band]
    return image


def scattered(count: int, total: int) -> Array:
    """The first `count` of `range(total)` in an order that spreads them evenly at any length."""
    stride = (isqrt(5 * total * total) - total) // 2  # The golden section.
    while gcd(stride, total) != 1:
        stride += 1
    return np.arange(min(count, total), dtype=np.int64) * stride % total
