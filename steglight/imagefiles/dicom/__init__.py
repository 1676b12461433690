"""DICOM. New samples go into a copy of the file's own bytes, so no tag can change."""

from steglight.imagefiles.dicom.decoding import decode
from steglight.imagefiles.dicom.files import holds_image

__all__ = ["decode", "holds_image"]
