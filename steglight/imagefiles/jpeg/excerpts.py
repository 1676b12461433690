"""Small JPEGs cut from a large one, by which it is measured without decoding all of it."""

import io
import math
from dataclasses import replace

import numpy as np

from steglight import quality
from steglight.arrays import Array
from steglight.imagefiles.jpeg import Jpeg, Style, metadata
from steglight.imagefiles.jpeg.segments import LARGEST_SIDE, SOF0, SOF2, Segment

STRIP = 4  # Rows of units.


def strips(jpeg: Jpeg, most_pixels: int) -> Jpeg:
    """The picture, or evenly spaced strips of it that have about so many pixels."""
    rows, columns = jpeg.frame.units
    stride = math.ceil(jpeg.frame.height * jpeg.frame.width / most_pixels)
    if stride == 1:
        return jpeg
    kept = np.flatnonzero(np.arange(rows) // STRIP % stride == 0)
    height = min(8 * jpeg.frame.unit[0] * len(kept), jpeg.frame.height)
    return _excerpt(jpeg, kept[:, None], np.arange(columns), height, jpeg.frame.width)


def psnr(cover: Jpeg, stego: Jpeg) -> float:
    """Between the pictures as libjpeg decodes them. Where few units differ, only those are."""
    frame = cover.frame
    down, across = 8 * frame.unit[0], 8 * frame.unit[1]
    # Four coefficients at a time, which is the faster.
    changed = np.flatnonzero(cover.blocks.view(np.int64) != stego.blocks.view(np.int64)) // 16
    first = frame.components[0]
    y, x = divmod(changed, frame.units[1] * first.across)
    units = np.unique(y // first.down * frame.units[1] + x // first.across)
    # A subsampled component is smoothed across the units' borders.
    local = cover.components[0].pixels == 1 and (changed < frame.starts[1]).all()
    if not local or not 0 < down * len(units) <= LARGEST_SIDE:
        return quality.psnr(_pixels(cover), _pixels(stego), 255)

    rows, columns = divmod(units[:, None], frame.units[1])
    before, after = (
        _pixels(_excerpt(jpeg, rows, columns, down * len(units), across)) for jpeg in (cover, stego)
    )
    y, x = (
        (down * rows + np.arange(down))[..., None],
        (across * columns + np.arange(across))[:, None],
    )
    inside = ((y < frame.height) & (x < frame.width)).reshape(-1, across)
    share = inside.sum() / (frame.height * frame.width)
    return quality.psnr(before[inside], after[inside], 255) - 10 * math.log10(share)


def _pixels(jpeg: Jpeg) -> Array:
    from PIL.JpegImagePlugin import JpegImageFile

    # Without the metadata, which Pillow would parse and might refuse.
    scans = [
        replace(
            scan,
            segments=tuple(metadata.for_decoding(scan.segments)),
            remains=scan.remains._replace(stray={}),
        )
        for scan in jpeg.scans
    ]
    data = replace(jpeg, scans=tuple(scans), closing=jpeg.closing[-1:], trailer=b"").write(Style())
    return np.asarray(JpegImageFile(io.BytesIO(data)))


def _excerpt(jpeg: Jpeg, rows: Array, columns: Array, height: int, width: int) -> Jpeg:
    """A picture of that size from the units in `rows` and `columns`, which broadcast to a grid."""
    frame, parts = replace(jpeg.frame, height=height, width=width), []
    for index, part in enumerate(frame.components):
        shape = jpeg.frame.units[0], part.down, jpeg.frame.units[1], part.across, 64
        units = jpeg.frame.padded(jpeg.blocks, index).reshape(shape)[rows, :, columns]
        parts.append(units.swapaxes(1, 2).reshape(-1, 64))

    def resized(segment: Segment) -> Segment:
        if not SOF0 <= segment.marker <= SOF2:
            return segment
        size = height.to_bytes(2) + width.to_bytes(2)
        return segment._replace(body=segment.body[:1] + size + segment.body[5:])

    scans = [
        replace(
            scan,
            segments=tuple(map(resized, scan.segments)),
            header=replace(scan.header, frame=frame),
            remains=scan.remains._replace(stray={}),
        )
        for scan in jpeg.scans
    ]
    return replace(jpeg, frame=frame, blocks=np.concatenate(parts), scans=tuple(scans))
