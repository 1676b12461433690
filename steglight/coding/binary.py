"""Context-free arithmetic coding of a biased bit string."""

import numpy as np
from constriction import stream

from steglight.arrays import Array
from steglight.errors import CheckFailed

WORD_BITS = 32
BIAS_BITS = 12


def _model(bias: int) -> object:
    # A binary fraction, which becomes the same fixed-point probability on every machine.
    return stream.model.Bernoulli((2 * bias + 1) / (2 << BIAS_BITS), perfect=False)


def compress(bits: Array) -> tuple[int, bytes]:
    """Return the share of ones, in `BIAS_BITS` bits, and the code, in whole words."""
    bias = (int(np.count_nonzero(bits)) << BIAS_BITS) // (len(bits) + 1)
    encoder = stream.queue.RangeEncoder()
    encoder.encode(bits.astype(np.int32), _model(bias))
    return bias, encoder.get_compressed().astype(">u4").tobytes()


def decompress(bias: int, code: bytes, count: int) -> Array:
    decoder = stream.queue.RangeDecoder(np.frombuffer(code, ">u4").astype(np.uint32))
    try:
        bits: Array = decoder.decode(_model(bias), count)
    except AssertionError as error:
        raise CheckFailed("the image was altered: its map does not decode") from error
    return bits.astype(np.uint8)
