"""Put new samples into a TIFF's strips or tiles, and leave every other part of it in place.

Tags, EXIF directories, overviews and masks then need no copying, and cannot be lost.
"""

import io
from bisect import bisect_right
from collections.abc import Iterator

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC, PREDICTOR, TIFF, TiffFile, TiffPage

from steglight.arrays import Array, Image

# Any other compression, such as JPEG, is replaced by deflate.
KEPT_COMPRESSIONS = {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
}


def read_page(page: TiffPage) -> Image:
    """`(depth, height, width, bands)`, whether the bands are interleaved or planar."""
    planes = page.asarray(squeeze=False)
    return np.moveaxis(planes, 0, 3).reshape(*planes.shape[1:4], -1)


def replace_samples(data: bytes, indices: list[int], samples: Image) -> bytes:
    patched = bytearray(data)
    moved = {}
    with TiffFile(io.BytesIO(data)) as file:
        for index, frames in zip(indices, np.split(samples, len(indices)), strict=True):
            page = file.pages[index].aspage()
            segments = list(_segments(data, page, frames))
            if page.compression == COMPRESSION.NONE:
                for offset, segment in zip(page.dataoffsets, segments, strict=True):
                    patched[offset : offset + len(segment)] = segment
            else:
                moved[index] = _lay_out(patched, page, segments), list(map(len, segments))
    output = io.BytesIO(patched)
    with TiffFile(output) as file:
        for index, (offsets, sizes) in moved.items():
            page = file.pages[index].aspage()
            kind = "Tile" if page.is_tiled else "Strip"
            dtype = DATATYPE.LONG8 if file.is_bigtiff else DATATYPE.LONG
            page.tags[f"{kind}Offsets"].overwrite(offsets, dtype=dtype)
            page.tags[f"{kind}ByteCounts"].overwrite(sizes, dtype=dtype)
            if page.compression not in KEPT_COMPRESSIONS:
                page.tags["Compression"].overwrite(int(COMPRESSION.ADOBE_DEFLATE))
            if (page.compression, page.photometric) == (COMPRESSION.JPEG, PHOTOMETRIC.YCBCR):
                page.tags["PhotometricInterpretation"].overwrite(int(PHOTOMETRIC.RGB))
                if "YCbCrSubSampling" in page.tags:
                    page.tags["YCbCrSubSampling"].overwrite((1, 1))
    return output.getvalue()


def _segments(data: bytes, page: TiffPage, frames: Image) -> Iterator[bytes]:
    planes = np.moveaxis(frames.reshape(*frames.shape[:3], page.shaped[0], -1), 3, 0)
    kept = page.compression in KEPT_COMPRESSIONS
    for index, (offset, size) in enumerate(zip(page.dataoffsets, page.databytecounts, strict=True)):
        raw = data[offset : offset + size]
        old, (plane, z, y, x, _), shape = page.decode(
            raw or None, index, jpegtables=page.jpegtables
        )
        whole = np.full(shape, page.nodata, frames.dtype)
        if old is not None:
            whole[: old.shape[0], : old.shape[1], : old.shape[2]] = old
        new = whole.copy()
        inside = planes[plane, z : z + shape[0], y : y + shape[1], x : x + shape[2]]
        new[: inside.shape[0], : inside.shape[1], : inside.shape[2]] = inside
        if (kept or not raw) and np.array_equal(whole, new):
            yield raw
        elif page.compression == COMPRESSION.NONE:
            # Only the changed bits are touched, so padding stays as it was.
            change = np.frombuffer(_encode(page, whole ^ new), np.uint8)[:size]
            yield (np.frombuffer(raw, np.uint8, len(change)) ^ change).tobytes()
        else:
            yield _encode(page, new)


def _encode(page: TiffPage, segment: Array) -> bytes:
    if page.predictor == PREDICTOR.HORIZONTAL:
        segment = imagecodecs.delta_encode(segment, axis=-2)
    if page.bitspersample % 8:
        row = segment.shape[2] * segment.shape[3]
        raw = imagecodecs.packints_encode(segment.ravel(), page.bitspersample, runlen=row)
    else:
        raw = segment.astype(segment.dtype.newbyteorder(page.parent.byteorder)).tobytes()
    kept = page.compression in KEPT_COMPRESSIONS
    raw = TIFF.COMPRESSORS[page.compression if kept else COMPRESSION.ADOBE_DEFLATE](raw)
    return bytes(imagecodecs.bitorder_encode(raw) if page.fillorder == 2 else raw)


def _lay_out(patched: bytearray, page: TiffPage, segments: list[bytes]) -> list[int]:
    """Write segments over the old ones, which are wiped, and append those that no longer fit."""
    extents: list[list[int]] = []
    for offset, size in sorted(zip(page.dataoffsets, page.databytecounts, strict=True)):
        patched[offset : offset + size] = bytes(size)
        if extents and offset <= extents[-1][1]:
            extents[-1][1] = max(extents[-1][1], offset + size)
        else:
            extents.append([offset, offset + size])
    starts = [start for start, _ in extents]
    offsets = []
    for old_offset, segment in zip(page.dataoffsets, segments, strict=True):
        free = extents[bisect_right(starts, old_offset) - 1]
        if free[0] + len(segment) <= free[1]:
            offset = free[0]
            free[0] += len(segment)
        else:
            offset = len(patched)
        patched[offset : offset + len(segment)] = segment
        offsets.append(offset if segment else 0)
    return offsets
