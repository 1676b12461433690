"""`embed`, `extract` and `verify` for each file of a folder. Run again, they finish the job.

An output that exists is skipped only if it proves to be the one that would have been written.
"""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from steglight import documents
from steglight.cli.batch import Work, any_of
from steglight.cli.files import SKIPPED, Files, Row, describe
from steglight.cli.manifest import Manifest
from steglight.cli.outputs import same_file
from steglight.cli.passphrase import Passphrase
from steglight.cli.tree import PAYLOAD_SUFFIX, RECEIPTS, Tree, failed, missing
from steglight.coding.envelope import Keyring
from steglight.errors import SteglightError


def embedding(
    files: Files,
    tree: Tree,
    target: Path,
    payloads: bytes | Manifest,
    keyring: Keyring,
    nest: bool,
    payload_files: Sequence[Path],
) -> list[Work]:
    """`payloads` is one for all, or one for each."""

    def embed(name: Path) -> Row:
        payload = payloads if isinstance(payloads, bytes) else payloads[name]
        output = tree.folder_for(name, target)
        output = documents.usual_target(tree.root / name, output, files.jpeg_to_png)
        files.outputs.reserve(output, tree.root / name)
        return files.embed(
            tree.root / name, output, payload, keyring, nest, payload_files, resume=True
        )

    return tree.writing(target, embed, None if isinstance(payloads, bytes) else payloads)


def extracting(
    files: Files, tree: Tree, output: Path | None, restore: Path | None, passphrase: Passphrase
) -> list[Work]:
    receipts = Receipts(output / RECEIPTS) if output and restore else None
    _ask_if_any_is_sealed(passphrase, [tree.root / name for name in tree.images])

    def extract(name: Path) -> Row:
        source = tree.root / name
        payload_file = output and output / f"{name}{PAYLOAD_SUFFIX}"
        if payload_file:
            files.outputs.reserve(payload_file, source, successor=False)
        in_place = restore is not None and same_file(source, restore / name)
        if in_place and receipts and payload_file and payload_file.is_file():
            payload, original = payload_file.read_bytes(), source.read_bytes()
            for sealed in (False, True):
                if receipts.has(name, payload, sealed, original):
                    return describe(payload, sealed) | {"output": str(payload_file)} | SKIPPED

        found = passphrase.reading(partial(files.open, source))
        for folder in filter(None, (output, restore)):
            tree.folder_for(name, folder)

        def record(original: bytes) -> None:
            assert receipts is not None
            receipts.add(name, found.payload, found.sealed, original)

        return files.save(found, source, payload_file, restore and restore / name, True, record)

    return tree.writing(restore, extract)


def verifying(
    files: Files,
    paths: list[Path],
    passphrase: Passphrase,
    manifest: Manifest | None,
    samples_only: bool,
) -> list[Work]:
    images: list[Path] = []
    listed: list[Path] = []

    def entry_of(path: Path, name: Path) -> Path | None:
        """A manifest names a stego as it is, or as the JPEG or GIF that it was made from."""
        names = [name, path]
        if Path(name.stem).suffix.lower() in documents.CONVERTED:
            names += [name.with_suffix(""), path.with_suffix("")]
        return next((entry for entry in names if manifest and entry in manifest), None)

    def verify(folder: Path, name: Path) -> Row:
        path, entry = folder / name, entry_of(folder / name, name)
        if manifest and entry is None:
            return failed("it is not in the manifest")
        expected = manifest[entry] if manifest and entry else None
        return passphrase.reading(
            lambda keyring: files.verify(path, keyring, expected, samples_only)
        )

    work = []
    for path in paths:
        if path.is_dir():
            tree = Tree(path, files.outputs)
            folder, names, jobs = path, tree.images, tree.reading(partial(verify, path))
        else:
            folder, names = path.parent, [Path(path.name)]
            jobs = [Work(path.name, partial(verify, folder, names[0]))]
        work += [job._replace(name=str(folder / job.name)) for job in jobs]
        images += [folder / name for name in names]
        listed += filter(None, (entry_of(folder / name, name) for name in names))
    if manifest and (folders := [str(path) for path in paths if path.is_dir()]):
        work += missing(manifest, listed, " or ".join(folders))
    _ask_if_any_is_sealed(passphrase, images)
    return work


def _ask_if_any_is_sealed(passphrase: Passphrase, images: list[Path]) -> None:
    """Before any file is opened: once there is a passphrase, no public payload may pass."""

    def is_sealed(path: Path) -> bool:
        try:
            mark = documents.mark_of(documents.read_views(path, None))
        except SteglightError, OSError, MemoryError:
            return False
        return bool(mark and mark.sealed)

    passphrase.settle(lambda: any_of(is_sealed, images))


class Receipts:
    """A file of digests, one for each image that was restored in place.

    Such an image no longer shows that it held a payload, and neither does a damaged stego. A
    receipt is written just before the stego is replaced, and tells a later run which it is.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._digests = set(path.read_bytes().split()) if path.is_file() else set()

    def has(self, name: Path, payload: bytes, sealed: bool, original: bytes) -> bool:
        return _digest(name, payload, sealed, original) in self._digests

    def add(self, name: Path, payload: bytes, sealed: bool, original: bytes) -> None:
        with open(self.path, "ab", 0, opener=partial(os.open, mode=0o600)) as file:
            # The line end comes first, in case a killed run left half a line.
            file.write(b"\n" + _digest(name, payload, sealed, original))
            os.fsync(file.fileno())


def _digest(name: Path, payload: bytes, sealed: bool, original: bytes) -> bytes:
    parts = os.fsencode(name), payload, bytes([sealed]), original
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).hexdigest().encode()
