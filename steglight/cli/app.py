"""The verbs and their help. Each imports what it needs when it runs, so that `--help` is quick."""

import base64
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from steglight.cli import terminal
from steglight.cli.passphrase import VARIABLE, Passphrase
from steglight.errors import BadOutput, BadSetting, SteglightError
from steglight.limits import COVER_PSNR, MAX_SAMPLES, SECRET_PSNR
from steglight.runs import CONF

EXPERIMENTS = ", ".join(sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")))
RESTORES = {
    "bytes": "byte for byte",
    "bytes, unless decoded": "byte for byte if it was an uncompressed file of this format",
    "samples and tags": "with its exact samples and its tags, but not byte for byte",
    "samples": "with its exact samples, profile and EXIF, but without its format's own tags",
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

Public = Annotated[
    bool, Option("--public", help="Use no passphrase: anyone may read what is hidden.")
]
PassphraseFile = Annotated[
    Path | None, Option(help=f"Read the passphrase here, not from {VARIABLE} or a prompt.")
]
Model = Annotated[Path | None, Option(help="Use a run's trained model: its folder or model file.")]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]
Json = Annotated[bool, Option("--json", help="Print the outcome as JSON.")]
Jobs = Annotated[
    int | None, Option(min=1, help="Files at once, for a folder. [default: cores, up to 8]")
]


def run() -> None:
    try:
        app(prog_name="steglight", args=sys.argv[1:] or ["--help"], windows_expand_args=False)
    except (SteglightError, OSError, MemoryError) as error:
        terminal.warn(f"Error: {terminal.reason(error)}")
        raise SystemExit(1) from None


@app.command()
def embed(
    source: Annotated[Path, Argument(help="An image, or a folder of them.")],
    output: Annotated[Path, Option("-o", "--output", help="The marked image, or a folder.")],
    message: Annotated[str | None, Option("-m", "--message", help="The payload, as text.")] = None,
    file: Annotated[
        Path | None, Option("-f", "--file", help="The payload's file; - for standard input.")
    ] = None,
    manifest: Annotated[
        Path | None, Option(help="For a folder: a CSV with the columns file and payload.")
    ] = None,
    nest: Annotated[
        bool, Option("--nest", help="Add to an image that has a payload already.")
    ] = False,
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    model: Model = None,
    force: Force = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Put a payload into an image, so that both can be had back exactly.

    \b
    Examples:
      steglight embed scan.png -m "doi:10.1234/abcd" -o marked.png
      steglight embed scan.dcm -f signature.bin -o marked.dcm --public
      steglight embed tiles --manifest ids.csv -o marked
    """
    from steglight.cli import batch, folders
    from steglight.cli.files import Files
    from steglight.cli.manifest import read_manifest

    if [message, file, manifest].count(None) != 2:
        raise BadSetting("give the payload in one way: -m TEXT, -f FILE or --manifest FILE.csv")
    files = Files(model, force)
    if source.is_dir():
        payloads = read_manifest(manifest) if manifest else _payload(message, file)
        passphrase = Passphrase(public, passphrase_file).for_writing()
        work = folders.embedding(files, source, output, payloads, passphrase, nest)
        return batch.run(work, jobs, output / batch.LOG, as_json)
    if manifest is not None:
        raise BadSetting(f"--manifest is for a folder, and {source} is not one")
    source.stat()  # Mistakes that are quick to find come before the prompt.
    files.check_output(output)
    payload = _payload(message, file)
    outcome = files.embed(
        source, output, payload, Passphrase(public, passphrase_file).for_writing(), nest
    )
    if as_json:
        return terminal.say_json({"output": str(output)} | outcome)
    psnr = terminal.decibels(outcome["psnr"])
    terminal.say(f"Embedded {outcome['bytes']:,} bytes in {output}, at a PSNR of {psnr}.")
    terminal.say(f"The original can be restored {RESTORES[outcome['restores']]}.")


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
    from steglight.cli import batch, folders
    from steglight.cli.files import Files

    files, passphrase = Files(model, force), Passphrase(public, passphrase_file)
    output = None if output == Path("-") else output
    in_place = restore is not None and restore.resolve() == source.resolve()
    if in_place and output is None:
        raise BadOutput("restoring in place removes the payload, so give -o to keep it")
    if source.is_dir():
        if (home := output or restore) is None:
            raise BadSetting("for a folder, give -o FOLDER, --restore FOLDER or both")
        work = folders.extracting(files, source, output, restore, passphrase)
        return batch.run(work, jobs, home / batch.LOG, as_json)
    if output and output.resolve() in (source.resolve(), restore and restore.resolve()):
        raise BadOutput(f"the payload would take the place of an image, {output}")
    for path in filter(None, (output, restore)):
        files.check_output(path)
    payload, cover = files.open(source, passphrase)
    if output is None and not as_json:
        terminal.show_payload(payload)
    outcome = files.save(payload, cover, output, restore)
    if as_json:
        inline = {} if output else {"payload_base64": base64.b64encode(payload).decode()}
        return terminal.say_json(outcome | inline)
    if output:
        terminal.warn(f"Extracted {len(payload):,} bytes to {output}.")
    if restore:
        terminal.warn(f"Restored the original to {restore}, {RESTORES[outcome['restores']]}.")


@app.command()
def verify(
    sources: Annotated[list[Path], Argument(help="Marked images, or folders of them.")],
    public: Public = False,
    passphrase_file: PassphraseFile = None,
    model: Model = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Check that marked images are intact. Writes nothing.

    \b
    Example:
      steglight verify marked.png archive
    """
    from steglight.cli import batch, folders
    from steglight.cli.files import Files

    work = folders.verifying(Files(model), sources, Passphrase(public, passphrase_file))
    batch.run(work, jobs, None, as_json)


@app.command()
def capacity(source: Path, model: Model = None, as_json: Json = False) -> None:
    """Show how many bytes fit in an image, and at what quality.

    \b
    Example:
      steglight capacity scan.png
    """
    from steglight.cli.files import Files

    outcome = Files(model).capacity(source)
    if as_json:
        return terminal.say_json(outcome)
    if not outcome["bytes"]:
        return terminal.say(f"{source} has no room: it is too small or too noisy.")
    terminal.say(f"{source} takes up to {outcome['bytes']:,} bytes.")
    if outcome["estimated"]:
        terminal.say("These qualities are estimated from a part of the image:")
    for quality in outcome["qualities"]:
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
    as_json: Json = False,
) -> None:
    """Hide one image in another. The cover cannot be restored; embed is for that.

    \b
    Examples:
      steglight hide cover.png secret.png -o stego.png --psnr 48
      steglight hide cover.png secret.png -o stego.png --model RUN_DIR --public
    """
    from steglight.cli.files import Files

    if model is not None and not public:
        raise BadSetting("a trained model has no key, so whoever has it can reveal: give --public")
    files = Files(model, force)
    files.check_output(output)
    passphrase = Passphrase(public, passphrase_file).for_writing()
    outcome = files.hide(cover, secret, output, passphrase, psnr=psnr, secret_psnr=secret_psnr)
    if as_json:
        return terminal.say_json({"output": str(output)} | outcome)
    stego, hidden = (terminal.decibels(outcome[key]) for key in ("psnr", "secret_psnr"))
    terminal.say(f"Hid {secret} in {output}. PSNR of the stego: {stego}; of the secret: {hidden}.")
    terminal.say("The cover cannot be restored from this stego; embed is for that.")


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
    from steglight.cli.files import Files

    outcome = Files(model, force).reveal(stego, output, Passphrase(public, passphrase_file))
    if as_json:
        return terminal.say_json({"output": str(output)} | outcome)
    terminal.say(
        f"Revealed an image of {outcome['width']} × {outcome['height']} pixels to {output}."
    )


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


def _payload(message: str | None, file: Path | None) -> bytes:
    if message is not None:
        return message.encode(errors="surrogateescape")
    assert file is not None
    with sys.stdin.buffer if file == Path("-") else file.open("rb") as stream:
        # No image within the limit carries a byte in each sample.
        if file != Path("-") and os.fstat(stream.fileno()).st_size > MAX_SAMPLES:
            raise BadSetting(f"the payload, {file}, is larger than any image can carry")
        return stream.read()
