"""The JPEG task, its baseline, and the predictor's training."""

from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import QUIET, load, results_of
from jpegs import PHOTO, saved
from skimage import data

import steglight as api
from steglight import errors
from steglight.imagefiles.jpeg import Jpeg
from steglight.methods.huang import Huang
from steglight.methods.transport.jpeg import JpegTransport, context
from steglight.methods.transport.jpeg.model import JpegModel
from steglight.methods.transport.jpeg.predictor import JpegPredictor
from steglight.tasks import Case
from steglight.tasks.jpeg import JpegTask


def test_huang_fills_its_capacity_moving_coefficients_outwards_by_one():
    cover = Jpeg.read(saved()).components
    payload = np.random.default_rng(0).bytes(Huang().capacity(cover))
    stego = Huang().embed(cover, payload)
    before, after = cover[0].coefficients, stego[0].coefficients
    assert set(np.unique(abs(after) - abs(before))) == {0, 1}
    assert not after[before == 0].any() and np.array_equal(after[..., 0], before[..., 0])
    found, restored = Huang().extract(stego)
    assert found == payload and np.array_equal(restored[0].coefficients, before)
    with pytest.raises(errors.PayloadTooLarge):
        Huang().embed(cover, payload + b"!")


def test_transport_has_less_error_and_growth_than_huang():
    task, case = JpegTask(payload=2500), Case(0, "coins", data.coins()[:256, :256])
    ours, theirs = (task.round_trip(kind(), kind(), case) for kind in (JpegTransport, Huang))
    assert ours.metrics["recovered"] == theirs.metrics["recovered"] == 1
    assert ours.metrics["file_growth"] == 8 * (len(ours.stego) - len(task.saved(case.cover)))
    assert ours.metrics["file_growth"] < 0.85 * theirs.metrics["file_growth"]
    assert ours.metrics["psnr"] > theirs.metrics["psnr"] + 2


@pytest.mark.parametrize("quality", [0, 101, 80.5, None])
def test_an_impossible_quality_is_refused(quality):
    with pytest.raises(errors.BadSetting, match=r"data\.quality"):
        JpegTask(quality)


def phase_of(coefficients, steps, phase):
    y, x, k = np.indices(coefficients.shape)
    hidden = (y + x) % 2 * context.GROUP_COUNT + context.GROUPS[k] == phase
    return hidden, context.describe(coefficients, steps, np.flatnonzero(hidden), phase, 3)


@pytest.mark.parametrize("size", [(1, 1), (1, 5), (2, 2), (7, 6)])
def test_no_coefficient_of_a_phase_is_in_the_context_of_another(size):
    random = np.random.default_rng(0)
    coefficients, other = random.integers(-1023, 1024, (2, *size, 64), np.int16)
    steps = random.integers(0, 300, 64)
    for phase in range(context.PHASES):
        hidden, (contexts, signs) = phase_of(coefficients, steps, phase)
        _, (again, same_signs) = phase_of(np.where(hidden, other, coefficients), steps, phase)
        assert all(map(np.array_equal, (*contexts, signs), (*again, same_signs), strict=True))
        assert abs(contexts.inputs).max(initial=0) <= context.INPUT_LIMIT


def test_fixed_point_follows_the_float_network():
    torch.manual_seed(0)
    network, (part, *_) = JpegPredictor([16, 8]), Jpeg.read(saved()).components
    _, (contexts, _) = phase_of(part.coefficients.copy(), part.steps, 3)
    exact = JpegModel(network.export()).perceptron.predict(contexts)
    with torch.no_grad():
        mean = network.perceptron(*map(torch.tensor, (contexts.inputs, *contexts[2:])))[0].numpy()
    assert abs((exact[:, 0] + 0.5) / 8 - contexts.base / 4 - mean).mean() < 0.06


def test_a_run_trains_a_model_that_the_commands_take(steglight, attempt):
    sizes = ["data.size=96", "datamodule.crop=64", "datamodule.batch_size=256", "payload=200"]
    schedule = ["trainer.max_epochs=1", "datamodule.steps=30", "data.quality=90", "baseline=huang"]
    steglight("experiment=transport_jpeg", *sizes, *schedule, *QUIET, "hydra.run.dir=run")
    results = results_of("run")
    assert (
        results["metrics"]["recovered"] == 1 and results["baseline"]["metrics"]["file_growth"] > 0
    )
    assert results["history"][-1]["val/loss"] < results["history"][0]["val/loss"]
    assert "quality 90" in Path("run/report.html").read_text("utf-8")

    stego = api.embed(saved(), b"ID", passphrase=None, model="run")
    assert api.extract(stego, passphrase=None, model="run") == (b"ID", saved())
    with pytest.raises(errors.WrongModel):
        api.extract(stego, passphrase=None)
    PHOTO.save("a.png")
    attempt("embed", "a.png", "-m", "ID", "-o", "b.png", "--public", "--model", "run").fails_with(
        "JPEG"
    )


def test_the_shipped_model_keeps_its_quality_on_the_standard_images(shared):
    task, method = JpegTask(payload=10_000), JpegTransport()
    figures = [
        task.round_trip(method, method, Case(0, path.name, load(path)), validating=True).metrics
        for path in sorted((shared / "standard").iterdir())
    ]
    assert np.mean([each["psnr"] for each in figures]) >= 49.5
    assert np.mean([each["file_growth"] for each in figures]) <= 8500
