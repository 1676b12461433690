"""An image in a given number of bytes: exactly if it fits, and otherwise as closely as it can be.

Lossless coding is JPEG XL's. Lossy coding is a plain wavelet coder, because the libraries either
take no byte budget or stop improving near 50 dB.
"""

import math
import struct

import imagecodecs
import numpy as np

from steglight.arrays import Array, Image
from steglight.errors import CheckFailed, NoRoom
from steglight.jit import compiled
from steglight.limits import check_size
from steglight.methods.codec import coefficients, wavelet
from steglight.methods.samples import as_frames

# The type's index, height, width, bands (0 for a 2-D array), and the step (0 for lossless).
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


def compress(image: Image, budget: int) -> tuple[bytes, Image]:
    """The code, and the image that it decodes to."""
    room = budget - HEADER.size
    if room < 1:
        raise NoRoom("the cover is too small")
    levels = as_frames(image)[0].astype(f"u{image.itemsize}", order="C")
    levels += levels.dtype.type(-np.iinfo(image.dtype).min)
    step, code, decoded = 0.0, _lossless(levels, room), np.asarray(image)
    if code is None:
        step, code, values = _lossy(levels, room)
        decoded = _as_type(_reconstructed(values, step, levels.dtype), image.dtype, image.shape)
    bands = image.shape[2] if image.ndim == 3 else 0
    return HEADER.pack(TYPES.index(image.dtype.name), *image.shape[:2], bands, step) + code, decoded


def decompress(data: bytes) -> Image:
    try:
        kind, height, width, bands, step = HEADER.unpack_from(data)
        dtype, code = np.dtype(TYPES[kind]), data[HEADER.size :]
    except (struct.error, IndexError) as error:
        raise CheckFailed("the hidden image's header is damaged") from error
    if not height * width:
        raise CheckFailed("the hidden image is empty")
    check_size(height * width, bands or 1)
    levels = np.empty((height, width, bands or 1), f"u{dtype.itemsize}")
    if step:
        values = coefficients.decode(code, (bands or 1, height, width))
        levels = _reconstructed(values, step, levels.dtype)
    else:
        try:
            # With `out`, a code that claims another size is refused before it is decoded.
            imagecodecs.jpegxl_decode(code, out=_for_jpegxl(levels))
        except (ValueError, RuntimeError) as error:
            raise CheckFailed("the hidden image does not decode") from error
    return _as_type(levels, dtype, (height, width, bands) if bands else (height, width))


def _as_type(levels: Array, dtype: np.dtype, shape: tuple[int, ...]) -> Image:
    image: Image = (levels - levels.dtype.type(-np.iinfo(dtype).min)).astype(dtype.name, order="C")
    return image.reshape(shape)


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
    step, code = best
    _quantise(transformed.ravel(), step, values.ravel())
    return float(step), code, values


@compiled
def _quantise(transformed: Array, step: np.float32, values: Array) -> None:
    for n, coefficient in enumerate(transformed):
        size = np.int32(abs(coefficient) / step + ROUNDING)
        values[n] = -size if coefficient < 0 else size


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


def _reconstructed(values: Array, step: float, dtype: np.dtype) -> Array:
    planes = wavelet.inverse(np.multiply(values, np.float32(step), dtype=np.float32))
    levels: Array = (
        np.rint(planes, out=planes).clip(0, np.iinfo(dtype).max, out=planes).astype(dtype)
    )
    return np.moveaxis(levels, 0, 2)
