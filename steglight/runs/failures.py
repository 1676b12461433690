"""A user's mistake ends in one message. A fault in the code, ours or theirs, gets a traceback."""

import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from hydra.errors import HydraException, InstantiationException
from omegaconf.errors import OmegaConfBaseException

from steglight.errors import BadSetting, SteglightError

FAILURE = "error.txt"
# An error that passed through any other package came from a user's own code.
PACKAGES = sys.stdlib_module_names | {
    "steglight", "hydra", "omegaconf", "pytorch_lightning", "lightning_fabric",
    "lightning_utilities", "pytorch_optimizer", "torch", "numpy", "wandb",
}  # fmt: skip


class Terminated(SystemExit):
    """Lightning would answer SIGTERM with the status 0, which reads as a finished run."""


@contextmanager
def reported(folder: Path | None = None) -> Iterator[None]:
    """The reason is also left in `folder`, for the sweep to name."""
    try:
        with _stopped_by_sigterm():
            yield
    except (Exception, Terminated) as error:
        message = _message(error)
        # Under DDP the first rank to fail has the cause, and the others only lose their peer.
        if folder is not None and folder.is_dir() and not (folder / FAILURE).exists():
            (folder / FAILURE).write_text(message or repr(error), "utf-8", "backslashreplace")
        if message is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        raise SystemExit(error.code if isinstance(error, Terminated) else 1) from None


@contextmanager
def _stopped_by_sigterm() -> Iterator[None]:
    def stop(number: int, _: object) -> NoReturn:
        raise Terminated(128 + number)

    if threading.current_thread() is not threading.main_thread():
        yield  # Python gives signals to the main thread alone.
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def settings_checked(
    what: str = "a setting has a wrong name or value",
    kinds: tuple[type[Exception], ...] = (TypeError, ValueError),
) -> Iterator[None]:
    """While a config's objects are built, a value that one of ours rejects is the user's slip."""
    try:
        yield
    except SteglightError:
        raise
    except kinds as error:
        if _is_from_users_code(error):
            raise
        raise BadSetting(f"{what}: {error}") from error


def _message(error: BaseException) -> str | None:
    if isinstance(error, Terminated):
        return "stopped by SIGTERM before it finished; resume it from its last checkpoint"
    if isinstance(error, SteglightError):
        return str(error)
    if isinstance(error, InstantiationException) and error.__cause__ is not None:
        if message := _message(error.__cause__):
            return message
        if _is_from_users_code(error.__cause__):
            return None
        if isinstance(
            error.__cause__, ImportError
        ):  # Hydra's own words would leave out the reason.
            return str(error.__cause__)
        return str(error)
    if isinstance(error, HydraException | OmegaConfBaseException):
        return str(error).partition("Config search path:")[0].strip()
    # Lightning's is known by name, because importing it would take seconds.
    if isinstance(error, OSError) or type(error).__name__ == "MisconfigurationException":
        return str(error)
    return None


def _is_from_users_code(error: BaseException) -> bool:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]
    if packages[-1:] == ["steglight"] and "unexpected keyword argument" in str(error):
        return False  # The user's class only handed the setting on, among its `**options`.
    return (
        bool(set(packages) - PACKAGES - {"__main__", ""})
        or isinstance(error, SyntaxError)
        or (error.__cause__ is not None and _is_from_users_code(error.__cause__))
    )
