"""The predictors of pixels, by the number that a header names them with."""

from functools import cache

from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.methods.transport.spreading import Tables
from steglight.nets.modelfile import WEIGHTS, ModelFile

NUMBER_BITS = 12
# A released model stays here for ever, since its stegos need it. Senders use DEFAULT.
SHIPPED = {0x248: "transport-1"}
DEFAULT = "transport-1"


class Model:
    """A predictor, with the tables that sender and receiver both derive from it."""

    def __init__(self, predictor: ExactPredictor) -> None:
        self.predictor = predictor
        self.tables = Tables(predictor.frequencies)
        self.number = int.from_bytes(predictor.digest[:2]) >> 16 - NUMBER_BITS


@cache
def shipped(name: str) -> Model:
    return Model(ExactPredictor(ModelFile.read(WEIGHTS / f"{name}.safetensors")))


def name_of(number: int) -> str:
    return SHIPPED.get(number, f"{number:03x}")
