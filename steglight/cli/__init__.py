"""The program. A first word that is a verb runs that command; anything else is a Hydra run."""

import sys


def main() -> None:
    first = sys.argv[1] if len(sys.argv) > 1 else "--help"
    # Each half is imported only when needed: Hydra's takes seconds.
    if first in ("--help", "-h", "--version") or not (first.startswith(("-", "~")) or "=" in first):
        from steglight.cli.app import run

        run()
    else:
        from steglight.runs.launch import main as run_experiment

        run_experiment(sys.argv[1:])
