"""The program. A first word that is a verb runs that command; anything else is a Hydra run."""

import atexit
import gc
import os
import sys


def main() -> None:
    first = sys.argv[1] if len(sys.argv) > 1 else "--help"
    # Each half is imported only when needed: Hydra's takes seconds.
    if first in ("--help", "-h", "--version") or not (first.startswith(("-", "~")) or "=" in first):
        _start_quickly()
        from steglight.cli.app import run

        run()
    else:
        from steglight.runs.launch import main as run_experiment

        run_experiment(sys.argv[1:])


def _start_quickly() -> None:
    if "numpy" in sys.modules:  # Another program has called `main`, and its settings stay.
        return
    # OpenBLAS's threads spin from the moment it loads, and the verbs have threads of their own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and searching them takes a fifth of a command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
