"""The predictors of pixels, by the number that a header names them with."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Protocol

from steglight.errors import WrongModel
from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.methods.transport.spreading import Tables
from steglight.nets.modelfile import WEIGHTS, ModelFile

NUMBER_BITS = 12
# A released model stays here for ever, since its stegos need it. Senders use DEFAULT.
SHIPPED = {0x248: "transport-1", 0x7EC: "transport-2"}
DEFAULT = "transport-1"


class Numbered(Protocol):
    number: int


class Model:
    """A predictor, with the tables that sender and receiver both derive from it."""

    def __init__(self, predictor: ExactPredictor) -> None:
        self.predictor = predictor
        self.tables = Tables(predictor.frequencies)
        self.number = int.from_bytes(predictor.digest[:2]) >> 16 - NUMBER_BITS


@cache
def shipped(name: str) -> Model:
    return Model(ExactPredictor(ModelFile.read(WEIGHTS / f"{name}.safetensors")))


def name_of(number: int, names: Mapping[int, str] = SHIPPED) -> str:
    return names.get(number, f"{number:03x}")


def numbered[Kind: Numbered](
    number: int, own: Kind | None, names: Mapping[int, str], load: Callable[[str], Kind]
) -> Kind:
    """The model that a header names: the user's `own` if there is one, or else one that ships."""
    if own is None and number in names:
        return load(names[number])
    if own is None or own.number != number:
        given = name_of(own.number, names) if own else "one that ships"
        raise WrongModel(
            f"the image was made with model {name_of(number, names)}, not with {given}"
        )
    return own
