"""What the commands print. Names and payloads come from strangers, and never show raw."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any


def printable(text: str, allowed: str = "") -> str:
    return "".join(
        character if character.isprintable() or character in allowed else ascii(character)[1:-1]
        for character in text
    )


def say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(content: Mapping[str, Any]) -> None:
    """An infinite PSNR, of equal images, is null."""
    print(json.dumps({key: None if value == math.inf else value for key, value in content.items()}))


def show_payload(payload: bytes) -> None:
    if sys.stdout.isatty():
        text = payload.decode(errors="backslashreplace").removesuffix("\n")
        print(printable(text, allowed="\n\t\u200d"))
    else:
        sys.stdout.buffer.write(payload)
    sys.stdout.flush()  # A failure must show before the stego is replaced.


def listing(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def decibels(value: float) -> str:
    return "exact" if value == math.inf else f"{value:.1f} dB"


def reason(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
