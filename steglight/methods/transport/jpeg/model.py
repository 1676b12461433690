"""The predictors of coefficients in fixed point, by the number that a header names them with."""

from functools import cache

from steglight.methods.transport.exact_predictor import ExactPerceptron, frequencies_of
from steglight.methods.transport.jpeg import context
from steglight.methods.transport.model import NUMBER_BITS
from steglight.methods.transport.spreading import Tables
from steglight.nets.modelfile import WEIGHTS, ModelFile

# A released model stays here for ever, since its stegos need it. Senders use DEFAULT.
SHIPPED = {0xA15: "transport-jpeg-1"}
DEFAULT = "transport-jpeg-1"


class JpegModel:
    """A predictor, with the tables that sender and receiver both derive from it."""

    def __init__(self, file: ModelFile) -> None:
        self.perceptron = ExactPerceptron(file, "jpeg", context.INPUTS, context.TAPS)
        self.tables = Tables(frequencies_of(file))
        self.number = int.from_bytes(file.digest()[:2]) >> 16 - NUMBER_BITS


@cache
def shipped(name: str) -> JpegModel:
    return JpegModel(ModelFile.read(WEIGHTS / f"{name}.safetensors"))
