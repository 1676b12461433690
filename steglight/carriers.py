"""A payload's way into any kind of carrier and back: envelope, method and self-check."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from steglight import models
from steglight.arrays import Image
from steglight.coding.envelope import Contents, Envelope, Keyring, Opener, largest_overhead
from steglight.errors import CheckFailed, NoPayload, NoRoom, NotSealed, PayloadTooLarge, WrongModel
from steglight.methods import marked, transport
from steglight.methods.codec import Codec
from steglight.methods.codec import carrier as codec
from steglight.methods.mark import Mark
from steglight.methods.samples import (
    Rules,
    as_frames,
    to_planes,
    with_alpha_of,
    without_opaque_alpha,
)

# `qualities` measures at these shares of what fits.
SHARES = (1 / 256, 1 / 32, 1 / 4, 1)


class Carrier(Protocol):
    """A cover or a stego, with the method that marks it. It is never modified."""

    def fingerprint(self) -> bytes:
        """A digest of all that the method restores."""

    def mark(self) -> Mark | None:
        """What its header shows, if it has one."""

    def capacity(self) -> int:
        """Bytes of wrapped data that fit, whatever they are and whether sealed or not."""

    def embed(self, data: bytes, envelope: Envelope) -> Self:
        """The stego, or `NoRoom`."""

    def open[Result](
        self, keyring: Keyring, check: Callable[[bytes, Self, Opener], Result]
    ) -> Result:
        """What `check` makes of the data, the restored cover and the header's envelope."""


class Opened[Kind: Carrier](NamedTuple):
    payload: bytes
    note: bytes  # Empty unless a file command wrote format 2.
    cover: Kind
    sealed: bool


def put[Kind: Carrier](cover: Kind, contents: Contents, keyring: Keyring) -> Kind:
    """A stego that has passed its own round trip."""
    envelope = keyring.new_envelope()
    data = envelope.wrap(contents, cover.fingerprint())
    try:
        stego = cover.embed(data, envelope)
    except PayloadTooLarge as error:
        fits = error.capacity - (len(data) - len(contents.payload))
        if fits <= 0:
            raise NoRoom("the image has no room: it is too small or too noisy") from None
        raise PayloadTooLarge(len(contents.payload), fits) from None
    # The envelope opens only with the cover's fingerprint, so this checks the cover too.
    if take(stego, keyring)[:2] != contents:
        raise CheckFailed("the stego failed its own round trip")
    return stego


def take[Kind: Carrier](stego: Kind, keyring: Keyring) -> Opened[Kind]:
    """The exact contents and cover, or an error that says what the stego needs."""

    def unwrap(data: bytes, cover: Kind, envelope: Opener) -> Opened[Kind]:
        contents = envelope.unwrap(data, cover.fingerprint())
        if not keyring.public and not envelope.sealed:
            # Anyone can write a public payload, so it must not pass for one that was sealed.
            raise NotSealed(
                "the payload is public, so no passphrase vouches for it: open it without one"
            )
        return Opened(*contents, cover, envelope.sealed)

    try:
        return stego.open(keyring, unwrap)
    except NoPayload:
        if (mark := stego.mark()) is None:
            raise
        if mark.holds == "payload":
            raise WrongModel("the image was made with another model: give that one") from None
        raise NoPayload("the image holds an image from hide: open it with reveal") from None


def room(cover: Carrier, note: bytes = b"") -> int:
    """Bytes of payload that fit beside this note, with or without a passphrase."""
    return max(cover.capacity() - largest_overhead(note), 0)


def qualities[Kind: Carrier](
    part: Kind, psnr: Callable[[Kind], float], size: int, estimated: bool
) -> list[tuple[int, float]]:
    """The PSNR at a few payloads up to `size` bytes. If `estimated`, `part` stands for a cover
    that takes so many.
    """
    fits = room(part) if estimated else size
    return [
        (length * size // fits, psnr(put(part, Contents(bytes(length)), Keyring(None))))
        for length in shares_of(fits)
    ]


def shares_of(size: int) -> list[int]:
    return sorted({math.ceil(size * share) for share in SHARES} - {0})


@dataclass(frozen=True)
class Pixels:
    """An image's samples as a `Carrier`. `steglight.embed` describes the arguments."""

    image: Image
    value_range: tuple[int, int] | None = None
    nodata: int | None = None
    keep: Sequence[int] | None = None
    model: models.Source = None

    def bands_and_rules(self) -> tuple[Image, Rules]:
        """The image as a method sees it: without an opaque alpha band."""
        rules = Rules.of(self.image, self.value_range, self.nodata, self.keep)
        bands = without_opaque_alpha(self.image)
        count = as_frames(bands).shape[3]
        return bands, replace(rules, keep=tuple(band for band in rules.keep if band < count))

    def with_bands(self, bands: Image) -> Self:
        return replace(self, image=with_alpha_of(self.image, bands))

    def fingerprint(self) -> bytes:
        """Of the samples and their arrangement, however the array happens to be laid out."""
        frames = as_frames(without_opaque_alpha(self.image))
        dtype = frames.dtype.newbyteorder("<")
        content = hashlib.sha256(np.array(frames.shape, "<u8").tobytes() + dtype.str[1:].encode())
        content.update(np.ascontiguousarray(frames, dtype).data)
        return content.digest()

    def mark(self) -> Mark | None:
        """One image in a million shows a header by chance. A sealed `hide` never shows one."""
        bands = without_opaque_alpha(self.image)
        planes = to_planes(bands)
        return (
            transport.mark_of(planes, 8 * bands.itemsize)
            or marked.mark_of(bands)
            or codec.mark_of(planes)
        )

    def mark_under(self, keyring: Keyring) -> Mark | None:
        """As `mark`, and it also finds an image that is hidden under this passphrase."""
        if (mark := self.mark()) or keyring.public:
            return mark
        hides = Codec(passphrase=keyring).recognises(without_opaque_alpha(self.image))
        return Mark("image", "codec", codec.VERSION, sealed=True) if hides else None

    def capacity(self) -> int:
        return models.reversible(self.model).capacity(*self.bands_and_rules(), sealed=True)

    def embed(self, data: bytes, envelope: Envelope) -> Self:
        bands, rules = self.bands_and_rules()
        return self.with_bands(models.reversible(self.model).embed(bands, data, rules, envelope))

    def open[Result](
        self, keyring: Keyring, check: Callable[[bytes, Self, Opener], Result]
    ) -> Result:
        return models.reversible(self.model).open(
            without_opaque_alpha(self.image),
            keyring,
            lambda data, bands, envelope: check(data, self.with_bands(bands), envelope),
        )
