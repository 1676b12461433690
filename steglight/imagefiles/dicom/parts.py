"""What a DICOM file holds beside its samples, in a form that no transfer syntax alters."""

import re
from collections.abc import Iterator

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.values import convert_SQ

from steglight.arrays import Array, Image
from steglight.imagefiles import contents
from steglight.imagefiles.dicom import compression, files
from steglight.limits import check_size

LENGTH_TO_END, DERIVATION, ICON, PADDING = 0x00080001, 0x00082111, 0x00880200, 0xFFFCFFFC
COLOUR_SPACE, PLANES, LOSSY = 0x00280004, 0x00280006, 0x00282110
STORAGE = {
    *(PLANES, PADDING, LENGTH_TO_END),
    *(files.FRAME_OFFSETS, files.FRAME_LENGTHS, files.TOTAL_LENGTH),
}
ITEM = b"\xfe\xff\0\xe0"
# Told by its bytes: an implicit syntax names no types, and pydicom's dictionary of them grows.
PADDED_TEXT = re.compile(rb"[^\0-\x08]{2,}+\0?")
WORD_SIZES = {
    **dict.fromkeys(["AT", "OW", "SS", "US"], 2),
    **dict.fromkeys(["FL", "OF", "OL", "SL", "UL"], 4),
    **dict.fromkeys(["FD", "OD", "OV", "SV", "UV"], 8),
}
# DCMTK notes each lossless compression in the derivation, with the earlier text in brackets.
COMPRESSION_NOTE = re.compile(
    rb"Lossless (?:JPEG|JPEG-LS|RLE) compression, [^[]*(?:\[(.*)\])?", re.DOTALL
)


def parts(file: files.File, cells: Array, samples: Image) -> Iterator[contents.Part]:
    dataset = files.parse(file.data)  # Anew, since values that were read have lost their bytes.
    for element in _elements(dataset):
        if element.tag != files.PIXEL_DATA:
            kind = contents.MASKS if 0x6000 <= element.tag.group <= 0x601E else contents.TAGS
            kind = contents.OVERVIEWS if element.tag == ICON else kind
            yield from ((kind, part) for part in _described(element, dataset, file.syntax))
    for name in ("SOPClassUID", "SOPInstanceUID"):
        stated = dataset.file_meta.get(f"MediaStorage{name}")
        if stated and stated != dataset.get(name):
            yield contents.TAGS, stated.encode()
    if not np.array_equal(cells, samples.view(cells.dtype)):
        spare = cells >> dataset.BitsStored
        yield contents.MASKS, spare.astype("<u2").tobytes() if spare.any() else b""
    if not files.encapsulated(dataset):
        yield contents.TRAILER, file.pixel_data[cells.nbytes + cells.nbytes % 2 :].strip(b"\0")


def _elements(dataset: Dataset) -> list[DataElement | RawDataElement]:
    """Without the lengths of groups, and others that say how the data set is stored."""
    return [e for e in dataset.elements() if e.tag.element and e.tag not in STORAGE]


def _described(
    element: DataElement | RawDataElement, dataset: Dataset, syntax: uid.UID
) -> Iterator[bytes]:
    name = element.tag.to_bytes(4)
    items = _items(element)
    if items is not None:
        yield name
        for item in items:
            yield b"item"
            for child in _elements(item):
                yield from _described(child, item, syntax)
            yield b"end of item"
        return
    value = _value(element)
    if element.tag == files.PIXEL_DATA:
        value = _icon(value, dataset, syntax).rstrip(b"\0")
    elif element.tag == COLOUR_SPACE and value == b"YBR_RCT":
        value = b"RGB"
    elif element.tag == DERIVATION:
        while note := COMPRESSION_NOTE.fullmatch(value):
            value = (note[1] or b"").rstrip()
    # Compressors add these two where they were absent.
    if (element.tag, value) not in ((DERIVATION, b""), (LOSSY, b"00")):
        yield name + value


def _items(element: DataElement | RawDataElement) -> list[Dataset] | None:
    """A sequence's, even where an implicit syntax does not say that it is one."""
    if isinstance(element, DataElement):
        return list(element.value) if element.VR == "SQ" else None
    value = element.value or b""
    if element.VR == "SQ":
        return list(convert_SQ(value, element.is_implicit_VR, element.is_little_endian))
    if element.VR in (None, "UN") and value.startswith(ITEM) and element.tag != files.PIXEL_DATA:
        return list(convert_SQ(value, True, True))
    return None


def _value(element: DataElement | RawDataElement) -> bytes:
    if isinstance(element, RawDataElement):
        value = element.value or b""
        size = WORD_SIZES.get(element.VR or "", 1)
        if not element.is_little_endian and len(value) % size == 0:
            value = np.frombuffer(value, f">u{size}").astype(f"<u{size}").tobytes()
    else:
        buffer = DicomBytesIO()
        buffer.is_little_endian = buffer.is_implicit_VR = True
        write_data_element(buffer, element)
        value = buffer.getvalue()[8:]
    if len(value) > 2 and PADDED_TEXT.fullmatch(value):
        value = value.rstrip(b" \0")
        return value.ljust(2) if value else value
    return value


def _icon(value: bytes, dataset: Dataset, syntax: uid.UID) -> bytes:
    if not (files.encapsulated(dataset) and syntax.is_compressed):
        return value
    frames = compression.frames(dataset, value, syntax)
    if frames[0].is_lossy:
        return value
    check_size(len(frames) * dataset.Rows * dataset.Columns, dataset.SamplesPerPixel)
    return b"".join(f.decode().astype(f.cell.newbyteorder("<")).tobytes() for f in frames)
