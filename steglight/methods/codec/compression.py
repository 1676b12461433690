"""An image in a given number of bytes: exactly if it fits, and otherwise as closely as it can be.

Lossless coding is JPEG XL's. Lossy coding is a plain wavelet coder, because the libraries either
take no byte budget or stop improving near 50 dB.
"""

import math
import struct

import imagecodecs
import numpy as np

from steglight import parallel
from steglight.arrays import Array, Image
from steglight.errors import CheckFailed, NoRoom
from steglight.jit import compiled
from steglight.limits import check_size
from steglight.methods.codec import coefficients, wavelet
from steglight.methods.samples import as_frames

# The type's index + 4 × the stripes after the first, height, width, bands (0 for a 2-D array), and
# the step (0 for lossless).
HEADER = struct.Struct(">BIIHf")
TYPES = ("uint8", "int8", "uint16", "int16")
# Under a half: sending a coefficient towards zero saves more than it costs.
ROUNDING = np.float32(0.42)
FINEST_STEP = 0.2
CLOSE_ENOUGH = 0.994
MOST_TRIALS = 24
# Not 1: that effort has an encoder of its own, which overruns its buffer on rough 16-bit images.
JPEGXL_EFFORT = 3
STRIP = 8
STRIPS = 8
ROWS_AT_ONCE = 512


def compress(image: Image, budget: int) -> tuple[bytes, Image]:
    """The code, and the image that it decodes to."""
    room = budget - HEADER.size
    if room < 1:
        raise NoRoom("the cover is too small")
    levels = as_frames(image)[0].astype(f"u{image.itemsize}", order="C")
    levels += levels.dtype.type(-np.iinfo(image.dtype).min)
    kind = TYPES.index(image.dtype.name)
    step, code, decoded = 0.0, _lossless(levels, room), np.asarray(image)
    if code is None:
        step, code, values = _lossy(levels, room)
        kind += len(TYPES) * (coefficients.stripes_for(values) - 1)
        _reconstruct(values, step, levels)
        decoded = _as_type(levels, image.dtype, image.shape)
    bands = image.shape[2] if image.ndim == 3 else 0
    return HEADER.pack(kind, *image.shape[:2], bands, step) + code, decoded


def decompress(data: bytes) -> Image:
    try:
        kind, height, width, bands, step = HEADER.unpack_from(data)
    except struct.error as error:
        raise CheckFailed("the hidden image's header is damaged") from error
    more_stripes, kind = divmod(kind, len(TYPES))
    dtype, code = np.dtype(TYPES[kind]), data[HEADER.size :]
    if not height * width:
        raise CheckFailed("the hidden image is empty")
    check_size(height * width, bands or 1)
    levels = np.empty((height, width, bands or 1), f"u{dtype.itemsize}")
    if step:
        values = coefficients.decode(code, (bands or 1, height, width), 1 + more_stripes)
        _reconstruct(values, step, levels)
    else:
        try:
            # With `out`, a code that claims another size is refused before it is decoded.
            imagecodecs.jpegxl_decode(code, out=_for_jpegxl(levels))
        except (ValueError, RuntimeError) as error:
            raise CheckFailed("the hidden image does not decode") from error
    return _as_type(levels, dtype, (height, width, bands) if bands else (height, width))


def _as_type(levels: Array, dtype: np.dtype, shape: tuple[int, ...]) -> Image:
    """Overwrites `levels`."""
    levels -= levels.dtype.type(-np.iinfo(dtype).min)
    return levels.view(dtype.name).reshape(shape)


def _for_jpegxl(levels: Array) -> Array:
    """A view in which any bands but RGB and RGBA are one wide grey image."""
    return levels if levels.shape[2] in (3, 4) else levels.reshape(len(levels), -1)


def _lossless(levels: Array, room: int) -> bytes | None:
    def encoded(rows: Array) -> bytes:
        plain = _for_jpegxl(rows)
        return bytes(imagecodecs.jpegxl_encode(plain, lossless=True, effort=JPEGXL_EFFORT))

    # A few strips of rows tell, in little time, whether the whole has a chance.
    if (spacing := min(len(levels) // (STRIP * STRIPS), 16)) > 1:
        strips = levels[np.arange(len(levels)) // STRIP % spacing == spacing // 2]
        if len(encoded(strips)) * len(levels) / len(strips) > 1.4 * room + 4096:
            return None
    code = encoded(levels)
    return code if len(code) <= room else None


def _lossy(levels: Array, room: int) -> tuple[float, bytes, Array]:
    """Find the finest step whose code fits."""
    transformed = wavelet.forward(np.moveaxis(levels, 2, 0))
    values = np.empty(transformed.shape, np.int32)
    target = room * (1 + CLOSE_ENOUGH) / 2
    best: tuple[np.float32, bytes] | None = None
    largest = float(max(transformed.max(), -transformed.min()))
    # In octaves of the step. Those known to be too fine, and coarse enough, close in on the answer.
    fine, coarse = math.log2(FINEST_STEP), math.log2(largest + 1) + 1
    octave, previous = _first_guess(transformed, target, fine, coarse), None
    for _ in range(MOST_TRIALS):
        step = np.float32(2**octave)
        _quantise(transformed.ravel(), step, values.ravel())
        length, code = coefficients.encode(values, room)
        if length <= room:
            best, coarse = (step, code), octave
        else:
            fine = octave
        if best and (CLOSE_ENOUGH * room <= length <= room or coarse - fine < 0.004):
            break
        # Halving the step adds about a bit for each coefficient that is not zero.
        slope = max(np.count_nonzero(values) * 1.45 / 8, 1)
        if previous and previous[0] != octave and previous[1] != length:
            slope = abs((length - previous[1]) / (octave - previous[0]))
        previous = octave, length
        octave += (length - target) / slope
        octave = octave if fine < octave < coarse else (fine + coarse) / 2
    if best is None:
        raise NoRoom("the cover is too small")
    if step != best[0]:
        _quantise(transformed.ravel(), best[0], values.ravel())
    return float(best[0]), best[1], values


@compiled
def _quantise(transformed: Array, step: np.float32, values: Array) -> None:
    for n in range(len(values)):
        values[n] = np.int32(transformed[n] / step + math.copysign(ROUNDING, transformed[n]))


def _first_guess(transformed: Array, target: float, fine: float, coarse: float) -> float:
    """From a rough count of the bits that a sample of the coefficients would take."""
    sample = transformed.ravel()[:: transformed.size // 4096 | 1]
    octaves = np.linspace(fine, coarse, 40)
    lengths = (
        np.log2(1 + (2.2 * sample / 2 ** octaves[:, None]) ** 2).mean(axis=1)
        * transformed.size
        * 0.68
        / 8
    )
    return float(np.interp(-target, -lengths, octaves))


def _reconstruct(values: Array, step: float, levels: Array) -> None:
    """Into `levels`, which are `(height, width, bands)`. It overwrites `values`."""
    planes = values.view(np.float32)
    parallel.each(lambda band: _dequantise(values[band], np.float32(step)), range(len(values)))
    wavelet.inverse(planes)
    highest = np.float32(np.iinfo(levels.dtype).max)
    tops = range(0, len(levels), ROWS_AT_ONCE)
    parallel.each(lambda top: _round(planes, top, highest, levels), tops)


@compiled
def _dequantise(values: Array, step: np.float32) -> None:
    """To float32, in the same memory."""
    for row in values:
        row.view(np.float32)[:] = row.astype(np.float32) * step


@compiled
def _round(planes: Array, top: int, highest: np.float32, levels: Array) -> None:
    for y in range(top, min(top + ROWS_AT_ONCE, len(levels))):
        for band in range(len(planes)):
            source, target = planes[band, y], levels[y]
            for x in range(len(source)):
                target[x, band] = min(max(np.rint(source[x]), np.float32(0)), highest)
