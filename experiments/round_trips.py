"""Seeded round trips on small, awkward covers. Any wrong result stops it, and names its seed.

    python experiments/round_trips.py [COUNT]

It goes on until COUNT payloads have come back: 75% in format 2, 5% in JPEG files, and 20% in
format 1, which release 0.1.0 writes. Payloads that do not fit are counted apart.
"""

import io
import os
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import PIL.Image
import release

import steglight
from steglight.errors import NoRoom

sys.path.append(str(release.ROOT / "tests"))
from covers import KINDS, make_cover


def case(seed):
    """A cover, a payload and the rules."""
    random = np.random.default_rng(seed)
    shapes = [(1, 1500), (1200, 1), *random.integers(24, 56, (14, 2))]
    cover = make_cover(KINDS[seed % len(KINDS)], *shapes[random.integers(len(shapes))], seed)
    if random.random() < 0.15:
        cover = (cover * 1.4).clip(0, 255).astype(np.uint8)  # Leaves gaps.
    if random.random() < 0.15:
        cover = np.dstack([cover, cover[::-1], cover // 2])
    if random.random() < 0.15:
        cover = (cover * random.uniform(2, 120) - 9000).astype(np.int16)
    elif random.random() < 0.1:
        cover = cover.astype(np.uint16) * int(random.integers(2, 258))  # Evenly spaced levels.
    rules = {"nodata": int(random.choice(cover.ravel()))} if random.random() < 0.15 else {}
    return cover, random.bytes(int(cover.size * random.random() ** 3 / 16)), rules


def check(stego, cover, payload, passphrase=None):
    extracted, restored = steglight.extract(stego, passphrase=passphrase)
    assert extracted == payload and np.array_equal(restored, cover)


def format2(seed, keyring):
    cover, payload, rules = case(seed)
    # Only large covers get a ceiling on roughness, so a third of these are made to.
    with patch("steglight.methods.transport.pixels.SAMPLES_FOR_CEILING", seed % 3 << 16):
        stego = steglight.embed(cover, payload, passphrase=keyring, **rules)
    check(stego, cover, payload, keyring)


def jpeg(seed, keyring):
    random = np.random.default_rng(seed)
    cover = make_cover(KINDS[seed % len(KINDS)], *random.integers(33, 72, 2), seed)
    if random.random() < 0.3:
        cover = np.dstack([cover, cover[::-1], cover // 2])
    coding = {"quality": random.integers(30, 101), "subsampling": random.integers(3)}
    coding |= {"progressive": random.random() < 0.2, "optimize": random.random() < 0.3}
    file = io.BytesIO()
    PIL.Image.fromarray(cover).save(file, "JPEG", **{key: int(coding[key]) for key in coding})
    payload = random.bytes(random.integers(24))
    stego = steglight.embed(file.getvalue(), payload, passphrase=keyring)
    check(stego, file.getvalue(), payload, keyring)


def write_format1(wanted, folder):
    """Runs under the release."""
    for seed in count():
        cover, payload, rules = case(seed)
        try:
            stego = steglight.embed(cover, payload, passphrase=None, **rules)
        except NoRoom:
            continue
        np.save(Path(folder, f"{seed}.npy"), stego)
        if not (wanted := wanted - 1):
            return


def format1(seed, _):
    if not (path := Path(STEGOS, f"{seed}.npy")).exists():
        raise NoRoom
    stego = np.load(path)
    assert steglight.info(stego).version == 1
    check(stego, *case(seed)[:2])


def repeat(round_trip, wanted):
    keyring, outcomes = steglight.Keyring("seeded"), Counter()
    for seed in count():
        try:
            round_trip(seed, None if seed % 4 else keyring)
            outcomes["exact"] += 1
        except NoRoom:
            outcomes["refused"] += 1
        except Exception as error:
            raise SystemExit(f"{round_trip.__name__}, seed {seed}: {error!r}") from error
        if outcomes["exact"] == wanted:
            return print(round_trip.__name__, dict(outcomes), flush=True)


if __name__ == "__main__":
    twentieth = int(sys.argv[1] if sys.argv[1:] else 100_000) // 20
    with tempfile.TemporaryDirectory() as STEGOS:
        paths = os.pathsep.join(map(str, (release.unpack(STEGOS), Path(__file__).resolve().parent)))
        code = f"import round_trips; round_trips.write_format1({4 * twentieth}, '.')"
        environment = os.environ | {"PYTHONPATH": paths}
        subprocess.run([sys.executable, "-c", code], env=environment, cwd=STEGOS, check=True)
        repeat(format1, 4 * twentieth)
    repeat(jpeg, twentieth)
    repeat(format2, 15 * twentieth)
