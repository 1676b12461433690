"""DICOM's compressed frames to cells, and back in the same transfer syntax.

A cell is all the bits allocated to a sample, unsigned: those above the stored ones may hold an
overlay, which pydicom's own decoders clear.
"""

import struct
from dataclasses import dataclass, replace
from itertools import accumulate

import imagecodecs
import jpeg_ls
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames

from steglight.arrays import Array
from steglight.errors import BadImage
from steglight.imagefiles import codestream

JPEG_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, "1.2.840.10008.1.2.4.55")
JPEG_LOSSLESS = (uid.JPEGLossless, uid.JPEGLosslessSV1)
JPEG_LS = tuple(uid.JPEGLSTransferSyntaxes)
JPEG_2000 = tuple(uid.JPEG2000TransferSyntaxes)
START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
START_OF_SCAN, RLE_HEADER = 0xDA, struct.Struct("<16I")


@dataclass(frozen=True)
class Frame:
    """One compressed frame, with what its data set says of it."""

    stream: bytes
    syntax: uid.UID
    dataset: Dataset

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.dataset.Rows, self.dataset.Columns, self.dataset.SamplesPerPixel

    @property
    def cell(self) -> np.dtype[np.generic]:
        return np.dtype(f"u{self.dataset.BitsAllocated // 8}")

    @property
    def is_lossy(self) -> bool:
        if self.syntax in JPEG_2000:
            return not codestream.Header.parse(self.stream).reversible
        if self.syntax == uid.RLELossless or self.syntax in JPEG_LOSSY:
            return self.syntax in JPEG_LOSSY
        near, _, point_transform = self._segments()[START_OF_SCAN][-3:]
        return bool(point_transform or (near and self.syntax in JPEG_LS))

    @property
    def holds_ycbcr(self) -> bool:
        """Whether `decode` gives that. A lossy JPEG's own markers outrank the data set."""
        declared = self.dataset.PhotometricInterpretation.startswith(("YBR_FULL", "YBR_PARTIAL"))
        if self.syntax not in JPEG_LOSSY or self.shape[2] != 3:
            return bool(declared)
        names = self._frame_header()[6::3].upper()
        return names != b"RGB" and (declared or self._segments().get(0xE0, b"")[:4] == b"JFIF")

    def decode(self) -> Array:
        height, width, bands = self.shape
        if self.syntax == uid.RLELossless:
            return self._from_run_lengths()
        if self.syntax in JPEG_2000:
            header = codestream.Header.parse(self.stream)
            shape, precision = header.shape, header.precision
        else:
            precision, *sizes = struct.unpack_from(">BHHB", self._frame_header())
            shape = (sizes[0], sizes[1], sizes[2])
        if shape != self.shape or precision > self.dataset.BitsAllocated + 8:
            raise ValueError("a compressed frame is not of the size that its tags state")
        if self.syntax in JPEG_2000:
            values = codestream.decode(self.stream)
        elif self.syntax in JPEG_LS:
            values = imagecodecs.jpegls_decode(self.stream)
        else:
            space = "rgb" if bands == 3 else None  # The same for both, so nothing is converted.
            values = imagecodecs.jpeg_decode(self.stream, colorspace=space, outcolorspace=space)
        cells = values.reshape(height, width, bands).astype(self.cell)
        return extend(cells, precision, bool(self.dataset.PixelRepresentation)).view(self.cell)

    def encode(self, cells: Array) -> bytes:
        if self.syntax == uid.RLELossless:
            return _run_lengths(cells)
        if self.syntax in JPEG_2000:
            header = codestream.Header.parse(self.stream)
            header = replace(header, precision=max(header.precision, self.dataset.BitsStored))
            return codestream.encode(_narrowed(cells, header.precision, header.signed), header)
        precision = max(self._frame_header()[0], self.dataset.BitsStored)
        values = _narrowed(cells, precision, False)
        if self.syntax in JPEG_LS:
            # The encoder of imagecodecs knows only 8 and 16 bits.
            interleaving = self._segments()[START_OF_SCAN][-2]
            ordered = (values if interleaving else np.moveaxis(values, 2, 0)).tobytes()
            return bytes(jpeg_ls.encode_buffer(ordered, *self.shape, precision, 0, interleaving))
        space = ("ycbcr" if self.holds_ycbcr else "rgb") if self.shape[2] == 3 else None
        return bytes(
            imagecodecs.jpeg_encode(
                values,
                lossless=True,
                predictor=self._segments()[START_OF_SCAN][-3],
                bitspersample=precision,
                colorspace=space,
                outcolorspace=space,
            )
        )

    def _segments(self) -> dict[int, bytes]:
        """A JPEG's or JPEG-LS's, by their marker, up to its first scan."""
        segments, at = {}, 2
        while START_OF_SCAN not in segments:
            marker, length = struct.unpack_from(">xBH", self.stream, at)
            segments[marker] = self.stream[at + 4 : at + 2 + length]
            at += 1 if marker == 0xFF else 2 + length
        return segments

    def _frame_header(self) -> bytes:
        segments = self._segments()
        found = [segments[marker] for marker in START_OF_FRAME if marker in segments]
        if not found:
            raise BadImage("its kind of JPEG is not supported")
        return found[0]

    def _from_run_lengths(self) -> Array:
        height, width, bands = self.shape
        count, *starts = RLE_HEADER.unpack_from(self.stream)
        ends = [*starts[1:count], len(self.stream)]
        planes = [
            np.frombuffer(imagecodecs.packbits_decode(self.stream[start:end]), "u1", height * width)
            for start, end in zip(starts, ends, strict=False)
        ]
        cells = np.stack(planes, axis=1).view(self.cell.newbyteorder(">"))
        return cells.reshape(height, width, bands).astype(self.cell)


def frames(dataset: Dataset, pixel_data: bytes, syntax: uid.UID) -> list[Frame]:
    if syntax not in (uid.RLELossless, *JPEG_LOSSY, *JPEG_LOSSLESS, *JPEG_LS, *JPEG_2000):
        raise BadImage(f"its transfer syntax, {syntax.name}, is not supported")
    count = int(dataset.get("NumberOfFrames") or 1)
    streams = list(generate_frames(pixel_data, number_of_frames=count))
    if len(streams) != count:
        raise ValueError(f"it holds {len(streams)} frames where its tags state {count}")
    return [Frame(stream, syntax, dataset) for stream in streams]


def extend(cells: Array, bits: int, signed: bool) -> Array:
    """The numbers that the low `bits` of each cell hold."""
    spare = max(8 * cells.itemsize - bits, 0)
    numbers = cells.view(f"{'i' if signed else 'u'}{cells.itemsize}")
    return numbers << spare >> spare if spare else numbers


def _narrowed(cells: Array, bits: int, signed: bool) -> Array:
    kind = f"{'i' if signed else 'u'}{1 if bits <= 8 else 2}"
    return np.ascontiguousarray(extend(cells, bits, signed), kind)


def _run_lengths(cells: Array) -> bytes:
    planes = np.ascontiguousarray(cells, cells.dtype.newbyteorder(">")).view(np.uint8)
    segments = []
    for plane in np.moveaxis(planes, 2, 0):
        segment = bytes(imagecodecs.packbits_encode(np.ascontiguousarray(plane), axis=-1))
        segments.append(segment + bytes(len(segment) % 2))
    starts = list(accumulate(map(len, segments[:-1]), initial=RLE_HEADER.size))
    return RLE_HEADER.pack(len(starts), *starts, *[0] * (15 - len(starts))) + b"".join(segments)
