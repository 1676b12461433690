"""What the verbs on images share. Like them, it loads little until it runs."""

import base64
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steglight.cli import terminal
from steglight.cli.manifest import Manifest
from steglight.cli.options import Format
from steglight.errors import BadSetting
from steglight.limits import MAX_SAMPLES

if TYPE_CHECKING:
    from steglight.cli.files import Files

STANDARD = Path("-")  # Standard input or output.
COMPILING = (
    "Compiling, as on any first use. This takes some seconds, and later commands reuse it if they "
    "have a folder to keep it in (NUMBA_CACHE_DIR chooses one)."
)


@contextmanager
def working_on(
    *inputs: Path | None,
    model: Path | None = None,
    force: bool = False,
    allow_loss: bool = False,
    format: Format = "same",
) -> Iterator[Files]:
    """What every verb on images starts with. No output will replace one of `inputs`."""
    from steglight import jit
    from steglight.cli.files import Files
    from steglight.cli.outputs import Outputs

    outputs = Outputs(force)
    outputs.protect([*inputs, model])
    with jit.announcing(lambda: terminal.warn(COMPILING)):
        yield Files(outputs, model, allow_loss, jpeg_to_png=format == "png")


class Payloads:
    """What `-m`, `-f` and `--manifest` give. `files` are those that it is read from."""

    def __init__(self, message: str | None, file: Path | None, manifest: Path | None) -> None:
        if [message, file, manifest].count(None) != 2:
            raise BadSetting("give the payload in one way: -m TEXT, -f FILE or --manifest FILE.csv")
        self.message, self.file, self.manifest = message, file, manifest
        self.files = [path for path in (file, manifest) if path and path != STANDARD]

    def for_folder(self) -> bytes | Manifest:
        return Manifest(self.manifest) if self.manifest else self._one()

    def for_file(self, source: Path) -> bytes:
        if self.manifest is not None:
            raise BadSetting(f"--manifest is for a folder, and {source} is not one")
        return self._one()

    def _one(self) -> bytes:
        if self.message is not None:
            return self.message.encode(errors="surrogateescape")
        assert self.file is not None
        with sys.stdin.buffer if self.file == STANDARD else self.file.open("rb") as stream:
            # No image within the limit carries a byte in each sample.
            if self.file != STANDARD and os.fstat(stream.fileno()).st_size > MAX_SAMPLES:
                raise BadSetting(f"the payload, {self.file}, is larger than any image can carry")
            return stream.read()


def inline(payload: bytes, output: Path | None) -> dict[str, str]:
    """For JSON: the payload itself, unless it went to a file."""
    return {} if output else {"payload_base64": base64.b64encode(payload).decode()}


def say_losses(row: Mapping[str, Any]) -> None:
    if row["lost"]:
        terminal.say(f"The new format does not hold its {terminal.listing(row['lost'])}.")
    if row["hazards"]:
        terminal.say(f"As you allowed: {terminal.listing(row['hazards'])}.")
