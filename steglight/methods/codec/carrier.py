"""The stego: a salt, a masked header, and bytes written across all other samples.

docs/formats.md specifies it.
"""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from steglight import parallel
from steglight.arrays import Array
from steglight.coding import bits, trellis
from steglight.coding.envelope import Key, Keyring
from steglight.errors import CheckFailed, NewerFormat, NoPayload, NoRoom
from steglight.jit import compiled
from steglight.methods.mark import Mark
from steglight.methods.places import Place, choose_place, find_magic
from steglight.methods.samples import Rules, scattered

VERSION = 2  # A reader of version 1 does not know of stripes.
MAGIC_BITS = 40
SIZE_BITS = 32
TAG_BITS = 64
SALT_SAMPLES = 256
FEWEST_SALT_BITS = 48
BLOCK = 1 << 18


class Share(NamedTuple):
    block: int
    part: slice  # Of the data's bytes.


@dataclass
class Carrier:
    """`planes` is a cover to write into, or a stego to read."""

    planes: Array
    depth: int
    key: Key
    salt: Array
    rules: Rules
    place: Place

    @classmethod
    def prepare(cls, planes: Array, depth: int, rules: Rules, keyring: Keyring) -> Carrier:
        """Gives `planes` a fresh salt. A sample that may not change adds the bit that it has."""
        salt = _salt_samples(planes, keyring)
        free = salt[rules.can_flip(planes, salt)]
        if not keyring.public and len(free) < FEWEST_SALT_BITS:
            raise NoRoom("the cover is too small, or too little of it may change")
        planes.ravel()[free] ^= bits.from_bytes(os.urandom(SALT_SAMPLES // 8))[: len(free)]
        length = len(_header(planes, depth, rules, 0)) + TAG_BITS
        place = choose_place(planes, rules, length, salt)
        return cls(planes, depth, _key(planes, salt, keyring), salt, rules, place)

    @classmethod
    def open(cls, planes: Array, depth: int, keyring: Keyring) -> tuple[Carrier, int]:
        """The carrier and the size of its data, once the whole image has passed its check."""
        salt = _salt_samples(planes, keyring)
        key = _key(planes, salt, keyring)
        failure: Exception | None = None
        # An image that was hidden here earlier may have left its header, so each one is tried.
        for place in find_magic(planes, _mask(key, MAGIC_BITS), salt):
            reader = bits.Reader(place.read(planes) ^ _mask(key, len(place.samples)))
            reader.take(MAGIC_BITS)
            if (version := reader.field(4)) > VERSION:
                failure = NewerFormat("the image", version)
                continue
            size, rules = reader.field(SIZE_BITS), Rules.read(reader, planes.shape[1], depth)
            tag = reader.take(TAG_BITS)
            carrier = cls(planes, depth, key, salt, rules, place.first(reader.position))
            if np.array_equal(tag, carrier._tag(planes)) and size <= 2 * planes.size:
                return carrier, size
            failure = CheckFailed("the image was altered: it does not match its check")
        cause = "it needs a passphrase" if keyring.public else "the passphrase is wrong"
        raise failure or NoPayload(
            f"no hidden image was found: there is none, {cause}, or the image was altered"
        )

    def usable(self, start: int, end: int) -> Array:
        """Which of the samples from `start` to `end` carry data."""
        usable = self.rules.allows(self.planes.ravel()[start:end])
        plane = self.planes[0, 0].size
        for index in range(start // plane, -(-end // plane) if self.rules.keep else 0):
            if index % self.planes.shape[1] in self.rules.keep:
                usable[max(index * plane - start, 0) : (index + 1) * plane - start] = False
        first, length = self.place.span(self.planes)
        reserved = np.concatenate([self.salt, (first + np.arange(length)) % self.planes.size])
        usable[reserved[(start <= reserved) & (reserved < end)] - start] = False
        return usable

    @cached_property
    def counts(self) -> list[int]:
        starts = range(0, self.planes.size, BLOCK)
        return [int(np.count_nonzero(self.usable(start, start + BLOCK))) for start in starts]

    def write(self, data: bytes) -> Array:
        stego = self.planes.copy()

        def write_block(share: Share) -> None:
            samples, whitening = self._keyed(share)
            message = bits.from_bytes(data[share.part]) ^ whitening
            values = stego.ravel()
            values[samples] = trellis.write(values[samples], message, self.rules.limits)

        parallel.each(write_block, self._shares(len(data)))
        header = _header(stego, self.depth, self.rules, len(data))
        mask = _mask(self.key, len(self.place.samples))
        self.place.first(len(header)).write(stego, header ^ mask[: len(header)])
        self.place.write(stego, np.concatenate([header, self._tag(stego)]) ^ mask)
        return stego

    def read(self, size: int) -> bytes:
        def read_block(share: Share) -> bytes:
            samples, whitening = self._keyed(share)
            values = self.planes.ravel()[samples]
            return bits.to_bytes(
                trellis.read(values, len(whitening), self.rules.limits) ^ whitening
            )

        return b"".join(parallel.each(read_block, self._shares(size)))

    def _tag(self, planes: Array) -> Array:
        """Covers every sample, with its own bits as zeros."""
        own = Place(0, self.place.samples[-TAG_BITS:])
        present = own.read(planes)
        own.write(planes, 0)
        content = hashlib.sha256(planes.astype("<u2", copy=False).data).digest()
        own.write(planes, present)
        return bits.from_bytes(self.key.digest(content))[:TAG_BITS]

    def _shares(self, size: int) -> list[Share]:
        """Blocks share `size` bytes in proportion to their usable samples. Some may get none."""
        total = max(sum(self.counts), 1)
        edges = [size * passed // total for passed in accumulate(self.counts, initial=0)]
        parts = enumerate(slice(*ends) for ends in pairwise(edges))
        return [Share(block, part) for block, part in parts if part.stop > part.start]

    def _keyed(self, share: Share) -> tuple[Array, Array]:
        """A block's samples in the key's order, and the bits that whiten its bytes."""
        block, part = share
        count = self.counts[block]
        samples = np.flatnonzero(self.usable(block * BLOCK, (block + 1) * BLOCK))
        stream = self.key.stream(f"block {block}", 4 * count + part.stop - part.start)
        _shuffle(samples, np.frombuffer(stream, "<u4", count).astype(np.uint32))
        return block * BLOCK + samples, bits.from_bytes(stream[4 * count :])


def mark_of(planes: Array) -> Mark | None:
    """Only a public one can be seen."""
    mask = _mask(Key(), MAGIC_BITS + 4)
    for place in find_magic(planes, mask[:MAGIC_BITS]):
        if len(place.samples) >= len(mask):
            version = (place.first(len(mask)).read(planes) ^ mask)[MAGIC_BITS:]
            return Mark("image", "codec", bits.Reader(version).field(4), sealed=False)
    return None


def _header(planes: Array, depth: int, rules: Rules, size: int) -> Array:
    """The magic is zeros: under the mask, only a holder of the key can recognise it."""
    fields = rules.to_fields(planes.shape[1], depth)
    return bits.from_fields((0, MAGIC_BITS), (VERSION, 4), (size, SIZE_BITS), *fields)


def _mask(key: Key, count: int) -> Array:
    return bits.from_bytes(key.stream("header", (count + 7) // 8))[:count]


def _salt_samples(planes: Array, keyring: Keyring) -> Array:
    count = 0 if keyring.public else min(SALT_SAMPLES, planes.size // 4)
    return scattered(count, planes.size)


def _key(planes: Array, salt: Array, keyring: Keyring) -> Key:
    return keyring.key(bits.to_bytes(Place(0, salt).read(planes)))


@compiled
def _shuffle(samples: Array, words: Array) -> None:
    for n in range(len(samples)):
        other = np.int64(words[n]) * (n + 1) >> 32
        samples[n], samples[other] = samples[other], samples[n]
