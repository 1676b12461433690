"""ALIS with the generator's probabilities, in place of its binarised plane.

The generator never reads the plane, so sender and receiver get the same log-odds for each of its
bits. The sender takes the surest bits first, codes the generator's mistakes on them under those
odds, and overwrites them with a header, that code and the payload. There are no blocks, and so no
ties.
"""

from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import binary, bits, checksum
from steglight.errors import BadImage, BadSetting, CheckFailed, NoRoom, PayloadTooLarge
from steglight.methods import Findings
from steglight.methods.alis.exact import ExactGenerator
from steglight.methods.alis.reference import PlaneOdds

# A level is a sixteenth of a unit of log-odds.
LEVELS, LEVELS_PER_UNIT = 192, 16
CHANCE_BITS = 22
TRUST_BITS = 5


@dataclass(frozen=True)
class Ranking:
    """A plane's bits, from the one that the generator is surest of."""

    places: Array  # Indices into the flat image.
    sureness: Array  # The size of the log-odds, in float32.
    mistakes: Array  # 1 where the image's bit is not the likelier one.


class SoftAlis:
    """For 8-bit grey images. At most the `share` of the samples is used, of which half change."""

    def __init__(self, network: ExactGenerator, plane: int, share: float) -> None:
        if not isinstance(share, int | float) or not 0 < share <= 1:
            raise BadSetting(f"the share is above 0 and at most 1, not {share}")
        self.odds = PlaneOdds(network, plane)
        self.amplitude = np.uint8(1 << plane - 1)
        self.share = share

    def capacity(self, cover: Image) -> int:
        ranking = self._rank(cover)
        return max(0, _spare_bits(ranking, *self._plan(ranking)) // 8 - checksum.BYTES)

    def embed(self, cover: Image, payload: bytes) -> Image:
        ranking = self._rank(cover)
        message = checksum.appended(payload, cover)
        for wanted in (8 * len(message), None):
            count, trust = self._plan(ranking, wanted)
            if (spare := _spare_bits(ranking, count, trust) // 8) >= len(message):
                code = _code(ranking, count, trust)
                values = count, trust, 8 * len(code) // binary.WORD_BITS, len(message)
                header = bits.from_fields(*zip(values, _field_widths(ranking), strict=True))
                stream = np.concatenate([header, bits.from_bytes(code + message)])
                return self._write(cover, ranking, stream)
        if spare < checksum.BYTES:
            raise NoRoom("the image has no room: the generator cannot predict its plane")
        raise PayloadTooLarge(len(payload), spare - checksum.BYTES)

    def extract(self, stego: Image) -> tuple[bytes, Image]:
        ranking = self._rank(stego)
        stream = bits.Reader(ranking.mistakes)
        count, trust, words, size = map(stream.field, _field_widths(ranking))
        code = bits.to_bytes(stream.take(words * binary.WORD_BITS))
        message = bits.to_bytes(stream.take(8 * size))
        if not stream.position <= count <= stego.size:
            raise CheckFailed("the image was altered: its header does not match its size")
        mistakes = binary.decode(code, _chances(ranking.sureness[:count], trust))
        cover = self._write(stego, ranking, mistakes)
        return checksum.verified(message, cover), cover

    def inspect(self, cover: Image) -> Findings:
        ranking = self._rank(cover)
        sureness = np.tanh(abs(self.odds(cover)) / 2)
        return Findings(
            {"ber": float(ranking.mistakes.mean())},
            {"sureness": np.rint(255 * sureness).astype(np.uint8)},
        )

    def _rank(self, image: Image) -> Ranking:
        if image.dtype != np.uint8 or image.ndim != 2:
            raise BadImage("ALIS takes 8-bit grey images")
        logits = self.odds(image).ravel()
        places = np.argsort(-abs(logits), kind="stable")
        mistakes = (image.ravel() & self.amplitude > 0) != (logits > 0)
        return Ranking(places, abs(logits[places]), mistakes[places].view(np.uint8))

    def _plan(self, ranking: Ranking, wanted: int | None = None) -> tuple[int, int]:
        """The count of samples and the trust that free `wanted` bits soonest, or else the most."""
        usable = np.s_[: max(1, int(self.share * len(ranking.places)))]
        sureness, mistakes = ranking.sureness[usable], ranking.mistakes[usable]
        chances = _chances_by_level()
        saved = 1 + np.log2([1 - chances, chances])
        # The coder ends on whole words.
        overhead = sum(_field_widths(ranking)) + 2 * binary.WORD_BITS
        plans = []
        for trust in range(1 << TRUST_BITS):
            freed = saved[mistakes, _levels(sureness, trust)].cumsum()
            if wanted is not None:
                freed = freed.clip(max=wanted + overhead)
            plans.append((-freed.max(), int(freed.argmax()) + 1, trust))
        return min(plans)[1:]

    def _write(self, image: Image, ranking: Ranking, mistakes: Array) -> Image:
        """Flip the surest bits until the generator's mistakes on them are these."""
        written = image.copy()
        flips = ranking.mistakes[: len(mistakes)] != mistakes
        written.flat[ranking.places[: len(mistakes)][flips]] ^= self.amplitude
        return written


def _levels(sureness: Array, trust: int) -> Array:
    """A generator is too sure on some images and too shy on others, so `trust` scales its odds.

    It runs from 1/64 to 3.5, in steps that are exact in floats.
    """
    scale = np.float32((4 + trust % 4 << trust // 4) * LEVELS_PER_UNIT / 256)
    levels: Array = np.minimum(sureness * scale, LEVELS - 1).astype(np.uint8)
    return levels


@cache
def _chances_by_level() -> Array:
    """Of a mistake. Decimal's exponential, unlike a float's, is the same on every machine."""
    exact = Context(prec=30)
    odds = (exact.exp(Decimal((level + 0.5) / LEVELS_PER_UNIT)) for level in range(LEVELS))
    scaled = [int(exact.divide(1 << CHANCE_BITS, exact.add(1, each))) for each in odds]
    chances: Array = np.array(scaled) / (1 << CHANCE_BITS)
    return chances


def _chances(sureness: Array, trust: int) -> Array:
    chances: Array = _chances_by_level()[_levels(sureness, trust)]
    return chances


def _code(ranking: Ranking, count: int, trust: int) -> bytes:
    return binary.encode(ranking.mistakes[:count], _chances(ranking.sureness[:count], trust))


def _spare_bits(ranking: Ranking, count: int, trust: int) -> int:
    return count - 8 * len(_code(ranking, count, trust)) - sum(_field_widths(ranking))


def _field_widths(ranking: Ranking) -> tuple[int, ...]:
    """Bits for: the samples used, the trust, the words of the code, the message's bytes."""
    size = len(ranking.places)
    words = size // binary.WORD_BITS
    return size.bit_length(), TRUST_BITS, words.bit_length(), (size // 8).bit_length()
