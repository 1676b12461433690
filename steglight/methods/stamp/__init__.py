"""`stamp`: a short message that survives compression, scaling, cropping and rotation.

docs/stamp.md describes the method, and docs/formats.md its format.
"""

from itertools import islice

import numpy as np

from steglight.arrays import Image
from steglight.coding.envelope import Key, Keyring
from steglight.errors import (
    BadSetting,
    CheckFailed,
    NewerFormat,
    NoPayload,
    NotSealed,
    PassphraseRequired,
)
from steglight.limits import STAMP_PSNR
from steglight.methods.mark import Mark
from steglight.methods.stamp import block, luma, reader, tile
from steglight.methods.stamp.reader import Sighting
from steglight.methods.stamp.sender import Sender, Stamped
from steglight.methods.stamp.surface import Samples, Surface

# Each sighting that is decoded is more chances of a false message: docs/stamp.md counts them.
MOST_SIGHTINGS = 6
# The scores from which a picture is said to show a stamp, and its header is believed.
CLEAR_PILOTS = 7.0
CLEAR_HEADER = 3.5


class Stamp:
    """`psnr` is a floor for the stego, in dB."""

    def __init__(self, psnr: float = STAMP_PSNR, passphrase: str | Keyring | None = None) -> None:
        if not 20 <= psnr <= 60:
            raise BadSetting(f"a stamp's psnr is from 20 to 60 dB, not {psnr}")
        self.psnr = psnr
        self.keyring = Keyring.of(passphrase)

    def embed(self, cover: Image, payload: bytes) -> Image:
        return self.put(Samples(cover), payload).stego

    def extract(self, image: Image) -> bytes:
        return self.read(Samples(image).shown)

    def put[Stego](self, surface: Surface[Stego], message: bytes) -> Stamped[Stego]:
        """A stego whose stamp has been read back, or `NoRoom`."""
        sealed = block.seal(message, block.key_of(self.keyring))
        values = tile.values_for(sealed, not self.keyring.public)

        def reads(shown: Image) -> bool:
            try:
                return self.read(shown) == message
            except NoPayload, CheckFailed, PassphraseRequired, NewerFormat:
                return False

        sender = Sender(surface.shown, values, block.size_for(message))
        return sender.send(surface, self.psnr, reads)

    def read(self, shown: Image) -> bytes:
        """The exact message, or an error. `shown` is as `Surface.shown`."""
        clearest = None
        for sighting in islice(reader.sightings(luma.of(shown)), MOST_SIGHTINGS):
            for size in _likeliest_sizes(sighting):
                for candidate in tile.blocks_in(sighting.values, size):
                    if message := block.unseal(candidate, block.key_of(self.keyring)):
                        return message
                    if not self.keyring.public and block.unseal(candidate, Key()):
                        raise NotSealed(
                            "the stamp is public, so no passphrase vouches for it: "
                            "read it without one"
                        )
            if clearest is None or sighting.score > clearest.score:
                clearest = sighting
        raise self._why_not(_mark(clearest) if clearest else None)

    def _why_not(self, mark: Mark | None) -> Exception:
        if mark is None:
            return NoPayload("no stamp was found in the picture")
        if mark.version > tile.VERSION:
            return NewerFormat("the stamp", mark.version)
        if mark.sealed is False:
            return CheckFailed("the picture shows a stamp, but too little is left to read it")
        if self.keyring.public:
            state = "is sealed" if mark.sealed else "is sealed or too faint"
            return PassphraseRequired(f"the picture's stamp {state}, and no passphrase was given")
        return CheckFailed("the passphrase is wrong, or too little is left of the picture's stamp")


def mark_of(shown: Image, whole: bool = False) -> Mark | None:
    """What anyone can see of a stamp. Nothing is decoded.

    `whole` leaves out the slowest search, for a stamp that fills only a part of the picture.
    """
    sightings = reader.sightings(luma.of(shown), reader.SPANS[:-1] if whole else reader.SPANS)
    return next(filter(None, map(_mark, sightings)), None)


def _mark(sighting: Sighting) -> Mark | None:
    if sighting.score < CLEAR_PILOTS:
        return None
    scores = tile.header_scores(sighting.values)
    if scores.max() < CLEAR_HEADER:
        return Mark("stamp", "stamp", tile.VERSION)
    header = tile.HEADERS[scores.argmax()]
    return Mark("stamp", "stamp", header.version, header.sealed)


def _likeliest_sizes(sighting: Sighting) -> list[int]:
    """The header is weaker than the message, so it only says which size to try first."""
    headers = (tile.HEADERS[index] for index in np.argsort(-tile.header_scores(sighting.values)))
    return list(dict.fromkeys(each.size for each in headers if each.version == tile.VERSION))
