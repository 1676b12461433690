"""The papers' methods at their best: the full recipes, alis_soft, and the models that ship."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import QUIET, results_of
from pytorch_optimizer import SOAP
from skimage import data

import steglight as api
from steglight.errors import CheckFailed
from steglight.evaluation.metrics import leakage, psnr
from steglight.methods.alis.generators import UNet
from steglight.methods.alis.reference import alis
from steglight.methods.alis.soft import SoftAlis
from steglight.methods.deep import Deep
from steglight.models import restore
from steglight.nets.modelfile import ModelFile, shipped
from steglight.tasks.reversible.alis_paper import TABLE_1

pytestmark = pytest.mark.reports(False)
DIGESTS = {
    "alis_beta1": "96bac5aad486b0b8",
    "alis_beta2": "578b336468efb681",
    "alis_beta3": "81fb690f268e05fa",
    "alis_beta4": "c58e7af970c2fa69",
    "tdhn": "a2f397041e16ab7f",
}


@pytest.fixture(scope="module")
def generator():
    return restore(ModelFile.read(shipped("alis")))


@pytest.mark.parametrize("name", DIGESTS)
def test_a_shipped_model_is_small_and_never_changes(name):
    assert shipped(name).stat().st_size < 2_000_000
    assert ModelFile.read(shipped(name)).digest().hex()[:16] == DIGESTS[name]


@pytest.mark.parametrize("plane", range(1, 5))
def test_shipped_alis_beats_the_papers_error_rates(steglight, shared, plane):
    images = ["data=folder", f"data.test={shared / 'standard'}", "baseline=none"]
    steglight(f"experiment=alis_beta{plane}", "ckpt=shipped", *images, *QUIET)
    rows = pd.read_csv("run/per_image.csv", index_col="image")
    assert (rows["recovered"] == 1).all()
    for name, cells in TABLE_1.items():
        assert rows["ber"][f"{name.replace('Mandrill', 'Baboon')}.bmp"] < cells[plane - 1][0]


def test_soft_decisions_carry_far_more_at_no_lower_psnr(steglight):
    for name in ("alis", "alis_soft"):
        shipped_model = [f"experiment={name}_beta3", "ckpt=shipped", "data.size=128"]
        steglight(*shipped_model, "wandb.mode=disabled", f"hydra.run.dir={name}")
    blocks, soft = (results_of(name)["metrics"] for name in ("alis", "alis_soft"))
    assert soft["scr"] > 2.5 * blocks["scr"] and soft["psnr"] >= blocks["psnr"]


def test_a_small_soft_payload_changes_about_half_a_sample_for_each_bit(generator, grey):
    stego = SoftAlis(generator, 3, 0.7).embed(grey, np.random.default_rng(0).bytes(100))
    assert 350 < np.count_nonzero(stego != grey) < 650


@pytest.mark.parametrize("soft", [False, True])
def test_an_altered_stego_is_refused(generator, grey, soft):
    method = SoftAlis(generator, 3, 0.7) if soft else alis(generator, 3, checked=True)
    stego = method.embed(grey, b"an identifier")
    for row, column, plane in np.random.default_rng(0).integers([160, 192, 8], size=(4, 3)):
        altered = stego.copy()
        altered[row, column] ^= 1 << int(plane)
        with pytest.raises(CheckFailed):
            method.extract(altered)


def test_the_shipped_models_serve_the_api_by_name(grey):
    stego = api.embed(grey, b"an identifier", passphrase=None, model="alis")
    payload, restored = api.extract(stego, passphrase=None, model="alis")
    assert payload == b"an identifier" and np.array_equal(restored, grey)

    stego = api.embed(grey, b"an identifier", passphrase=None, model="transport_2")
    assert api.info(stego).model == "transport-2"
    assert api.extract(stego, passphrase=None)[0] == b"an identifier"

    cover, secret = data.chelsea()[50:210, 100:260], data.rocket()[150:310, 250:410]
    stego = api.hide(cover, secret, passphrase=None, model="tdhn")
    revealed = api.reveal(stego, passphrase=None, model="tdhn")
    assert psnr(cover, stego) > 40 and psnr(secret, revealed) > 36
    assert leakage(cover, stego, secret) < 0.15


def test_the_inner_levels_join_without_changing_what_the_outer_ones_learnt():
    torch.manual_seed(0)
    network = UNet(3, 4, 0.5, graded=True, outer_levels=3)
    image = torch.tensor(data.camera()[:256, :256])[None, None]
    optimizer = SOAP(network.parameters(), 0.01, eps=1e-12, precondition_frequency=2)
    for _ in range(8):
        optimizer.zero_grad()
        (network(image[..., :32, :32]) - 1).square().mean().backward()
        optimizer.step()
    network(image[..., :32, :32])
    network.eval()
    whole, outer = network(image), network(image[..., :128])
    assert whole.std() > 0.01
    torch.testing.assert_close(whole[..., :96], outer[..., :96])


def test_the_full_recipe_ends_with_the_whole_unet_and_its_discriminator(steglight):
    narrow = ["network.width=4", "module.discriminator_width=4", "datamodule.batch_size=2"]
    short = ["trainer.max_epochs=2", "datamodule.steps=3", "data.validation_limit=1"]
    steglight("experiment=alis_beta3", "recipe=full", *narrow, *short, *QUIET)
    results = results_of("run")
    assert ["train/discriminator" in row for row in results["history"]] == [False, False, True]
    assert "network.graded: True (paper: False)" in results["departures"]
    weights = torch.load("run/last.ckpt", weights_only=True)["state_dict"]
    assert weights["network.decoder.6.0.weight"][:8].any()


def test_the_full_tdhn_hides_before_it_has_learnt(steglight):
    short = ["trainer.max_epochs=1", "datamodule.steps=1", "data.validation_limit=1"]
    steglight("experiment=tdhn", "recipe=full", *short, "module.optimizer.lr=1e-6", *QUIET)
    assert "network.shortcut: True (paper: False)" in results_of("run")["departures"]
    cover, secret = data.chelsea()[50:151, 100:231], data.rocket()[150:251, 250:381]
    pair = restore(ModelFile.read(Path("run")))
    stego, tiled = (Deep(pair, tile=tile).hide(cover, secret) for tile in (512, 32))
    assert np.mean(stego != tiled) < 0.001
    assert psnr(cover, stego) > 39 and psnr(secret, Deep(pair).reveal(stego)) > 30
    assert leakage(cover, stego, secret) < 0.15


def test_a_built_in_model_is_not_tested_on_its_training_images(attempt, shared):
    Path("seen").mkdir()
    for path in sorted((shared / "cid22").iterdir())[:3]:
        shutil.copy(path, "seen")
    for name in ("transport_shipped", "transport_jpeg_shipped"):
        attempt(f"experiment={name}", "data=folder", "data.test=seen").fails_with("trained on")


def test_a_method_without_published_data_does_not_depart_from_any(steglight):
    steglight("experiment=pee", "data.size=64", *QUIET)
    assert results_of("run")["departures"] == []


def test_the_paper_recipe_says_what_it_has_reached(steglight):
    outcome = steglight("experiment=tdhn", "recipe=paper", "--cfg", "job")
    assert "31.3 / 32.4" in " ".join(outcome.out.split())
