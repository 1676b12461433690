"""Image files to arrays and back, with all else that they hold. docs/files.md has the rules."""

from steglight.imagefiles.contents import KINDS
from steglight.imagefiles.folders import Entry, find, survey
from steglight.imagefiles.picture import Picture, plain
from steglight.imagefiles.reading import format_of, read
from steglight.imagefiles.sidecar_files import sidecars
from steglight.imagefiles.writing import Plan, encode, output_format, plan, write

__all__ = [
    "KINDS",
    "Entry",
    "Picture",
    "Plan",
    "encode",
    "find",
    "format_of",
    "output_format",
    "plain",
    "plan",
    "read",
    "sidecars",
    "survey",
    "write",
]
