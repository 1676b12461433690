"""CPU seconds of whole training runs, as a ratio to those of an earlier release.

    python experiments/against_release.py PYTHON [ROUNDS]

PYTHON is an interpreter that has that release installed. Today's code resumes each of its runs from
the record alone, so both train with the same settings. They take turns, and the medians are shown.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

SHORT = ["trainer.max_epochs=2", "wandb.mode=disabled", "trainer.enable_progress_bar=false"]
RUNS = {
    "alis_beta3": ["datamodule.steps=300"],
    "tdhn": ["datamodule.steps=200"],
    "transport": ["datamodule.steps=450", "data.size=256"],
}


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


if __name__ == "__main__":
    python, rounds = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 3
    for name, length in RUNS.items():
        times = [both(python, [f"experiment={name}", *SHORT, *length]) for _ in range(rounds)]
        before, now = map(median, zip(*times, strict=True))
        print(f"{name:<12}{before:>7.1f} s then {now:>7.1f} s now   {now / before:.2f}", flush=True)
