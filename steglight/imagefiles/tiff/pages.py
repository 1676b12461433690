"""A TIFF's pages: which are frames, and their samples."""

import io
from dataclasses import dataclass

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.imagefiles.directories import SUB_IFDS, Directory, Structure
from steglight.imagefiles.picture import Colour

COLOURS: dict[int, Colour] = {
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MINISWHITE: "inverted grey",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
}
JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
WIDTH, HEIGHT, BITS, COMPRESSION_TAG, PHOTOMETRIC_TAG, BANDS = 256, 257, 258, 259, 262, 277
PLANAR, PREDICTOR, COLOUR_MAP, SAMPLE_FORMAT = 284, 317, 320, 339
STRIP_OFFSETS, TILE_OFFSETS = 273, 324
YCBCR_TAGS = (529, 530, 531, 532)
JPEG_TAGS = (347, *range(512, 522))
FAX_TAGS = (292, 293, 326, 327, 328)


@dataclass(frozen=True, eq=False)
class Page:
    directory: Directory
    image: TiffPage

    @property
    def offsets_tag(self) -> int:
        return TILE_OFFSETS if TILE_OFFSETS in self.directory.fields else STRIP_OFFSETS

    @property
    def is_indexed(self) -> bool:
        return self.image.photometric == PHOTOMETRIC.PALETTE

    @property
    def is_packed(self) -> bool:
        """Whether its samples are expanded to be marked."""
        bits = self.image.bitspersample
        return self.is_indexed or (isinstance(bits, int) and bits < 8)

    @property
    def photometric(self) -> int:
        """Of the samples as they are decoded and expanded."""
        to_rgb = self.image.photometric == PHOTOMETRIC.YCBCR and self.image.compression in JPEGS
        return int(PHOTOMETRIC.RGB if to_rgb or self.is_indexed else self.image.photometric)

    @property
    def layout(self) -> tuple[object, ...]:
        image = self.image
        return image.shaped, image.dtype, image.bitspersample, image.photometric

    @property
    def expanded_layout(self) -> tuple[object, ...]:
        *shape, bands = self.image.shaped
        if not self.is_packed:
            return *self.layout[:3], self.photometric
        return (*shape, bands + 2 * self.is_indexed), np.dtype(np.uint8), 8, self.photometric

    def stored(self) -> Array:
        """`(depth, height, width, bands)`, whether the bands are interleaved or planar."""
        if self.image.compression not in TIFF.DECOMPRESSORS:
            name = getattr(self.image.compression, "name", self.image.compression)
            raise BadImage(f"its compression, {name}, is not supported")
        planes = self.image.asarray(squeeze=False, maxworkers=1)
        samples = np.moveaxis(planes, 0, 3).reshape(*planes.shape[1:4], -1)
        return samples.astype(np.uint8) if samples.dtype == bool else samples

    def colour_map(self) -> tuple[Array, Array | None]:
        """The high and the low bytes, each `(entries, 3)`. Old programs wrote only one byte."""
        entries = self.directory.fields[COLOUR_MAP].numbers(self.directory.order).reshape(3, -1).T
        high, low = (part.astype(np.uint8) for part in np.divmod(entries, 256))
        return (high, low) if high.any() else (low, None)

    def samples(self) -> Image:
        samples = self.stored()
        if self.is_indexed:
            colours = self.colour_map()[0][samples[..., 0]]
            return np.concatenate([colours, samples[..., 1:].astype(np.uint8)], axis=3)
        if self.is_packed:
            levels: Array = np.rint(np.linspace(0, 255, 1 << self.image.bitspersample))
            samples = levels.astype(np.uint8)[samples]
        return samples


class File:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.structure = Structure(data)
        # Without these, tifffile would look for the pages of special kinds of file by itself.
        self.reader = TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False)
        self.pages = [self.page(directory) for directory in self.structure.pages]
        full = [page for page in self.pages if not (page.image.is_reduced or page.image.is_mask)]
        first = (full or self.pages)[0]
        # A page that is like the first only once that is expanded will be a frame of the stego.
        self.frames = [
            page
            for page in full or self.pages
            if page.layout == first.layout
            or (first.is_packed and page.expanded_layout == first.expanded_layout)
        ]

    def page(self, directory: Directory) -> Page:
        self.reader.filehandle.seek(directory.offset)
        return Page(directory, TiffPage(self.reader, index=0))

    def below(self, page: Page) -> list[Page]:
        """The images in a page's own directories, where pyramids and masks may lie."""
        found = [self.page(child) for child in page.directory.children.get(SUB_IFDS, [])]
        return [each for child in found for each in (child, *self.below(child))]
