"""The transport predictor in fixed point. It needs NumPy alone, so the file commands start fast.

As in `exact.py`, every sum is of integers and stays under 2^24, so float32 products are exact.
"""

import numpy as np

from steglight.arrays import EXACT_BELOW, Array
from steglight.errors import BadData
from steglight.jit import compiled
from steglight.methods.transport import context
from steglight.methods.transport.context import ACTIVITY_SCALE, TAPS, UNIT, Contexts
from steglight.nets.modelfile import ModelFile

ACTIVATION_LIMIT = 2047  # In the inputs' unit.
OUTPUT_UNIT = 1024

# A table gives the residuals from -REACH to REACH, out of TOTAL, for a scale, a tail weight and
# the mean's place between two levels. Only means below a level are stored; the rest are mirrored.
REACH = 31
TOTAL = 1 << 16
SCALES_PER_OCTAVE = 6
SCALES = 6 * SCALES_PER_OCTAVE
LOWEST_OCTAVE = -3
TAILS = 6
LOWEST_TAIL = -4
FRACTIONS = 8


class ExactPerceptron:
    """The network `kind` of a model file. Its mean is a weighted sum of the inputs `taps`."""

    def __init__(self, model: ModelFile, kind: str, inputs: int, taps: Array) -> None:
        self._layers = _layers(model, kind, inputs, 3 + len(taps))
        self._taps = taps.astype(np.uint64)

    def predict(self, contexts: Contexts) -> Array:
        """For each sample: its mean in eighths of a level, its scale's step, and its tail's."""
        features = contexts.inputs
        *hidden, (weights, bias) = self._layers
        for hidden_weights, hidden_bias in hidden:
            features = features @ hidden_weights
            _activate(features, hidden_bias)
        return _read_out(features @ weights, bias, self._taps, *contexts)


class ExactPredictor:
    def __init__(self, model: ModelFile) -> None:
        self.digest = model.digest()
        self.wide = bool(model.arguments.get("wide"))
        self._grey, self._colour = (
            ExactPerceptron(
                model, kind, inputs + self.wide * context.WIDE_INPUTS, TAPS[inputs > TAPS]
            )
            for kind, inputs in (("grey", context.GREY_INPUTS), ("colour", context.COLOUR_INPUTS))
        )
        self.frequencies = frequencies_of(model)

    def predict(self, contexts: Contexts) -> Array:
        grey = contexts.inputs.shape[1] < context.COLOUR_INPUTS
        return (self._grey if grey else self._colour).predict(contexts)


def frequencies_of(model: ModelFile) -> Array:
    frequencies: Array = model.arrays["frequencies"].astype(np.int32)
    shape = (SCALES * TAILS * FRACTIONS // 2, 2 * REACH + 1)
    sound = frequencies.shape == shape and (frequencies.sum(axis=1) == TOTAL).all()
    if not sound or frequencies.min() < 1:
        raise BadData("the predictor's tables are damaged")
    return frequencies


def _layers(model: ModelFile, kind: str, width: int, outputs: int) -> list[tuple[Array, Array]]:
    """Each unit's power-of-two step is folded into its weights, which loses nothing."""
    layers = []
    for index in range(len(model.arguments["widths"]) + 1):
        weights, bias, shift = (
            model.arrays[f"{kind}.{index}.{part}"].astype(np.int64)
            for part in ("weights", "bias", "shift")
        )
        limit = ACTIVATION_LIMIT if index else context.INPUT_LIMIT
        largest_sum = (abs(weights).sum(axis=0) * limit + abs(bias)).max()
        if largest_sum >= EXACT_BELOW or abs(shift).max() > 24 or len(weights) != width:
            raise BadData("the predictor's weights are outside the range of exact arithmetic")
        width = len(bias)
        layers.append(
            (
                np.ldexp(weights, -shift).astype(np.float32),
                np.ldexp(bias, -shift).astype(np.float32),
            )
        )
    if width != outputs:
        raise BadData("the predictor's last layer has the wrong size")
    return layers


@compiled
def _activate(sums: Array, bias: Array) -> None:
    for n in range(sums.shape[0]):
        for i in range(sums.shape[1]):
            value = np.floor(sums[n, i] + bias[i])
            value = value if value > 0 else np.float32(0)
            sums[n, i] = value if value < ACTIVATION_LIMIT else np.float32(ACTIVATION_LIMIT)


@compiled
def _read_out(
    sums: Array,
    bias: Array,
    taps: Array,
    inputs: Array,
    base: Array,
    activity: Array,
    log_activity: Array,
) -> Array:
    predictions = np.empty((len(sums), 3), np.int32)
    outputs = np.empty(len(bias), np.int64)
    for n in range(len(sums)):
        for i in range(len(bias)):
            outputs[i] = np.int64(np.floor(sums[n, i] + bias[i]))
        offset = outputs[0] * 4 * UNIT
        for i in range(len(bias) - 3):
            offset += outputs[3 + i] * np.int64(inputs[n, taps[i]])
        eighths = offset * activity[n] // (4 * UNIT * OUTPUT_UNIT * ACTIVITY_SCALE // FRACTIONS)
        octaves = outputs[1] + (log_activity[n] - 64 * (7 + LOWEST_OCTAVE)) * (OUTPUT_UNIT // 64)
        predictions[n, 0] = min(max(2 * base[n] + eighths, -(1 << 20)), 1 << 20)
        predictions[n, 1] = min(max(octaves * SCALES_PER_OCTAVE // OUTPUT_UNIT, 0), 3 * SCALES - 1)
        predictions[n, 2] = min(max(outputs[2] // OUTPUT_UNIT - LOWEST_TAIL, 0), TAILS - 1)
    return predictions
