"""The papers' methods as the file commands use them: with a mark that names the model.

Their stegos say nothing of themselves, so without it a wrong model, or an image that holds nothing,
would give noise instead of an error. The mark lies in the low bits of the first samples.
"""

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from steglight import quality
from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.coding.envelope import LABEL, Envelope, Envelope1, Keyring, Opener, blaming
from steglight.errors import (
    BadImage,
    CheckFailed,
    NewerFormat,
    NoPayload,
    NoRoom,
    PayloadTooLarge,
    WrongModel,
)
from steglight.methods import Hiding
from steglight.methods.mark import Mark
from steglight.methods.samples import Rules, as_frames

if TYPE_CHECKING:
    from steglight.methods.rs import RS

REVERSIBLE, HIDING = b"\xa1\x15\x5e\x61", b"\x7d\x4e\x5e\x61"
VERSIONS = {REVERSIBLE: 2, HIDING: 1}
# A mark's bytes: the kind (4), the version (1), the model's digest (3), and the method's own (8).
MARK = 16


def mark_of(image: Image) -> Mark | None:
    mark = _read_mark(image, MARK)
    if len(mark) < MARK or mark[:4] not in VERSIONS:
        return None
    if mark[:4] == HIDING:
        return Mark("image", "marked", mark[4], False, mark[5:8].hex())
    return Mark("payload", "marked", mark[4], any(mark[8:]), mark[5:8].hex())


class StackedRS:
    """RS on the bands stacked into one grey image, but for alpha and the rows under the mark.

    From version 2 on, a sealed stego's mark goes on with its envelope's label.
    """

    def __init__(self, method: RS, model: bytes) -> None:
        self.method = method
        self.prefix = _prefix(REVERSIBLE, model)

    def capacity(self, cover: Image, rules: Rules, sealed: bool) -> int:
        _check(cover, rules)
        # A longer mark leaves other rows to RS, which need not have less room.
        sizes = {MARK, MARK + LABEL * sealed}
        if not _has_room_for(cover, max(sizes)):
            return 0
        return max(min(self.method.capacity(_stacked(cover, size)[1]) - size for size in sizes), 0)

    def embed(self, cover: Image, payload: bytes, rules: Rules, envelope: Envelope) -> Image:
        _check(cover, rules)
        mark = self.prefix + int(envelope.sealed).to_bytes(8) + envelope.label
        if not _has_room_for(cover, len(mark)):
            raise NoRoom("the image is too small")
        head, body = _stacked(cover, len(mark))
        try:
            body = self.method.embed(
                body, _read_mark(cover, len(mark)) + payload, _whitening(envelope)
            )
        except PayloadTooLarge as error:
            raise PayloadTooLarge(len(payload), error.capacity - len(mark)) from None
        return _write_mark(_unstacked(head, body, cover), mark)

    def open[Result](
        self, stego: Image, keyring: Keyring, check: Callable[[bytes, Image, Opener], Result]
    ) -> Result:
        version, flag = _open_mark(stego, self.prefix)
        sealed = int.from_bytes(flag)
        if sealed > 1:
            raise CheckFailed("the image was altered: its mark is damaged")
        if version == 1:
            return check(*self._undo(stego, MARK, None), Envelope1(keyring, bool(sealed)))
        size = MARK + LABEL * sealed
        envelope = keyring.envelope(_read_mark(stego, size)[MARK:])
        with blaming(envelope):
            return check(*self._undo(stego, size, _whitening(envelope)), envelope)

    def _undo(self, stego: Image, size: int, whitening: bytes | None) -> tuple[bytes, Image]:
        head, body = _stacked(stego, size)
        data, body = self.method.extract(body, whitening)
        if len(data) < size or not _has_room_for(stego, size):
            raise CheckFailed("the image was altered: its mark is damaged")
        return data[size:], _write_mark(_unstacked(head, body, stego), data[:size])


class MarkedPair:
    """A trained pair on the RGB bands. The mark holds a checksum of the whole stego."""

    def __init__(self, method: Hiding, model: bytes) -> None:
        self.method = method
        self.prefix = _prefix(HIDING, model)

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
        if _open_mark(stego, self.prefix)[1] != _checksum(stego):
            raise CheckFailed("the image was altered: its checksum does not match")
        return self.method.reveal(_colours(stego))


def _check(cover: Image, rules: Rules) -> None:
    if cover.dtype != np.uint8 or rules != Rules.of(cover):
        raise BadImage("this model takes plain 8-bit images, with no value range or no-data value")
    if not _has_room_for(cover, MARK):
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


def _stacked(image: Image, size: int) -> list[Array]:
    """The rows under a mark of `size` bytes, and all the others."""
    width = as_frames(image).shape[2]
    return np.split(_bands(image).reshape(-1, width), [-(-8 * size // width)])


def _unstacked(head: Array, body: Array, like: Image) -> Image:
    image = like.copy()
    _bands(image)[:] = np.concatenate([head, body]).reshape(_bands(image).shape)
    return image


def _prefix(kind: bytes, model: bytes) -> bytes:
    return kind + bytes([VERSIONS[kind]]) + model[:3]


def _whitening(envelope: Envelope) -> bytes:
    return envelope.key.digest(b"RS")


def _has_room_for(image: Image, size: int) -> bool:
    """Whether a mark of `size` bytes takes at most half of the first band."""
    return bool(as_frames(image)[0, ..., 0].size >= 16 * size)


def _read_mark(image: Image, size: int) -> bytes:
    return bits.to_bytes(_bands(image)[0, 0].flat[: 8 * size] & 1)


def _write_mark(image: Image, mark: bytes) -> Image:
    image = image.copy()
    plane, low_bits = _bands(image)[0, 0], bits.from_bytes(mark)
    plane.flat[: len(low_bits)] = plane.flat[: len(low_bits)] & 254 | low_bits
    return image


def _open_mark(stego: Image, prefix: bytes) -> tuple[int, bytes]:
    """The version, and the method's own bytes."""
    mark = _read_mark(stego, MARK)
    if mark[:4] != prefix[:4] or len(mark) < MARK:
        raise NoPayload("the image holds nothing that was made with this model")
    if mark[4] > prefix[4]:
        raise NewerFormat("the image", mark[4])
    if not mark[4]:
        raise CheckFailed("the image was altered: its mark is damaged")
    if mark[5:8] != prefix[5:]:
        raise WrongModel(
            f"the image was made with model {mark[5:8].hex()}, not with {prefix[5:].hex()}"
        )
    return mark[4], mark[len(prefix) :]


def _checksum(stego: Image) -> bytes:
    return hashlib.sha256(_write_mark(stego, bytes(MARK)).data).digest()[:8]
