"""A researcher's own code, from outside the package: docs/example, and faulty methods."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import QUIET, ROOT, TINY, results_of

from steglight.methods.deep import Deep
from steglight.models import restore
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import export

pytestmark = pytest.mark.reports(False)
EXAMPLE = ROOT / "docs" / "example"
FAULTY = """
import my_methods

class Buggy(my_methods.Small):
    def __init__(self, width):
        super().__init__(width + None)

class Forgetful(my_methods.Shift):
    def extract(self, stego):
        return super().extract(stego)[0], stego
"""


@pytest.fixture
def own(attempt, monkeypatch, tmp_path):
    Path("faulty.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faulty", raising=False)

    def run(*arguments, fails=False):
        outcome = attempt("--config-dir", EXAMPLE / "conf", *QUIET, *arguments)
        assert bool(outcome.status) == fails, outcome.err
        return outcome

    return run


def test_a_new_method_has_the_baselines_protocol_and_no_paper(own, steglight):
    assert "paper" not in own("experiment=shift", "payload=80").out
    steglight("experiment=pee", "payload=80", "wandb.mode=disabled", "hydra.run.dir=pee")
    results = results_of("run")
    assert results["data"] == results_of("pee")["data"]
    assert results["metrics"]["recovered"] == 1 and results["departures"] == []


def test_annotations_may_name_what_only_a_type_checker_imports(own):
    Path("annotated.py").write_text(
        "import my_methods\n"
        "class Small(my_methods.Small):\n"
        "    def __init__(self, width: Width): super().__init__(width)\n"
        "def peak(stego: Image): return stego.max()\n"
        "def dark(image: Image): return image * 0\n"
    )
    own(
        "experiment=small", *TINY, "network._target_=annotated.Small", "channels=[dark]",
        "+metrics.peak._target_=annotated.peak", "+own_channels.dark._target_=annotated.dark",
    )  # fmt: skip
    metrics = results_of("run")["metrics"]
    assert metrics["peak"] > 0 and metrics["secret_psnr@dark"] < 20


def test_a_haar_coupling_network_trains_on_odd_sizes_with_its_own_losses(own):
    odd = ["data.size=45", "network.width=8", "datamodule.crop=15"]
    own("experiment=haar", *odd, "trainer.max_epochs=1", "datamodule.steps=60")
    results = results_of("run")
    untrained, trained = results["history"]
    assert trained["val/latent_loss"] < untrained["val/latent_loss"]
    assert trained["train/low_frequency_loss"] > 0
    assert trained["val/secret_psnr"] > untrained["val/secret_psnr"] + 3
    # The model's own width counts, and not the one in the YAML file.
    own("ckpt=run", "data.size=45", "hydra.run.dir=again")
    assert results_of("again")["metrics"] == results["metrics"]
    assert results_of("again")["cost"]["parameters"] == results["cost"]["parameters"]


def test_a_network_with_a_size_multiple_is_tiled_on_its_own_grid(own, colour):
    from haar import Haar

    torch.manual_seed(0)
    network = Haar(4, 1)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    export(network).write(Path("model"))
    model = ModelFile.read(Path("model"))
    assert model.arguments == {"width": 4, "blocks": 1, "latent_weight": None}
    cover, secret = colour[:51, :77], colour[60:111, :77]
    whole, tiled = (Deep(restore(model, like=Haar(9, 2)), tile) for tile in (999, 15))
    stego = whole.hide(cover, secret)
    assert stego.shape == cover.shape and not np.array_equal(stego, cover)
    assert abs(tiled.hide(cover, secret).astype(int) - stego).max() <= 1


def test_a_pair_that_was_changed_after_it_was_built_is_restored(own, colour):
    """It also has a `generator`, as ALIS's fixed-point network has, and is still a pair."""
    from my_methods import Small

    network = Small(2)
    network.generator = network.hider = torch.nn.Conv2d(6, 3, 1)
    restored = restore(export(network), like=network)
    assert restored is not network
    assert np.array_equal(Deep(restored).hide(colour, colour), Deep(network).hide(colour, colour))


def test_a_learner_of_your_own_runs_under_the_deep_preset(own):
    own("experiment=absolute", *TINY, "module.noise=2", fails=True).fails_with("noise")
    own("experiment=absolute", *TINY)
    results = results_of("run")
    assert {"train/secret_loss", "val/loss", "val/psnr"} <= set(results["history"][-1])
    assert "module.cover_mse" not in results["settings"]


def test_a_bug_in_your_code_has_a_traceback_and_a_slip_has_none(own):
    with pytest.raises(Exception, match="NoneType") as raised:
        own("experiment=small", "network._target_=faulty.Buggy")
    assert raised.value.__cause__.__traceback__ is not None
    own("experiment=small", "+network.depth=3", fails=True).fails_with("depth")
    own("experiment=small", "network._target_=nowhere.Net", fails=True).fails_with("nowhere")


def test_a_failed_round_trip_fails_the_run_and_keeps_its_results(own):
    for _ in range(2):
        outcome = own(
            "experiment=shift", "method._target_=faulty.Forgetful", "data.size=64", fails=True
        )
        outcome.fails_with("round trip failed")
        assert results_of("run")["metrics"]["recovered"] == 0


def test_the_examples_need_no_private_name():
    for file in EXAMPLE.glob("*.py"):
        assert not re.search(r"(\.|import )_[a-z]", file.read_text()), file
