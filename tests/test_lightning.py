"""Callbacks, loggers, the best epoch, fine-tuning and accumulation."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import QUIET, SMALL_PAIR, in_new_process, load, results_of, save_tiles, stopped_in

from steglight.data.sources import Sample
from steglight.nets.modelfile import ModelFile

pytestmark = pytest.mark.reports(False)
STOPS_EARLY = [
    *SMALL_PAIR, "trainer.max_epochs=6", "callbacks=early_stopping", "logger=csv",
    "callbacks.early_stopping.patience=2", "callbacks.early_stopping.min_delta=99",
]  # fmt: skip


def epochs_of(folder):
    return [row["epoch"] for row in results_of(folder)["history"]]


def weights_of(path):
    return np.concatenate([array.ravel() for array in ModelFile.read(Path(path)).arrays.values()])


@pytest.mark.parametrize("trainer", ["default", "ddp_cpu"])
def test_early_stopping_stops_and_the_csv_has_every_curve(steglight, trainer):
    run = steglight if trainer == "default" else in_new_process
    run(
        *STOPS_EARLY, f"trainer={trainer}", "+trainer.log_every_n_steps=2", "save_stegos=true",
        "best=val/loss", *QUIET,
    )  # fmt: skip
    results = results_of("run")
    assert epochs_of("run") == [0, 1, 2, 3]
    (file,) = Path("run").rglob("metrics.csv")
    logged = pd.read_csv(file)
    for name in ("val/psnr", "val/loss", "train/loss", "train/grad_norm"):
        ours = {row["epoch"]: row[name] for row in results["history"] if name in row}
        theirs = logged.set_index("epoch")[name].dropna().to_dict()
        assert theirs == pytest.approx(ours, rel=1e-5) and len(ours) >= 3
    assert [row["step"] for row in results["steps"]] == [2, 4, 6, 8]
    by_step = [row["step/grad_norm"] for row in results["steps"]]
    assert list(logged["step/grad_norm"].dropna()) == pytest.approx(by_step, rel=1e-5)
    assert logged["test/psnr"].dropna().item() == pytest.approx(results["metrics"]["psnr"])
    assert len(list(Path("run/stegos").iterdir())) == 3

    # Stopped while testing, it does not take up training again.
    if trainer == "default":
        Path("run/results.json").unlink()
        steglight("resume=run")
        assert epochs_of("run") == [0, 1, 2, 3]


def test_early_stopping_keeps_its_count_over_a_resume(steglight):
    with stopped_in(epoch=3):
        steglight(*STOPS_EARLY, *QUIET)
    steglight("resume=run")
    assert epochs_of("run") == [0, 1, 2, 3]


def test_your_own_callback_and_tensorboard_see_the_figures(steglight, monkeypatch, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    Path("watching.py").write_text(
        "import json, pathlib, pytorch_lightning as pl\n"
        "class Watch(pl.Callback):\n"
        "    def on_train_end(self, trainer, module):\n"
        "        seen = {k: float(v) for k, v in trainer.callback_metrics.items()}\n"
        "        pathlib.Path('seen.json').write_text(json.dumps(seen))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    steglight(*SMALL_PAIR, "+callbacks.mine._target_=watching.Watch", "logger=tensorboard", *QUIET)
    history, seen = results_of("run")["history"], json.loads(Path("seen.json").read_text())
    assert seen == pytest.approx(history[-1], rel=1e-5)
    events = EventAccumulator("run/tensorboard/version_0").Reload().Scalars("val/psnr")
    assert [event.value for event in events] == pytest.approx([row["val/psnr"] for row in history])


def test_the_best_epoch_is_the_one_that_is_tested_and_kept(steglight, monkeypatch):
    from steglight.training.hiding import PairLearner

    def spoil(self):
        if self.current_epoch == 1:
            self.network.hider[-1].bias.data += 1

    steady = [*SMALL_PAIR, "module.decay=0", "module.warmup=0", "module.ramp=0"]
    steglight(*steady, "trainer.max_epochs=1", "wandb.mode=disabled", "hydra.run.dir=one")
    start = PairLearner.on_train_epoch_start
    monkeypatch.setattr(
        PairLearner, "on_train_epoch_start", lambda self: (start(self), spoil(self))
    )
    assert "epoch 1, the best" in steglight(*steady, "best=val/psnr", *QUIET).out
    assert epochs_of("run") == [0, 1, 2] and results_of("run")["tested_epoch"] == 1
    assert results_of("run")["metrics"] == results_of("one")["metrics"]
    assert np.array_equal(weights_of("run"), weights_of("one"))


@pytest.mark.parametrize(("name", "figure"), [("baluja", "val/psnr"), ("alis_beta3", "val/ber")])
def test_init_starts_where_another_run_ended(steglight, trained, name, figure):
    before = results_of(trained(name))
    size = before["data"]["covers"]["size"]
    short = ["trainer.max_epochs=1", "datamodule.steps=1", f"data.size={size}"]
    steglight(f"init={trained(name)}", *short, *QUIET)
    after = results_of("run")
    assert after["experiment"] == name and any("init" in line for line in after["departures"])
    assert after["history"][0][figure] == before["history"][-1][figure]
    assert after["history"][0][figure] != before["history"][0][figure]


def test_init_takes_the_models_size_and_outlives_its_folder(steglight):
    steglight(*SMALL_PAIR, "wandb.mode=disabled", "hydra.run.dir=first")
    with stopped_in(epoch=2):
        steglight(
            "init=first", "trainer.max_epochs=2", "datamodule.steps=1", "data.size=32", *QUIET
        )
    size = len(weights_of("first"))
    shutil.rmtree("first")
    steglight("resume=run")
    assert len(weights_of("run")) == size == results_of("run")["cost"]["parameters"]


def test_accumulated_batches_make_the_step_of_one_large_batch(steglight):
    plain = [*SMALL_PAIR, "optimizer=adam", "module.decay=0", "module.warmup=0", "module.ramp=0"]
    plain += ["module.noise=0", "trainer.max_epochs=1", "wandb.mode=disabled"]
    steglight(*plain, "datamodule.batch_size=4", "datamodule.steps=2", "hydra.run.dir=large")
    halves = [*plain, "datamodule.batch_size=2", "datamodule.steps=4"]
    steglight(*halves, "+trainer.accumulate_grad_batches=2", "hydra.run.dir=accumulated")
    np.testing.assert_allclose(weights_of("accumulated"), weights_of("large"), atol=1e-4)
    assert torch.load("accumulated/last.ckpt", weights_only=True)["global_step"] == 2


def test_stegos_are_saved_whole_and_open(steglight):
    from steglight.methods.pee import PEE

    covers = save_tiles("images", 5, size=300)
    steglight(
        "experiment=pee",
        "data=folder",
        "data.test=images",
        "payload=80",
        "save_stegos=true",
        *QUIET,
    )
    files = sorted(Path("run/stegos").iterdir())
    assert [file.name for file in files] == [f"{n:05}-{n}_png.png" for n in range(5)]
    payload, cover = PEE().extract(load(files[4]))
    assert len(payload) == 10 and np.array_equal(cover, load(covers / "4.png", "L"))
    cost = results_of("run")["cost"]
    assert cost["send_seconds"] > 0 < cost["receive_seconds"] and cost["parameters"] is None


def test_the_cost_counts_every_convolution(trained):
    from steglight.methods.baluja import Baluja

    network = Baluja([16, 8, 8], 3, 2)
    kernels = sum(weight.numel() for weight in network.parameters() if weight.ndim == 4)
    cost = results_of(trained("baluja"))["cost"]
    assert cost["parameters"] == sum(weight.numel() for weight in network.parameters())
    # Folding leaves a quarter of the places, and the 4×4 kernels compute one row too many.
    assert cost["multiply_adds"] == pytest.approx(kernels / 4, rel=0.03)


@pytest.mark.parametrize("name", ["alis_beta3", "tdhn", "transport"])
def test_a_runs_checkpoint_loads_as_lightning_loads_it(trained, name):
    from hydra.utils import get_class

    results, file = results_of(trained(name)), trained(name) / "last.ckpt"
    module = get_class(results["settings"]["module._target_"]).load_from_checkpoint(file)
    assert module.decay == results["settings"]["module.decay"]
    stored = torch.load(file, weights_only=True)["state_dict"]
    assert all(torch.equal(value, stored[key]) for key, value in module.state_dict().items())
    assert results["cost"]["multiply_adds"] > 1000 and results["history"][0]["val/loss"] > 0


@pytest.mark.parametrize(("name", "rate"), [("tdhn", 6e-3), ("baluja", 1.5e-3)])
def test_a_pair_learns_to_carry_the_secret(steglight, name, rate):
    """Even a receiver that knew each secret's mean colour could get no more than `guess`."""
    short = ["trainer.max_epochs=1", "datamodule.steps=120", "datamodule.crop=16", "data.size=48"]
    short += ["network.depth=1", "data.validation_limit=1", f"module.optimizer.lr={rate}"]
    steglight(f"experiment={name}", *short, *QUIET)
    secrets = Sample(size=48).split("RGB", "RGB").test
    guess = np.mean(
        [10 * np.log10(255**2 / secrets[at].var((0, 1)).mean()) for at in range(len(secrets))]
    )
    metrics = results_of("run")["metrics"]
    assert metrics["psnr"] > guess + 3 and metrics["secret_psnr"] > guess + 3
