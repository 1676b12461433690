"""A constructor's settings: checks on them, and the form in which a file can hold them."""

import inspect
import json
import math
from annotationlib import Format
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from steglight.errors import BadSetting


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """A user's annotations may hold names that only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def check_range(lowest: float, highest: float, /, **settings: float) -> None:
    allowed = f"{lowest:g} or more" if highest == math.inf else f"from {lowest:g} to {highest:g}"
    for name, value in settings.items():
        if not isinstance(value, int | float) or not lowest <= value <= highest:
            raise BadSetting(f"{name} must be a number, {allowed}, not {value}")


def check_switch(**settings: object) -> None:
    """Python would take the text `no` as true."""
    for name, value in settings.items():
        if value not in (True, False):
            raise BadSetting(f"{name} is true or false, not {value}")


def plain(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that a file can hold: numbers, text, None, and lists and mappings of them."""
    kept = {}
    for name, value in arguments.items():
        try:
            kept[name] = json.loads(json.dumps(value))
        except TypeError:
            continue
    return kept


def keep_plain(hyperparameters: MutableMapping[str, Any]) -> None:
    """Anything else would keep a checkpoint from loading with `weights_only=True`."""
    kept = plain(hyperparameters)
    hyperparameters.clear()
    hyperparameters.update(kept)
