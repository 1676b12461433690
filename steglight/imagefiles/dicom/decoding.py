"""A DICOM file to its picture."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from pydicom import Dataset, uid

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.imagefiles import contents
from steglight.imagefiles.dicom import compression, files, lossy
from steglight.imagefiles.dicom.compression import Frame, extend
from steglight.imagefiles.dicom.files import File
from steglight.imagefiles.dicom.parts import parts
from steglight.imagefiles.picture import PALETTE_DATA, Colour, Metadata, Picture, bit_range
from steglight.limits import check_size

COLOURS: dict[str, Colour] = {
    "MONOCHROME1": "inverted grey",
    "MONOCHROME2": "grey",
    "RGB": "RGB",
    "YBR_RCT": "RGB",
    "YBR_ICT": "RGB",
    "YBR_FULL": "YCbCr",
    "YBR_FULL_422": "YCbCr",
}
# Binary and fractional segmentations, label maps and height maps.
SEGMENTATIONS = tuple(f"1.2.840.10008.5.1.4.1.1.66.{number}" for number in (4, 7, 8))
NEEDED = (
    *("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "PixelRepresentation"),
)
SMALLEST = ("SmallestImagePixelValue", "SmallestPixelValueInSeries")
LARGEST = ("LargestImagePixelValue", "LargestPixelValueInSeries")


def decode(data: bytes) -> Picture:
    file = File(data)
    dataset = file.dataset
    _check(file)
    store: Callable[[Array], bytes]
    compressed = files.encapsulated(dataset)
    if compressed:
        frames = compression.frames(dataset, file.pixel_data, file.syntax)
        if any(frame.is_lossy for frame in frames):
            return replace(decode(lossy.decompressed(file)), uncompressed=False, damage=file.damage)
        cells = np.stack([frame.decode() for frame in frames])
        store = partial(_store_compressed, file, frames, cells)
    else:
        cells, store = _native(file), partial(_store_native, file)
    samples = extend(cells, dataset.BitsStored, bool(dataset.PixelRepresentation))
    value_range, padding = _range_and_padding(dataset)
    return Picture(
        samples,
        COLOURS[dataset.PhotometricInterpretation],
        value_range,
        padding,
        metadata=Metadata(icc=dataset.get("ICCProfile")),
        essentials=frozenset(["DICOM tags"]),
        bounds=_bounds(dataset, samples, value_range, padding),
        fixed_bands=(1, 2) if _shares_chroma(dataset) and not compressed else (),
        hazards=_hazards(file),
        damage=file.damage,
        digests=contents.later(partial(parts, file, cells, samples)),
        rewrite=lambda new: store(_cells(cells, samples, new, dataset.BitsStored)),
        uncompressed=not (compressed or file.deflated),
    )


def _check(file: File) -> None:
    dataset = file.dataset
    if "FloatPixelData" in dataset or "DoubleFloatPixelData" in dataset:
        raise BadImage("it has float samples")
    if files.PIXEL_DATA not in file.raw:
        if files.is_image(dataset) or not dataset or file.damage:
            raise ValueError(file.damage or "its pixel data is missing")
        raise BadImage("it is a DICOM file without an image")
    if missing := [keyword for keyword in NEEDED if dataset.get(keyword) is None]:
        raise ValueError(f"it lacks the tag {missing[0]}")
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        raise BadImage(PALETTE_DATA)
    if dataset.BitsAllocated not in (8, 16):
        raise BadImage(f"it has {dataset.BitsAllocated} bits a sample, not 8 or 16")
    if file.syntax in uid.MPEGTransferSyntaxes:
        raise BadImage(f"its transfer syntax, {file.syntax.name}, is not supported")
    if dataset.PhotometricInterpretation not in COLOURS:
        raise BadImage(f"its colour space, {dataset.PhotometricInterpretation}, is not supported")
    if not 0 < dataset.BitsStored <= dataset.BitsAllocated or min(_shape(dataset)) < 1:
        raise ValueError("its tags describe no image")
    frames, height, width, bands = _shape(dataset)
    check_size(frames * height * width, bands)


def _shape(dataset: Dataset) -> tuple[int, int, int, int]:
    frames = int(dataset.get("NumberOfFrames") or 1)
    return frames, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel


def _shares_chroma(dataset: Dataset) -> bool:
    return bool(dataset.PhotometricInterpretation == "YBR_FULL_422")


def _hazards(file: File) -> tuple[str, ...]:
    dataset = file.dataset
    labels = dataset.get("SOPClassUID") in SEGMENTATIONS or dataset.get("Modality") == "SEG"
    # A signature within a sequence covers that item alone.
    signed = bool(dataset.get("DigitalSignaturesSequence"))
    return (contents.SIGNATURE,) * signed + (contents.LABELS,) * labels


def _in_file_order(file: File, value: Array) -> Array:
    """A view of uncompressed pixel data as `(frames, height, width, bands)`.

    Where two pixels share their chroma, it is `(frames, height, width / 2, 4)`.
    """
    dataset = file.dataset
    frames, height, width, bands = _shape(dataset)
    order = "<" if dataset.original_encoding[1] else ">"
    cell = np.dtype(f"{order}u{dataset.BitsAllocated // 8}")
    count = frames * height * width * bands
    if _shares_chroma(dataset) and len(value) < count * cell.itemsize:
        width, bands, count = width // 2, 4, count // 3 * 2
    if len(value) < count * cell.itemsize:
        raise ValueError("it ends before its samples do")
    cells = value[: count * cell.itemsize].view(cell)
    if dataset.get("PlanarConfiguration") == 1 and bands != 4:
        return np.moveaxis(cells.reshape(frames, bands, height, width), 1, 3)
    return cells.reshape(frames, height, width, bands)


def _unswapped(file: File, value: Array) -> Array:
    """A big-endian file swaps 8-bit samples in pairs if it declares them as words."""
    words = file.raw[files.PIXEL_DATA].VR == "OW" and not file.dataset.original_encoding[1]
    swapped = words and file.dataset.BitsAllocated == 8
    return value.reshape(-1, 2)[:, ::-1].flatten() if swapped else value


def _native(file: File) -> Array:
    cells = _in_file_order(file, _unswapped(file, np.frombuffer(file.pixel_data, np.uint8)))
    if cells.shape != _shape(file.dataset):
        cells = cells[..., [0, 2, 3, 1, 2, 3]].reshape(_shape(file.dataset))
    return np.ascontiguousarray(cells, cells.dtype.newbyteorder("="))


def _store_native(file: File, cells: Array) -> bytes:
    value = _unswapped(file, np.frombuffer(file.pixel_data, np.uint8).copy())
    stored = _in_file_order(file, value)
    if stored.shape != cells.shape:
        cells = cells.reshape(*stored.shape[:3], 6)[..., [0, 3, 1, 2]]
    stored[...] = cells
    return file.with_values({files.PIXEL_DATA: _unswapped(file, value).tobytes()})


def _store_compressed(file: File, frames: list[Frame], old: Array, new: Array) -> bytes:
    return file.with_frames(
        [
            frame.stream if np.array_equal(before, after) else frame.encode(after)
            for frame, before, after in zip(frames, old, new, strict=True)
        ]
    )


def _cells(cells: Array, old: Image, new: Image, bits: int) -> Array:
    """The cells that hold `new` in place of `old`."""
    if np.array_equal(cells, old.view(cells.dtype)):
        return new.astype(cells.dtype, copy=False)
    # The bits above the stored ones hold something else, such as an overlay.
    changed: Array = cells ^ (old ^ new).astype(cells.dtype) & (1 << bits) - 1
    return changed


def _stated(dataset: Dataset, keywords: tuple[str, ...]) -> list[int]:
    """Sample values in tags. Writers mix up their signed and their unsigned form."""
    lowest = -(1 << 15) if dataset.PixelRepresentation else 0
    values = (dataset.get(keyword) for keyword in keywords)
    return [(value - lowest) % (1 << 16) + lowest for value in values if isinstance(value, int)]


def _range_and_padding(dataset: Dataset) -> tuple[tuple[int, int], int | None]:
    lowest, highest = bit_range(dataset.BitsStored, bool(dataset.PixelRepresentation))
    padding = sorted(_stated(dataset, ("PixelPaddingValue", "PixelPaddingRangeLimit")))
    if len(set(padding)) < 2:
        return (lowest, highest), padding[0] if padding else None
    # A whole range of values is padding, and the image lies on one side of it.
    if padding[0] - lowest < highest - padding[1]:
        return (max(padding[1] + 1, lowest), highest), None
    return (lowest, min(padding[0] - 1, highest)), None


def _bounds(
    dataset: Dataset, samples: Image, value_range: tuple[int, int], padding: int | None
) -> tuple[int, int] | None:
    """The smallest and largest value that the tags state, as far as they are true."""
    lows, highs = _stated(dataset, SMALLEST), _stated(dataset, LARGEST)
    if not lows and not highs:
        return None
    lowest, highest = value_range
    used = samples[(samples != padding) & (samples >= lowest) & (samples <= highest)]
    least, most = used.min(initial=highest), used.max(initial=lowest)
    return (
        max((value for value in lows if value <= least), default=lowest),
        min((value for value in highs if value >= most), default=highest),
    )
