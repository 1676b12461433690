"""AVIF and HEIC, and new JPEG and lossy WebP files. They keep a stamp, but no exact samples."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL

from steglight.errors import BadImage, BadOutput
from steglight.imagefiles import contents, formats, metadata, pillow, reading, sidecar_files, webp
from steglight.imagefiles.formats import LOSSY
from steglight.imagefiles.jpeg.segments import APP13, Segment
from steglight.imagefiles.picture import Picture
from steglight.imagefiles.writing import lost_tags

# The settings to try for each format, from the smallest file to the closest picture.
# Halved chroma comes first, since fewer devices open the other kind.
QUALITIES: dict[str, list[dict[str, Any]]] = {
    "JPEG": [
        {"quality": quality, "subsampling": chroma}
        for quality, chroma in ((95, "4:2:0"), (95, "4:4:4"), (98, "4:4:4"), (100, "4:4:4"))
    ],
    "WebP": [{"quality": 90}, {"quality": 95}, {"quality": 100}, webp.LOSSLESS],
    "AVIF": [
        {"quality": quality, "subsampling": chroma, "speed": 8}
        for quality, chroma in ((85, "4:2:0"), (95, "4:2:0"), (95, "4:4:4"), (100, "4:4:4"))
    ],
    "HEIC": [
        {"quality": quality, "chroma": chroma, "enc_params": {"preset": "fast"}}
        for quality, chroma in ((65, 420), (80, 420), (75, 444), (90, 444))
    ],
}
INVERSES = {6: 8, 8: 6}  # Each other orientation undoes itself.
DEEP = "its samples would be cut to 8 bits"
WIDE = "its colours are stated without an ICC profile, and would be taken as sRGB"
# In ITU-T H.273's numbers: BT.709, unstated, BT.601, and for the transfer also sRGB.
PLAIN_PRIMARIES, PLAIN_TRANSFERS = (1, 2, 5, 6), (1, 2, 6, 13)


def container_of(path: Path) -> str | None:
    """AVIF or HEIC, if the file's first bytes show that."""
    start = formats.start_of(path)
    if start[4:8] == b"ftyp" and b"avif" in start[: int.from_bytes(start[:4])]:
        return "AVIF"  # Its main brand may be the general one that HEIC has too.
    signatures = {name: formats.UNSUPPORTED[name][0] for name in LOSSY}
    return next((name for name in LOSSY if re.match(signatures[name], start, re.DOTALL)), None)


def read(path: Path, tolerant: bool = False) -> Picture:
    """As `imagefiles.read`, which refuses AVIF and HEIC."""
    with reading.reading(path):
        name = container_of(path)
        picture = name and decode(name, reading.bytes_of(path))
    return sidecar_files.apply(path, picture) if picture else reading.read(path, tolerant)


def output_format(target: Path, picture: Picture) -> str | None:
    """The lossy format that `target` asks for, if any. A WebP is lossy only if its cover was."""
    suffix = target.suffix.lower()
    names = {each: name for name in LOSSY for each in formats.UNSUPPORTED[name][1].split()}
    names |= {each: format.name for each, format in formats.BY_SUFFIX.items()}
    name = names.get(suffix) if suffix else picture.format
    if name is None:
        raise BadOutput(f"{target} names no format: use .jpg, .png, .tif, .webp, .avif or .heic")
    was_lossy = picture.format in ("JPEG", *LOSSY) or (
        picture.format == "WebP" and webp.is_lossy(picture.data)
    )
    return name if name in QUALITIES and (name != "WebP" or was_lossy) else None


def decode(name: str, data: bytes) -> Picture:
    if name not in LOSSY:
        return reading.decode(formats.BY_NAME[name], data)
    _load(name)
    try:
        image = pillow.open_image(data)
    except PIL.UnidentifiedImageError:
        raise ValueError("its header is not valid") from None
    picture = pillow.picture_of(image)
    head = data.partition(b"mdat")[0]
    boxes = head if b"pitm" in head else data  # The description may also follow the samples.
    hazards = [contents.C2PA] * (b"c2pa" in boxes and b"jumb" in boxes)
    # The third byte of AV1's configuration has a flag for more than 8 bits.
    configuration = re.search(rb"av1C\x81.(.)", boxes, re.DOTALL)
    if image.info.get("bit_depth", 8) > 8 or (configuration and configuration[1][0] & 0x40):
        hazards.append(DEEP)
    colours = re.search(rb"colrnclx\0(.)\0(.)", boxes, re.DOTALL)
    if colours and not picture.metadata.icc:
        plain = colours[1][0] in PLAIN_PRIMARIES and colours[2][0] in PLAIN_TRANSFERS
        hazards += [] if plain else [WIDE]
    extras = {
        "depth map": image.info.get("depth_images"),
        "gain map or other auxiliary image": image.info.get("aux") or b"tmap" in boxes[:64],
        "thumbnail": image.info.get("thumbnails"),
        "other metadata": image.info.get("metadata"),
    }
    return replace(
        picture,
        format=name,
        data=data,
        hazards=tuple(hazards),
        extras=frozenset(name for name, there in extras.items() if there),
    )


def encode(name: str, target: Path, picture: Picture, settings: dict[str, Any]) -> Picture:
    """What a reader finds in the new file, laid out as `picture`. Its `data` are the file."""
    refusal = f"cannot write {target}: {name} would not keep the image's"
    if picture.samples.dtype != np.uint8 or picture.value_range != (0, 255):
        raise BadOutput(f"{refusal} depth: use .tif or .png")
    if name == "JPEG" and picture.alpha:
        raise BadOutput(f"{refusal} alpha")
    _load(name)
    known = picture.metadata
    exif = metadata.exif_block(known)
    blocks = {
        "icc_profile": known.icc,
        "exif": exif and b"Exif\0\0" + exif,
        "xmp": known.xmp,
        "comment": known.comment,
        "dpi": known.dpi,
    }
    options = {key: block for key, block in blocks.items() if block} | settings
    try:
        if name == "JPEG" and known.photoshop:
            options["extra"] = bytes(Segment(APP13, pillow.PHOTOSHOP + known.photoshop))
        image = pillow.image_of(picture.samples[0])
        found = decode(name, pillow.save(image, {"HEIC": "HEIF"}.get(name, name), **options))
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise BadOutput(f"{refusal} samples or tags ({error})") from error
    if name == "HEIC":  # Its decoder turns the picture upright.
        undone = replace(
            found.metadata, orientation=INVERSES.get(known.orientation, known.orientation)
        )
        samples = replace(found, metadata=undone).upright()[None]
        found = replace(
            found, samples=samples, metadata=replace(undone, orientation=known.orientation)
        )
    if lost := lost_tags(picture, found):
        raise BadOutput(f"{refusal} {' or '.join(lost)}")
    if found.samples.shape[1:3] != picture.samples.shape[1:3]:
        raise BadOutput(f"{refusal} size")
    # Some decoders give grey as RGB.
    same = pillow.image_of(found.samples[0]).convert(image.mode)
    return replace(found, samples=np.asarray(same).reshape(picture.samples.shape))


def _load(name: str) -> None:
    if name == "HEIC":
        try:
            import pillow_heif
        except ImportError:
            raise BadImage("HEIC needs an extra: pip install 'steglight[heic]'") from None
        pillow_heif.register_heif_opener()
