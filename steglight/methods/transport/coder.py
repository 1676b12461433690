"""What sender and receiver both derive from a model."""

from functools import lru_cache

from steglight.arrays import Array
from steglight.coding import bits
from steglight.methods.places import Place
from steglight.methods.transport.context import hints
from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.methods.transport.header import MODEL_BITS, Plan
from steglight.methods.transport.spreading import Tables
from steglight.methods.transport.symbols import Area, Phase


class Coder:
    def __init__(self, predictor: ExactPredictor) -> None:
        self.predictor = predictor
        self.tables = Tables(predictor.frequencies)
        self.model = int.from_bytes(predictor.name[:2]) >> 16 - MODEL_BITS

    def read(self, area: Area, plan: Plan, place: Place, phase: int, stir: int) -> Phase:
        guide = plan.lattice or (self.predictor, hints(plan.grain, stir, phase))
        return area.read(phase, place.span(area.planes), guide)


# The spread tables take a moment to solve, so calls with one model share them.
coder_of = lru_cache(maxsize=2)(Coder)


def whiten(message: Array, plan_bits: Array) -> Array:
    """The coder needs bits that look random, and this seed puts the plan under the check."""
    return bits.whitened(message, bits.to_bytes(plan_bits))
