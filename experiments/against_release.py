"""CPU seconds of training, as a ratio to those of an earlier release.

    python experiments/against_release.py PYTHON [ROUNDS]

PYTHON is an interpreter that has that release installed. Today's code resumes each of its runs from
the record alone, so both train with the same settings. They take turns, and the medians are shown.
A run of one step gives the cost of validating and testing, which is taken from that of a long one.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SHORT = [
    "trainer.max_epochs=1",
    "data.size=128",
    "wandb.mode=disabled",
    "trainer.enable_progress_bar=false",
]
STEPS = {"alis_beta3": 400, "tdhn": 300, "transport": 900}


def cpu_seconds(python, folder, *arguments):
    """Of fitting, validating and testing, without start-up."""
    command = [python, "-m", "steglight", *arguments]
    subprocess.run(command, cwd=folder.parent, check=True, stdout=subprocess.DEVNULL)
    return json.loads((folder / "results.json").read_text())["hardware"]["cpu_seconds"]


def both(python, overrides):
    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(scratch, "old"), Path(scratch, "new")
        before = cpu_seconds(python, old, *overrides, f"hydra.run.dir={old}")
        new.mkdir()
        shutil.copy(old / "run.json", new)
        return before, cpu_seconds(sys.executable, new, f"resume={new}")


def medians(python, name, steps, rounds):
    overrides = [f"experiment={name}", *SHORT, f"datamodule.steps={steps}"]
    return np.median([both(python, overrides) for _ in range(rounds)], axis=0)


if __name__ == "__main__":
    python, rounds = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 3
    for name, steps in STEPS.items():
        rest, whole = (medians(python, name, length, rounds) for length in (1, steps))
        before, now = whole - rest
        print(
            f"{name:<12}steps: {before:.1f} s then, {now:.1f} s now, {now / before:.2f}; "
            f"the rest: {rest[0]:.1f} s then, {rest[1]:.1f} s now",
            flush=True,
        )
