"""A user's mistake ends in one message. Only a fault in the code gets a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra.errors import HydraException, InstantiationException
from omegaconf.errors import OmegaConfBaseException

from steglight.errors import BadSetting, SteglightError

FAILURE = "error.txt"


@contextmanager
def reported(folder: Path | None = None) -> Iterator[None]:
    """The reason is also left in `folder`, for the sweep to name."""
    try:
        yield
    except Exception as error:
        message = _message(error)
        if folder is not None and folder.is_dir():
            (folder / FAILURE).write_text(message or repr(error), "utf-8", "backslashreplace")
        if message is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        raise SystemExit(1) from None


@contextmanager
def settings_checked() -> Iterator[None]:
    """While a config's objects are built, a value that one of them rejects is the user's."""
    try:
        yield
    except SteglightError:
        raise
    except (TypeError, ValueError) as error:
        raise BadSetting(f"a setting has a wrong name or value: {error}") from error


def _message(error: BaseException) -> str | None:
    if isinstance(error, InstantiationException) and error.__cause__ is not None:
        return _message(error.__cause__) or str(error)
    # Lightning's is known by name, because importing it would take seconds.
    if (
        isinstance(error, SteglightError | OSError)
        or type(error).__name__ == "MisconfigurationException"
    ):
        return str(error)
    if isinstance(error, HydraException | OmegaConfBaseException):
        return str(error).partition("Config search path:")[0].strip()
    return None
