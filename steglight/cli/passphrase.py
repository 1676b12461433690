"""Where a passphrase comes from. Never from an argument, which other users and the history see."""

import getpass
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from steglight.errors import BadSetting, NotSealed, SteglightError

VARIABLE = "STEGLIGHT_PASSPHRASE"
CHOICES = f"set {VARIABLE}, or give --passphrase-file FILE"
Result = TypeVar("Result")


class Passphrase:
    def __init__(self, public: bool, file: Path | None) -> None:
        if public and file is not None:
            raise BadSetting("--public and --passphrase-file exclude each other")
        self.public = public
        self.given = (
            None if public else _from_file(file) if file else os.environ.get(VARIABLE) or None
        )
        self._typed: str | None = None
        self._asking = threading.Lock()

    def for_writing(self) -> str | None:
        if self.public or self.given is not None:
            return self.given
        if not _has_terminal():
            raise BadSetting(
                f"a passphrase is needed, and there is no terminal to ask on: {CHOICES}, "
                "or give --public to let anyone read the payload"
            )
        typed = _ask("Passphrase: ")
        if _ask("Again: ") != typed:
            raise BadSetting("the two passphrases differ")
        return typed

    def reading(self, read: Callable[[str | None], Result], sign: type[SteglightError]) -> Result:
        """Try `read` with what was given, and ask only if it raises `sign` without a passphrase."""
        try:
            return read(self.given)
        except NotSealed:
            raise NotSealed(
                "the payload is public, so no passphrase vouches for it: open it with --public"
            ) from None
        except sign as error:
            if self.public or self.given is not None:
                raise
            if not _has_terminal():
                raise sign(f"{error} (for a passphrase, {CHOICES})") from None
        with self._asking:
            self._typed = self._typed or _ask("Passphrase: ")
        return read(self._typed)


def _from_file(file: Path) -> str:
    try:
        # Text mode turns each kind of line end into one, and the codec drops Notepad's mark.
        text = file.read_text("utf-8-sig").removesuffix("\n")
    except UnicodeDecodeError:
        raise BadSetting(f"{file} is not UTF-8 text") from None
    if not text or "\0" in text:
        raise BadSetting(f"{file} is empty, or is not UTF-8 text")
    return text


def _has_terminal() -> bool:
    # The payload may come through standard input, while the prompt goes to the terminal itself.
    return sys.stdin.isatty() or sys.stderr.isatty()


def _ask(prompt: str) -> str:
    try:
        typed = getpass.getpass(prompt)
    except EOFError:
        typed = ""
    if not typed:
        raise BadSetting("the passphrase is empty; --public goes without one")
    return typed
