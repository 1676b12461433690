"""TIFF, BigTIFF and GeoTIFF.

The frames of a picture are the full-resolution pages that are laid out like the first.
"""

import io
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from steglight.arrays import Image
from steglight.errors import BadImage
from steglight.imagefiles import pillow
from steglight.imagefiles.picture import EXIF_TAGS, ORIENTATION, Colour, Picture
from steglight.imagefiles.tiff_segments import read_page, replace_samples
from steglight.limits import check_size

COLOURS: dict[int, Colour] = {
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MINISWHITE: "inverted grey",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
}
GEO_TAGS = {33550, 33922, 34264, 34735, 42112, 42113, 50844}
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def decode(data: bytes) -> Picture:
    with TiffFile(io.BytesIO(data)) as file:
        pages = [page.aspage() for page in file.pages]
        main = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
        first = main[0]
        frames = [page for page in main if _layout(page) == _layout(first)]
        geo = any(code in first.tags for code in GEO_TAGS)
        _check(first, geo)
        packed = _is_packed(first)
        counted = pages if packed else frames
        check_size(
            sum(page.size // page.samplesperpixel for page in counted), first.samplesperpixel
        )
        samples = np.concatenate([_expanded(page) for page in frames])
        indices = [page.index for page in frames]
        extras = enumerate(first.extrasamples, samples.shape[3] - len(first.extrasamples))
        exif = any(code in first.tags for code in EXIF_TAGS)
        # ImageJ may list only the first page of a stack.
        more = pages != frames or (file.imagej_metadata or {}).get("images", 0) > len(pages)
        return Picture(
            samples,
            _colour(first),
            declared_range=None if first.bitspersample % 8 == 0 or packed else _bit_range(first),
            nodata=_nodata(first),
            alpha=tuple(band for band, kind in extras if kind in ALPHAS),
            orientation=int(first.tags.valueof(ORIENTATION, 1)),
            icc=first.iccprofile,
            dpi=_dpi(first),
            tags=frozenset(["geo tags"] * geo + ["EXIF data"] * exif + ["other pages"] * more),
            rewrite=partial(_write_expanded if packed else replace_samples, data, indices),
            byte_exact=not packed and all(page.compression == COMPRESSION.NONE for page in frames),
        )


def encode(picture: Picture) -> bytes:
    if picture.exif and picture.samples.dtype == np.uint8:
        return pillow.encode(picture, "TIFF")  # tifffile writes no EXIF directory.
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for frame in picture.samples:
            _write_page(writer, replace(picture, samples=frame[None]))
    return file.getvalue()


def _layout(page: TiffPage) -> tuple[object, ...]:
    return page.shaped, page.dtype, page.bitspersample, page.photometric


def _is_packed(page: TiffPage) -> bool:
    return page.bitspersample < 8 or page.photometric == PHOTOMETRIC.PALETTE


def _check(page: TiffPage, geo: bool) -> None:
    if page.dtype is None or page.dtype.kind in "fc":
        raise BadImage("it has float samples")
    if not isinstance(page.bitspersample, int) or page.bitspersample > 16:
        raise BadImage(f"it has {page.bitspersample} bits a sample, and the most is 16")
    if geo and _is_packed(page):
        raise BadImage("it is palette data: changing an index would change its meaning")


def _colour(page: TiffPage) -> Colour:
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if decoded_to_rgb or page.photometric == PHOTOMETRIC.PALETTE:
        return "RGB"
    return COLOURS.get(page.photometric, "other")


def _bit_range(page: TiffPage) -> tuple[int, int]:
    return 0, (1 << page.bitspersample) - 1


def _dpi(page: TiffPage) -> tuple[float, float] | None:
    physical = "XResolution" in page.tags and page.resolutionunit in (2, 3)
    return page.get_resolution(tifffile.RESUNIT.INCH) if physical else None


def _nodata(page: TiffPage) -> int | None:
    value = float(page.tags.valueof("GDAL_NODATA", "nan").replace(",", ".").strip() or "nan")
    return int(value) if value.is_integer() else None


def _expanded(page: TiffPage) -> Image:
    samples = read_page(page)
    if page.photometric == PHOTOMETRIC.PALETTE:
        assert page.colormap is not None
        colours: Image = (page.colormap.T >> 8).astype(np.uint8)[samples[..., 0].astype(np.intp)]
        return np.concatenate([colours, samples[..., 1:].astype(np.uint8)], axis=3)
    if page.bitspersample < 8:
        return samples.astype(np.uint8) * np.uint8(255 // _bit_range(page)[1])
    return samples


def _write_expanded(data: bytes, indices: list[int], samples: Image) -> bytes:
    """Palette and low-depth pages change their layout, so the file is written anew."""
    output = io.BytesIO()
    new = dict(zip(indices, samples[:, None], strict=True))
    with TiffFile(io.BytesIO(data)) as file, tifffile.TiffWriter(output) as writer:
        for index, page in enumerate(page.aspage() for page in file.pages):
            picture = Picture(
                new[index] if index in new else _expanded(page),
                _colour(page),
                orientation=int(page.tags.valueof(ORIENTATION, 1)),
                icc=page.iccprofile,
            )
            _write_page(
                writer,
                picture,
                [
                    (tag.code, "s", 0, tag.value.encode(), True)
                    for tag in page.tags
                    if tag.dtype == tifffile.DATATYPE.ASCII and isinstance(tag.value, str)
                ],
                resolution=page.resolution,
                resolutionunit=page.resolutionunit,
                subfiletype=int(page.is_reduced),
                extrasamples=page.extrasamples or None,
            )
    return output.getvalue()


def _write_page(
    writer: tifffile.TiffWriter, picture: Picture, tags: list[Any] | None = None, **options: Any
) -> None:
    frame = picture.samples[0]
    photometric = next((code for code, name in COLOURS.items() if name == picture.colour), 1)
    if picture.dpi:
        options |= {"resolution": picture.dpi, "resolutionunit": "inch"}
    if picture.alpha:
        options["extrasamples"] = [EXTRASAMPLE.UNASSALPHA]
    writer.write(
        frame[..., 0] if frame.shape[2] == 1 else frame,
        photometric=photometric,
        planarconfig=None if frame.shape[2] == 1 else "contig",
        compression="deflate",
        iccprofile=picture.icc,
        extratags=[(ORIENTATION, "H", 1, picture.orientation, True), *(tags or [])],
        metadata=None,
        software=False,
        **options,
    )
