"""`embed` and `extract` for each file of a folder. Run again, they finish what is unfinished.

An output that exists is skipped only if it proves to be the one that would have been written.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from steglight import api, imagefiles
from steglight.cli.batch import Row, Work, images_in, output_names
from steglight.cli.files import Files
from steglight.cli.manifest import name_key
from steglight.cli.passphrase import Passphrase
from steglight.errors import BadData, NoPayload, SteglightError

SKIPPED = {"status": "skipped", "reason": "already done"}


def embedding(
    files: Files,
    source: Path,
    target: Path,
    payloads: bytes | dict[str, bytes],
    passphrase: str | None,
    nest: bool,
) -> list[tuple[str, Work]]:
    """`payloads` is one for all, or a manifest."""

    def embed(name: Path, output: Path) -> Row:
        payload = (
            payloads if isinstance(payloads, bytes) else payloads.get(name_key(name.as_posix()))
        )
        if payload is None:
            return {"status": "skipped", "reason": "not in the manifest"}
        if (
            output.suffix == ".png" != name.suffix
            and imagefiles.read(source / name).colour == "CMYK"
        ):
            output = output.with_suffix(".tif")
        row = {"output": str(output)}
        if output.is_file() and _holds(output, payload, source / name, passphrase, files.model):
            return row | SKIPPED
        output.parent.mkdir(parents=True, exist_ok=True)
        return row | files.embed(source / name, output, payload, passphrase, nest)

    def missing() -> Row:
        raise BadData(f"it is in the manifest, but there is no such image in {source}")

    outputs = output_names(images_in(source, target), source.resolve() == target.resolve())
    work: list[tuple[str, Work]] = [
        (name.as_posix(), partial(embed, name, target / output)) for name, output in outputs.items()
    ]
    if isinstance(payloads, dict):
        present = {name_key(name) for name, _ in work}
        work += [(name, missing) for name in payloads if name not in present]
    return work


def extracting(
    files: Files, source: Path, output: Path | None, restore: Path | None, passphrase: Passphrase
) -> list[tuple[str, Work]]:
    def extract(name: Path) -> Row:
        try:
            payload, cover = files.open(source / name, passphrase)
        except NoPayload:
            in_place = restore is not None and restore.resolve() == source.resolve()
            if in_place and output is not None and (output / f"{name}.bin").exists():
                return SKIPPED
            raise

        def unfinished(path: Path | None, is_done: Callable[[Path], bool]) -> Path | None:
            if path is None or (path.is_file() and is_done(path)):
                return None
            path.parent.mkdir(parents=True, exist_ok=True)
            files.check_output(path)
            return path

        paths = (
            unfinished(
                output and output / f"{name}.bin", lambda path: path.read_bytes() == payload
            ),
            unfinished(restore and restore / name, partial(_shows, picture=cover)),
        )
        return files.save(payload, cover, *paths) if any(paths) else SKIPPED

    return [
        (name.as_posix(), partial(extract, name)) for name in images_in(source, output, restore)
    ]


def verifying(files: Files, paths: list[Path], passphrase: Passphrase) -> list[tuple[str, Work]]:
    def verify(path: Path) -> Row:
        return {"bytes": len(files.open(path, passphrase)[0])}

    found = [
        file
        for path in paths
        for file in ([path / name for name in images_in(path)] if path.is_dir() else [path])
    ]
    return [(str(path), partial(verify, path)) for path in found]


def _holds(
    output: Path, payload: bytes, source: Path, passphrase: str | None, model: Path | None
) -> bool:
    try:
        stego, original = imagefiles.read(output).samples, imagefiles.read(source)
        found, cover = api.extract(stego, passphrase=passphrase, model=model)
    except SteglightError:
        return False
    if found != payload or output.samefile(source):
        return found == payload
    # The bytes are compared too, since the source's tags may have been changed or removed.
    return np.array_equal(cover, original.samples) and _shows(
        output, replace(original, samples=stego)
    )


def _shows(path: Path, picture: imagefiles.Picture) -> bool:
    return path.read_bytes() == imagefiles.encode(path, picture)
