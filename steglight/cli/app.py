"""The verbs and their help. Each imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from steglight.cli import stamp_verbs, terminal
from steglight.cli.common import STANDARD, Payloads, inline, say_losses, working_on
from steglight.cli.options import (
    AllowLoss,
    Force,
    Format,
    Jobs,
    Json,
    Message,
    Model,
    PassphraseFile,
    PayloadFile,
    PayloadManifest,
    Public,
)
from steglight.cli.passphrase import Passphrase
from steglight.errors import BadSetting, SteglightError
from steglight.limits import COVER_PSNR, SECRET_PSNR
from steglight.runs import CONF

EXPERIMENTS = ", ".join(sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")))
RESTORES = {
    "bytes": "byte for byte",
    "content": "with the same content (samples, tags and all else), but not the same bytes",
    "samples": "with its exact samples alone: the rest of the file is not vouched for",
}
MARKS = {
    "payload": ("payload", "extract"),
    "image": ("hidden image", "reveal"),
    "stamp": ("stamp", "read-stamp"),
}

app = typer.Typer(
    help="Image steganography: file commands, and experiments measured on real round trips.",
    epilog=f"""\b
Experiments take Hydra overrides instead of a verb:
  steglight experiment=alis_beta3
  steglight experiment=tdhn data=folder data.train=DIR data.test=DIR
  steglight -m 'experiment=glob(alis_beta*)' seed=0,1,2
  steglight experiment=tdhn --cfg job     (shows every setting)

The experiments: {EXPERIMENTS}.""",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, such as a passphrase.
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(stamp_verbs.verbs)


def run() -> None:
    # So that a command which is told to stop removes its drafts and writes its log.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="steglight", args=sys.argv[1:] or ["--help"], windows_expand_args=False)
    except (SteglightError, OSError, MemoryError) as error:
        terminal.warn(f"Error: {terminal.reason(error)}")
        raise SystemExit(1) from None
    finally:
        signal.signal(signal.SIGTERM, previous)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.say(f"steglight {version('steglight')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def embed(
    source: Annotated[Path, Argument(help="An image, or a folder of them.")],
    output: Annotated[Path, Option("-o", "--output", help="The marked image, or a folder.")],
    message: Message = None,
    file: PayloadFile = None,
    manifest: PayloadManifest = None,
    nest: Annotated[
        bool, Option("--nest", help="Add to an image that has a payload already.")
    ] = False,
    format: Format = "same",
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    model: Model = None,
    force: Force = False,
    allow_loss: AllowLoss = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Put a payload into an image, so that both can be had back exactly.

    \b
    Examples:
      steglight embed scan.png -m "doi:10.1234/abcd" -o marked.png
      steglight embed photo.jpg -m "ID-0042" -o marked.jpg
      steglight embed scan.dcm -f signature.bin -o marked.dcm --public
      steglight embed tiles --manifest ids.csv -o marked
    """
    given, passphrase = Payloads(message, file, manifest), Passphrase(public, passphrase_file)
    passphrase.make_key_early()
    inputs = source, passphrase_file, *given.files
    with working_on(
        *inputs, model=model, force=force, allow_loss=allow_loss, format=format
    ) as files:
        if source.is_dir():
            from steglight.cli import batch, folders
            from steglight.cli.tree import Tree

            payloads = given.for_folder()
            tree, keyring = Tree(source, files.outputs, output), passphrase.for_writing()
            work = folders.embedding(files, tree, output, payloads, keyring, nest, given.files)
            log = batch.Log(output, source, files.outputs, shows_sealed=False)
            return batch.run(work, jobs, log, as_json)
        payload = given.for_file(source)
        if format == "png" and output.suffix.lower() != ".png":
            raise BadSetting(f"--format png does not suit {output}: its name gives its format")
        source.stat()  # Mistakes that are quick to find come before the prompt.
        files.outputs.check(output, source)
        row = files.embed(source, output, payload, passphrase.for_writing(), nest, given.files)
    if as_json:
        return terminal.say_json(row)
    psnr = terminal.decibels(row["psnr"])
    terminal.say(f"Embedded {row['bytes']:,} bytes in {output}, at a PSNR of {psnr}.")
    terminal.say(f"The original can be restored {RESTORES[row['restores']]}.")
    say_losses(row)


@app.command()
def extract(
    source: Annotated[Path, Argument(help="A marked image, or a folder of them.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="Where the payload goes. [default: standard output]"),
    ] = None,
    restore: Annotated[Path | None, Option(help="Where the original image goes.")] = None,
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    model: Model = None,
    force: Force = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Get the payload, and the original image, back.

    \b
    Examples:
      steglight extract marked.png
      steglight extract marked.png -o payload.bin --restore original.png
      steglight extract marked -o payloads --restore originals
    """
    from steglight.cli.files import check_payload_is_kept
    from steglight.cli.outputs import same_file

    passphrase = Passphrase(public, passphrase_file)
    output = None if output == STANDARD else output
    if restore is not None and same_file(source, restore):
        check_payload_is_kept(output)
    with working_on(source, passphrase_file, model=model, force=force) as files:
        if source.is_dir():
            from steglight.cli import batch, folders
            from steglight.cli.tree import Tree

            if (home := output or restore) is None:
                raise BadSetting("for a folder, give -o FOLDER, --restore FOLDER or both")
            tree = Tree(source, files.outputs, output, restore)
            work = folders.extracting(files, tree, output, restore, passphrase)
            return batch.run(work, jobs, batch.Log(home, source, files.outputs), as_json)
        for path, successor in ((output, False), (restore, True)):
            if path is not None:
                files.outputs.check(path, source, successor)
        found = passphrase.reading(lambda keyring: files.open(source, keyring))
        if output is None and not as_json:
            terminal.show_payload(found.payload)
        row = files.save(found, source, output, restore)
    if as_json:
        return terminal.say_json(row | inline(found.payload, output))
    if output:
        terminal.warn(f"Extracted {row['bytes']:,} bytes to {output}.")
    if restore:
        terminal.warn(f"Restored the original to {restore}, {RESTORES[row['restores']]}.")
    if row["changed"]:
        terminal.warn(f"Its {terminal.listing(row['changed'])} were changed after it was marked.")
    if row["checked"] == "samples":
        terminal.warn("Only the samples were checked: this stego says nothing of the rest.")


@app.command()
def verify(
    sources: Annotated[list[Path], Argument(help="Marked images, or folders of them.")],
    manifest: Annotated[
        Path | None, Option(help="Check each payload against a CSV, as embed takes it.")
    ] = None,
    samples_only: Annotated[
        bool, Option("--samples-only", help="Let tags, other pages and overviews have changed.")
    ] = False,
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    model: Model = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Check that marked files are intact: samples, tags and all else. Writes nothing.

    \b
    Examples:
      steglight verify marked.png archive
      steglight verify archive --manifest ids.csv
    """
    from steglight.cli import batch, folders
    from steglight.cli.manifest import Manifest

    passphrase = Passphrase(public, passphrase_file)
    expected = Manifest(manifest) if manifest else None
    with working_on(model=model) as files:
        work = folders.verifying(files, sources, passphrase, expected, samples_only)
        batch.run(work, jobs, None, as_json)


@app.command()
def info(source: Path, as_json: Json = False) -> None:
    """Say what kind of mark an image shows. It needs no passphrase, and checks nothing.

    \b
    Example:
      steglight info marked.png
    """
    from steglight import stamp_files

    with working_on():
        marks = stamp_files.marks_of(source)
    if as_json:
        first, *others = [asdict(mark) for mark in marks] or [{"holds": None}]
        return terminal.say_json(first | {"stamp": others[0]} if others else first)
    if not marks:
        return terminal.say(f"{source} shows no mark. One from hide with a passphrase never does.")
    for mark in marks:
        unknown = "a faint" if mark.holds == "stamp" else "an unreadable"
        sealing = {True: "a sealed", False: "a public", None: unknown}[mark.sealed]
        what, verb = MARKS[mark.holds]
        model = f", model {mark.model}" if mark.model else ""
        details = f"{mark.format}, format {mark.version}{model}"
        terminal.say(f"{source} shows {sealing} {what}: {details}.")
        terminal.say(f"It was not checked; {verb} opens it.")


@app.command()
def capacity(
    source: Path, format: Format = "same", model: Model = None, as_json: Json = False
) -> None:
    """Show how many bytes fit in an image, and at what quality.

    \b
    Example:
      steglight capacity scan.png
    """
    with working_on(model=model, format=format) as files:
        row = files.capacity(source)
    if as_json:
        return terminal.say_json(row)
    if not row["bytes"]:
        return terminal.say(f"{source} has no room: it is too small or too noisy.")
    terminal.say(f"{source} takes up to {row['bytes']:,} bytes.")
    if row["estimated"]:
        terminal.say("These qualities are estimated from a part of the image:")
    for quality in row["qualities"]:
        terminal.say(f"{quality['bytes']:>13,} bytes at {terminal.decibels(quality['psnr'])}")


@app.command()
def hide(
    cover: Path,
    secret: Path,
    output: Annotated[Path, Option("-o", "--output", help="The stego image.")],
    psnr: Annotated[
        float | None, Option(help=f"A floor for the stego, in dB. [default: {COVER_PSNR:g}]")
    ] = None,
    secret_psnr: Annotated[
        float, Option(help="Refuse a secret that would come back under this.")
    ] = SECRET_PSNR,
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    model: Model = None,
    force: Force = False,
    allow_loss: AllowLoss = False,
    as_json: Json = False,
) -> None:
    """Hide one image in another. The cover cannot be restored; embed is for that.

    \b
    Examples:
      steglight hide cover.png secret.png -o stego.png --psnr 48
      steglight hide cover.png secret.png -o stego.png --model RUN_DIR --public
    """
    from steglight.cli import hiding

    if model is not None and not public:
        raise BadSetting("a trained model has no key, so whoever has it can reveal: give --public")
    inputs = cover, secret, passphrase_file
    with working_on(*inputs, model=model, force=force, allow_loss=allow_loss) as files:
        files.outputs.check(output, cover)
        keyring = Passphrase(public, passphrase_file).for_writing()
        row = hiding.hide(files, cover, secret, output, keyring, (psnr, secret_psnr))
    if as_json:
        return terminal.say_json(row)
    stego, hidden = (terminal.decibels(row[key]) for key in ("psnr", "secret_psnr"))
    terminal.say(f"Hid {secret} in {output}. PSNR of the stego: {stego}; of the secret: {hidden}.")
    terminal.say("The cover cannot be restored from this stego; embed is for that.")
    say_losses(row)


@app.command()
def reveal(
    stego: Path,
    output: Annotated[Path, Option("-o", "--output", help="Where the hidden image goes.")],
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    model: Model = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Get a hidden image back.

    \b
    Example:
      steglight reveal stego.png -o secret.png
    """
    from steglight.cli import hiding

    with working_on(stego, passphrase_file, model=model, force=force) as files:
        files.outputs.check(output, stego)
        row = hiding.reveal(files, stego, output, Passphrase(public, passphrase_file))
    if as_json:
        return terminal.say_json(row)
    terminal.say(f"Revealed an image of {row['width']} × {row['height']} pixels to {output}.")


@app.command()
def report(
    runs: Annotated[list[Path], Argument(help="Folders of runs or sweeps, or results files.")],
    output: Annotated[Path, Option("-o", "--output", help="The report's folder.")] = Path("report"),
    columns: Annotated[
        str | None, Option(help="The metrics to show, in order, such as psnr,secret_psnr@jpeg80.")
    ] = None,
    compare: Annotated[
        tuple[str, str] | None, Option(metavar="A B", help="Two rows, by label, for a paired test.")
    ] = None,
    task: Annotated[
        list[str] | None, Option(help="A task of your own, as module.Class, for its own plots.")
    ] = None,
) -> None:
    """Make one page of tables and figures over any runs.

    \b
    Example:
      steglight report multirun/alis outputs -o report
    """
    from steglight.evaluation.results import find_runs
    from steglight.report.page import write_report
    from steglight.tasks import imported

    chosen = [name.strip() for name in (columns or "").split(",") if name.strip()]
    tasks = [imported(path) for path in task or []]
    page = write_report(find_runs(runs), output, tasks, chosen, [compare] if compare else [])
    terminal.say(f"Report: {page}")


@app.command()
def dashboard(
    entity: Annotated[
        str | None, Option(envvar="WANDB_ENTITY", help="Your W&B user or team.")
    ] = None,
    project: str = "steglight",
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the panels, and contact nobody.")
    ] = False,
) -> None:
    """Save a workspace with steglight's panels to Weights & Biases.

    \b
    Example:
      steglight dashboard --entity my-team
    """
    from steglight.report import dashboard

    if dry_run:
        for section in dashboard.sections():
            terminal.say(f"{section.name}: {', '.join(dashboard.keys_of(section))}")
    elif entity is None:
        raise BadSetting("give your W&B user or team with --entity, or look first with --dry-run")
    else:
        terminal.say(f"Dashboard: {dashboard.save(entity, project)}")
