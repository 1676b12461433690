"""Rows of samples to bytes, and bytes to about the size that they had."""

from collections.abc import Callable, Sequence

import imagecodecs
import numpy as np

from steglight.arrays import Array

# Growth at which more effort is worth its time. Beyond these, the new samples are the cause.
RETRIED = (1.04, 1.3)
# A new file of so many bytes gets the least effort: a photograph grows by 3%, in half the time.
HURRIED = 1 << 25


def pack(rows: Array, bits: int, order: str = ">") -> Array:
    """`(rows, bytes)` of uint8, from `(rows, ...)`. Each row starts on a new byte."""
    rows = rows.reshape(len(rows), -1)
    if bits % 8:
        flat = rows.astype(np.uint8 if bits < 8 else np.uint16).ravel()
        packed = imagecodecs.packints_encode(flat, bits, runlen=rows.shape[1])
        return np.frombuffer(packed, np.uint8).reshape(len(rows), -1)
    return np.ascontiguousarray(rows.astype(f"{order}u{bits // 8}", copy=False)).view(np.uint8)


def unpack(rows: Array, bits: int, width: int) -> Array:
    """`(rows, width)` from `(rows, bytes)`, for 1, 2, 4 or 8 bits."""
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    values: Array = rows[..., None] >> shifts & np.uint8((1 << bits) - 1)
    return values.reshape(len(rows), -1)[:, :width]


def as_small_as[Effort](
    size: int, compress: Callable[[Effort], bytes], efforts: Sequence[Effort]
) -> bytes:
    """Compress with the first effort, and with the next while that may get back to `size`."""
    best = compress(efforts[0])
    for effort in efforts[1:]:
        if RETRIED[0] * size < len(best) < RETRIED[1] * size:
            best = min(best, compress(effort), key=len)
    return bytes(best)


def deflate(raw: bytes, like: bytes = b"") -> bytes:
    """A zlib stream, made with about the effort that the header of `like` tells of."""
    level = (3, 5, 6, 9)[like[1] >> 6] if like else 6 if len(raw) < HURRIED else 1
    return as_small_as(
        len(like), lambda effort: bytes(imagecodecs.deflate_encode(raw, effort)), (level, 10)
    )
