"""BMP, WebP, JPEG and GIF."""

import io
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
import PIL.PngImagePlugin

from steglight.errors import BadImage
from steglight.imagefiles.picture import EXIF_TAGS, ORIENTATION, Picture, exif_of, plain
from steglight.limits import check_size

# `check_size` takes the place of Pillow's own, lower limit.
PIL.Image.MAX_IMAGE_PIXELS = None
# Photo editors write megabytes of XMP.
PIL.PngImagePlugin.MAX_TEXT_CHUNK = PIL.PngImagePlugin.MAX_TEXT_MEMORY
BIT_FIELDS = 3


def open_image(data: bytes) -> PIL.Image.Image:
    """Read the header alone."""
    image = PIL.Image.open(io.BytesIO(data))
    check_size(image.width * image.height, len(image.getbands()))
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise BadImage("animations are not supported")
    return image


def with_metadata(picture: Picture, info: Mapping[Any, Any]) -> Picture:
    """`info` is a Pillow image's."""
    fields = PIL.Image.Exif()
    # A malformed block is common, and is carried along unread.
    with suppress(SyntaxError, ValueError, struct.error):
        fields.load(info.get("exif") or b"")
    return replace(
        picture,
        icc=info.get("icc_profile") or None,
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        dpi=info["dpi"] if min(info.get("dpi", [0])) > 0 else None,
        orientation=fields.get(ORIENTATION, 1),
        tags=frozenset(["EXIF data"] if EXIF_TAGS & set(fields) else []),
    )


def decode(data: bytes) -> Picture:
    image = open_image(data)
    colours = "RGBA" if image.has_transparency_data else "RGB"
    expanded = image.convert({"1": "L", "P": colours}.get(image.mode, image.mode))
    picture = plain(np.asarray(expanded))
    if image.mode == "CMYK":
        picture = replace(picture, colour="CMYK", alpha=())
    return with_metadata(picture, image.info)


def decode_bmp(data: bytes) -> Picture:
    """Pillow lacks some layouts of bit fields, and imagecodecs lacks run-length coding."""
    header, width, height, _, _, compression = struct.unpack_from("<IiiHHI", data, 14)
    if header >= 40 and compression == BIT_FIELDS:
        check_size(abs(width * height), 4)
        picture = plain(imagecodecs.bmp_decode(data))
    else:
        picture = decode(data)
    if header >= 124 and data[70:74] == b"DEBM":  # An embedded profile, which neither reads.
        start, size = struct.unpack_from("<II", data, 126)
        return replace(picture, icc=data[14 + start : 14 + start + size])
    return picture


def encode(picture: Picture, format: str) -> bytes:
    frame = picture.samples[0]
    image = PIL.Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)
    if picture.colour == "CMYK":
        image = PIL.Image.frombytes("CMYK", image.size, frame.tobytes())
    file = io.BytesIO()
    metadata = {
        "icc_profile": picture.icc,
        "exif": exif_of(picture),
        "xmp": picture.xmp,
        "dpi": picture.dpi,
    }
    # Without `exact`, WebP drops the colour under transparent pixels.
    image.save(
        file,
        format,
        lossless=True,
        exact=True,
        **{key: value for key, value in metadata.items() if value},
    )
    return file.getvalue()
