"""Mark every JPEG under some folders, and check each stego with readers that are not ours.

    python experiments/jpeg_archive.py FOLDER [FOLDER ...]

It needs jpeglib, and libjpeg's djpeg and jpegtran. It prints how many files passed each check, and
the name of every file that did not.
"""

import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import jpeglib
import numpy as np

import steglight
from steglight.imagefiles import format_of
from steglight.imagefiles.jpeg import Jpeg, Style
from steglight.methods.dct import ZIGZAG

PAYLOAD = b"doi:10.1234/abcd"
RECODINGS = ("-optimize", "-progressive", "-copy none")


def run(command, file):
    return subprocess.run(command.split(), input=file, capture_output=True)


def blocks_of(file):
    """The coefficients as jpeglib reads them."""
    with tempfile.NamedTemporaryFile(suffix=".jpg") as saved, jpeglib.version("9f"):
        Path(saved.name).write_bytes(file)
        read = jpeglib.read_dct(saved.name)
        parts = (read.Y, read.Cb, read.Cr, read.K)[: read.num_components]
    return [part.reshape(*part.shape[:2], 64)[..., ZIGZAG] for part in parts]


def same(ours, theirs):
    parts = Jpeg.read(ours).components
    return all(np.array_equal(a.coefficients, b) for a, b in zip(parts, theirs, strict=True))


def is_caught(stego, random):
    changed = Jpeg.read(stego)
    coefficients = changed.components[random.integers(len(changed.components))].coefficients
    coefficients[tuple(random.integers(coefficients.shape))] ^= 1
    try:
        steglight.extract(changed.write(Style()), passphrase=None)
    except steglight.SteglightError:
        return True
    return False


def checks(cover, stego, random):
    yield "byte for byte", steglight.extract(stego, passphrase=None) == (PAYLOAD, cover)
    before, after = run("djpeg", cover), run("djpeg", stego)
    yield (
        "djpeg says nothing new",
        (after.returncode, after.stderr)
        in (
            (0, b""),
            (before.returncode, before.stderr),
        ),
    )
    original = blocks_of(cover)
    yield "jpeglib agrees", same(cover, original) and same(stego, blocks_of(stego))
    for options in RECODINGS:
        recoded = run(f"jpegtran {options}", stego).stdout
        payload, restored = steglight.extract(recoded, passphrase=None)
        yield f"survives {options}", payload == PAYLOAD and same(restored, original)
    yield "a changed coefficient is caught", is_caught(stego, random)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # jpegtran drops tags, which extract points out.
    counts, random, growths = Counter(), np.random.default_rng(0), []
    paths = [path for folder in sys.argv[1:] for path in sorted(Path(folder).rglob("*"))]
    for path in (path for path in paths if path.is_file() and format_of(path) == "JPEG"):
        cover = path.read_bytes()
        counts["files"] += 1
        try:
            stego = steglight.embed(cover, PAYLOAD, passphrase=None)
        except steglight.SteglightError as error:
            print(f"{path} is refused: {error}")
            continue
        counts["marked"] += 1
        growths.append(len(stego) - len(cover))
        for name, passed in checks(cover, stego, random):
            counts[name] += passed
            if not passed:
                print(f"{path} fails: {name}")
    for name, count in counts.items():
        print(f"{count:6} {name}")
    print(f"Growth in bytes: median {np.median(growths):g}, most {max(growths)}")
