"""`embed`, `extract`, `verify` and `capacity` on one file. Each gives a row: what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steglight import documents
from steglight.cli.outputs import Outputs, holds, same_file
from steglight.cli.terminal import listing
from steglight.coding.envelope import Keyring
from steglight.documents import Document, Note, Unmarked
from steglight.errors import BadImage, BadOutput, SteglightError
from steglight.imagefiles import Plan

Row = dict[str, Any]
SKIPPED = {"status": "skipped", "reason": "already done"}
LONGEST_TEXT = 32_000  # About what a spreadsheet's cell holds.


def describe(payload: bytes, sealed: bool) -> Row:
    """`payload` is None in the row unless it is text."""
    try:
        text = None if len(payload) > LONGEST_TEXT or b"\0" in payload else payload.decode()
    except UnicodeDecodeError:
        text = None
    return {"bytes": len(payload), "payload": text, "sealed": sealed}


def findings(found: Unmarked) -> Row:
    checked = "file" if found.note else "samples"
    return describe(found.payload, found.sealed) | {"checked": checked, "changed": found.changes}


@dataclass(frozen=True)
class Files:
    """The options that hold for every file of one command."""

    outputs: Outputs
    model: Path | None = None
    allow_loss: bool = False
    jpeg_to_png: bool = False

    def plan(self, cover: Document[Any], source: Path, target: Path) -> tuple[Plan, list[str]]:
        """The plan, and all that it would lose. Refuses harm that the user has not allowed."""
        plan = cover.plan(target)
        hazards = list(cover.hazards)
        if plan.restores == "samples" and same_file(source, target):
            hazards.append("a file of another format would take its place")
        self.check_hazards(source, hazards)
        return plan, hazards

    def check_hazards(self, source: Path, hazards: Sequence[str]) -> None:
        if hazards and not self.allow_loss:
            raise BadImage(f"{source} is refused: {listing(hazards)}. --allow-loss goes on")

    def embed(
        self,
        source: Path,
        target: Path,
        payload: bytes,
        keyring: Keyring,
        nest: bool = False,
        payload_files: Sequence[Path] = (),
        resume: bool = False,
    ) -> Row:
        """With `resume`, a target that proves to be the right one is kept."""
        cover = documents.read_cover(source, target, self.model)
        row = {"output": str(target)} | describe(payload, not keyring.public)
        earlier = self._earlier(target, keyring) if resume else None
        if earlier and earlier.payload == payload and same_file(source, target):
            return row | SKIPPED
        plan, hazards = self.plan(cover, source, target)
        own = earlier is not None and earlier.cover.fingerprint() == cover.carrier.fingerprint()
        # The source's tags may have been changed or removed since, and the note shows that.
        if earlier and own and earlier.payload == payload and _is_current(earlier, cover, plan):
            self.outputs.copy_sidecars(source, target)
            return row | SKIPPED
        self.outputs.check(target, source, own=own)
        mark = None if nest else documents.mark_of(cover.views())
        if mark and mark.holds == "payload":
            raise BadImage(
                f"{source} already carries a payload: give --nest to add another over it"
            )
        stego = documents.marked(cover, plan, payload, keyring)
        data = cover.encode(target, stego)
        self.outputs.copy_sidecars(source, target)
        self.outputs.write(target, data, [source, *payload_files])
        lost = {"lost": list(plan.lost), "hazards": hazards}
        return row | {"psnr": cover.psnr(stego), "restores": plan.restores} | lost

    def open(self, source: Path, keyring: Keyring) -> Unmarked:
        return Unmarked.of(documents.read_views(source, self.model), keyring)

    def save(
        self,
        found: Unmarked,
        source: Path,
        output: Path | None,
        restore: Path | None,
        resume: bool = False,
        before_replacing: Callable[[bytes], None] = lambda original: None,
    ) -> Row:
        """Write the payload to `output` and the original to `restore`.

        With `resume`, a file that is right already is kept. `before_replacing` is called if the
        original is about to take the stego's place.
        """
        row, original = findings(found), b""
        if restore is not None:
            original, row["restores"] = found.restored(restore)
        row["output"] = str(output or restore) if output or restore else None
        in_place = restore is not None and same_file(source, restore)
        if in_place:
            check_payload_is_kept(output, found.payload)
        wanted = []
        for path, data, successor in ((output, found.payload, False), (restore, original, True)):
            if path is not None:
                self.outputs.claim(path, source, successor)
                if not (resume and holds(path, data)):
                    self.outputs.check(path, source, successor)
                    wanted.append((path, data, successor))
        if restore is not None:
            self.outputs.copy_sidecars(source, restore)
        # The payload first: the original may replace the stego, which holds its only other copy.
        for path, data, successor in wanted:
            if successor and in_place:
                before_replacing(data)
            self.outputs.write(path, data, [source], private=found.sealed)
        return row if wanted or not resume else row | SKIPPED

    def verify(
        self, source: Path, keyring: Keyring, expected: bytes | None, samples_only: bool
    ) -> Row:
        found = self.open(source, keyring)
        if samples_only:
            found.note = None
        row = findings(found)
        if expected is not None and found.payload != expected:
            return row | {"status": "failed", "reason": "its payload is not the manifest's"}
        if found.changes:
            reason = f"its {listing(found.changes)} were changed; its samples are intact"
            return row | {"status": "failed", "reason": reason}
        return row if found.note else row | {"reason": "only its samples were checked"}

    def capacity(self, source: Path) -> Row:
        target = documents.usual_target(source, source, self.jpeg_to_png)
        cover = documents.read_cover(source, target, self.model)
        size = documents.room(cover, cover.plan(target))
        qualities, estimated = cover.qualities(size) if size else ([], False)
        table = [{"bytes": length, "psnr": psnr} for length, psnr in qualities]
        return {"bytes": size, "qualities": table, "estimated": estimated}

    def _earlier(self, target: Path, keyring: Keyring) -> Unmarked | None:
        try:
            return self.open(target, keyring) if target.is_file() else None
        except SteglightError:
            return None


def check_payload_is_kept(output: Path | None, payload: bytes | None = None) -> None:
    """Before a stego is restored in place."""
    if output is None:
        raise BadOutput("restoring in place removes the payload, so give -o to keep it")
    if payload is not None and output.exists() and not holds(output, payload):
        raise BadOutput(
            f"{output} holds another payload, perhaps the only copy of one that was taken from "
            "this image: move it, or give another -o"
        )


def _is_current(earlier: Unmarked, cover: Document[Any], plan: Plan) -> bool:
    if earlier.note is None:
        return earlier.stego.digests() == plan.digests
    return earlier.note == Note.of(cover, plan) and not earlier.changes
