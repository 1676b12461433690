"""BMP. New samples replace the old rows, and the headers stay."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.imagefiles import contents, packing, palette
from steglight.imagefiles.picture import Metadata, Picture, plain
from steglight.limits import check_size

UNCOMPRESSED, RLE8, RLE4, BIT_FIELDS, ALPHA_BIT_FIELDS = 0, 1, 2, 3, 6
DEFAULT_MASKS = {16: (0x7C00, 0x3E0, 0x1F), 32: (0xFF0000, 0xFF00, 0xFF)}
INFO, OS2_INFO = 14, 12  # Where the second header starts, and its size in the oldest files.
# Places in the file: its size, its rows' offset, their size, and the embedded profile's offset.
FILE_SIZE, ROWS_AT, ROWS_SIZE, PROFILE_AT = 2, 10, 34, 126
INCH = 0.0254


@dataclass(frozen=True)
class File:
    headers: bytes
    table: bytes  # All between the headers and the rows: bit fields, palette, padding.
    rows: bytes
    trailer: bytes

    @classmethod
    def parse(cls, data: bytes) -> File:
        start, size = struct.unpack_from("<II", data, ROWS_AT)
        file = cls(data[: INFO + size], data[INFO + size : start], b"", b"")
        width, height, bits = file.geometry
        if width < 1 or not height or start < INFO + size:
            raise ValueError("its header is not valid")
        check_size(width * abs(height), 4)
        known = (UNCOMPRESSED, RLE8, RLE4, BIT_FIELDS, ALPHA_BIT_FIELDS)
        if file.compression not in known or bits not in (1, 2, 4, 8, 16, 24, 32):
            raise BadImage(f"its coding ({bits} bits, type {file.compression}) is not supported")
        end = start + abs(height) * ((width * bits + 31) // 32 * 4)
        if file.compression in (RLE8, RLE4):
            end = start + file.number(ROWS_SIZE) if file.number(ROWS_SIZE) else len(data)
        if end > len(data):
            raise ValueError("it ends before its samples do")
        return replace(file, rows=data[start:end], trailer=data[end:])

    def to_bytes(self) -> bytes:
        return b"".join([self.headers, self.table, self.rows, self.trailer])

    def number(self, at: int) -> int:
        return int.from_bytes(self.headers[at : at + 4], "little")

    @property
    def bits_at(self) -> int:
        return 24 if self.number(INFO) == OS2_INFO else 28

    @property
    def geometry(self) -> tuple[int, int, int]:
        """Width, height and bits a pixel. The height is negative if the top row comes first."""
        form = "<HHxxH" if self.number(INFO) == OS2_INFO else "<iixxH"
        return struct.unpack_from(form, self.headers, 18)

    @property
    def compression(self) -> int:
        return self.number(30)

    @property
    def masks(self) -> tuple[int, ...]:
        if self.compression not in (BIT_FIELDS, ALPHA_BIT_FIELDS):
            return DEFAULT_MASKS.get(self.geometry[2], ())
        alpha = self.compression == ALPHA_BIT_FIELDS or self.number(INFO) >= 56
        masks = struct.unpack_from(f"<{3 + alpha}I", self.headers + self.table, 54)
        return masks[:3] + tuple(filter(None, masks[3:]))

    @property
    def entry_size(self) -> int:
        return 3 if self.number(INFO) == OS2_INFO else 4

    def colours(self) -> Array:
        """The palette, as RGB."""
        most = min(self.number(46) or 256, 1 << self.geometry[2])
        count = min(len(self.table) // self.entry_size, most)
        entries = np.frombuffer(self.table, np.uint8, count * self.entry_size)
        return entries.reshape(count, -1)[:, 2::-1]

    @property
    def is_grey(self) -> bool:
        ramp = np.repeat(np.arange(256), 3).reshape(-1, 3)
        return self.geometry[2] == 8 and np.array_equal(self.colours(), ramp)

    @property
    def is_expanded(self) -> bool:
        if self.masks:
            return any(mask.bit_count() < 8 for mask in self.masks)
        return self.geometry[2] <= 8 and not self.is_grey

    def cells(self) -> Array:
        """Indices or pixels as they are stored, with the top row first."""
        width, height, bits = self.geometry
        if self.compression in (RLE8, RLE4):
            from steglight.imagefiles.pillow import open_image

            image = open_image(self.to_bytes())
            return np.frombuffer(image.tobytes(), np.uint8).reshape(abs(height), width)
        rows = np.frombuffer(self.rows, np.uint8).reshape(abs(height), -1)[:: -np.sign(height)]
        if bits <= 8:
            return packing.unpack(rows, bits, width)
        rows = rows[:, : width * bits // 8]
        return rows.reshape(-1, width, 3) if bits == 24 else rows.view(f"<u{bits // 8}")

    def samples(self) -> Array:
        cells = self.cells()
        if self.masks:
            fields = [(cells & mask) // (mask & -mask) for mask in self.masks]
            if any(not 0 < mask.bit_count() <= 8 for mask in self.masks):
                raise BadImage("its bit fields are not of 1 to 8 bits")
            return np.dstack([_levels(m)[f] for m, f in zip(self.masks, fields, strict=True)])
        if cells.ndim == 3:
            return np.ascontiguousarray(cells[..., ::-1])
        return np.ascontiguousarray(cells[..., None]) if self.is_grey else self.colours()[cells]

    def cells_for(self, frame: Array) -> Array:
        if not self.masks:
            return frame[..., ::-1]
        cells = np.zeros(frame.shape[:2], np.uint32)
        for band, mask in enumerate(self.masks):
            field = np.searchsorted(_levels(mask), frame[..., band]).astype(np.uint32)
            cells |= field * np.uint32(mask & -mask)
        return cells

    def rows_for(self, cells: Array) -> bytes:
        _, height, bits = self.geometry
        cells = cells[:: -np.sign(height)]
        if self.compression in (RLE8, RLE4):
            return _run_lengths(cells, bits)
        rows = packing.pack(cells, 8 if bits == 24 else bits, "<")
        return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).tobytes()

    def laid_out(self, fields: dict[int, bytes], table: bytes, cells: Array) -> File:
        """With other fields and rows. Sizes and offsets move by as much as what they measure."""
        headers = bytearray(self.headers)
        for at, value in fields.items():
            headers[at : at + len(value)] = value[: max(len(headers) - at, 0)]
        file = File(bytes(headers), table, b"", self.trailer)
        rows = file.rows_for(cells)
        before, within = len(table) - len(self.table), len(rows) - len(self.rows)
        moves = {FILE_SIZE: before + within, ROWS_AT: before, ROWS_SIZE: within}
        if self.number(PROFILE_AT) + INFO >= self.number(ROWS_AT):
            moves[PROFILE_AT] = before + within
        for at, move in moves.items():
            if self.number(at):
                struct.pack_into("<I", headers, at, (self.number(at) + move) % 2**32)
        return replace(file, headers=bytes(headers), rows=rows)

    def layout_fields(self) -> dict[int, int]:
        """The place and size of each field that an expansion changes."""
        return {self.bits_at: 2, 30: 4, 46: 8, 54: 16 * (self.number(INFO) != 64)}


def decode(data: bytes) -> Picture:
    file = File.parse(data)
    across, down = file.number(38), file.number(42)
    profile = None
    if file.headers[70:74] == b"DEBM":
        profile = data[INFO + file.number(PROFILE_AT) :][: file.number(PROFILE_AT + 4)]
    dpi = (across * INCH, down * INCH) if across and down else None
    return replace(
        plain(file.samples()),
        metadata=Metadata(icc=profile, dpi=dpi),
        extras=frozenset([contents.TRAILER] if file.trailer.strip(b"\0") and not profile else []),
        digests=contents.later(partial(_parts, file)),
        rewrite=partial(_rewrite, file),
        uncompressed=file.compression not in (RLE8, RLE4),
        layout=partial(_layout, file) if file.is_expanded else None,
    )


def encode(picture: Picture) -> bytes:
    from steglight.imagefiles import pillow

    return pillow.save(
        pillow.image_of(picture.samples[0]), "BMP", dpi=picture.metadata.dpi or (0, 0)
    )


def contract(data: bytes, layout: bytes) -> bytes:
    file, description = File.parse(data), io.BytesIO(layout)
    frame = file.samples()
    fields = {at: description.read(size) for at, size in file.layout_fields().items()}
    table = bytearray(description.read(int.from_bytes(description.read(4))))
    if int.from_bytes(fields[file.bits_at], "little") > 8:
        empty = file.laid_out(fields, bytes(table), np.zeros((1, 1)))
        return file.laid_out(fields, bytes(table), empty.cells_for(frame)).to_bytes()
    colours, indices = palette.recover(description, frame[..., :3])
    entries = np.pad(colours[:, ::-1], ((0, 0), (0, file.entry_size - 3)))
    return file.laid_out(fields, entries.tobytes() + table, indices).to_bytes()


def _levels(mask: int) -> Array:
    """The 8-bit value of each level of a bit field."""
    highest = (1 << mask.bit_count()) - 1
    return (np.arange(highest + 1) * 255 // highest).astype(np.uint8)


def _rewrite(file: File, samples: Image) -> bytes:
    frame = samples[0]
    if file.is_expanded:
        fields = {at: bytes(size) for at, size in file.layout_fields().items()}
        fields[file.bits_at] = struct.pack("<H", 8 * frame.shape[2])
        if frame.shape[2] == 4:
            fields[30] = struct.pack("<I", BIT_FIELDS)
            fields[54] = struct.pack("<4I", *DEFAULT_MASKS[32], 0xFF000000)
            frame = np.ascontiguousarray(frame[..., [2, 1, 0, 3]]).view("<u4")
        return file.laid_out(fields, b"", frame[..., ::-1]).to_bytes()
    if file.compression in (RLE8, RLE4):
        return file.laid_out({}, file.table, frame[..., 0]).to_bytes()
    # Only the bits that change are touched, so padding stays as it was.
    change = np.frombuffer(file.rows_for(file.cells_for(frame ^ file.samples())), np.uint8)
    return replace(file, rows=(np.frombuffer(file.rows, np.uint8) ^ change).tobytes()).to_bytes()


def _layout(file: File) -> bytes:
    sizes = file.layout_fields().items()
    layout = b"".join(file.headers[at : at + size].ljust(size, b"\0") for at, size in sizes)
    if file.masks:
        return layout + len(file.table).to_bytes(4) + file.table
    rest = file.table[len(file.colours()) * file.entry_size :]
    return layout + len(rest).to_bytes(4) + rest + palette.describe(file.colours(), file.cells())


def _parts(file: File) -> Iterator[contents.Part]:
    yield contents.TAGS, file.headers[38:46].strip(b"\0")  # The resolution.
    yield contents.TAGS, file.headers[70:PROFILE_AT]  # The colour space.
    yield contents.TAGS if file.number(PROFILE_AT) else contents.TRAILER, file.trailer


def _run_lengths(rows: Array, bits: int) -> bytes:
    coded = bytearray()
    for row in rows:
        runs = [(value, len(list(run))) for value, run in groupby(row.tolist())]
        for long, group in groupby(runs, key=lambda run: run[1] * bits > 16):
            values = [value for value, length in group for _ in range(length)]
            pieces = [list(run) for _, run in groupby(values)] if long else [values]
            for piece in (p[at : at + 252] for p in pieces for at in range(0, len(p), 252)):
                # Some readers misread a literal run that ends within a byte.
                literal = 0 if long or len(piece) < 4 else len(piece) - len(piece) % (8 // bits)
                if literal:
                    packed = packing.pack(np.array([piece[:literal]]), bits).tobytes()
                    coded += bytes([0, literal]) + packed + bytes(len(packed) % 2)
                for value, run in groupby(piece[literal:]):
                    coded += bytes([len(list(run)), value * (17 if bits == 4 else 1)])
        coded += b"\0\0"
    return bytes(coded[:-1] + b"\1")
