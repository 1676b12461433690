"""TIFF, BigTIFF and GeoTIFF.

The frames of a picture are the full-resolution pages that are laid out like the first.
"""

from steglight.imagefiles.tiff.conversion import encode
from steglight.imagefiles.tiff.decoding import decode
from steglight.imagefiles.tiff.expansion import contract

__all__ = ["contract", "decode", "encode"]
