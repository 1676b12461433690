"""Arithmetic coding of bits, under one bias or under a chance for each."""

import numpy as np
from constriction import stream

from steglight.arrays import Array
from steglight.errors import CheckFailed

WORD_BITS = 32
BIAS_BITS = 12


def encode(bits: Array, chances: Array) -> bytes:
    """The code, in whole words. Each chance of a 1 must be the same float on every machine."""
    return _encoded(bits, stream.model.Bernoulli(perfect=False), chances)


def decode(code: bytes, chances: Array) -> Array:
    return _decoded(code, stream.model.Bernoulli(perfect=False), chances)


def compress(bits: Array) -> tuple[int, bytes]:
    """Return the share of ones, in `BIAS_BITS` bits, and the code, in whole words."""
    bias = (int(np.count_nonzero(bits)) << BIAS_BITS) // (len(bits) + 1)
    return bias, _encoded(bits, _model(bias))


def decompress(bias: int, code: bytes, count: int) -> Array:
    return _decoded(code, _model(bias), count)


def _model(bias: int) -> object:
    # A binary fraction, which becomes the same fixed-point probability on every machine.
    return stream.model.Bernoulli((2 * bias + 1) / (2 << BIAS_BITS), perfect=False)


def _encoded(bits: Array, *model: object) -> bytes:
    encoder = stream.queue.RangeEncoder()
    encoder.encode(bits.astype(np.int32), *model)
    code: bytes = encoder.get_compressed().astype(">u4").tobytes()
    return code


def _decoded(code: bytes, *model: object) -> Array:
    decoder = stream.queue.RangeDecoder(np.frombuffer(code, ">u4").astype(np.uint32))
    try:
        bits: Array = decoder.decode(*model)
    except AssertionError as error:
        raise CheckFailed("the image was altered: its map does not decode") from error
    return bits.astype(np.uint8)
