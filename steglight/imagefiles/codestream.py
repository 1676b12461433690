"""JPEG 2000 codestreams, as JP2 and DICOM files hold them."""

import struct
from dataclasses import dataclass, replace
from itertools import product

import imagecodecs
import numpy as np

from steglight.arrays import Array
from steglight.errors import BadImage

START, END, TILE_PART = b"\xff\x4f\xff\x51", b"\xff\xd9", b"\xff\x90"
SIZE, CODING, COMMENT = 0x51, 0x52, 0x64
# Capabilities, the image's far corner and origin, the tiles' size and origin, the components.
GRID = struct.Struct(">H8IH")
PROGRESSIONS = ("LRCP", "RLCP", "RPCL", "PCRL", "CPRL")
HIGH_THROUGHPUT = 0x4000


@dataclass(frozen=True)
class Header:
    shape: tuple[int, int, int]  # Height, width, bands.
    precision: int
    signed: bool
    tile: tuple[int, int] = (0, 0)  # Height and width. Zeros mean one tile.
    levels: int = 5
    block: tuple[int, int] = (64, 64)  # The width and height of a code-block.
    progression: int = 0
    mixes_colours: bool = True
    reversible: bool = True
    high_throughput: bool = False
    comments: tuple[bytes, ...] = ()

    @classmethod
    def parse(cls, stream: bytes) -> Header:
        segments, _ = _main_header(stream)
        size, coding = dict(segments)[SIZE], dict(segments)[CODING]
        flags, right, bottom, left, top, across, down, _, _, bands = GRID.unpack_from(size)
        components = set(struct.iter_unpack("BBB", size[GRID.size :]))
        depth, *steps = min(components)
        if len(components) > 1 or steps != [1, 1]:
            raise BadImage("its bands differ in size or depth, which is not supported")
        return cls(
            (bottom - top, right - left, bands),
            precision=(depth & 127) + 1,
            signed=depth > 127,
            tile=(down, across),
            levels=coding[5],
            block=(4 << (coding[6] & 15), 4 << (coding[7] & 15)),
            progression=coding[1],
            mixes_colours=bool(coding[4]),
            reversible=bool(coding[9]),
            high_throughput=bool(flags & HIGH_THROUGHPUT),
            # Kakadu's list of its layers would no longer be true.
            comments=tuple(b for m, b in segments if m == COMMENT and b"Kdu-Layer" not in b),
        )


def decode(stream: bytes) -> Array:
    """`(height, width, bands)`."""
    return np.atleast_3d(imagecodecs.jpeg2k_decode(stream, planar=False))


def encode(frame: Array, like: Header) -> bytes:
    """Losslessly, with the precision, levels, comments and, where it can, tiles of `like`."""
    height, width, bands = frame.shape
    down, across = like.tile
    placed = (bands == 1 or (bands, frame.itemsize) == (3, 1)) and not like.high_throughput
    # Neither library writes tiles as it should, so each is coded alone. Pillow can be told a
    # tile's place. imagecodecs need not be, if the sides are powers of two: then the grids of the
    # wavelet and of the blocks start anew with each tile.
    tiled = 0 < down < height or 0 < across < width
    # OpenJPEG garbles a last tile that is off the wavelet's grid and thinner than its step.
    step = 1 << like.levels
    sides = ((height, down), (width, across))
    tiled = tiled and all(side % step == 0 or (size - 1) % side >= step for size, side in sides)
    if tiled and (placed or down.bit_count() == across.bit_count() == 1):
        tiles = []
        for y, x in product(range(0, height, down), range(0, width, across)):
            tile = frame[y : y + down, x : x + across]
            tiles.append(_coded_at(tile, (x, y), like) if placed else _coded(tile, like))
        if all(segments[1:] == tiles[0][0][1:] for segments, _ in tiles):
            return _joined(tiles, (width, height, 0, 0, across, down, 0, 0), like)
    return _joined([_coded(frame, like)], (width, height, 0, 0, width, height, 0, 0), like)


Coded = tuple[list[tuple[int, bytes]], bytes]  # The main header's segments, and one tile-part.


def _coded(frame: Array, like: Header) -> Coded:
    mixed = like.mixes_colours and frame.shape[2] >= 3
    image = np.ascontiguousarray(frame[..., 0] if frame.shape[2] == 1 else frame)
    if like.high_throughput:
        values = image if like.signed else _widened(image, like)
        stream = imagecodecs.htj2k_encode(values, reversible=True, rgb=mixed, planar=False)
    elif mixed and frame.shape[2] > 3:
        return _coded_with_mixed_colours(frame, like)
    else:
        stream = imagecodecs.jpeg2k_encode(
            image,
            codecformat="j2k",
            planar=False,
            bitspersample=like.precision,
            resolutions=like.levels + 1,
            reversible=True,
            mct=mixed,
        )
    return _split(bytes(stream))


def _coded_at(tile: Array, corner: tuple[int, int], like: Header) -> Coded:
    from steglight.imagefiles import pillow

    stream = pillow.save(
        pillow.image_of(_widened(tile, like)),
        "JPEG2000",
        no_jp2=True,
        offset=corner,
        tile_offset=corner,
        tile_size=like.tile[::-1],
        num_resolutions=like.levels + 1,
        codeblock_size=like.block,
        progression=PROGRESSIONS[like.progression],
        mct=int(like.mixes_colours),
    )
    return _split(stream)


def _widened(samples: Array, like: Header) -> Array:
    """For an encoder that knows only 8 and 16 bits, unsigned.

    It subtracts half of that range. With the difference added first, its coefficients are those
    of the true precision.
    """
    middle = 0 if like.signed else 1 << like.precision - 1
    widened: Array = samples.astype(f"u{samples.itemsize}")
    widened += (1 << 8 * samples.itemsize - 1) - middle
    return widened


def _split(stream: bytes) -> Coded:
    segments, end = _main_header(stream)
    return [segment for segment in segments if segment[0] != COMMENT], stream[end:-2]


def _coded_with_mixed_colours(frame: Array, like: Header) -> Coded:
    """imagecodecs applies the reversible colour transform only if there is no fourth band."""
    centred = frame.astype(np.int32) - (0 if like.signed else 1 << like.precision - 1)
    red, green, blue = np.moveaxis(centred[..., :3], 2, 0)
    centred[..., :3] = np.dstack([red + 2 * green + blue >> 2, blue - green, red - green])
    wider = replace(like, precision=like.precision + 1, signed=True, mixes_colours=False)
    segments, part = _coded(centred.astype(np.int16 if like.precision < 16 else np.int32), wider)
    return [(m, body[:4] + b"\1" + body[5:] if m == CODING else body) for m, body in segments], part


def _joined(tiles: list[Coded], grid: tuple[int, ...], like: Header) -> bytes:
    (_, size), *others = tiles[0][0]
    flags, *_, bands = GRID.unpack_from(size)
    size = (
        GRID.pack(flags, *grid, bands)
        + bytes([like.precision - 1 | like.signed << 7, 1, 1]) * bands
    )
    segments = [(SIZE, size), *others, *((COMMENT, comment) for comment in like.comments)]
    if like.high_throughput:  # DICOM asks for this list of the tiles' lengths.
        lengths = (struct.pack(">HI", index, len(part)) for index, (_, part) in enumerate(tiles))
        segments.append((0x55, b"\0\x60" + b"".join(lengths)))
    return b"".join(
        [
            START[:2],
            *(struct.pack(">BBH", 255, marker, len(body) + 2) + body for marker, body in segments),
            *(part[:4] + index.to_bytes(2) + part[6:] for index, (_, part) in enumerate(tiles)),
            END,
        ]
    )


def _main_header(stream: bytes) -> tuple[list[tuple[int, bytes]], int]:
    """Its segments, and where it ends."""
    segments, at = [], stream.index(START) + 2
    while stream[at : at + 2] != TILE_PART:
        marker, length = struct.unpack_from(">xBH", stream, at)
        segments.append((marker, stream[at + 4 : at + 2 + length]))
        at += 2 + length
    return segments, at
