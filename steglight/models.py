"""steglight's own architectures, and the method behind a model file, as the API calls it.

Only trained networks import torch, so each import here waits until its architecture is needed.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from steglight.coding.envelope import Keyring
from steglight.errors import BadData, BadSetting, SteglightError
from steglight.methods.marked import MarkedPair, StackedRS
from steglight.methods.transport import Transport
from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.methods.transport.jpeg import JpegTransport
from steglight.methods.transport.jpeg.model import JpegModel
from steglight.nets.modelfile import ModelFile, locate
from steglight.settings import plain

if TYPE_CHECKING:
    from torch import device as Device  # noqa: N812
    from torch.nn import Module

Method = Transport | JpegTransport | StackedRS | MarkedPair
# A run's folder or a model file; None for the default method.
Source = str | PathLike[str] | None
LARGEST_ARGUMENT = 1024


def _transport(model: ModelFile) -> Method:
    with _fitting(model):
        return Transport(ExactPredictor(model))


def _jpeg_transport(model: ModelFile) -> Method:
    with _fitting(model):
        return JpegTransport(JpegModel(model))


def _alis(model: ModelFile) -> Method:
    from steglight.methods.alis.reference import alis

    network = restore(model)
    return StackedRS(alis(network, network.generator.plane), model.digest())


def _pair(model: ModelFile) -> Method:
    from steglight.methods.deep import Deep

    return MarkedPair(Deep(restore(model)), model.digest())


class Architecture(NamedTuple):
    module: str  # Under steglight.methods. It has a `Network` of the architecture's name.
    method: Callable[[ModelFile], Method]  # What the file commands make of its model file.


# A model file names one of these. It never names code to import.
ARCHITECTURES = {
    "Baluja": Architecture("baluja", _pair),
    "Compact": Architecture("alis.generators", _alis),
    "JpegPredictor": Architecture("transport.jpeg.predictor", _jpeg_transport),
    "HiNet": Architecture("hinet", _pair),
    "Predictor": Architecture("transport.predictor", _transport),
    "TDHN": Architecture("tdhn", _pair),
    "UDH": Architecture("udh", _pair),
    "UNet": Architecture("alis.generators", _alis),
}


def reversible(model: Source) -> Transport | StackedRS:
    method = Transport() if model is None else _load(model)
    if isinstance(method, MarkedPair):
        raise BadSetting(f"{model} hides images: use it with hide and reveal")
    if isinstance(method, JpegTransport):
        raise BadSetting(f"{model} marks a JPEG's coefficients: it needs a JPEG in and out")
    return method


def for_jpeg(model: Source) -> JpegTransport:
    method = JpegTransport() if model is None else _load(model)
    if not isinstance(method, JpegTransport):
        raise BadSetting(f"{model} marks pixels, which a JPEG would not hold: write a PNG")
    return method


def hiding(model: str | PathLike[str], keyring: Keyring) -> MarkedPair:
    method = _load(model)
    if not isinstance(method, MarkedPair):
        raise BadSetting(f"{model} embeds bytes: use it with embed and extract")
    if not keyring.public:
        raise BadSetting("a trained model has no key: it needs passphrase=None, or --public")
    return method


def restore(model: ModelFile, device: Device | str = "cpu", like: Module | None = None) -> Any:
    """The network in the form that its method runs. `like` supplies a user's own architecture."""
    from steglight.nets.network import loaded

    with _fitting(model):
        if like is not None and _is_copied(model, like):
            return loaded(copy.deepcopy(like), model, device)
        kind, arguments = _recipe(model, like)
        return kind.restore(replace(model, arguments=arguments), device)


def untrained(model: ModelFile, like: Module | None = None) -> Module:
    """A new network of the model's architecture and size."""
    if like is not None and _is_copied(model, like):
        return copy.deepcopy(like)
    with _fitting(model):
        kind, arguments = _recipe(model, like)
        network: Module = kind(**arguments)
    return network


def serves_like(model: ModelFile, architecture: str) -> bool:
    """Whether an experiment with that `architecture` can run the model under its own name.

    Both generators serve ALIS. Every hiding pair is a method of its own.
    """
    names = {model.architecture, architecture}
    return len(names) == 1 or all(
        name in ARCHITECTURES and ARCHITECTURES[name].method is _alis for name in names
    )


def class_path(model: ModelFile) -> str:
    return f"steglight.methods.{_architecture(model).module}.{model.architecture}"


def _is_copied(model: ModelFile, like: Module) -> bool:
    """A user's network may have been changed after it was built, so a copy serves where it can."""
    from steglight.nets.network import Network

    if not isinstance(like, Network):
        return True
    own = not type(like).__module__.startswith("steglight.")
    # A file from 0.1.0 holds no arguments of a user's network.
    same_size = model.arguments in ({}, plain(like.arguments))
    return own and same_size and type(like).export is Network.export


def _recipe(model: ModelFile, like: Module | None) -> tuple[Any, dict[str, Any]]:
    """The model's class, and the arguments to build it with."""
    import torch

    kind: Any = type(like)
    if kind.__name__ == model.architecture and not kind.__module__.startswith("steglight."):
        # A file holds only the plain arguments.
        return kind, copy.deepcopy(vars(like)["arguments"]) | model.arguments
    kind = resolve_name(class_path(model))
    sizes = [size for size in model.arguments.values() if isinstance(size, int | float | list)]
    if any(np.sum(size) > LARGEST_ARGUMENT for size in sizes):
        raise BadData(f"the model claims a size above {LARGEST_ARGUMENT}")
    if model.arrays:
        # A small file must not be able to ask for gigabytes, so its claim is tried without memory.
        with torch.device("meta"):
            claimed = sum(weight.numel() for weight in kind(**model.arguments).parameters())
        if claimed > 2 * sum(array.size for array in model.arrays.values()):
            raise ValueError("it has fewer weights than its arguments claim")
    return kind, model.arguments


def _architecture(model: ModelFile) -> Architecture:
    if model.architecture not in ARCHITECTURES:
        raise BadData(f"the model is a {model.architecture}, which is not part of steglight")
    return ARCHITECTURES[model.architecture]


@contextmanager
def _fitting(model: ModelFile) -> Iterator[None]:
    try:
        yield
    except SteglightError:
        raise
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise BadData(f"the model's weights do not fit a {model.architecture}") from error


def _load(model: str | PathLike[str]) -> Method:
    path = locate(Path(model))
    return _method(path.absolute(), path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _method(path: Path, modified: int) -> Method:
    """`modified` is part of the cache's key."""
    model = ModelFile.read(path)
    return _architecture(model).method(model)
