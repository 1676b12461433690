"""PBM, PGM and PPM. netpbmfile keeps the samples and their maximum, where Pillow would rescale."""

import io
from dataclasses import replace

import numpy as np
from netpbmfile import NetpbmFile

from steglight.errors import BadImage
from steglight.imagefiles.picture import Picture, plain
from steglight.limits import check_size


def decode(data: bytes) -> Picture:
    with NetpbmFile(io.BytesIO(data)) as file:
        check_size(file.width * file.height, file.depth)
        stored, highest = file.asarray(), file.maxval
        frames = stored.reshape(-1, file.height, file.width, file.depth)
    if highest > 65535:
        raise BadImage("it has more than 16 bits a sample")
    if stored.dtype == bool:
        frames, highest = ~frames * np.uint8(255), 255
    elif highest < 255:
        frames, highest = np.rint(frames * (255 / highest)), 255
    frames = frames.astype(np.uint8 if highest == 255 else np.uint16)
    return replace(plain(frames[0]), samples=frames, declared_range=(0, highest))


def encode(picture: Picture) -> bytes:
    samples = picture.samples
    grey = samples.shape[3] == 1
    file = io.BytesIO()
    NetpbmFile.fromdata(
        samples[..., 0] if grey else samples,
        magicnumber="P5" if grey else "P6",
        maxval=picture.value_range[1],
    ).write(file)
    return file.getvalue()
