"""A lossy DICOM file as an uncompressed one that says what it has been through."""

import io

import numpy as np
from pydicom import Dataset, uid
from pydicom.multival import MultiValue
from pydicom.pixels.processing import convert_color_space

from steglight.arrays import Array
from steglight.imagefiles.dicom import compression, files
from steglight.imagefiles.dicom.compression import Frame


def decompressed(file: files.File) -> bytes:
    dataset, syntax = file.dataset, file.syntax
    _decompress(dataset, syntax)
    method = "ISO_10918_1"
    if syntax in compression.JPEG_LS:
        method = "ISO_14495_1"
    elif syntax in compression.JPEG_2000:
        method = "ISO_15444_15" if "High-Throughput" in syntax.name else "ISO_15444_1"
    # Until now the transfer syntax told of the loss.
    dataset.LossyImageCompression = "01"
    methods, ratios = (_values(dataset, f"LossyImageCompression{x}") for x in ("Method", "Ratio"))
    if method not in methods:
        dataset.LossyImageCompressionMethod = methods = [*methods, method]
    if len(ratios) == len(methods) - 1:
        ratio = len(dataset.PixelData) / len(file.pixel_data)
        dataset.LossyImageCompressionRatio = [*ratios, f"{ratio:.2f}"]
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    written = io.BytesIO()
    dataset.save_as(written, implicit_vr=False, little_endian=True)
    return written.getvalue()


def _values(dataset: Dataset, keyword: str) -> list[object]:
    value = dataset.get(keyword)
    return list(value) if isinstance(value, MultiValue) else [value] if value else []


def _decompress(dataset: Dataset, syntax: uid.UID) -> None:
    """The image, and any icon within it."""
    for tag in list(dataset.keys()):
        # Other elements are left unread, so that their bytes are written back as they were.
        if dataset.get_item(tag).VR in ("SQ", None) and dataset[tag].VR == "SQ":
            for item in dataset[tag].value:
                _decompress(item, syntax)
    if not files.encapsulated(dataset):
        return
    frames = compression.frames(dataset, dataset.PixelData, syntax)
    cells = np.stack([_as_shown(frame) for frame in frames])
    if dataset.SamplesPerPixel == 3:
        # Most kinds of DICOM image allow YCbCr only while it is compressed.
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
    value = cells.astype(cells.dtype.newbyteorder("<")).tobytes()
    del dataset[files.GROUP_LENGTH : files.PIXEL_DATA + 1]  # With the tables of its frames.
    kind = "OB" if cells.itemsize == 1 else "OW"
    dataset.add_new(files.PIXEL_DATA, kind, value + bytes(len(value) % 2))


def _as_shown(frame: Frame) -> Array:
    cells = frame.decode()
    return convert_color_space(cells, "YBR_FULL", "RGB") if frame.holds_ycbcr else cells
