"""A pydicom decoding plug-in over imagecodecs, for the lossless JPEG kinds that archives use."""

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

DECODERS = {
    uid.JPEGLossless: imagecodecs.ljpeg_decode,
    uid.JPEGLosslessSV1: imagecodecs.ljpeg_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}
# pydicom looks for this name and for `is_available`.
DECODER_DEPENDENCIES = dict.fromkeys(DECODERS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in DECODERS


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    samples = DECODERS[runner.transfer_syntax](frame)
    runner.set_option("planar_configuration", 0)
    return bytes(samples.astype(f"<u{runner.bits_allocated // 8}").tobytes())


for _syntax in DECODERS:
    get_decoder(_syntax).add_plugin("steglight", (__name__, "decode_frame"))
