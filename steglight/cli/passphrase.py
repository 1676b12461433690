"""Where a passphrase comes from. Never from an argument, which other users and the history see."""

import getpass
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from steglight.coding.envelope import Keyring
from steglight.errors import BadSetting, NotSealed, PassphraseRequired, SteglightError

VARIABLE = "STEGLIGHT_PASSPHRASE"
CHOICES = f"set {VARIABLE}, or give --passphrase-file FILE"


class Passphrase:
    """One for a whole command. Once it is known, it holds for every file."""

    def __init__(self, public: bool, file: Path | None) -> None:
        if public and file is not None:
            raise BadSetting("--public and --passphrase-file exclude each other")
        given = None if public else _from_file(file) if file else os.environ.get(VARIABLE) or None
        self.keyring = Keyring(given)
        self.missing = not public and given is None
        self._may_ask = self.missing and _has_terminal()

    def make_key_early(self) -> None:
        """A sender's key takes as long as the command's imports, so another core makes it."""
        beside = ThreadPoolExecutor(1)
        beside.submit(self.keyring.new_envelope)
        beside.shutdown(wait=False)

    def for_writing(self) -> Keyring:
        if self.missing and not self._may_ask:
            raise BadSetting(
                f"a passphrase is needed, and there is no terminal to ask on: {CHOICES}, "
                "or give --public to let anyone read the payload"
            )
        if self.missing:
            typed = _ask("Passphrase: ")
            if _ask("Again: ") != typed:
                raise BadSetting("the two passphrases differ")
            self.keyring, self.missing, self._may_ask = Keyring(typed), False, False
        return self.keyring

    def settle(self, needed: Callable[[], bool]) -> None:
        """Ask now if none was given and one is `needed`. Never ask later."""
        if self._may_ask and needed():
            self.keyring, self.missing = Keyring(_ask("Passphrase: ")), False
        self._may_ask = False

    def reading[Result](
        self, read: Callable[[Keyring], Result], sign: type[SteglightError] = PassphraseRequired
    ) -> Result:
        """Try `read` with what was given, and ask only if it raises `sign` without a passphrase."""
        try:
            return read(self.keyring)
        except NotSealed:
            raise NotSealed(
                "the payload is public, so no passphrase vouches for it: open it with --public"
            ) from None
        except sign as error:
            if not self.missing:
                raise
            if not self._may_ask:
                raise sign(f"{error} (for a passphrase, {CHOICES})") from None
        self.settle(lambda: True)
        return self.reading(read, sign)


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
