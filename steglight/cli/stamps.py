"""`stamp` and `read-stamp` on files and folders."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from steglight import api, stamp_files
from steglight.cli.batch import Work, any_of
from steglight.cli.files import SKIPPED, Files, Row, describe
from steglight.cli.manifest import Manifest
from steglight.cli.outputs import holds, same_file
from steglight.cli.passphrase import Passphrase
from steglight.cli.tree import PAYLOAD_SUFFIX, Tree, failed
from steglight.errors import SteglightError
from steglight.methods.stamp import Stamp, block, mark_of


def stamp(
    files: Files,
    source: Path,
    target: Path,
    message: bytes,
    method: Stamp,
    message_files: Sequence[Path] = (),
    resume: bool = False,
) -> Row:
    """With `resume`, a target that proves to be the right one is kept."""
    block.size_for(message)
    row = {"output": str(target)} | describe(message, not method.keyring.public)
    if resume and same_file(source, target) and _carries(source, message, method):
        return row | SKIPPED
    cover = stamp_files.read_cover(source, target, method.psnr)
    api.check_unmarked(str(source), cover.mark(method.keyring), cover.shown)
    files.check_hazards(source, cover.hazards)
    stamped = method.put(cover, message)
    data = cover.encode(stamped.stego)
    # Nothing in a stamp is random, so an earlier run wrote these very bytes.
    if resume and holds(target, data):
        files.outputs.copy_sidecars(source, target)
        return row | SKIPPED
    files.outputs.check(target, source)
    files.outputs.copy_sidecars(source, target)
    files.outputs.write(target, data, [source, *message_files])
    return row | {
        "psnr": stamped.psnr,
        "survived": stamped.survived,
        "not_survived": stamped.not_survived,
        "checked_at": "{}x{}".format(*stamped.checked_at),
        "lost": list(cover.lost),
        "hazards": list(cover.hazards),
    }


def read(source: Path, passphrase: Passphrase) -> tuple[bytes, Row]:
    shown = stamp_files.shown(source)
    message = passphrase.reading(lambda keyring: Stamp(passphrase=keyring).read(shown))
    return message, describe(message, not passphrase.keyring.public)


def stamping(
    files: Files,
    tree: Tree,
    target: Path,
    messages: bytes | Manifest,
    method: Stamp,
    message_files: Sequence[Path],
) -> list[Work]:
    """`messages` is one for all, or one for each."""

    def stamp_one(name: Path) -> Row:
        message = messages if isinstance(messages, bytes) else messages[name]
        output = tree.folder_for(name, target)
        if output.suffix.lower() == ".gif":
            output = output.with_name(output.name + ".png")
            files.outputs.reserve(output, tree.root / name)
        return stamp(files, tree.root / name, output, message, method, message_files, resume=True)

    return tree.writing(target, stamp_one, None if isinstance(messages, bytes) else messages)


def reading(
    files: Files, tree: Tree, output: Path | None, passphrase: Passphrase, manifest: Manifest | None
) -> list[Work]:
    # Before any is read: once there is a passphrase, no public stamp may pass.
    passphrase.settle(partial(any_of, _may_be_sealed, [tree.root / name for name in tree.images]))

    def read_one(name: Path) -> Row:
        source = tree.root / name
        message, row = read(source, passphrase)
        if manifest and message != manifest[name]:
            return row | failed("its stamp is not the manifest's")
        if output is None:
            return row
        file = output / f"{name}{PAYLOAD_SUFFIX}"
        tree.folder_for(name, output)
        files.outputs.claim(file, source, successor=False)
        if not holds(file, message):
            files.outputs.check(file, source, successor=False)
            files.outputs.write(file, message, [source], private=row["sealed"])
        return row | {"output": str(file)}

    return tree.writing(None, read_one, manifest)


def _carries(source: Path, message: bytes, method: Stamp) -> bool:
    try:
        return method.read(stamp_files.shown(source)) == message
    except SteglightError:
        return False


def _may_be_sealed(source: Path) -> bool:
    try:
        mark = mark_of(stamp_files.shown(source))
    except SteglightError, OSError, MemoryError:
        return False
    return mark is not None and mark.sealed is not False
