"""The formats that steglight takes. Each one's module is loaded when a file needs it."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from steglight.imagefiles.picture import Picture


class Module(Protocol):
    def decode(self, data: bytes) -> Picture: ...

    def encode(self, picture: Picture) -> bytes:
        """A new file, for a picture that comes from another format. Not if `read_only`."""

    def contract(self, data: bytes, layout: bytes) -> bytes:
        """An expanded file in its first layout. Only if `decode` sets a `layout`."""

    def recompress(self, data: bytes, hint: bytes) -> bytes:
        """Only if `decode` sets a `hint`."""


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes  # A pattern for the start of the file.
    suffixes: tuple[str, ...]
    module_name: str
    holds: frozenset[str] = frozenset()  # Which of `metadata.names` a new file takes along.
    read_only: bool = False

    @property
    def module(self) -> Module:
        return cast(Module, import_module(f"steglight.imagefiles.{self.module_name}"))


_COMMON = frozenset(["ICC profile", "orientation", "EXIF data", "XMP"])
_EXIF_AS_IT_IS = frozenset(["EXIF thumbnail", "malformed EXIF data"])
_EDITORIAL = frozenset(["IPTC", "Photoshop resources", "comment", "resolution"])

# A stego names its original's format by the place in this list, so new ones go at the end.
FORMATS = [
    # First, because a DICOM file's preamble may imitate a TIFF.
    Format(
        "DICOM",
        rb".{128}DICM|[\x02\x08]\0[\0-\x16]\0",
        (".dcm", ".dicom"),
        "dicom",
        read_only=True,
    ),
    Format("PNG", rb"\x89PNG", (".png",), "pngs", _COMMON | _EXIF_AS_IT_IS | _EDITORIAL),
    Format(
        "TIFF",
        rb"II[*+]\0|MM\0[*+]",
        (".tif", ".tiff", ".btf", ".gtif", ".gtiff", ".geotiff"),
        "tiff",
        _COMMON | _EDITORIAL | {"second picture"},
    ),
    Format("PNM", rb"P[1-6][\s#]", (".pgm", ".ppm", ".pnm", ".pbm"), "netpbm"),
    Format("BMP", rb"BM.{12}.\0\0\0", (".bmp",), "bmp", frozenset(["resolution"])),
    Format("WebP", rb"RIFF....WEBP", (".webp",), "webp", _COMMON | _EXIF_AS_IT_IS),
    Format(
        "JPEG",
        rb"\xff\xd8\xff(?!\xf7|\xe8..SPIFF)",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        "pillow",
        read_only=True,
    ),
    Format("GIF", rb"GIF8", (".gif",), "pillow", read_only=True),
    Format(
        "JPEG 2000",
        rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
        (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".jph"),
        "jpeg2000",
        frozenset(["ICC profile", "XMP"]),
    ),
]
BY_NAME = {format.name: format for format in FORMATS}
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
DICOM = BY_NAME["DICOM"]

# Images that are known only so that they are not passed over in silence: signature, suffixes.
UNSUPPORTED = {
    "AVIF": (rb"....ftypavi[fs]", ".avif"),
    "HEIC": (rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)", ".heic .heif .hif"),
    "JPEG XL": (rb"\0\0\0\x0cJXL ", ".jxl"),
    "JPEG-LS": (rb"\xff\xd8\xff(\xf7|\xe8..SPIFF)", ".jls"),
    "JPEG XR": (rb"II\xbc", ".jxr .wdp .hdp"),
    "camera raw": (
        rb"II\*\0....CR\x02|....ftypcrx |FUJIFILMCCD|IIR[OS]|IIU\0",
        ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .raf .orf .rw2 .pef .srw .x3f .3fr .iiq .erf",
    ),
    "Photoshop": (rb"8BPS\0", ".psd .psb"),
    "GIMP": (rb"gimp xcf", ".xcf"),
    "OpenEXR": (rb"v/1\x01", ".exr"),
    "Radiance": (rb"#\?RADIANCE", ""),
    "FITS": (rb"SIMPLE  =", ".fits .fts"),
    "NITF": (rb"NITF0|NSIF0", ".ntf .nitf"),
    "ERDAS Imagine": (rb"EHFA_HEADER_TAG", ""),
    "wavelet map": (rb"(?!)", ".ecw .sid"),
    "NIfTI": (rb"(?!)", ".nii .nii.gz"),
    "whole-slide": (rb"(?!)", ".svs .ndpi .scn .mrxs .czi"),
    "PAM or PFM": (rb"P[7Ff]\n", ".pam .pfm"),
    "QOI": (rb"qoif", ".qoi"),
    "Targa, PCX, DPX or icon": (rb"(?!)", ".tga .pcx .dpx .ico"),
}
LOSSY = ("AVIF", "HEIC")  # Those of them that stamps can use: see `lossy.py`.


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(132)


def recognise(start: bytes) -> Format | None:
    return next((known for known in FORMATS if re.match(known.signature, start, re.DOTALL)), None)


def why_unsupported(path: Path, start: bytes) -> str | None:
    """The reason, if this is an image of a kind that steglight does not take."""
    # A raw or whole-slide file looks like a TIFF, so there the name decides.
    format = recognise(start)
    by_name = format is None or format.name == "TIFF"
    for name, (signature, suffixes) in UNSUPPORTED.items():
        named = by_name and path.name.lower().endswith(tuple(suffixes.split()))
        if named or (format is not DICOM and re.match(signature, start, re.DOTALL)):
            return unsupported(name)
    return None


def unsupported(name: str) -> str:
    return f"it is an image in a format that is not supported ({name})"
