"""Image steganography, measured on real round trips. docs/api.md describes these functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from steglight.errors import SteglightError

if TYPE_CHECKING:
    from steglight.api import (
        Keyring,
        capacity,
        embed,
        extract,
        hide,
        info,
        read_stamp,
        reveal,
        stamp,
    )

__version__ = "0.1.0"
__all__ = [
    "Keyring",
    "SteglightError",
    "capacity",
    "embed",
    "extract",
    "hide",
    "info",
    "read_stamp",
    "reveal",
    "stamp",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that `--help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'steglight' has no attribute {name!r}")
    return getattr(import_module("steglight.api"), name)
