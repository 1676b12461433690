"""Whether torchrun or srun started this process as one of several."""

import os


def outside_processes() -> int:
    """Only srun sets its variable: a batch script that merely has several tasks does not count."""
    name = "WORLD_SIZE" if "TORCHELASTIC_RUN_ID" in os.environ else "SLURM_STEP_NUM_TASKS"
    return int(os.environ.get(name, 1))


def launched_outside() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ or outside_processes() > 1


def outside_rank() -> int:
    rank = os.environ.get("RANK") or os.environ.get("SLURM_PROCID") or 0
    return int(rank) if launched_outside() else 0


def is_first_rank() -> bool:
    """Lightning gives the ranks that it starts itself a LOCAL_RANK."""
    return outside_rank() == 0 and int(os.environ.get("LOCAL_RANK", 0)) == 0
