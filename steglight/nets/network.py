"""A network that knows how it goes into a model file, and how it comes out again."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn

from steglight.nets.modelfile import ModelFile
from steglight.settings import plain, signature


class Network(nn.Module):
    """The base of every architecture. By default, a model file holds its `state_dict`.

    An architecture whose stored form differs, such as one in fixed point, overrides `export` and
    `restore` together. Its name in the file is its class's name.
    """

    # What the constructor was called with. It is recorded without the subclass's help.
    arguments: dict[str, Any]
    # Whether the model file holds the weights as they were trained, so that training can go on.
    stores_weights = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        network = super().__new__(cls)
        call = signature(cls.__init__).bind_partial(network, *args, **kwargs)
        call.apply_defaults()
        named = {
            name: value
            for name, value in call.arguments.items()
            if value is not network and _is_named(call, name)
        }
        vars(network)["arguments"] = named | kwargs
        return network

    def export(self, examples: Tensor | None = None) -> ModelFile:
        """`examples` are training inputs, for architectures that measure their ranges on them."""
        return model_file(self)

    @classmethod
    def restore(cls, model: ModelFile, device: torch.device | str) -> Any:
        """What a method gets as its `network` argument."""
        return loaded(cls(**model.arguments), model, device)

    def example_pass(self) -> int | None:
        """Run all that sending and receiving run, once, and return the number of pixels."""
        return None


def export(network: nn.Module, examples: Tensor | None = None) -> ModelFile:
    """A user's network may be a plain module."""
    return network.export(examples) if isinstance(network, Network) else model_file(network)


def model_file(network: nn.Module, arrays: dict[str, Any] | None = None) -> ModelFile:
    """Any module under its class's name, with `arrays` or else its `state_dict`."""
    if arrays is None:
        arrays = arrays_of(network)
    return ModelFile(type(network).__name__, plain(getattr(network, "arguments", {})), arrays)


def arrays_of(network: nn.Module) -> dict[str, Any]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def tensors_of(model: ModelFile, device: torch.device | str = "cpu") -> dict[str, Tensor]:
    """A file may store float16 to be small, but networks run in float32."""
    tensors = {name: torch.tensor(array, device=device) for name, array in model.arrays.items()}
    return {
        name: tensor.float() if tensor.dtype == torch.float16 else tensor
        for name, tensor in tensors.items()
    }


def loaded(network: nn.Module, model: ModelFile, device: torch.device | str) -> nn.Module:
    network.load_state_dict(tensors_of(model, device), assign=True)
    return network.eval().to(device)


def cost(network: nn.Module) -> dict[str, int | None]:
    """Its parameters, and the multiply-adds of its convolutions and products for each pixel."""
    from torch.utils.flop_counter import FlopCounterMode  # Slow, and the file commands need none.

    example_pass: Callable[[], int | None] = getattr(network, "example_pass", lambda: None)
    pixels, training = None, network.training
    # A network that refuses this size has no count, which must not cost a trained run its results.
    with torch.no_grad(), FlopCounterMode(display=False) as counter, suppress(Exception):
        network.eval()
        pixels = example_pass()
    network.train(training)
    return {
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "multiply_adds": pixels and round(counter.get_total_flops() / 2 / pixels),
    }


def _is_named(call: inspect.BoundArguments, name: str) -> bool:
    parameter = call.signature.parameters[name]
    return parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
