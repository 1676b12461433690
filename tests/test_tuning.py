"""Tuning changes a run's speed, and not what it learns."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from conftest import ROOT, TINY, results_of

pytestmark = pytest.mark.reports(False)
SHORT = [*TINY, "optimizer=adam", "trainer.accelerator=cpu", "wandb.mode=disabled"]
SMALL_PAPER = [
    "experiment=baluja", "recipe=paper", "data=sample", "datamodule.crop=16", "network.depth=1",
    *TINY, "trainer.accelerator=cpu", "wandb.mode=disabled",
]  # fmt: skip


def losses_of(folder):
    return [epoch["train/loss"] for epoch in results_of(folder)["history"][1:]]


@pytest.mark.parametrize("name", ["alis_beta3", "tdhn"])
def test_the_plain_form_learns_the_same(steglight, name):
    steglight(f"experiment={name}", *SHORT, "hydra.run.dir=tuned")
    steglight(f"experiment={name}", *SHORT, "tuning=plain", "hydra.run.dir=plain")
    tuned, plain = results_of("tuned"), results_of("plain")
    assert tuned["hardware"]["tuning"]["channels_last"]
    assert not any(plain["hardware"]["tuning"].values())
    assert losses_of("plain") == pytest.approx(losses_of("tuned"), rel=1e-2)
    assert plain["departures"] == tuned["departures"]


@pytest.mark.parametrize("fold", [1, 2])
def test_tdhn_computes_what_its_branches_would(monkeypatch, fold):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    from plain_tdhn import as_plain

    from steglight.methods.tdhn import TDHN

    torch.manual_seed(0)
    merged = TDHN(4, 16, 8, 3, 2, 2, True, "max", "avg", "avg", fold)
    plain, images = as_plain(merged), torch.rand(2, 2, 3, 13, 10)
    torch.testing.assert_close(merged.hide(*images), plain.hide(*images))
    torch.testing.assert_close(merged.reveal(images[0]), plain.reveal(images[0]))


def test_workers_make_the_same_batches(steglight):
    steglight(*SMALL_PAPER, "module.noise=0", "hydra.run.dir=alone")
    steglight(*SMALL_PAPER, "module.noise=0", "tuning.workers=true", "hydra.run.dir=workers")
    assert losses_of("workers") == losses_of("alone")


def test_a_batch_that_fails_in_the_background_stops_the_run(attempt, monkeypatch):
    def unreadable(*_):
        raise OSError("the disk is gone")

    monkeypatch.setattr("steglight.data.augment.turned_crop", unreadable)
    attempt(*SMALL_PAPER, "tuning.workers=true").fails_with("the disk is gone")


def data_of(*arguments):
    from hydra import compose, initialize_config_dir

    from steglight.runs.job import make_data

    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        return make_data(compose("config", [*arguments, "data=sample", "data.size=64"]))


@pytest.mark.parametrize("name", ["alis_beta3", "tdhn"])
def test_every_batch_has_the_same_strides(name):
    data = data_of(f"experiment={name}", "datamodule.batch_size=1", "datamodule.jitter=false")
    batches = [data.batch(0, step, slice(None)) for step in range(20)]
    assert len({(batch[0] if name == "tdhn" else batch).stride() for batch in batches}) == 1


def test_tdhns_paper_recipe_neither_flips_nor_turns():
    data = data_of("experiment=tdhn", "recipe=paper", "secrets=sample", "datamodule.crop=64")
    originals = {data.covers.train[index].tobytes() for index in range(len(data.covers.train))}
    covers = data.batch(0, 0, slice(None))[0].movedim(1, 3)
    assert {cover.numpy().tobytes() for cover in covers} <= originals


def test_kernels_that_are_wrong_on_a_gpu_are_not_used():
    """Padded average pooling has a wrong gradient there, and float32 may run as TF32."""
    from torch.utils._python_dispatch import TorchDispatchMode

    from steglight.methods.tdhn import pooling
    from steglight.training.hiding import similarity

    calls = {}

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            calls[function.overloadpacket.__name__] = arguments
            return function(*arguments, **options or {})

    images = torch.empty(1, 3, 16, 16, device="meta")
    with Watch():
        similarity(pooling("avg")(images), images)
    assert calls["convolution"][0].dtype == torch.float64
    assert calls["avg_pool2d"][0].shape[2:] == (18, 18)


@pytest.mark.parametrize("name", ["alis_beta3", "tdhn"])
def test_the_compiled_parts_are_whole_graphs_that_are_traced_once(steglight, monkeypatch, name):
    graphs, compile = [], torch.compile

    def record(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(
        torch, "compile", lambda part, **_: compile(part, backend=record, fullgraph=True)
    )
    small = ["network.depth=1"] * (name == "tdhn")
    steglight(f"experiment={name}", *SHORT, *small, "tuning.compile=true", "hydra.run.dir=run")
    assert len(graphs) == {"alis_beta3": 3, "tdhn": 1}[name]


def test_a_run_resumes_in_the_precision_that_it_began_with(steglight):
    """The paper recipes of 0.1.0 had 32-true as their default."""
    steglight(*SMALL_PAPER, "trainer.precision=32-true", "hydra.run.dir=whole")
    shutil.copytree("whole", "run")
    Path("run/results.json").unlink()
    record = json.loads(Path("run/run.json").read_text())
    record["overrides"].remove("trainer.precision=32-true")
    Path("run/run.json").write_text(json.dumps(record))
    steglight("resume=run")
    assert results_of("run")["metrics"] == results_of("whole")["metrics"]


class Stopped(Exception):
    pass


def test_a_checkpoint_resumes_in_another_memory_layout(steglight, monkeypatch):
    """In 0.1.0, the discriminator was not channels-last."""
    from steglight.training.base import Learner

    def stop(self, *_):
        if self.current_epoch:
            raise Stopped

    arguments = ["experiment=alis_beta3", *SHORT]
    steglight(*arguments, "hydra.run.dir=whole")
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Learner, "on_train_batch_end", stop)
        steglight(*arguments, "tuning.channels_last=false", "hydra.run.dir=run")
    steglight("resume=run", "tuning.channels_last=true")
    whole, resumed = (
        torch.load(f"{name}/last.ckpt", weights_only=True)["state_dict"]
        for name in ("whole", "run")
    )
    key = "discriminator.1.0.weight"
    assert (whole[key] - resumed[key]).abs().mean() < 1e-5


@pytest.fixture
def loss_scaling(monkeypatch):
    """The scaler of float16 training, which Lightning gives only to a GPU."""
    from pytorch_lightning import Trainer
    from pytorch_lightning.plugins import MixedPrecision

    class Scaling(MixedPrecision):
        def autocast_context_manager(self):
            return torch.autocast("cpu", enabled=False)

    def trainer(precision, plugins, **options):
        scaling = Scaling("16-mixed", "cpu", torch.GradScaler("cpu"))
        return Trainer(plugins=[*plugins, scaling], **options)

    return lambda: monkeypatch.setattr("steglight.training.trainer.Trainer", trainer)


def test_scaled_gradients_are_clipped_like_plain_ones(steglight, loss_scaling):
    # With so large an epsilon, Adam's step follows the gradient's size.
    arguments = [*SMALL_PAPER, "module.clip_norm=0.01", "+module.optimizer.eps=1e-4"]
    steglight(*arguments, "hydra.run.dir=plain")
    loss_scaling()
    steglight(*arguments, "hydra.run.dir=scaled")
    assert losses_of("scaled") == pytest.approx(losses_of("plain"), rel=1e-4)


def test_a_run_whose_steps_are_all_skipped_stops(attempt, monkeypatch, loss_scaling):
    from steglight.training.hiding import PairLearner

    def without_a_gradient(self, batch):
        return {"loss": sum((weight * 0).sqrt().sum() for weight in self.parameters())}

    monkeypatch.setattr(PairLearner, "losses", without_a_gradient)
    loss_scaling()
    attempt(*SMALL_PAPER, "datamodule.steps=40").fails_with("no longer finite", "32-true")


def test_the_predictors_batches_do_not_depend_on_threads():
    arguments = ["experiment=transport", "datamodule.steps=3"]
    alone = data_of(*arguments).batch(1, 2, slice(None))
    torch.set_num_threads(3)
    try:
        together = data_of(*arguments).batch(1, 2, slice(None))
    finally:
        torch.set_num_threads(1)
    assert all(map(torch.equal, alone, together, strict=True))
