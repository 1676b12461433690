"""Reversible embedding close to the rate-distortion bound. docs/formats.md specifies the stego.

Each sample is pushed onto the payload's stack under its predicted distribution, and a new one is
popped under a slightly wider distribution. That shortens the stack, until it is empty.
"""

from collections.abc import Callable

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.errors import CheckFailed, NoPayload, NoRoom, SteglightError, WrongModel
from steglight.methods.places import find_magic
from steglight.methods.samples import Rules, from_planes, to_planes
from steglight.methods.transport.ans import Stack
from steglight.methods.transport.coder import coder_of, whiten
from steglight.methods.transport.exact_predictor import ExactPredictor, shipped
from steglight.methods.transport.header import MAGIC, Header, read_header
from steglight.methods.transport.prices import pop_link
from steglight.methods.transport.sender import Sender
from steglight.methods.transport.symbols import Area


class Transport:
    """For 8 to 16 bits, any bands and frames. Without a `network` it uses the one that ships."""

    def __init__(self, network: ExactPredictor | None = None) -> None:
        self.coder = coder_of(network or shipped())

    def capacity(self, cover: Image, rules: Rules | None = None) -> int:
        try:
            return max(Sender(self.coder, cover, rules or Rules.of(cover)).room().size, 0)
        except NoRoom:
            return 0

    def embed(
        self, cover: Image, payload: bytes, rules: Rules | None = None, sealed: bool = False
    ) -> Image:
        """`sealed` is a flag for the receiver, which the header carries."""
        return Sender(self.coder, cover, rules or Rules.of(cover), sealed).embed(payload)

    def extract(self, stego: Image) -> tuple[bytes, Image]:
        return self.open(stego, lambda payload, cover, sealed: payload)

    def open(
        self, stego: Image, check: Callable[[bytes, Image, bool], bytes]
    ) -> tuple[bytes, Image]:
        """Extract, and pass the payload, the cover and the `sealed` flag through `check`.

        A stego nested in another may still show its own header, so each one is tried.
        """
        failure: SteglightError | None = None
        planes = to_planes(stego)
        for place in find_magic(planes, MAGIC):
            try:
                header = read_header(planes, place, 8 * stego.itemsize)
                payload, cover = self._undo(planes.copy(), header, stego)
                return check(payload, cover, header.plan.sealed), cover
            except SteglightError as error:
                if failure is None or isinstance(failure, CheckFailed):
                    failure = error
        raise failure or NoPayload("no payload was found in the image")

    def _undo(self, planes: Array, header: Header, like: Image) -> tuple[bytes, Image]:
        place, plan, ending = header.place, header.plan, header.ending
        if plan.model != self.coder.model:
            raise WrongModel(
                f"the image was made with model {plan.model:03x}, not with {self.coder.model:03x}"
            )
        place.write(planes, 0)
        area = Area(planes, plan.rules, plan.tiles)
        stack, price = Stack(ending.state, np.empty(0, np.uint8)), ending.price
        for number in reversed(range(ending.phase + 1)):
            phase = self.coder.read(area, plan, place, number, ending.stir)
            count = ending.count if number == ending.phase else len(phase.symbols)
            if count > len(phase.symbols):
                raise CheckFailed("the image was altered: its header claims more than it holds")
            values, stack = stack.extract(phase.symbols[:count], self.coder.tables, price)
            area.write(phase, values)
            if number:
                price, stack = pop_link(stack, price)
        message = bits.Reader(whiten(stack.message(), plan.to_bits(planes, 8 * like.itemsize)))
        place.write(planes, message.take(len(place.samples)))
        payload = message.bits[message.position :]
        if len(payload) % 8:
            raise CheckFailed("the image was altered: its payload does not decode")
        return bits.to_bytes(payload), from_planes(planes, like)


def shows_header(image: Image) -> bool:
    return any(find_magic(to_planes(image), MAGIC))
