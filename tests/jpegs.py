"""JPEG files of every kind, made from one photograph."""

import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from skimage import data

from steglight.imagefiles.jpeg import Jpeg, Style, encoder, segments, writer

PHOTO = PIL.Image.fromarray(data.astronaut()[20:171, 130:297])  # No whole number of blocks.
EXIF = PIL.Image.Exif()
EXIF[271], EXIF[274] = "A maker", 6


def saved(mode="RGB", image=PHOTO, format="JPEG", **options):
    file = io.BytesIO()
    image.convert(mode).save(file, format, **{"quality": 85} | options)
    return file.getvalue()


def pixels(file):
    return np.asarray(PIL.Image.open(io.BytesIO(file)))


def tool(name, file, *options):
    """What one of libjpeg's programs makes of a file."""
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return subprocess.run([name, *options], input=file, capture_output=True)


def with_segments(file, change, style=Style()):  # noqa: B008
    """`change` makes a list of segments from each one."""
    jpeg = Jpeg.read(file)
    scans = [
        replace(scan, segments=tuple(new for old in scan.segments for new in change(old)))
        for scan in jpeg.scans
    ]
    return replace(jpeg, scans=tuple(scans)).write(style)


def with_own_tables(file):
    """Tables with just the symbols that the file needs, in another order than libjpeg's."""

    def reordered(part):
        if part.marker != segments.DHT:
            return [part]
        return [part._replace(body=part.body[:17] + part.body[:16:-1])]

    return with_segments(file, reordered)


def with_odd_runs():
    """End-of-band runs that stop after five blocks, as no known encoder's do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "RUN_RULES", [encoder.Runs(5, 100)])
        return Jpeg.read(saved(progressive=True)).write(Style(optimal=True))


def as_ycck():
    file = saved("CMYK")
    transform = file.index(b"Adobe") + 11
    return file[:transform] + b"\2" + file[transform + 1 :]


KINDS = {
    "grey": lambda: saved("L"),
    "4:4:4": lambda: saved(subsampling=0, quality=97),
    "4:2:2": lambda: saved(subsampling=1, quality=50),
    "4:1:1": lambda: tool("cjpeg", saved(format="PPM"), "-sample", "4x1").stdout,
    "coarse luminance": lambda: tool("cjpeg", saved(format="PPM"), "-sample", "1x1,2x2,1x1").stdout,
    "16-bit steps": lambda: saved("L", quality=-1, qtables=[[4 + 6 * n for n in range(64)]]),
    "RGB": lambda: saved(keep_rgb=True, subsampling=0),
    "CMYK": lambda: saved("CMYK"),
    "YCCK": as_ycck,
    "optimised": lambda: saved(optimize=True),
    "progressive": lambda: saved(progressive=True),
    "restarts": lambda: saved(restart_marker_blocks=3),
    "progressive restarts": lambda: saved("L", progressive=True, restart_marker_rows=1),
    "no tables": lambda: with_segments(saved(), lambda s: [s] * (s.marker != segments.DHT)),
    "own tables": lambda: with_own_tables(
        saved(image=PHOTO.point(lambda v: v // 32), optimize=True)
    ),
    "own progressive tables": lambda: with_own_tables(saved(progressive=True)),
    "no runs": lambda: Jpeg.read(saved(progressive=True)).write(Style(runs=2, optimal=True)),
    "zero padding": lambda: Jpeg.read(saved(restart_marker_blocks=2)).write(Style(padding=b"\0")),
    "any padding": lambda: Jpeg.read(saved(restart_marker_rows=1)).write(Style(padding=b"\x95Z")),
    "fill bytes": lambda: (
        saved(restart_marker_rows=2)
        .replace(b"\xff\xd1", b"\xff\xff\xd1")
        .replace(b"\xff\xdb", b"\xff\xff\xdb")
        .replace(b"\xff\xd9", b"\xff\xff\xff\xd9")
    ),
    "metadata": lambda: (
        saved(exif=EXIF, xmp=b"<x/>", icc_profile=bytes(range(256)) * 300, comment="A", dpi=(9, 9))
        + b"\xff\xd8 trailing bytes"
    ),
    "two pictures": lambda: saved(format="MPO", save_all=True, append_images=[PHOTO.rotate(9)]),
}
