"""The verbs `stamp` and `read-stamp`. As in `app.py`, each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from steglight.cli import terminal
from steglight.cli.common import STANDARD, Payloads, inline, say_losses, working_on
from steglight.cli.options import (
    AllowLoss,
    Force,
    Jobs,
    Json,
    Message,
    PassphraseFile,
    PayloadFile,
    PayloadManifest,
    Public,
)
from steglight.cli.passphrase import Passphrase
from steglight.errors import BadSetting
from steglight.limits import STAMP_PSNR

verbs = Typer()


@verbs.command()
def stamp(
    source: Annotated[Path, Argument(help="A picture, or a folder of them.")],
    output: Annotated[Path, Option("-o", "--output", help="The stamped picture, or a folder.")],
    message: Message = None,
    file: PayloadFile = None,
    manifest: PayloadManifest = None,
    psnr: Annotated[float, Option(help="A floor for the stamped picture, in dB.")] = STAMP_PSNR,
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    force: Force = False,
    allow_loss: AllowLoss = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Put an ID of up to 64 bytes into a picture, to survive being posted. It cannot be undone.

    \b
    Examples:
      steglight stamp photo.jpg -m ID-0042 -o stamped.jpg
      steglight stamp photos --manifest ids.csv -o stamped --public
    """
    given, passphrase = Payloads(message, file, manifest), Passphrase(public, passphrase_file)
    inputs = source, passphrase_file, *given.files
    with working_on(*inputs, force=force, allow_loss=allow_loss) as files:
        from steglight.cli import batch, stamps
        from steglight.cli.tree import Tree
        from steglight.methods.stamp import Stamp, block

        source.stat()  # Mistakes that are quick to find come before the prompt.
        Stamp(psnr)
        messages = given.for_folder() if source.is_dir() else given.for_file(source)
        if isinstance(messages, bytes):
            block.size_for(messages)
        if source.is_dir():
            tree = Tree(source, files.outputs, output, lossy=True)
            method = Stamp(psnr, passphrase.for_writing())
            work = stamps.stamping(files, tree, output, messages, method, given.files)
            log = batch.Log(output, source, files.outputs, False, batch.STAMP_COLUMNS)
            return batch.run(work, jobs, log, as_json)
        assert isinstance(messages, bytes)
        files.outputs.check(output, source)
        method = Stamp(psnr, passphrase.for_writing())
        row = stamps.stamp(files, source, output, messages, method, given.files)
    if as_json:
        return terminal.say_json(row)
    quality, size = terminal.decibels(row["psnr"]), row["checked_at"].replace("x", " × ")
    terminal.say(f"Stamped {row['bytes']:,} bytes on {output}, at a PSNR of {quality}.")
    channels = terminal.listing([name for name in row["survived"] if name != "none"])
    terminal.say(f"It was read back, and at {size} pixels survived the channels {channels}.")
    if row["not_survived"]:
        terminal.say(f"It did not survive {terminal.listing(row['not_survived'])}.")
    say_losses(row)


@verbs.command()
def read_stamp(
    source: Annotated[Path, Argument(help="A picture, or a folder of them.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="Where the message goes. [default: standard output]"),
    ] = None,
    manifest: Annotated[
        Path | None, Option(help="For a folder: check each stamp against a CSV, as stamp takes it.")
    ] = None,
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    force: Force = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Get a stamp's exact message, or learn that there is none.

    \b
    Examples:
      steglight read-stamp posted.jpg
      steglight read-stamp downloads --json
    """
    passphrase = Passphrase(public, passphrase_file)
    output = None if output == STANDARD else output
    with working_on(source, passphrase_file, manifest, force=force) as files:
        from steglight.cli import batch, stamps
        from steglight.cli.manifest import Manifest
        from steglight.cli.tree import Tree

        if source.is_dir():
            expected = Manifest(manifest) if manifest else None
            tree = Tree(source, files.outputs, output, lossy=True)
            work = stamps.reading(files, tree, output, passphrase, expected)
            log = batch.Log(output, source, files.outputs) if output else None
            return batch.run(work, jobs, log, as_json, lists_payloads=not output)
        if manifest is not None:
            raise BadSetting(f"--manifest is for a folder, and {source} is not one")
        if output is not None:
            files.outputs.check(output, source, successor=False)
        message, row = stamps.read(source, passphrase)
        if output is not None:
            files.outputs.write(output, message, [source], private=row["sealed"])
    if as_json:
        return terminal.say_json(row | {"output": output and str(output)} | inline(message, output))
    if output is None:
        return terminal.show_payload(message)
    terminal.warn(f"Read {row['bytes']:,} bytes to {output}.")
