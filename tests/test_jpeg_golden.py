"""JPEG stegos keep opening, on any machine. Run this file to write those that are missing."""

import hashlib
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import steglight
from steglight.methods.transport.jpeg.model import SHIPPED, shipped

GOLDEN = Path(__file__).parent / "golden"
PAYLOAD = "golden 金".encode()
MODEL = "87e80483d61b7efb4e83ae3c651d7e44"
# The passphrase, and how many times the payload is repeated. The last takes every component.
STEGOS = {
    "jpeg1_grey": (None, 3),
    "jpeg1_progressive_sealed": ("gôlden", 3),
    "jpeg1_own_tables_two_pictures": (None, 9),
    "jpeg1_cmyk_full": (None, 150),
}


def covers():
    import PIL.Image
    from jpegs import EXIF, saved, with_own_tables
    from test_golden import picture

    from steglight.imagefiles.jpeg import Jpeg, Style

    image = PIL.Image.fromarray((picture(3, side=84) // 2).astype("u1"))
    two = saved("RGB", image, "MPO", save_all=True, append_images=[image], exif=EXIF, optimize=True)
    restarts = saved("L", image, restart_marker_rows=2, comment="A comment") + b"trailing"
    yield Jpeg.read(restarts).write(Style(padding=b"\0"))
    yield saved("RGB", image, progressive=True, quality=95, dpi=(300, 300))
    yield with_own_tables(two)
    yield saved("CMYK", image.crop((0, 0, 70, 60)), quality=92)


def check(name):
    passphrase, repeats = STEGOS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # As when the note's digests do not match.
        found = steglight.extract((GOLDEN / f"{name}.jpg").read_bytes(), passphrase=passphrase)
    assert found == (PAYLOAD * repeats, (GOLDEN / f"{name}.cover.jpg").read_bytes())


@pytest.mark.parametrize("name", STEGOS)
def test_a_golden_jpeg_opens(name):
    check(name)


def test_they_open_with_other_instructions_and_threads():
    from test_exact import OLD_MACHINE

    threads = {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "3"}
    code = "from test_jpeg_golden import *\nfor name in STEGOS: check(name)"
    environment = os.environ | OLD_MACHINE | threads
    subprocess.run([sys.executable, "-c", code], cwd=GOLDEN.parent, env=environment, check=True)


def test_the_shipped_model_never_changes():
    file = Path(steglight.__file__).parent / "weights" / "transport-jpeg-1.safetensors"
    assert hashlib.sha256(file.read_bytes()).hexdigest()[:32] == MODEL
    assert all(shipped(name).number == number for number, name in SHIPPED.items())


if __name__ == "__main__":
    for (name, (passphrase, repeats)), cover in zip(STEGOS.items(), covers(), strict=True):
        if not (path := GOLDEN / f"{name}.jpg").exists():
            path.write_bytes(steglight.embed(cover, PAYLOAD * repeats, passphrase=passphrase))
            path.with_suffix(".cover.jpg").write_bytes(cover)
