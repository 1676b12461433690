"""Reversible embedding close to the rate-distortion bound. docs/formats.md specifies the stego.

Each sample is pushed onto the payload's stack under its predicted distribution, and a new one is
popped under a slightly wider distribution. That shortens the stack, until it is empty.

The rules that a receiver follows are in `ans`, `spreading` and `coder` for any carrier, in
`context`, `exact_predictor`, `gaps`, `decoys` and `symbols` for pixels, and in each version's
header. `sender`, `prices` and `ceiling` only make choices.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.coding.envelope import PUBLIC, Envelope, Keyring, Opener
from steglight.errors import CheckFailed, NewerFormat, NoPayload, NoRoom, SteglightError
from steglight.methods.mark import Mark
from steglight.methods.places import Place, find_magic
from steglight.methods.samples import Rules, from_planes, to_planes
from steglight.methods.transport import estimates, pixels, version1
from steglight.methods.transport.coder import DAMAGED_HEADER
from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.methods.transport.model import DEFAULT, SHIPPED, Model, name_of, numbered, shipped
from steglight.methods.transport.pixels import MAGIC, VERSION_BITS, PixelCover
from steglight.methods.transport.prices import equal_shares
from steglight.methods.transport.sender import fits, room_of, send
from steglight.methods.transport.symbols import PixelArea
from steglight.quality import squared_error

Header = version1.Header | pixels.Header
HEADERS: dict[int, type[Header]] = {1: version1.Header, 2: pixels.Header}

# The spread tables take a moment to solve, so calls with one network share them.
_model_of = lru_cache(maxsize=2)(Model)


class Transport:
    """A `Reversible` method for integer images of 8 to 16 bits, with any bands and frames.

    Without a `network` it sends with the default model, and receives with any that ships.
    """

    def __init__(self, network: ExactPredictor | None = None) -> None:
        self.own_model = None if network is None else _model_of(network)

    def capacity(self, cover: Image, rules: Rules | None = None, sealed: bool = False) -> int:
        try:
            return max(room_of(self._cover(cover, rules), sealed).size, 0)
        except NoRoom:
            return 0

    def embed(
        self, cover: Image, payload: bytes, rules: Rules | None = None, envelope: Envelope = PUBLIC
    ) -> Image:
        """With a sealed `envelope`, both the payload and the way back need its key."""
        carrier = self._cover(cover, rules)
        if envelope.sealed:
            carrier.add_decoys(envelope.key)
        best = send(carrier, payload, envelope)
        # Anyone can undo a step into a gap, so a sealed stego takes none.
        if not envelope.sealed and (rival := _sent_in_gaps(carrier, payload, envelope)):
            best = min(best, rival, key=lambda area: squared_error(carrier.planes, area.planes))
        return from_planes(best.planes, cover)

    def estimate_errors(
        self, cover: Image, rules: Rules, sizes: Sequence[int], capacity: int
    ) -> list[float]:
        """About the sum of squared errors for payloads of these sizes, up to `capacity`."""
        return estimates.squared_errors(self._cover(cover, rules), sizes, capacity)

    def extract(self, stego: Image) -> tuple[bytes, Image]:
        return self.open(stego, Keyring(None), lambda payload, cover, _: (payload, cover))

    def open[Result](
        self, stego: Image, keyring: Keyring, check: Callable[[bytes, Image, Opener], Result]
    ) -> Result:
        """Extract, and return what `check` makes of the data, the cover and the envelope.

        A stego nested in another may still show its own header, so each one is tried.
        """
        failure: SteglightError | None = None
        planes = to_planes(stego)
        for place in find_magic(planes, MAGIC):
            try:
                header = _read_header(planes, place, 8 * stego.itemsize)
                area = PixelArea(
                    planes.copy(),
                    numbered(header.model, self.own_model, SHIPPED, shipped),
                    header.layout,
                    place,
                )
                data, envelope = header.undo(area, keyring)
                return check(data, from_planes(area.planes, stego), envelope)
            except SteglightError as error:
                if failure is None or isinstance(failure, CheckFailed):
                    failure = error
        raise failure or NoPayload(
            "no payload was found in the image. If it is a marked JPEG, decoded or saved in "
            "another format, its mark is gone: only the JPEG file itself holds that"
        )

    def _cover(self, image: Image, rules: Rules | None) -> PixelCover:
        return PixelCover(image, rules or Rules.of(image), self.own_model or shipped(DEFAULT))


def _sent_in_gaps(cover: PixelCover, payload: bytes, envelope: Envelope) -> PixelArea | None:
    area = cover.area_in_gaps(8 * len(payload))
    with suppress(NoRoom):  # The gaps lengthen the header, which may then find no place.
        if area and fits(cover, payload, envelope, area, equal_shares(area.phases, 0)):
            return area
    return None


def mark_of(planes: Array, depth: int) -> Mark | None:
    """If nested stegos show several headers, a sealed one comes first."""
    found = [(_mark_at(planes, place, depth), place) for place in find_magic(planes, MAGIC)]
    known = [place for mark, place in found if mark.model in SHIPPED.values()]
    # A run that skips samples can show a real header's magic, and nonsense after it.
    taken = {sample for place in known for sample in place.samples[: len(MAGIC)]}
    real = [
        mark
        for mark, place in found
        if mark.model in SHIPPED.values() or taken.isdisjoint(place.samples[: len(MAGIC)])
    ]
    return max(real, key=lambda mark: (bool(mark.sealed), bool(mark.model)), default=None)


def _mark_at(planes: Array, place: Place, depth: int) -> Mark:
    version = _start_reading(planes, place)[0]
    with suppress(CheckFailed, NewerFormat):
        header = _read_header(planes, place, depth)
        return Mark("payload", "transport", version, header.sealed, name_of(header.model))
    return Mark("payload", "transport", version)


def _start_reading(planes: Array, place: Place) -> tuple[int, bits.Reader]:
    """The version, or 0 if the place ends before it, and a reader that has passed it."""
    reader = bits.Reader(place.read(planes))
    reader.take(len(MAGIC))
    complete = len(reader.bits) >= len(MAGIC) + VERSION_BITS
    return reader.field(VERSION_BITS) if complete else 0, reader


def _read_header(planes: Array, place: Place, depth: int) -> Header:
    version, reader = _start_reading(planes, place)
    if version > max(HEADERS):
        raise NewerFormat("the image", version)
    if version not in HEADERS:
        raise CheckFailed(DAMAGED_HEADER)
    return HEADERS[version].read(reader, planes, depth)
