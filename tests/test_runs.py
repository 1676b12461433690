"""Single runs, through the entry point."""

import csv
import json
import math
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from conftest import QUIET, ROOT, SMALL_PAIR, TINY, results_of, save_tiles

pytestmark = pytest.mark.reports(False)
EXPERIMENTS = sorted(path.stem for path in (ROOT / "conf" / "experiment").glob("*.yaml"))


def rows_of(folder):
    with Path(folder, "per_image.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_composes_with_both_recipes(steglight, name):
    for recipe in ("quick", "paper"):
        config = steglight(
            f"experiment={name}", f"recipe={recipe}", "--cfg", "job", "--resolve"
        ).out
        assert f"name: {name}\n" in config and f"recipe: {recipe}\n" in config


@pytest.mark.parametrize(
    "name", ["rs_beta4", "locvar_beta3", "pee", "transport_shipped", "lsb", "codec"]
)
def test_methods_that_learn_nothing_skip_training(steglight, name):
    steglight(f"experiment={name}", "data.size=128", *QUIET)
    results = results_of("run")
    assert results["history"] == [] and results["images"] == 3
    assert results["metrics"]["psnr"] > 25
    assert name in ("lsb", "codec") or results["metrics"]["recovered"] == 1
    assert not Path("run/last.ckpt").exists()


@pytest.mark.parametrize("name", ["alis_beta3", "tdhn", "baluja", "transport"])
def test_a_trained_run_leaves_its_files(trained, name):
    folder = trained(name)
    results, rows = results_of(folder), rows_of(folder)
    assert (results["experiment"], results["recipe"], results["seed"]) == (name, "quick", 0)
    assert [row["epoch"] for row in results["history"]] == [0, 1, 2]
    assert name in ("tdhn", "baluja") or results["metrics"]["recovered"] == 1
    on_other_data = any("data: sample (paper: " in line for line in results["departures"])
    assert on_other_data == (name != "transport")
    values = [float(row["psnr"]) for row in rows if row["psnr"]]
    assert results["metrics"]["psnr"] == pytest.approx(np.mean(values))
    assert {"report.html", "model.safetensors", "config.yaml"} <= {
        path.name for path in folder.iterdir()
    }
    assert torch.load(folder / "last.ckpt", weights_only=True)["optimizer_states"]


@pytest.mark.parametrize("name", ["alis_beta3", "tdhn", "transport"])
def test_ckpt_tests_a_model_without_training(steglight, trained, name):
    before = results_of(trained(name))
    payload = ["payload=400"] * (name == "transport")
    size = before["data"]["covers"]["size"]
    steglight(f"ckpt={trained(name)}", f"data.size={size}", *payload, *QUIET)
    after = results_of("run")
    assert (after["experiment"], after["history"]) == (name, [])
    assert any(line.startswith("in training, trainer.max_epochs") for line in after["departures"])
    assert after["metrics"] == pytest.approx(before["metrics"])


def test_the_papers_alis_recipe_is_the_papers(steglight):
    from omegaconf import OmegaConf

    config = OmegaConf.create(
        steglight("experiment=alis_beta2", "recipe=paper", "--cfg", "job").out
    )
    assert (config.data.name, config.data.size, config.datamodule.batch_size) == (
        "bossbase",
        256,
        32,
    )
    assert (config.trainer.max_epochs, config.module.optimizer.lr, config.module.decay) == (
        100,
        2e-4,
        0.5,
    )
    assert (config.module.reconstruction, config.module.reconstruction_weight) == ("l1", 1000)
    assert config.network._target_.endswith("UNet") and config.network.width == 64


@pytest.mark.parametrize(
    "choices",
    [
        [
            "experiment=alis_beta4",
            "recipe=paper",
            "network.width=4",
            "module.discriminator_width=4",
            "datamodule.batch_size=2",
        ],
        ["experiment=alis_beta4", "module.adversarial=least_squares", "module.reconstruction=l1"],
        [
            "experiment=alis_beta4",
            "generator=unet",
            "network.width=2",
            "module.adversarial=none",
            "optimizer=adam",
        ],
        [
            "experiment=tdhn",
            "recipe=paper",
            "datamodule.crop=16",
            "network.cover_skips=false",
            "network.hide_branches=1",
            "network.reveal_pool=max",
            "module.rounding=false",
        ],
    ],
    ids=["unet", "least-squares", "no-adversary", "tdhn-ablation"],
)
def test_config_choices_train(steglight, choices):
    steglight(
        *choices,
        "data=sample",
        "trainer.max_epochs=1",
        "datamodule.steps=2",
        "data.size=48",
        *QUIET,
    )
    results = results_of("run")
    _, epoch = results["history"]
    assert math.isfinite(epoch["train/loss"])
    adversarial = "alis" in choices[0] and "module.adversarial=none" not in choices
    assert ("train/discriminator" in epoch) == adversarial
    assert all(part["name"] == "sample" for part in results["data"].values())


@pytest.mark.parametrize("name", ["alis_beta3", "tdhn"])
def test_a_killed_run_resumes_to_the_same_metrics(steglight, name):
    arguments = [
        f"experiment={name}",
        "trainer.max_epochs=4",
        "datamodule.steps=12",
        "data.size=64",
        "wandb.mode=disabled",
    ]
    arguments += ["module.noise=1"] * (name == "tdhn")
    steglight(*arguments, "hydra.run.dir=whole")
    with subprocess.Popen(
        [sys.executable, "-m", "steglight", *arguments, "hydra.run.dir=killed"]
    ) as run:
        while not Path("killed/last.ckpt").exists():
            assert run.poll() is None
            time.sleep(0.01)
        run.kill()
    assert not Path("killed/results.json").exists()
    steglight("resume=killed")
    for key in ("metrics", "history"):
        assert results_of("killed")[key] == results_of("whole")[key]


def test_a_run_stopped_while_testing_resumes(steglight, trained):
    shutil.copytree(trained("baluja"), "run")
    for name in ("results.json", "model.safetensors"):
        Path("run", name).unlink()
    steglight("resume=run")
    assert results_of("run")["metrics"] == results_of(trained("baluja"))["metrics"]
    assert Path("run/model.safetensors").exists()


def test_another_seed_gives_another_model_on_the_same_split(steglight, trained):
    steglight("experiment=baluja", "seed=1", *TINY, *QUIET)
    first, second = results_of(trained("baluja")), results_of("run")
    assert first["metrics"] != second["metrics"] and first["data"] == second["data"]


def test_a_folder_is_never_overwritten_by_another_run(steglight, attempt):
    save_tiles("images", 2)
    arguments = ["experiment=locvar_beta3", "data=folder", "data.test=images", *QUIET]
    steglight(*arguments)
    before = Path("run/results.json").read_bytes()
    assert "already finished" in steglight(*arguments).out
    attempt(*arguments, "method.block=3").fails_with("method.block")
    attempt("resume=run", "seed=5").fails_with("seed")
    save_tiles("images", 3)
    attempt(*arguments).fails_with("image list")
    save_tiles("images", 2) and Path("images/2.png").unlink()
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"code": "older"}))
    attempt(*arguments).fails_with("the code")
    assert Path("run/results.json").read_bytes() == before


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_resume_runs_nothing_that_the_folder_chooses(attempt, trained):
    shutil.copytree(trained("baluja"), "run")
    Path("run/results.json").unlink()
    record = json.loads(Path("run/run.json").read_text())
    record["overrides"] += ["+network={_target_:os.mkdir,path:chosen}", "hydra.run.dir=chosen"]
    Path("run/run.json").write_text(json.dumps(record))
    torch.save({"state_dict": Payload()}, "run/last.ckpt")
    attempt("resume=run").fails_with("last.ckpt")
    assert not Path("unpickled").exists() and not Path("chosen").exists()


def test_an_exploding_loss_stops_the_run_and_keeps_the_checkpoint(attempt, monkeypatch):
    from steglight.training.hiding import PairLearner

    losses = PairLearner.losses

    def exploding(self, batch):
        return {"loss": losses(self, batch)["loss"] * (math.inf if self.current_epoch else 1)}

    monkeypatch.setattr(PairLearner, "losses", exploding)
    attempt("experiment=tdhn", *TINY, *QUIET).fails_with("no longer finite in epoch 2")
    checkpoint = torch.load("run/last.ckpt", weights_only=True)
    assert checkpoint["epoch"] == 0
    assert all(tensor.isfinite().all() for tensor in checkpoint["state_dict"].values())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["experiment=alis_beta9"], ["alis_beta9", "locvar_beta1", "tdhn"]),
        (["method.plane=9"], ["1 to 8"]),
        (["experiment=rs_beta1", "method.plane=0"], ["1 to 8"]),
        (["method.block=0"], ["block"]),
        (["module.adversarial=wasserstein"], ["least_squares"]),
        (["payload=lots"], ["payload"]),
        (["seed=-1"], ["seed"]),
        (["+trainer.limit_batches=1"], ["limit_batches"]),
        (["module.optimizer.lr=-1"], ["learning rate"]),
        (["trainer.precision=64"], ["bf16-mixed"]),
        (["trainer.precision=16-mixed", "trainer.accelerator=cpu"], ["needs a GPU"]),
        (["tuning.compile=sometimes"], ["tuning.compile", "gpu"]),
        (["tuning.fused=gpu"], ["tuning.fused"]),
        (["sead=1"], ["sead"]),
        (["+lr=0.1"], ["reads the setting lr", "module.optimizer.lr"]),
        (["+optimizer.lr=0.1"], ["reads the setting optimizer"]),
        (["+module.lr=0.1"], ["lr"]),
        (["+callbacks=x"], ["callbacks"]),
        (["+callbacks.mine=x"], ["_target_"]),
        (["+tuning.quickly=true"], ["tuning.quickly"]),
        (["experiment=tdhn", "+payload=100"], ["reads the setting payload"]),
        (["experiment=pee", "+network.width=3"], ["reads the setting network"]),
        (["experiment=tdhn", "module.rounding=no"], ["module.rounding is true or false"]),
        (["experiment=tdhn", "network.cover_skips=off"], ["network.cover_skips is true or"]),
        (["experiment=tdhn", "module.noise=-1"], ["noise", "0 or more"]),
        (["experiment=tdhn", "module.cover_mse=nan"], ["module.cover_mse must be a number"]),
        (["trainer.enable_progress_bar=no"], ["enable_progress_bar is true or false"]),
        (["save_stegos=no"], ["save_stegos is true or false"]),
        (["module.decay=2"], ["decay", "from 0 to 1"]),
        (["datamodule.steps=1e3"], ["datamodule.steps must be a whole number"]),
        (["data.test_share=-0.1"], ["test_share"]),
        (["best=psnr"], ["val/psnr"]),
        (["callbacks=early_stopping", "callbacks.early_stopping.monitor=val/pnsr"], ["val/psnr"]),
        (["experiment=baluja", "ckpt=shipped"], ["no model ships for baluja"]),
        (["experiment=transport", "init=shipped"], ["fixed point"]),
        (["data=folder"], ["data.test=DIR"]),
        (["data=folder", "data.train=nowhere"], ["no folder", "nowhere"]),
        (["data=folder", "data.train=empty"], ["no images", "empty"]),
        (["data=folder", "data.train=broken"], ["cut short.png"]),
        (["data=folder", "data.test=good"], ["no covers to train on"]),
        (["data=folder", "data.train=good", "data.test=copies"], ["same image", "2.png", "2.bmp"]),
        (
            [
                "experiment=tdhn",
                "data=folder",
                "data.train=good",
                "secrets=folder",
                "secrets.test=copies",
                "data.test=other",
            ],
            ["same image"],
        ),
        (["data=aid"], ["captain-whu"]),
        (["ckpt=nowhere"], ["no model"]),
        (["resume=empty"], ["not a run's folder"]),
        (["experiment=lsb", "ckpt=empty"], ["learns nothing"]),
        (
            ["datamodule.batch_size=3", "trainer.devices=1", "trainer.num_nodes=2"],
            ["2 do not divide"],
        ),
    ],
)
def test_bad_input_gets_one_message_before_training(attempt, arguments, words):
    Path("empty").mkdir()
    save_tiles("good", 4), save_tiles("copies", 1, 2, suffix=".bmp"), save_tiles("other", 1, 9)
    (save_tiles("broken", 3) / "cut short.png").write_bytes(Path("good/0.png").read_bytes()[:900])
    outcome = attempt(*arguments, *QUIET)
    outcome.fails_with(*words)
    assert "Epoch" not in outcome.out


def test_several_processes_for_one_device_are_refused(attempt, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    attempt("experiment=lsb", *QUIET).fails_with("trainer=ddp")


def test_a_model_of_the_wrong_kind_is_named(attempt, trained):
    attempt("experiment=alis_beta1", f"ckpt={trained('alis_beta3')}").fails_with("plane 3")
    attempt("experiment=alis_beta1", f"ckpt={trained('tdhn')}").fails_with("TDHN")


@pytest.mark.reports(True)
def test_real_folders_work(steglight, grey, colour):
    root = Path("mes photos (été), 2020")
    (root / "deep" / "er").mkdir(parents=True)
    PIL.Image.fromarray(colour).save(root / "Été à Nîmes.JPG")
    PIL.Image.fromarray(grey).save(root / "deep" / "er" / "eight.TIF")
    PIL.Image.fromarray(grey.astype(np.uint16) * 257).save(root / "sixteen.png")
    noise = np.random.default_rng(0).integers(256, size=(9, 31), dtype=np.uint8)
    PIL.Image.fromarray(noise).save(root / "=noise.bmp")
    for stray in ("notes.txt", "Thumbs.db", "._sixteen.png"):
        (root / stray).write_text("not an image")
    steglight(
        "experiment=locvar_beta3", "data=folder", f"data.test={root}", "data.size=null", *QUIET
    )
    rows = {row.pop("image"): row for row in rows_of("run")}
    assert set(rows) == {"Été à Nîmes.JPG", "deep/er/eight.TIF", "sixteen.png", "'=noise.bmp"}
    assert rows["sixteen.png"]["scr"] == rows["deep/er/eight.TIF"]["scr"] != "0"
    without_room = rows["'=noise.bmp"]
    assert [without_room[key] for key in ("fits", "scr", "psnr", "recovered")] == ["0", "0", "", ""]
    assert results_of("run")["images_without_room"] == 1
    assert "no room" in Path("run/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("payload", "scr"), [("800", 800 / 128**2), ("0.125bpp", 0.125), ("0.125", 0.125)]
)
def test_payload_is_bits_or_bits_a_pixel(steglight, payload, scr):
    steglight("experiment=pee", f"payload={payload}", "data.size=128", *QUIET)
    assert results_of("run")["metrics"]["scr"] == pytest.approx(scr)


def test_sigterm_is_a_failure_that_a_sweep_names(attempt, monkeypatch, tmp_path):
    Path("leaving.py").write_text(
        "import os, signal, pytorch_lightning as pl\n"
        "class Preempted(pl.Callback):\n"
        "    def on_train_batch_end(self, trainer, *_):\n"
        "        if trainer.current_epoch:\n"
        "            os.kill(os.getpid(), signal.SIGTERM)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    arguments = [*SMALL_PAIR, "wandb.mode=disabled", "+callbacks.end._target_=leaving.Preempted"]
    assert attempt(*arguments, "hydra.run.dir=run").status == 128 + signal.SIGTERM
    attempt("-m", *arguments, "hydra.sweep.dir=sweep").fails_with("baluja-seed0", "SIGTERM")
    assert len(list(Path().rglob("last.ckpt"))) == 2 and not list(Path().rglob("results.json"))


def test_a_checkout_that_is_not_installed_finishes_its_run(steglight, monkeypatch):
    import importlib.metadata

    found = importlib.metadata.Distribution.from_name

    def from_name(name):
        return found("no such package" if name == "steglight" else name)

    monkeypatch.setattr(importlib.metadata.Distribution, "from_name", from_name)
    steglight("experiment=lsb", "data.size=32", *QUIET)
    assert results_of("run")["versions"]["steglight"][0].isdigit()


def test_a_failed_compile_is_said_and_recorded(steglight, monkeypatch):
    def no_compiler(graph, inputs):
        raise RuntimeError("there is no compiler")

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda part, **_: compile(part, backend=no_compiler))
    assert "compile failed" in steglight(*SMALL_PAIR, "tuning.compile=true", *QUIET).err
    assert results_of("run")["hardware"]["tuning"]["compile"] is False


def test_a_shipped_model_is_tested_by_name(steglight):
    steglight("experiment=transport", "ckpt=shipped", "data.size=128", "payload=400", *QUIET)
    assert results_of("run")["cost"]["parameters"] == 63_678
    assert results_of("run")["metrics"]["recovered"] == 1
