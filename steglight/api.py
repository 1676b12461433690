"""The Python API: envelope, method and self-check.

An image is an array of 8- or 16-bit integers, signed or not: `(height, width)`,
`(height, width, bands)` or `(frames, height, width, bands)`. No input is modified.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from steglight import models
from steglight.arrays import Image
from steglight.coding import envelope
from steglight.errors import (
    BadSetting,
    CheckFailed,
    NoPayload,
    NoRoom,
    NotSealed,
    PassphraseRequired,
    PayloadTooLarge,
    WrongModel,
)
from steglight.limits import COVER_PSNR, SECRET_PSNR
from steglight.methods import marked, transport
from steglight.methods.codec import Codec, carrier
from steglight.methods.samples import Rules, as_frames, with_alpha_of, without_opaque_alpha

Model = str | PathLike[str] | None


def embed(
    cover: Image,
    payload: bytes,
    *,
    passphrase: str | None,
    value_range: tuple[int, int] | None = None,
    nodata: int | None = None,
    keep: Sequence[int] | None = None,
    model: Model = None,
) -> Image:
    """Return a stego from which `extract` gets both the payload and the exact cover.

    With `passphrase=None`, anyone may read the payload. Samples outside `value_range`, equal to
    `nodata` or in the bands `keep` stay as they are, and no other sample becomes one of them. By
    default, `keep` is the last of two or four bands: alpha. `model` is a run's folder.
    """
    if not isinstance(payload, bytes | bytearray | memoryview):
        raise BadSetting(f"the payload must be bytes, not {type(payload).__name__}")
    payload = bytes(payload)
    bands, rules = _carrier(cover, value_range, nodata, keep)
    method = models.reversible(model)
    wrapped = envelope.wrap(payload, _fingerprint(bands), passphrase)
    try:
        stego = method.embed(bands, wrapped, rules, sealed=passphrase is not None)
    except PayloadTooLarge as error:
        fits = error.capacity - (len(wrapped) - len(payload))
        if fits <= 0:
            raise NoRoom("the image has no room: it is too small or too noisy") from None
        raise PayloadTooLarge(len(payload), fits) from None

    def same(found: bytes, restored: Image, sealed: bool) -> bytes:
        if found != wrapped or not np.array_equal(restored, bands):
            raise CheckFailed("the stego failed its own round trip")
        return found

    stego = with_alpha_of(cover, stego)
    method.open(without_opaque_alpha(stego), same)
    return stego


def extract(stego: Image, *, passphrase: str | None, model: Model = None) -> tuple[bytes, Image]:
    """Return the exact payload and cover, or raise."""
    envelope.check_passphrase(passphrase)

    def unwrap(wrapped: bytes, cover: Image, sealed: bool) -> bytes:
        if sealed and passphrase is None:
            raise PassphraseRequired("the payload is sealed: it needs its passphrase")
        payload = envelope.unwrap(wrapped, _fingerprint(cover), passphrase if sealed else None)
        if passphrase is not None and not sealed:
            # Anyone can write a public payload, so it must not pass for one that was sealed.
            raise NotSealed(
                "the payload is public, so no passphrase vouches for it: open it without one"
            )
        return payload

    try:
        payload, cover = models.reversible(model).open(without_opaque_alpha(stego), unwrap)
    except NoPayload:
        if holds_payload(stego):
            raise WrongModel("the image was made with another model: give that one") from None
        if holds_image(stego):
            raise NoPayload("the image holds an image from hide: open it with reveal") from None
        raise
    return payload, with_alpha_of(stego, cover)


def capacity(
    cover: Image,
    *,
    value_range: tuple[int, int] | None = None,
    nodata: int | None = None,
    keep: Sequence[int] | None = None,
    model: Model = None,
) -> int:
    """Bytes that fit whatever they are, with or without a passphrase. 0 means no room."""
    room = models.reversible(model).capacity(*_carrier(cover, value_range, nodata, keep))
    return max(room - envelope.LARGEST_OVERHEAD, 0)


def hide(
    cover: Image,
    secret: Image,
    *,
    passphrase: str | None,
    psnr: float | None = None,
    secret_psnr: float = SECRET_PSNR,
    value_range: tuple[int, int] | None = None,
    nodata: int | None = None,
    keep: Sequence[int] | None = None,
    model: Model = None,
) -> Image:
    """Return a stego that holds `secret`. The cover cannot be restored from it.

    The stego keeps at least `psnr` dB (by default, 45), and within that the secret gets the best
    quality that fits. One that would come back under `secret_psnr` is refused. A trained `model`
    has no key and gives the quality that it learnt, so it has no floor for the stego by default.
    """
    bands, rules = _carrier(cover, value_range, nodata, keep)
    if model is None:
        codec = Codec(COVER_PSNR if psnr is None else psnr, secret_psnr, passphrase)
        return with_alpha_of(cover, codec.hide(bands, secret, rules))
    pair = models.hiding(model, passphrase)
    return with_alpha_of(cover, pair.hide(bands, secret, rules, psnr or 0, secret_psnr))


def reveal(stego: Image, *, passphrase: str | None, model: Model = None) -> Image:
    """Return the hidden image, in its own size, bands and depth, or raise."""
    method = Codec(passphrase=passphrase) if model is None else models.hiding(model, passphrase)
    try:
        return method.reveal(without_opaque_alpha(stego))
    except NoPayload:
        if holds_payload(stego):
            raise NoPayload("the image holds a payload from embed: open it with extract") from None
        if model is None and marked.marked_kind(stego) == marked.HIDING:
            raise WrongModel("the image was made with a trained model: give that one") from None
        if passphrase is not None and holds_image(stego):
            raise NotSealed("the hidden image is public: open it without a passphrase") from None
        raise


def holds_payload(image: Image) -> bool:
    """Whether the image shows a header of `embed`. One image in a million does by chance."""
    bands = without_opaque_alpha(image)
    return transport.shows_header(bands) or marked.marked_kind(bands) == marked.REVERSIBLE


def holds_image(image: Image) -> bool:
    """Whether the image shows a header of `hide`, which a sealed one never does."""
    bands = without_opaque_alpha(image)
    return carrier.shows_header(bands) or marked.marked_kind(bands) == marked.HIDING


def _carrier(
    cover: Image,
    value_range: tuple[int, int] | None,
    nodata: int | None,
    keep: Sequence[int] | None,
) -> tuple[Image, Rules]:
    rules, bands = Rules.of(cover, value_range, nodata, keep), without_opaque_alpha(cover)
    count = as_frames(bands).shape[3]
    return bands, replace(rules, keep=tuple(band for band in rules.keep if band < count))


def _fingerprint(image: Image) -> bytes:
    """Of the samples and their arrangement, however the array happens to be laid out."""
    frames = as_frames(image)
    dtype = frames.dtype.newbyteorder("<")
    content = hashlib.sha256(np.array(frames.shape, "<u8").tobytes() + dtype.str[1:].encode())
    content.update(np.ascontiguousarray(frames, dtype).data)
    return content.digest()
