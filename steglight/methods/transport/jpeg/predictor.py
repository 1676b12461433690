"""The predictor of a JPEG's coefficients, as it is trained."""

from collections.abc import Sequence

import torch
from torch import Tensor

from steglight.methods.transport.jpeg import context
from steglight.methods.transport.jpeg.model import JpegModel
from steglight.methods.transport.predictor import Perceptron, frequencies
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import Network, model_file

# About so many of a block's 64 coefficients are predicted, at quality 80 and a small payload.
USUAL_FREQUENCIES = 21


class JpegPredictor(Network):
    """One perceptron for every frequency, with hidden layers of these `widths`."""

    stores_weights = False

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.perceptron = Perceptron(context.INPUTS, widths, context.TAPS)

    def forward(self, rows: Tensor) -> Tensor:
        """The bits that each coefficient costs, for rows as `Perceptron.bits` takes them."""
        return self.perceptron.bits(rows)

    def export(self, examples: Tensor | None = None) -> ModelFile:
        """In fixed point, with its tables."""
        return model_file(self, self.perceptron.integers("jpeg") | {"frequencies": frequencies()})

    @classmethod
    def restore(cls, model: ModelFile, device: torch.device | str) -> JpegModel:
        return JpegModel(model)

    def example_pass(self) -> int:
        """A grey block, predicted once by the sender and once by the receiver."""
        self(self.perceptron.head.weight.new_ones(2 * USUAL_FREQUENCIES, context.INPUTS + 4))
        return 64
