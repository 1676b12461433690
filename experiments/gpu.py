"""Check and measure steglight on a GPU, in stages from the cheapest to the dearest.

    python experiments/gpu.py DATA RUNS [PATTERN ...]

DATA and RUNS are as for record.py, and a PATTERN chooses stages by name. Each stage is a process
with a time limit and a log in RUNS, so one that hangs or fails costs only its own result. A run
that was cut short resumes when its stage is started again.
"""

import os
import signal
import subprocess
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from record import GPU_RUNS

HERE = Path(__file__).parent
MINUTE = 60


def stages(data, runs):
    """Each stage's name, its limit in seconds, and its arguments for Python."""
    tests = ["-m", "pytest", "-v", HERE.parent / "tests" / "test_gpu.py"]
    yield "kernels", 2 * MINUTE, [*tests, "-k", "kernel"]
    yield "short_runs", 5 * MINUTE, [*tests, "-k", "not kernel"]
    for name in GPU_RUNS:
        yield name, 20 * MINUTE, [HERE / "record.py", data, runs, name]
        yield f"{name}_on_cpu", 3 * MINUTE, [HERE / "across_devices.py", data, runs / name]
    yield "speed", 20 * MINUTE, [HERE / "benchmark.py", "tuning", "lightning"]


def run(arguments, limit, log):
    """Lightning catches SIGTERM, so a late stage is killed, with all that it started."""
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-u", *arguments], stdout=file, stderr=file, start_new_session=True
        )
        try:
            return "failed" if process.wait(limit) else "passed"
        except subprocess.TimeoutExpired:
            return "ran out of time"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    data, runs = (Path(path).absolute() for path in sys.argv[1:3])
    probe = [sys.executable, "-c", "import torch; torch.ones(1).cuda()"]
    if subprocess.run(probe, capture_output=True, timeout=2 * MINUTE).returncode:
        sys.exit("This needs a CUDA GPU.")
    runs.mkdir(parents=True, exist_ok=True)
    outcomes = set()
    for name, limit, arguments in stages(data, runs):
        if any(fnmatch(name, pattern) for pattern in sys.argv[3:] or ["*"]):
            started = time.monotonic()
            outcomes.add(outcome := run(arguments, limit, runs / f"{name}.log"))
            print(f"{name} {outcome} after {time.monotonic() - started:.0f} s", flush=True)
    sys.exit(outcomes != {"passed"})
