"""The peak that a PSNR is measured against: the bits that an image really uses, and at least 8.

Twelve bits stored in sixteen would otherwise gain 24 dB for nothing.
"""

from dataclasses import dataclass

import numpy as np

from steglight import quality
from steglight.arrays import Array, Image
from steglight.methods.samples import Rules, as_frames, scattered

PIXELS_READ = 1 << 18
# The bulk of an image leaves out this share of its samples at each end. No level counts for more
# than a fifth of that, so padding or burnt-in text is left out too, however much there is of it.
TAIL = 0.005


def peak_of(image: Image, rules: Rules, declared: int | None = None) -> int:
    """`declared` is the file's own word on its largest value, and by default the rules' range."""
    frames = as_frames(image)
    largest = declared or rules.highest - rules.lowest
    if largest <= 255:
        return largest
    chosen = scattered(PIXELS_READ, frames[..., 0].size)
    pixels = np.delete(frames[np.unravel_index(chosen, frames.shape[:3])], rules.keep, axis=1)
    levels = pixels.astype(np.int64) - np.iinfo(image.dtype).min
    return min(largest, (1 << max(_span(levels[rules.allows(levels)]).bit_length(), 8)) - 1)


def _span(levels: Array) -> int:
    """Their range, without those that lie over half the bulk's width outside the bulk."""
    counts = np.bincount(levels, minlength=1)
    tail = max(TAIL * len(levels), 2)
    passed = np.minimum(counts, max(tail / 5, 1)).cumsum()
    low, high = np.searchsorted(passed, tail, "right"), np.searchsorted(passed, passed[-1] - tail)
    if low >= high:
        return 0
    used = np.flatnonzero(counts)
    return int(np.ptp(used[abs(2 * used - low - high) <= 2 * (high - low)]))


@dataclass(frozen=True)
class Secret:
    """An image to hide, with what its file says of its samples."""

    image: Image
    nodata: int | None = None
    mask: Array | None = None  # (height, width), true where there are no data.
    declared_peak: int | None = None

    def psnr(self, revealed: Image) -> float:
        """Over the samples that hold data, since the others would flatter peak and error alike."""
        original = self.image
        if self.mask is not None and not self.mask.all():
            original, revealed = original[~self.mask][None], revealed[~self.mask][None]
        peak = peak_of(original, Rules.of(original, nodata=self.nodata), self.declared_peak)
        if self.nodata is not None and (valid := original != self.nodata).any():
            original, revealed = original[valid], revealed[valid]
        return quality.psnr(original, revealed, peak)
