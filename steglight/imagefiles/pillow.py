"""JPEG and GIF, decoded as sources for another format; and what other formats ask of Pillow."""

import io
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import PIL.Image
import PIL.JpegImagePlugin

from steglight.arrays import Array
from steglight.errors import BadImage
from steglight.imagefiles import contents, metadata
from steglight.imagefiles.picture import Metadata, Picture, plain
from steglight.limits import check_size

# `check_size` takes the place of Pillow's own, lower limit.
PIL.Image.MAX_IMAGE_PIXELS = None
PHOTOSHOP = b"Photoshop 3.0\0"
# How the JPEG segments start that are carried, or that only say how the samples are coded.
UNDERSTOOD = (
    *(b"JFIF\0", b"Adobe", b"Exif\0", b"ICC_PROFILE\0", b"MPF\0"),
    *(b"http://ns.adobe.com/xap/1.0/\0", PHOTOSHOP),
)
EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"


def open_image(data: bytes) -> PIL.Image.Image:
    """Read the header alone."""
    image = PIL.Image.open(io.BytesIO(data))
    check_size(image.width * image.height, len(image.getbands()))
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise BadImage("animations are not supported")
    return image


def picture_of(image: PIL.Image.Image) -> Picture:
    colours = "RGBA" if image.has_transparency_data else "RGB"
    mode = {"1": "L", "P": colours}.get(image.mode, image.mode)
    if image.mode == "L" and image.has_transparency_data:
        mode = "LA"
    picture = plain(np.asarray(image if mode == image.mode else image.convert(mode)))
    if image.mode == "CMYK":
        picture = replace(picture, colour="CMYK", alpha=())
    info = image.info
    known = Metadata(
        icc=info.get("icc_profile") or None,
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        comment=info.get("comment"),
        dpi=info.get("dpi"),
    )
    return metadata.attach(picture, known)


def decode(data: bytes) -> Picture:
    try:
        image = open_image(data)
    except PIL.UnidentifiedImageError:
        if b"\xff\xc1\0\x0b\x0c" in data or b"\xff\xc1\0\x11\x0c" in data:
            raise BadImage("it is a 12-bit JPEG, which is not supported") from None
        raise ValueError("its header is not valid") from None
    if isinstance(image, PIL.JpegImagePlugin.JpegImageFile):
        return _jpeg(image, data)
    hazards = (contents.C2PA,) if b"\x21\xff\x0bC2PA_GIF" in data else ()
    extras = ["palette"] + ["XMP"] * (b"\x21\xff\x0bXMP DataXMP" in data)
    return replace(picture_of(image), hazards=hazards, extras=frozenset(extras))


def image_of(frame: Array) -> PIL.Image.Image:
    return PIL.Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)


def save(image: PIL.Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def _jpeg(image: PIL.JpegImagePlugin.JpegImageFile, data: bytes) -> Picture:
    assert image.fp is not None
    scan = image.fp.tell() if image.format == "JPEG" else len(data)
    picture, segments = picture_of(image), image.applist
    extras = {
        "extended XMP" if body.startswith(EXTENDED_XMP) else f"JPEG segment {name}"
        for name, body in segments
        if name != "COM" and not body.startswith(UNDERSTOOD)
    }
    end = data.find(b"\xff\xd9", scan)
    if end > 0 and data[end + 2 :].strip(b"\0\xff"):
        # Pillow passes over the gain map of an HDR photograph.
        extras.add("second picture" if "mp" in image.info else contents.TRAILER)
    resources = (body.removeprefix(PHOTOSHOP) for _, body in segments if body.startswith(PHOTOSHOP))
    known = replace(
        picture.metadata,
        photoshop=b"".join(resources) or None,
        comment=b"\n".join(body for name, body in segments if name == "COM") or None,
        further=partial(_further, data) if image.format == "MPO" else None,
    )
    signed = any(name == "APP11" and b"c2pa" in body for name, body in segments)
    hazards = (contents.C2PA,) if signed else ()
    return replace(picture, metadata=known, extras=frozenset(extras), hazards=hazards)


def _further(data: bytes) -> list[Picture]:
    image, pictures, pixels = open_image(data), [], 0
    for index in range(1, getattr(image, "n_frames", 1)):
        image.seek(index)
        pixels += image.width * image.height
        check_size(pixels, len(image.getbands()))
        pictures.append(picture_of(image))
    return pictures
