"""The contracts that the file commands share with `tasks/`.

A receiver gets the integer stego array and nothing else from the sender.
"""

from dataclasses import dataclass, field
from typing import Protocol

from steglight.arrays import Image


class Reversible(Protocol):
    """Hides bytes so that both they and the cover come back exactly.

    A method may also offer `inspect(cover) -> Findings`.
    """

    def capacity(self, cover: Image) -> int:
        """A number of bytes that fits whatever they are; 0 if there is no room."""

    def embed(self, cover: Image, payload: bytes) -> Image:
        """Return the stego, or raise `NoRoom`."""

    def extract(self, stego: Image) -> tuple[bytes, Image]:
        """Return the payload and the cover."""


class Hiding(Protocol):
    """Hides one image in another. Neither need come back exactly."""

    def hide(self, cover: Image, secret: Image) -> Image:
        """Return the stego, or raise `NoRoom`."""

    def reveal(self, stego: Image) -> Image: ...


class Message(Protocol):
    """Hides bytes, with no promise to restore the cover. Both sides are built with one key."""

    def embed(self, cover: Image, payload: bytes) -> Image:
        """Return the stego, or raise `NoRoom`."""

    def extract(self, image: Image) -> bytes:
        """Return the payload, or raise `NoPayload`. A channel may have changed the size."""


@dataclass
class Findings:
    """Named figures and 8-bit pictures about one image."""

    metrics: dict[str, float] = field(default_factory=dict)
    pictures: dict[str, Image] = field(default_factory=dict)
