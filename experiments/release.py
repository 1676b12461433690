"""Release 0.1.0, from the repository's history. It needs netpbmfile beside today's libraries."""

import io
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMIT = "f60adaa"


def unpack(folder):
    """Returns `folder`, for PYTHONPATH."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT, "steglight"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return Path(folder).absolute()
