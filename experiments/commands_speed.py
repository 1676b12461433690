"""The whole file commands, start-up included, as ratios to release 0.1.0. benchmark.py calls this.

The folder named by STEGLIGHT_TEST_DATA has resisc45/test and kodak.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import release
from skimage import data

NEWER = release.ROOT
SEALED = "--passphrase-file", "key"
# Linux's VmHWM, unlike ru_maxrss, is not inherited from the parent.
PROGRAM = """
import atexit, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
from steglight.cli import main
main()
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    gib: float
    printed: str


def run(checkout, *arguments):
    before, start = os.times(), time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{arguments} failed in {checkout}:\n{done.stderr}")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(time.perf_counter() - start, cpu, int(done.stderr.split()[-1]) / 2**20, done.stdout)


def checkouts():
    return {"older": Path("release").absolute(), "newer": NEWER}


def images(folder, pattern):
    return sorted(Path(os.environ["STEGLIGHT_TEST_DATA"], folder).rglob(pattern))


def compare(name, *arguments, repeats=1):
    """Each checkout works in its own folder. Returns the newer one's cost."""
    costs = {"older": [], "newer": []}
    for _ in range(repeats):
        for folder, checkout in checkouts().items():
            with chdir(folder):
                costs[folder].append(run(checkout, *arguments))
    old, new = (min(tries, key=lambda cost: cost.wall) for tries in costs.values())
    print(
        f"{name:<28} wall {old.wall:6.2f} → {new.wall:5.2f} ({old.wall / new.wall:4.1f}×)"
        f"   CPU {old.cpu:6.2f} → {new.cpu:5.2f} ({old.cpu / new.cpu:4.1f}×)"
        f"   GiB {old.gib:.2f} → {new.gib:.2f}",
        flush=True,
    )
    return new


def folder():
    Path("tiles").mkdir()
    for path in images("resisc45/test", "*.jpg"):
        PIL.Image.open(path).save(f"tiles/{path.stem}.png")
    embedding = "embed", "../tiles", "-m", "id", "--json", "-o"
    public = compare("embed, a folder", *embedding, "public", "--public")
    verified = compare("verify, a folder", "verify", "public", "--public")
    with chdir("newer"):
        sealed = run(NEWER, *embedding, "sealed", *SEALED)
        opened = run(NEWER, "verify", "sealed", *SEALED)
    for name, plain, keyed in (("embed", public, sealed), ("verify", verified, opened)):
        wall, cpu = keyed.wall - plain.wall, keyed.cpu - plain.cpu
        print(f"  a passphrase adds to {name}: wall {wall:.2f}, CPU {cpu:.2f}")
    for name, cost in (("public", public), ("sealed", sealed)):
        rows = json.loads(cost.printed)["files"]
        print(f"  {len(rows)} files, {name}: {np.mean([row['psnr'] for row in rows]):.1f} dB")


def single_file_commands():
    photograph = images("kodak", "*.png")[0]
    return {
        "embed": ("embed", photograph, "-m", "hello", "-o", "marked.png", "--public", "--force"),
        "extract": ("extract", "marked.png"),
        "capacity": ("capacity", photograph),
    }


def file():
    for name, arguments in single_file_commands().items():
        compare(f"{name}, one file", *arguments, repeats=1 if name == "capacity" else 3)


def busy():
    with chdir("newer"):
        photograph, anew = images("kodak", "*.png")[0], ("--public", "--force")
        commands = single_file_commands() | {
            "verify": ("verify", "marked.png"),
            "info": ("info", "marked.png"),
            "hide": ("hide", photograph, "small.png", "-o", "hidden.png", *anew),
            "reveal": ("reveal", "hidden.png", "-o", "revealed.png", *anew),
            "stamp": ("stamp", photograph, "-m", "hello", "-o", "stamped.png", *anew),
            "read-stamp": ("read-stamp", "stamped.png", "--public"),
        }
        for name, arguments in commands.items():
            idle = min(run(NEWER, *arguments) for _ in range(2))
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinning:
                try:
                    loaded = run(NEWER, *arguments)
                finally:
                    spinning.kill()
            print(f"{name}: {idle.wall:.2f} s; with one core busy, {loaded.wall / idle.wall:.2f}×")


def hide():
    for name, source in (("cover", data.retina), ("secret", data.hubble_deep_field)):
        large = np.tile(source(), (5, 6, 1))[:4000, :6000]
        PIL.Image.fromarray(large).save(f"{name}.png", compress_level=1)
    compare("hide, 24 MP", "hide", "../cover.png", "../secret.png", "-o", "stego.png", "--public")
    compare("reveal, 24 MP", "reveal", "stego.png", "-o", "secret.png", "--public")


def prepare():
    """Unpacks the release, and compiles, so that no timing includes a first use."""
    release.unpack("release")
    PIL.Image.fromarray(data.astronaut()[:96, :96]).save("small.png")
    for name, checkout in checkouts().items():
        Path(name).mkdir()
        with chdir(name):
            Path("key").write_text("correct horse")
            shutil.copy("../small.png", "small.png")
            run(checkout, "embed", "small.png", "-m", "id", "-o", "warm.png", "--public")
            run(checkout, "hide", "small.png", "small.png", "-o", "hiding.png", "--public")


def measure():
    prepare()
    for part in (folder, file, busy, hide):
        part()
