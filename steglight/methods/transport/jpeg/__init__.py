"""`transport` in a JPEG's quantised coefficients. docs/formats.md specifies the stego.

The coder is that of pixels. A step of a coefficient costs its squared quantisation step in error,
and some bits of file, so each symbol has a surcharge, and one price picks the frequencies by
itself. `context`, `area` and `header` hold the receiver's rules; `cover` only makes choices.
"""

from collections.abc import Callable
from contextlib import suppress

from steglight.coding.envelope import PUBLIC, Envelope, Keyring, Opener
from steglight.errors import CheckFailed, NewerFormat, NoPayload, NoRoom
from steglight.methods.dct import Components
from steglight.methods.mark import Mark
from steglight.methods.transport.jpeg import header
from steglight.methods.transport.jpeg.area import JpegArea
from steglight.methods.transport.jpeg.cover import JpegCover
from steglight.methods.transport.jpeg.header import Header
from steglight.methods.transport.jpeg.model import DEFAULT, SHIPPED, JpegModel, shipped
from steglight.methods.transport.model import name_of, numbered
from steglight.methods.transport.sender import room_of, send


class JpegTransport:
    """A reversible method whose covers and stegos are a JPEG's components.

    Without a `network` it sends with the default model, and receives with any that ships.
    """

    def __init__(self, network: JpegModel | None = None) -> None:
        self.own_model = network

    def capacity(self, cover: Components, sealed: bool = False) -> int:
        try:
            return max(room_of(self._cover(cover), sealed).size, 0)
        except NoRoom:
            return 0

    def embed(self, cover: Components, payload: bytes, envelope: Envelope = PUBLIC) -> Components:
        """With a sealed `envelope`, neither payload nor cover can be had without its key."""
        return send(self._cover(cover), payload, envelope).components

    def extract(self, stego: Components) -> tuple[bytes, Components]:
        return self.open(stego, Keyring(None), lambda payload, cover, _: (payload, cover))

    def open[Result](
        self,
        stego: Components,
        keyring: Keyring,
        check: Callable[[bytes, Components, Opener], Result],
    ) -> Result:
        """Extract, and return what `check` makes of the data, the cover and the envelope."""
        if not (start := header.find(stego)):
            raise NoPayload(
                "no payload was found in the image. Saving a stego as a JPEG again destroys its "
                "mark, and so does cropping or turning it"
            )
        found = Header.read(stego, *start)
        area = JpegArea(
            stego, numbered(found.model, self.own_model, SHIPPED, shipped), found.layout
        )
        data, envelope = found.trailer.undo(area, keyring)
        return check(data, area.components, envelope)

    def _cover(self, components: Components) -> JpegCover:
        return JpegCover(components, self.own_model or shipped(DEFAULT))


def mark_of(components: Components) -> Mark | None:
    if not (start := header.find(components)):
        return None
    with suppress(CheckFailed, NewerFormat):
        found = Header.read(components, *start)
        sealed = bool(found.trailer.label)
        return Mark("payload", "JPEG transport", start[0], sealed, name_of(found.model, SHIPPED))
    return Mark("payload", "JPEG transport", start[0])
