"""What a stego's header shows to anyone, before anything is decoded or checked."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Mark:
    """`sealed` and `model` are None where the header has no such field, or cannot be read."""

    holds: Literal["payload", "image", "stamp"]
    format: str  # As docs/formats.md names it.
    version: int
    sealed: bool | None = None
    model: str | None = None  # A shipped model's name, or the start of another's digest.
