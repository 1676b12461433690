"""DICOM. New samples go into a copy of the file's own bytes, so no tag can change."""

import io
from functools import partial
from typing import Literal

import numpy as np
import pydicom
from pydicom.pixels.utils import pixel_array
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from steglight.arrays import Image
from steglight.errors import BadImage
from steglight.imagefiles import dicom_plugin  # noqa: F401 (it registers itself)
from steglight.imagefiles.picture import Colour, Picture
from steglight.limits import check_size

COLOURS: dict[str, Colour] = {
    "MONOCHROME1": "inverted grey",
    "MONOCHROME2": "grey",
    "RGB": "RGB",
    "YBR_FULL": "YCbCr",
}


def decode(data: bytes) -> Picture:
    dataset = _parse(data)
    if "FloatPixelData" in dataset or "DoubleFloatPixelData" in dataset:
        raise BadImage("it has float samples")
    if "PixelData" not in dataset:
        raise BadImage("it is a DICOM file without an image")
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        raise BadImage("it is palette data: changing an index would change its meaning")
    if dataset.BitsAllocated not in (8, 16):
        raise BadImage(f"it has {dataset.BitsAllocated} bits a sample, not 8 or 16")
    shape = int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns
    check_size(shape[0] * shape[1] * shape[2], dataset.SamplesPerPixel)

    syntax = dataset.file_meta.TransferSyntaxUID
    uncompressed = not (syntax.is_compressed or syntax.is_deflated)
    if not uncompressed:
        data = _decompressed(dataset)
        dataset = _parse(data)
    if dataset.PhotometricInterpretation not in COLOURS:
        raise BadImage(f"its colour space, {dataset.PhotometricInterpretation}, is not supported")
    element = dataset.get_item("PixelData")
    assert isinstance(element, pydicom.dataelem.RawDataElement)
    samples = pixel_array(dataset, raw=True).reshape(*shape, -1)
    samples = samples.astype(samples.dtype.newbyteorder("="))
    return Picture(
        samples,
        COLOURS[dataset.PhotometricInterpretation],
        *_range_and_padding(dataset),
        icc=dataset.get("ICCProfile"),
        tags=frozenset(["DICOM tags"]),
        rewrite=partial(_patch, data, element.value_tell, dataset, samples),
        byte_exact=uncompressed,
    )


def _parse(data: bytes) -> pydicom.FileDataset:
    # Old scanners write no preamble, and then the standard's default syntax applies.
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def _decompressed(dataset: pydicom.Dataset) -> bytes:
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        try:
            dataset.decompress(as_rgb=False, generate_instance_uid=False)
        except (RuntimeError, NotImplementedError) as error:
            raise BadImage(f"its pixel data does not decode: {error}") from error
    if dataset.PhotometricInterpretation == "YBR_FULL_422":
        dataset.PhotometricInterpretation = "YBR_FULL"
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


def _range_and_padding(dataset: pydicom.Dataset) -> tuple[tuple[int, int], int | None]:
    levels = 1 << dataset.BitsStored
    lowest = -levels // 2 if dataset.PixelRepresentation else 0
    highest = lowest + levels - 1
    # Writers mix up the signed and the unsigned form of these two.
    padding = sorted(
        (value - lowest) % (1 << 16) + lowest
        for value in (dataset.get("PixelPaddingValue"), dataset.get("PixelPaddingRangeLimit"))
        if isinstance(value, int)
    )
    if len(set(padding)) < 2:
        return (lowest, highest), padding[0] if padding else None
    # A whole range of values is padding, and the image lies on one side of it.
    if padding[0] - lowest < highest - padding[1]:
        return (padding[1] + 1, highest), None
    return (lowest, padding[0] - 1), None


def _patch(data: bytes, offset: int, dataset: pydicom.Dataset, old: Image, new: Image) -> bytes:
    patched = bytearray(data)
    order: Literal["<", ">"] = "<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">"
    stored = np.frombuffer(patched, old.dtype.newbyteorder(order), old.size, offset)
    if dataset.get("PlanarConfiguration") == 1:
        old, new = np.moveaxis(old, 3, 1), np.moveaxis(new, 3, 1)
    change = (old ^ new).ravel()
    if not np.array_equal(stored, old.ravel()):
        # The bits above the stored ones hold something else, such as an overlay.
        change &= (1 << dataset.BitsStored) - 1
    stored ^= change
    return bytes(patched)
