import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import HealthCheck, settings
from skimage import data

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
# Shrinks any learned method's run to a few steps.
TINY = ["trainer.max_epochs=2", "datamodule.steps=3", "data.size=64"]
SMALL_PAIR = [
    "experiment=baluja", "network.widths=[2,2,2]", "network.depth=1", "datamodule.crop=16",
    "trainer.max_epochs=2", "datamodule.steps=3", "data.size=32", "data.validation_limit=2",
]  # fmt: skip
QUIET = ["wandb.mode=disabled", "hydra.run.dir=run"]


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """Caches of their own, no passphrase, and one thread, since tests run side by side."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("STEGLIGHT_CACHE", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / name))
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            patch.setenv(name, "1")
        # Without stored bytecode, each new process would compile the package again.
        for name in ("STEGLIGHT_PASSPHRASE", "PYTHONDONTWRITEBYTECODE"):
            patch.delenv(name, raising=False)
        import torch
        from threadpoolctl import threadpool_limits

        torch.set_num_threads(1)
        with threadpool_limits(1):
            yield


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if "STEGLIGHT_TEST_DATA" not in os.environ:
        pytest.skip("STEGLIGHT_TEST_DATA is not set")
    return Path(os.environ["STEGLIGHT_TEST_DATA"])


@pytest.fixture(scope="session")
def grey():
    image = data.camera()[40:200, 120:312].copy()
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def colour():
    image = data.astronaut()[30:158, 150:294].copy()
    image.flags.writeable = False
    return image


@pytest.fixture
def scrypts(monkeypatch):
    """The salts that keys were made from, each in a thousandth of the usual time."""
    from steglight.coding import envelope

    salts, real = [], envelope.Scrypt

    def quick(salt, length, **_):
        salts.append(salt)
        return real(salt, length, n=16, r=8, p=1)

    monkeypatch.setattr(envelope, "Scrypt", quick)
    return salts


class Outcome:
    def __init__(self, status, out, err):
        self.status, self.raw, self.err = status, out, err.decode(errors="replace")
        self.out = out.decode(errors="replace")

    @property
    def json(self):
        return json.loads(self.out)

    def fails_with(self, *words):
        assert self.status not in (0, None), self.out
        assert "Traceback" not in self.err
        for word in words:
            assert word in self.err, self.err


def in_process(*arguments):
    """The real entry point, without the seconds that a new process spends on imports."""
    from steglight.cli import main

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["steglight", *map(str, arguments)])
        try:
            main()
        except SystemExit as stop:
            return stop.code
    return 0


@pytest.fixture
def attempt(capfdbinary, request):
    """Drawing its report is half of a tiny run's time. `@pytest.mark.reports(False)` saves that."""
    reports = request.node.get_closest_marker("reports", pytest.mark.reports(True)).args[0]

    def run(*arguments):
        capfdbinary.readouterr()
        with pytest.MonkeyPatch.context() as patch:
            if not reports:
                patch.setattr("steglight.runs.job.write_report", lambda *_, **__: None)
            return Outcome(in_process(*arguments), *capfdbinary.readouterr())

    return run


@pytest.fixture
def steglight(attempt):
    def run(*arguments):
        outcome = attempt(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    return run


def in_new_process(*arguments, module="steglight", check=True, env=None, **options):
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        capture_output=True, env=os.environ | (env or {}), timeout=900, **options,
    )  # fmt: skip
    outcome = Outcome(done.returncode, done.stdout, done.stderr)
    assert not check or outcome.status == 0, outcome.err
    return outcome


@contextmanager
def stopped_in(epoch):
    """The run in the block dies in that epoch, counted from 1."""
    from steglight.training.base import Learner

    start = Learner.on_train_batch_start

    def stop(self, *batch):
        if self.epoch == epoch:
            raise ZeroDivisionError
        start(self, *batch)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Learner, "on_train_batch_start", stop)
        yield


def results_of(folder):
    return json.loads(Path(folder, "results.json").read_text())


def save_tiles(folder, count, first=0, size=48, suffix=".png"):
    """Different parts of one photograph."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index in range(first, first + count):
        tile = data.coffee()[8 * index : 8 * index + size, 16 * index : 16 * index + size]
        PIL.Image.fromarray(tile).save(Path(folder, f"{index}{suffix}"))
    return Path(folder)


def load(path, mode=None):
    with PIL.Image.open(path) as image:
        return np.asarray(image.convert(mode) if mode else image)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a short run of an experiment. Each is made once."""
    made = {}
    lengths = {
        "alis_beta3": ["datamodule.steps=50", "data.size=128"],
        "tdhn": ["datamodule.steps=3", "data.size=64"],
        "baluja": ["datamodule.steps=3", "data.size=64", "wandb.mode=disabled"],
        "transport": [
            "datamodule.steps=25",
            "datamodule.batch_size=512",
            "data.size=128",
            "payload=400",
        ],
    }

    def run(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            arguments = [f"experiment={name}", "trainer.max_epochs=2", *lengths[name]]
            assert in_process(*arguments, f"hydra.run.dir={folder}") == 0
            made[name] = folder
        return made[name]

    return run
