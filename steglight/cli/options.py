"""The options that several verbs share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from steglight.cli.passphrase import VARIABLE

Message = Annotated[str | None, Option("-m", "--message", help="The payload, as text.")]
PayloadFile = Annotated[
    Path | None, Option("-f", "--file", help="The payload's file; - for standard input.")
]
PayloadManifest = Annotated[
    Path | None, Option(help="For a folder: a CSV with the columns file and payload.")
]
Public = Annotated[
    bool, Option("--public", help="Use no passphrase: anyone may read what is hidden.")
]
PassphraseFile = Annotated[
    Path | None, Option(help=f"Read the passphrase here, not from {VARIABLE} or a prompt.")
]
Model = Annotated[
    Path | None,
    Option(help="A run's folder or model file, or alis, tdhn or transport_2, which ship."),
]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]
AllowLoss = Annotated[
    bool, Option("--allow-loss", help="Go on even if that breaks a signature or changes labels.")
]
Format = Annotated[
    Literal["same", "png"],
    Option(help="png: mark a JPEG's decoded pixels, and in a folder write a.jpg as a.jpg.png."),
]
Json = Annotated[bool, Option("--json", help="Print the outcome as JSON.")]
Jobs = Annotated[
    int | None, Option(min=1, help="Files at once, for a folder. [default: cores, up to 8]")
]
