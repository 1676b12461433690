"""The papers' methods as the file commands use them: with a mark that names the model.

Their stegos say nothing of themselves, so without it a wrong model, or an image that holds nothing,
would give noise instead of an error. The mark lies in the low bits of the first samples.
"""

import hashlib
from collections.abc import Callable

import numpy as np

from steglight import quality
from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.errors import (
    BadImage,
    CheckFailed,
    NewerFormat,
    NoPayload,
    NoRoom,
    PayloadTooLarge,
    WrongModel,
)
from steglight.methods import Hiding, Reversible
from steglight.methods.samples import Rules, as_frames

REVERSIBLE, HIDING = b"\xa1\x15\x5e\x61", b"\x7d\x4e\x5e\x61"
VERSION = 1
# The kind, the version, three bytes of the model's digest, and eight for the method's own use.
MARK = 16
MARK_BITS = 8 * MARK


def marked_kind(image: Image) -> bytes | None:
    kind = _read_mark(image)[:4]
    return kind if kind in (REVERSIBLE, HIDING) else None


class StackedRS:
    """RS on the bands stacked into one grey image, but for alpha and the rows under the mark."""

    def __init__(self, method: Reversible, model: bytes) -> None:
        self.method = method
        self.prefix = REVERSIBLE + bytes([VERSION]) + model[:3]

    def capacity(self, cover: Image, rules: Rules) -> int:
        _check(cover, rules)
        return max(self.method.capacity(_stacked(cover)[1]) - MARK, 0)

    def embed(self, cover: Image, payload: bytes, rules: Rules, sealed: bool) -> Image:
        _check(cover, rules)
        head, body = _stacked(cover)
        try:
            body = self.method.embed(body, _read_mark(cover) + payload)
        except PayloadTooLarge as error:
            raise PayloadTooLarge(len(payload), error.capacity - MARK) from None
        return _write_mark(_unstacked(head, body, cover), self.prefix + int(sealed).to_bytes(8))

    def open(
        self, stego: Image, check: Callable[[bytes, Image, bool], bytes]
    ) -> tuple[bytes, Image]:
        sealed = int.from_bytes(_open_mark(stego, self.prefix))
        head, body = _stacked(stego)
        data, body = self.method.extract(body)
        if sealed > 1 or len(data) < MARK:
            raise CheckFailed("the image was altered: its mark is damaged")
        cover = _write_mark(_unstacked(head, body, stego), data[:MARK])
        return check(data[MARK:], cover, bool(sealed)), cover


class MarkedPair:
    """A trained pair on the RGB bands. The mark holds a checksum of the whole stego."""

    def __init__(self, method: Hiding, model: bytes) -> None:
        self.method = method
        self.prefix = HIDING + bytes([VERSION]) + model[:3]

    def hide(self, cover: Image, secret: Image, rules: Rules, *floors: float) -> Image:
        """`floors` are the least PSNR for the stego and for the secret."""
        _check(cover, rules)
        stego = cover.copy()
        _colours(stego)[:] = self.method.hide(_colours(cover), secret)
        stego = _write_mark(stego, self.prefix + _checksum(stego))
        pairs = {
            "stego": (_colours(cover), _colours(stego)),
            "secret": (secret, self.reveal(stego)),
        }
        for (name, pair), floor in zip(pairs.items(), floors, strict=True):
            if (reached := quality.psnr(*pair, 255)) < floor:
                raise NoRoom(
                    f"the {name} would have {reached:.1f} dB, under its floor of {floor:g} dB: "
                    "use another model, or lower that floor (psnr or secret_psnr)"
                )
        return stego

    def reveal(self, stego: Image) -> Image:
        if _open_mark(stego, self.prefix) != _checksum(stego):
            raise CheckFailed("the image was altered: its checksum does not match")
        return self.method.reveal(_colours(stego))


def _check(cover: Image, rules: Rules) -> None:
    if cover.dtype != np.uint8 or rules != Rules.of(cover):
        raise BadImage("this model takes plain 8-bit images, with no value range or no-data value")
    if as_frames(cover)[0, ..., 0].size < 2 * MARK_BITS:
        raise NoRoom("the image is too small")


def _colours(image: Image) -> Image:
    frames = as_frames(image)
    if len(frames) > 1 or frames.shape[3] not in (3, 4):
        raise BadImage("this model takes one RGB image")
    return frames[0, ..., :3]


def _bands(image: Image) -> Array:
    """A `(frames, bands, height, width)` view, without alpha."""
    planes = np.moveaxis(as_frames(image), 3, 1)
    return planes[:, : planes.shape[1] - len(Rules.of(image).keep)]


def _stacked(image: Image) -> list[Array]:
    width = as_frames(image).shape[2]
    return np.split(_bands(image).reshape(-1, width), [-(-MARK_BITS // width)])


def _unstacked(head: Array, body: Array, like: Image) -> Image:
    image = like.copy()
    _bands(image)[:] = np.concatenate([head, body]).reshape(_bands(image).shape)
    return image


def _read_mark(image: Image) -> bytes:
    return bits.to_bytes(_bands(image)[0, 0].flat[:MARK_BITS] & 1)


def _write_mark(image: Image, mark: bytes) -> Image:
    image = image.copy()
    plane = _bands(image)[0, 0]
    plane.flat[:MARK_BITS] = plane.flat[:MARK_BITS] & 254 | bits.from_bytes(mark)
    return image


def _open_mark(stego: Image, prefix: bytes) -> bytes:
    mark = _read_mark(stego)
    if mark[:4] != prefix[:4] or len(mark) < MARK:
        raise NoPayload("the image holds nothing that was made with this model")
    if mark[4] > VERSION:
        raise NewerFormat("the image", mark[4])
    if not mark.startswith(prefix):
        raise WrongModel(
            f"the image was made with model {mark[5:8].hex()}, not with {prefix[5:].hex()}"
        )
    return mark[len(prefix) :]


def _checksum(stego: Image) -> bytes:
    return hashlib.sha256(_write_mark(stego, bytes(MARK)).data).digest()[:8]
