"""From a network in training to a model file, and from that to what a method runs."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from steglight.errors import BadData, SteglightError
from steglight.methods.alis.exact import ExactGenerator
from steglight.methods.alis.generators import Compact, Generator, UNet
from steglight.methods.baluja import Baluja
from steglight.methods.tdhn import TDHN
from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.methods.transport.predictor import Predictor
from steglight.nets.modelfile import ModelFile

# A file names one of these. It never names code to import.
ARCHITECTURES: dict[str, Any] = {kind.__name__: kind for kind in (Baluja, Compact, TDHN, UNet)}
LARGEST_ARGUMENT = 1024


def export(network: nn.Module, examples: Tensor | None = None) -> ModelFile:
    """A generator needs `examples` of its input, to set its fixed-point ranges."""
    name, arguments = type(network).__name__, getattr(network, "arguments", {})
    if isinstance(network, Predictor):
        return ModelFile(name, arguments, network.integers())
    if isinstance(network, Generator):
        network = ExactGenerator(network, examples)
    arrays = {key: tensor.cpu().numpy() for key, tensor in network.state_dict().items()}
    return ModelFile(name, arguments, arrays)


def restore(
    model: ModelFile, device: torch.device | str = "cpu", like: nn.Module | None = None
) -> nn.Module | ExactPredictor:
    """`like` supplies an architecture that is not one of steglight's own."""
    try:
        if model.architecture == Predictor.__name__:
            return ExactPredictor(model)
        network = _blank(model, like)
        if isinstance(network, Generator):
            network = ExactGenerator(network)
        state = {key: torch.tensor(array, device=device) for key, array in model.arrays.items()}
        network.load_state_dict(state, assign=True)
    except SteglightError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise BadData(f"the model's weights do not fit a {model.architecture}") from error
    if isinstance(network, ExactGenerator):
        network.check()
    return network.eval().to(device)


def serves_like(model: ModelFile, network: nn.Module) -> bool:
    """Whether a method made for `network` can run the model. Both generators serve ALIS."""
    kind = ARCHITECTURES.get(model.architecture, object)
    both_generators = isinstance(network, Generator) and issubclass(kind, Generator)
    return both_generators or model.architecture == type(network).__name__


def _blank(model: ModelFile, like: nn.Module | None) -> nn.Module:
    kind = ARCHITECTURES.get(model.architecture)
    if like is not None and type(like).__name__ == model.architecture and type(like) is not kind:
        return copy.deepcopy(like)
    if kind is None:
        raise BadData(f"the model is a {model.architecture}, which is not part of steglight")
    sizes = [value for value in model.arguments.values() if not isinstance(value, str)]
    if any(np.sum(size) > LARGEST_ARGUMENT for size in sizes):
        raise BadData(f"the model claims a size above {LARGEST_ARGUMENT}")
    with torch.device("meta"):
        network: nn.Module = kind(**model.arguments)
    return network
