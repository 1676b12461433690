"""Files that appear whole or not at all."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the name `path` if the block ends well."""
    path = path.resolve()  # A link stays a link.
    draft = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        # A file that only its owner could read must not be replaced by one that all can.
        draft.touch(path.stat().st_mode & 0o777 | 0o600 if path.exists() else 0o666)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")
