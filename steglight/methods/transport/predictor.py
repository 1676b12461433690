"""The transport predictor: a distribution for each sample, from its context."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from steglight.arrays import EXACT_BELOW, Array
from steglight.methods.transport import context
from steglight.methods.transport import exact_predictor as exact
from steglight.methods.transport.context import ACTIVITY_SCALE, TAPS, UNIT
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import Network, model_file


def below(distance: Tensor, tail: Tensor) -> Tensor:
    """The distribution function: a Gaussian, mixed with logistic tails. `distance` is in scales."""
    tails = 0.97 * distance.sigmoid() + 0.03 * (distance / 4).sigmoid()
    return torch.lerp(torch.special.ndtr(distance), tails, tail.sigmoid())


class Perceptron(nn.Module):
    """Gives a scale, a tail weight, and a filter whose output on the neighbours is the mean."""

    def __init__(self, inputs: int, widths: Sequence[int], taps: Array) -> None:
        super().__init__()
        self.inputs, self.taps = inputs, taps.tolist()
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([inputs, *widths]))
        self.head = nn.Linear(widths[-1], 3 + len(self.taps))
        self.head.weight.data *= 0.1

    def forward(self, inputs: Tensor, activity: Tensor, log_activity: Tensor) -> list[Tensor]:
        """The mean's distance from the base and the scale, in levels, and the tail's logit."""
        features = inputs = inputs / UNIT
        for layer in self.hidden:
            features = nn.functional.hardtanh_(layer(features), 0, exact.ACTIVATION_LIMIT / UNIT)
        offset, octaves, tail, weights = (
            self.head(features).float().split([1, 1, 1, len(self.taps)], 1)
        )
        mean = (
            (offset[:, 0] + (weights * inputs[:, self.taps]).sum(1) / 4) * activity / ACTIVITY_SCALE
        )
        octaves = (octaves[:, 0] + log_activity / 64 - 7).clamp(min=exact.LOWEST_OCTAVE)
        return [mean, octaves.exp2(), tail[:, 0]]

    def bits(self, rows: Tensor) -> Tensor:
        """The bits that each sample costs.

        A row holds the inputs, the activity, its logarithm, and the bounds of the sample's level
        as distances from the base.
        """
        inputs, (activity, log_activity, lower, upper) = rows[:, : self.inputs], rows[:, -4:].T
        mean, scale, tail = self(inputs, activity, log_activity)
        # The distribution is symmetric, and its lower half is the more precise in floats.
        side = torch.where(lower + upper > 2 * mean, -1, 1)
        ends = below(side * (torch.stack([lower, upper]) - mean) / scale, tail)
        return -((ends[1] - ends[0]).abs() + 1 / exact.TOTAL).log2()

    def integers(self, kind: str) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for index, layer in enumerate([*self.hidden, self.head]):
            unit = exact.OUTPUT_UNIT if layer is self.head else UNIT
            weights, bias = (part.detach().double().cpu().numpy() for part in layer.parameters())
            # The half turns the receiver's rounding down into rounding to nearest.
            weights, bias = weights.T * unit / UNIT, bias * unit + 0.5
            limit = exact.ACTIVATION_LIMIT if index else context.INPUT_LIMIT
            room = EXACT_BELOW - len(weights) * limit
            shift = np.floor(np.log2(room / (abs(weights).sum(0) * limit + abs(bias)))).clip(max=20)
            arrays |= {
                f"{kind}.{index}.weights": np.rint(weights * 2**shift).astype(np.int16),
                f"{kind}.{index}.bias": np.rint(bias * 2**shift).astype(np.int32),
                f"{kind}.{index}.shift": shift.astype(np.int8),
            }
        return arrays


class Predictor(Network):
    """One network for single bands, and one that also sees two other bands.

    Those that are `wide` also see how rough the image is round the sample.
    """

    stores_weights = False

    def __init__(self, widths: Sequence[int], wide: bool = False) -> None:
        super().__init__()
        self.grey, self.colour = (
            Perceptron(inputs + wide * context.WIDE_INPUTS, widths, TAPS[inputs > TAPS])
            for inputs in (context.GREY_INPUTS, context.COLOUR_INPUTS)
        )

    def forward(self, rows: Tensor) -> Tensor:
        return (self.grey if rows.shape[1] < context.COLOUR_INPUTS else self.colour).bits(rows)

    def export(self, examples: Tensor | None = None) -> ModelFile:
        """In fixed point, with its tables."""
        arrays = self.grey.integers("grey") | self.colour.integers("colour")
        return model_file(self, arrays | {"frequencies": frequencies()})

    @classmethod
    def restore(cls, model: ModelFile, device: torch.device | str) -> exact.ExactPredictor:
        return exact.ExactPredictor(model)

    def example_pass(self) -> int:
        """A grey pixel, predicted once by the sender and once by the receiver."""
        self(self.grey.head.weight.new_ones(2, self.grey.inputs + 4))
        return 1


def frequencies() -> Array:
    """Tables are stored with the weights, since `erf` and `exp` differ between machines."""
    scale, tail, fraction = torch.cartesian_prod(
        *(
            torch.arange(count).double() + 0.5
            for count in (exact.SCALES, exact.TAILS, exact.FRACTIONS // 2)
        )
    ).T[..., None]
    edges = torch.arange(-exact.REACH, exact.REACH + 2) - fraction / exact.FRACTIONS
    spread = (scale / exact.SCALES_PER_OCTAVE + exact.LOWEST_OCTAVE).exp2()
    mass = below(edges / spread, tail + exact.LOWEST_TAIL).diff().numpy()
    spare = exact.TOTAL - mass.shape[1]
    counts = 1 + (mass / mass.sum(axis=1, keepdims=True) * spare).astype(np.int64)
    counts[:, exact.REACH] += exact.TOTAL - counts.sum(axis=1)
    frequencies: Array = counts.astype(np.uint16)
    return frequencies
