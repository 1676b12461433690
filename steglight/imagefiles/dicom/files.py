"""A DICOM file's data set, and its bytes with other pixel data."""

import io
import struct
import warnings
import zlib
from functools import partial
from itertools import accumulate
from pathlib import Path

import imagecodecs
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate

from steglight.imagefiles import packing
from steglight.limits import MAX_SAMPLES

PIXEL_DATA, UNDEFINED_LENGTH = 0x7FE00010, 0xFFFFFFFF
GROUP_LENGTH, FRAME_OFFSETS, FRAME_LENGTHS, TOTAL_LENGTH = range(0x7FE00000, 0x7FE00004)
ITEM_HEADER = 8

# It warns of every value that bends the standard, and those are passed on as they are.
warnings.filterwarnings("ignore", module="pydicom")


def parse(data: bytes) -> pydicom.FileDataset:
    # Old scanners write no preamble, and then the standard's default syntax applies.
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def is_image(dataset: pydicom.FileDataset) -> bool:
    """Whether it should have pixel data, which a file that was cut short has lost."""
    kind = uid.UID(
        dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", "")
    )
    return "Image Storage" in kind.name or "BitsAllocated" in dataset or PIXEL_DATA in dataset


def holds_image(path: Path) -> bool | None:
    """None if the file cannot be read as DICOM."""
    try:
        dataset = pydicom.dcmread(path, force=True, defer_size=1024)
        return is_image(dataset) if "SOPClassUID" in dataset or dataset.file_meta else None
    except Exception:  # It answers a damaged file with almost any kind.
        return None


class File:
    def __init__(self, data: bytes) -> None:
        self.data, self.head, self.body = data, b"", data
        # A deflated file is inflated here first, since pydicom sets no limit.
        meta_end = 144 + int.from_bytes(data[140:144], "little")
        self.deflated = (
            uid.DeflatedExplicitVRLittleEndian.encode() in data[132 : min(meta_end, 999)]
        )
        if self.deflated:
            inflater = zlib.decompressobj(-15)
            self.head, self.body = (
                data[:meta_end],
                inflater.decompress(data[meta_end:], MAX_SAMPLES),
            )
            if not inflater.eof:
                raise ValueError("its deflated data set does not end")
        self.dataset = parse(data)
        self.syntax: uid.UID = self.dataset.file_meta.TransferSyntaxUID
        # An element forgets its place in the file once its value has been asked for.
        self.raw: dict[int, RawDataElement] = {
            e.tag: e for e in self.dataset.elements() if isinstance(e, RawDataElement)
        }
        self.damage = None
        for element in self.raw.values():
            if element.length not in (UNDEFINED_LENGTH, len(element.value or b"")):
                self.damage = f"it ends within its element {element.tag}"

    @property
    def pixel_data(self) -> bytes:
        return self.raw[PIXEL_DATA].value or b""

    def with_frames(self, frames: list[bytes]) -> bytes:
        """With compressed frames, and the tables and lengths that speak of them."""
        frames = [frame + bytes(len(frame) % 2) for frame in frames]
        value = encapsulate(frames, has_bot=self.pixel_data[4:8] != bytes(4))
        sizes = [len(frame) for frame in frames]
        offsets = accumulate((size + ITEM_HEADER for size in sizes[:-1]), initial=0)
        values = {
            FRAME_OFFSETS: struct.pack(f"<{len(sizes)}Q", *offsets),
            FRAME_LENGTHS: struct.pack(f"<{len(sizes)}Q", *sizes),
            TOTAL_LENGTH: struct.pack("<Q", sum(sizes)),
            PIXEL_DATA: value,
        }
        if GROUP_LENGTH in self.raw:
            old = int.from_bytes(self.raw[GROUP_LENGTH].value or b"", "little")
            values[GROUP_LENGTH] = struct.pack(
                "<I", (old + len(value) - len(self.pixel_data)) % 2**32
            )
        return self.with_values(values)

    def with_values(self, values: dict[int, bytes]) -> bytes:
        """Only a value of undefined length may change its size."""
        pieces, copied, body = [], 0, memoryview(self.body)
        for tag, value in sorted(values.items()):
            element = self.raw.get(tag)
            if element and element.length in (UNDEFINED_LENGTH, len(value)):
                pieces += [body[copied : element.value_tell], memoryview(value)]
                copied = element.value_tell + len(element.value or b"")
        written = b"".join([*pieces, body[copied:]])
        if self.deflated:
            written = packing.as_small_as(
                len(self.data) - len(self.head), partial(_deflated, written), (9, 12)
            )
            return self.head + written + bytes(len(written) % 2)
        return written


def _deflated(body: bytes, level: int) -> bytes:
    return bytes(imagecodecs.deflate_encode(body, level, raw=True))


def encapsulated(dataset: Dataset) -> bool:
    element = dataset.get_item(PIXEL_DATA)
    if isinstance(element, RawDataElement):
        return element.length == UNDEFINED_LENGTH
    return element is not None and element.is_undefined_length
