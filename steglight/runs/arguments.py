"""Prepare a command line for Hydra: paths as typed, and what `resume`, `ckpt` and `init` imply."""

import re
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from steglight.errors import BadSetting
from steglight.runs.folder import RECORD, read_record

PATH_KEYS = re.compile(
    r"(data|secrets)\.(train|test|root|stegos)|ckpt|init|resume|hydra\.(run|sweep)\.dir"
)
# Hydra has already been told what these mean: quoted text, a list, a resolver, a sweep or nothing.
HYDRA_SYNTAX = re.compile(r"""['"\[].*|.*\$\{.*|choice\(.*|null|""")
CHOICES = {"experiment", "method"}


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def complete(arguments: list[str]) -> list[str]:
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    given = {key_of(argument): argument.partition("=")[2] for argument in arguments}
    implied = []
    if given.get("resume", "null") != "null":
        if sweeping:
            raise BadSetting("to resume a sweep, run it again with hydra.sweep.dir=ITS_FOLDER")
        folder = Path(given["resume"].strip("'\"")).expanduser()
        implied = [*saved_overrides(folder), f"hydra.run.dir={folder}"]
    elif (model := given.get("ckpt") or given.get("init")) and not CHOICES & set(given):
        model = model.strip("'\"")
        folder = Path(model.split(",")[0] if sweeping else model).expanduser()
        folder = folder.parent if folder.is_file() else folder
        if (folder / RECORD).exists():
            kept = (*CHOICES, "task", "method.plane", "method.block")
            implied = [override for override in saved_overrides(folder) if key_of(override) in kept]
    implied = [override for override in implied if key_of(override) not in given]
    # argparse takes the overrides as one run of words, so the implied ones join the first of them.
    first = next((at for at, word in enumerate(arguments) if "=" in word and word[0] != "-"), 0)
    joined = arguments[:first] + implied + arguments[first:]
    return [_with_quoted_paths(argument, sweeping) for argument in joined]


def saved_overrides(folder: Path) -> list[str]:
    """A folder may come from anyone, so it chooses no code, option or place to write."""
    return [
        override
        for override in read_record(folder)["overrides"]
        if re.fullmatch(r"[+~]{0,2}(?!hydra|logger\.)\w[\w.]*(=.*)?", override)
        and "_target_" not in override
        and "oc." not in override.partition("${")[2]
    ]


def _with_quoted_paths(argument: str, sweeping: bool) -> str:
    """Hydra's grammar refuses accents, commas and brackets that are not in quotes."""
    key, _, value = argument.partition("=")
    if not PATH_KEYS.fullmatch(key_of(key)) or HYDRA_SYNTAX.fullmatch(value):
        return argument
    several = sweeping and not key.startswith("hydra") and not Path(value).exists()
    paths = (
        path if is_shipped(key, path) else str(Path(path).expanduser().absolute())
        for path in (value.split(",") if several else [value])
    )
    return f"{key}=" + ",".join(QuotedString(path, Quote.single).with_quotes() for path in paths)


def is_shipped(key: str, path: str | None) -> bool:
    """A run's folder may be called `shipped` too, and then that is meant."""
    return key in ("ckpt", "init") and path == "shipped" and not Path(path, RECORD).exists()
