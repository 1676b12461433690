"""The method behind a model file, as the API calls it. Only trained networks import torch."""

from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from steglight.errors import BadSetting
from steglight.methods.marked import MarkedPair, StackedRS
from steglight.methods.transport import Transport
from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.nets.modelfile import ModelFile, locate


def reversible(model: str | PathLike[str] | None) -> Transport | StackedRS:
    method = Transport() if model is None else _load(model)
    if isinstance(method, MarkedPair):
        raise BadSetting(f"{model} hides images: use it with hide and reveal")
    return method


def hiding(model: str | PathLike[str], passphrase: str | None) -> MarkedPair:
    method = _load(model)
    if not isinstance(method, MarkedPair):
        raise BadSetting(f"{model} embeds bytes: use it with embed and extract")
    if passphrase is not None:
        raise BadSetting("a trained model has no key: it needs passphrase=None, or --public")
    return method


def _load(model: str | PathLike[str]) -> Transport | StackedRS | MarkedPair:
    path = locate(Path(model))
    return _method(path.absolute(), path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _method(path: Path, modified: int) -> Transport | StackedRS | MarkedPair:
    """`modified` is part of the cache's key."""
    file = ModelFile.read(path)
    if file.architecture == "Predictor":
        return Transport(ExactPredictor(file))
    from steglight.methods.deep import Deep
    from steglight.methods.rs import alis
    from steglight.nets.export import restore

    network: Any = restore(file)
    if hasattr(network, "generator"):
        return StackedRS(alis(network, network.generator.plane), file.digest())
    return MarkedPair(Deep(network), file.digest())
