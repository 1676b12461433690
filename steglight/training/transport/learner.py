"""Trains the transport predictor."""

from typing import Any

from torch import Tensor

from steglight.methods.transport import Transport
from steglight.methods.transport.context import ACTIVITY_SCALE
from steglight.tasks.reversible import ReversibleTask
from steglight.training.base import Learner

# Smooth samples carry the payload, so a sample whose neighbours vary this much counts half.
HALF_WEIGHT_AT = 4 * ACTIVITY_SCALE


class PredictorLearner(Learner):
    """Minimises the bits that a sample costs, over batches of grey rows and colour rows."""

    def defaults(self, network: Any) -> dict[str, Any]:
        return {"make_method": Transport, "task": ReversibleTask()}

    def losses(self, batch: list[Tensor]) -> dict[str, Tensor]:
        grey, colour = (self._bits(rows) for rows in batch)
        return {"loss": grey + colour, "grey_bits": grey, "colour_bits": colour}

    def _bits(self, rows: Tensor) -> Tensor:
        weights = 1 / (1 + rows[:, -4] / HALF_WEIGHT_AT)
        bits: Tensor = (self.network(rows) * weights).sum() / weights.sum()
        return bits
