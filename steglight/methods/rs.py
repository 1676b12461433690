"""The regular-singular method (Goljan, Fridrich and Du 2001), as ALIS describes it.

Flipping one bit-plane of a block turns a regular block into a singular one and back, so each such
block carries a bit. The cover's own kinds, the RS map, are compressed and travel with the payload.
"""

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import binary, bits, checksum
from steglight.errors import BadImage, BadSetting, CheckFailed, NoRoom, PayloadTooLarge
from steglight.methods import Findings
from steglight.methods.discrimination import Discrimination, split_blocks

REGULAR, SINGULAR = -1, 1  # An unusable block is 0.


class RS:
    """For 8-bit grey images. Plane 1 is the least significant.

    If it is `checked`, a checksum travels along. The file commands have one of their own.
    """

    def __init__(
        self, discrimination: Discrimination, plane: int, block: int = 2, checked: bool = False
    ) -> None:
        if type(plane) is not int or not 1 <= plane <= 8:
            raise BadSetting(f"the plane must be from 1 to 8, not {plane}")
        if type(block) is not int or block < 1:
            raise BadSetting(f"the block size must be 1 or more, not {block}")
        self.discrimination = discrimination
        self.plane = plane
        self.block = block
        self.checked = checked
        self.amplitude = np.uint8(1 << plane - 1)

    def capacity(self, cover: Image) -> int:
        return max(0, _spare_bits(self._classify(cover)) // 8 - checksum.BYTES * self.checked)

    def embed(self, cover: Image, payload: bytes, secret: bytes | None = None) -> Image:
        """With a `secret` that is used once, neither map nor payload can be read without it."""
        kinds = self._classify(cover)
        rs_map = _map_of(kinds)
        message = checksum.appended(payload, cover) if self.checked else payload
        for used in (_enough_blocks(rs_map, _header_bits(kinds) + 8 * len(message)), len(rs_map)):
            bias, code = binary.compress(rs_map[:used])
            if _header_bits(kinds) + 8 * len(code + message) <= used:
                values = used, bias, 8 * len(code) // binary.WORD_BITS, len(message)
                header = bits.from_fields(*zip(values, _field_widths(kinds), strict=True))
                body = bits.from_bytes(code + message)
                body = bits.whitened(body, secret) if secret else body
                return self._write(cover, kinds, np.concatenate([header, body]))
        if (room := _spare_bits(kinds) // 8 - checksum.BYTES * self.checked) < 0:
            raise NoRoom("the image has no room: its RS map takes more bits than its blocks carry")
        raise PayloadTooLarge(len(payload), room)

    def extract(self, stego: Image, secret: bytes | None = None) -> tuple[bytes, Image]:
        kinds = self._classify(stego)
        stream = bits.Reader(_map_of(kinds))
        used, bias, words, size = map(stream.field, _field_widths(kinds))
        body = stream.take(words * binary.WORD_BITS + 8 * size)
        body = bits.whitened(body, secret) if secret else body
        code, message = map(bits.to_bytes, np.split(body, [words * binary.WORD_BITS]))
        if not stream.position <= used <= len(stream.bits):
            raise CheckFailed("the image was altered: its header does not match its blocks")
        cover = self._write(stego, kinds, binary.decompress(bias, code, used))
        return checksum.verified(message, cover) if self.checked else message, cover

    def inspect(self, cover: Image) -> Findings:
        kinds = self._classify(cover)
        rs_map = _map_of(kinds)
        found = Findings(
            {
                "scr_gross": len(rs_map) / cover.size,
                "regular": int(np.count_nonzero(kinds == REGULAR)),
                "singular": int(np.count_nonzero(kinds == SINGULAR)),
                "unusable": kinds.size - len(rs_map),
            }
        )
        if len(rs_map):
            found.metrics["dcr"] = 100 * (1 - 8 * len(binary.compress(rs_map)[1]) / len(rs_map))
        found.pictures["real_plane"] = self._plane_of(cover)
        reference = self.discrimination.reference(cover, self.plane)
        if reference is not None:
            found.metrics["ber"] = float(np.mean(reference != cover))
            found.pictures |= {"synthetic_plane": self._plane_of(reference), "reference": reference}
        if kinds.size:
            found.pictures["rs_map"] = np.array([0, 128, 255], np.uint8)[kinds - REGULAR]
        return found

    def _classify(self, image: Image) -> Array:
        if image.dtype != np.uint8 or image.ndim != 2:
            raise BadImage("the RS method takes 8-bit grey images")
        blocks = split_blocks(image, self.block)
        reference = self.discrimination.reference(image, self.plane)
        if reference is not None:
            reference = split_blocks(reference, self.block)
        score = self.discrimination.score
        change = score(blocks, reference) - score(blocks ^ self.amplitude, reference)
        kinds: Array = np.sign(change).astype(np.int8)
        return kinds

    def _write(self, image: Image, kinds: Array, stream: Array) -> Image:
        """Flip blocks until the first usable ones spell `stream`."""
        places = np.flatnonzero(kinds)[: len(stream)]
        flips: Array = np.zeros(kinds.shape, np.uint8)
        flips.flat[places] = ((kinds.flat[places] == SINGULAR) != stream) * self.amplitude
        flips = flips.repeat(self.block, axis=0).repeat(self.block, axis=1)
        written = image.copy()
        written[: flips.shape[0], : flips.shape[1]] ^= flips
        return written

    def _plane_of(self, image: Image) -> Image:
        return np.where(image & self.amplitude, np.uint8(255), np.uint8(0))


def _map_of(kinds: Array) -> Array:
    usable = kinds.ravel()[np.flatnonzero(kinds)]
    rs_map: Array = (usable == SINGULAR).view(np.uint8)
    return rs_map


def _field_widths(kinds: Array) -> tuple[int, ...]:
    """Bits for: the blocks in the map, its bias, the words of its code, the payload's bytes."""
    words, size = kinds.size // binary.WORD_BITS, kinds.size // 8
    return kinds.size.bit_length(), binary.BIAS_BITS, words.bit_length(), size.bit_length()


def _header_bits(kinds: Array) -> int:
    return sum(_field_widths(kinds))


def _spare_bits(kinds: Array) -> int:
    rs_map = _map_of(kinds)
    return len(rs_map) - 8 * len(binary.compress(rs_map)[1]) - _header_bits(kinds)


def _enough_blocks(rs_map: Array, wanted: int) -> int:
    """The shortest start of the map whose compression should free `wanted` bits.

    A small payload then leaves the rest of the image alone.
    """
    counts = np.arange(64, len(rs_map) + 1, 64)
    ones = rs_map[: 64 * len(counts)].reshape(-1, 64).sum(axis=1).cumsum()
    share = (ones + 0.5) / (counts + 1)
    freed = counts + ones * np.log2(share) + (counts - ones) * np.log2(1 - share)
    enough = counts[freed >= wanted + 2 * binary.WORD_BITS]
    return int(enough[0]) if len(enough) else len(rs_map)
