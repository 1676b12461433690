"""EXIF, IPTC and their like, on their way from one format to another."""

import struct
from dataclasses import replace

from steglight.imagefiles import directories
from steglight.imagefiles.directories import SHORT, Field, Structure
from steglight.imagefiles.picture import Metadata, Picture

ORIENTATION = 274
# The maker, and the directories of camera and GPS data: EXIF that is more than housekeeping.
CAMERA_TAGS = {271, directories.EXIF, directories.GPS}
IPTC_RESOURCE = 0x0404


def parse_exif(block: bytes | None) -> Structure | None:
    """A malformed block is common, and is carried along unread."""
    try:
        return Structure(block) if block else None
    except ValueError:
        return None


def attach(picture: Picture, metadata: Metadata) -> Picture:
    """Give the picture its metadata, with the orientation that its EXIF block states."""
    exif = (metadata.exif or b"").removeprefix(b"Exif\0\0") or None
    sensible = metadata.dpi and all(0.1 < dpi < 1e7 for dpi in metadata.dpi)
    metadata = replace(metadata, exif=exif, dpi=metadata.dpi if sensible else None)
    if structure := parse_exif(exif):
        first = structure.pages[0]
        metadata = replace(metadata, orientation=first.number(ORIENTATION, 1))
        if CAMERA_TAGS & first.fields.keys():
            picture = replace(picture, essentials=picture.essentials | {"EXIF data"})
    return replace(picture, metadata=metadata)


def exif_block(metadata: Metadata) -> bytes | None:
    """The EXIF block, or one that gives the orientation alone."""
    if metadata.exif or metadata.orientation == 1:
        return metadata.exif
    block = directories.new_file("<")
    directories.append_page(block, [Field.of(ORIENTATION, SHORT, [metadata.orientation], "<")])
    return bytes(block)


def resources(photoshop: bytes | None) -> dict[int, bytes]:
    """Photoshop's image resources, by number."""
    found, at = {}, 0
    while photoshop and photoshop.startswith(b"8BIM", at) and at + 12 <= len(photoshop):
        number, name_length = struct.unpack_from(">HB", photoshop, at + 4)
        at += 12 + name_length // 2 * 2
        size = int.from_bytes(photoshop[at - 4 : at])
        found[number] = photoshop[at : at + size]
        at += size + size % 2
    return found


def with_iptc(photoshop: bytes | None, iptc: bytes | None) -> bytes | None:
    if not iptc or IPTC_RESOURCE in resources(photoshop):
        return photoshop
    header = b"8BIM" + struct.pack(">HHI", IPTC_RESOURCE, 0, len(iptc))
    return header + iptc + bytes(len(iptc) % 2) + (photoshop or b"")


def names(metadata: Metadata) -> frozenset[str]:
    """What there is, as a message names it."""
    exif, numbers = parse_exif(metadata.exif), resources(metadata.photoshop).keys()
    present = {
        "ICC profile": metadata.icc,
        "orientation": metadata.orientation != 1,
        "EXIF data": exif,
        "EXIF thumbnail": exif and len(exif.pages) > 1,
        "malformed EXIF data": metadata.exif and not exif,
        "XMP": metadata.xmp,
        "IPTC": IPTC_RESOURCE in numbers,
        "Photoshop resources": numbers - {IPTC_RESOURCE},
        "comment": metadata.comment,
        "resolution": metadata.dpi,
        "second picture": metadata.further,
    }
    return frozenset(name for name, there in present.items() if there)
