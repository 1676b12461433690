"""Round trips, metrics and channels, for steglight's tasks and for a user's own."""

import io
import json
import math
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from conftest import ROOT, results_of
from covers import KINDS, make_cover
from skimage import data
from test_report import page, table
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

from steglight.errors import BadSetting, CheckFailed, NoRoom, SteglightError
from steglight.evaluation import metrics
from steglight.evaluation.channels import Channel, channels_named
from steglight.evaluation.metrics import Metric
from steglight.methods import Findings
from steglight.methods.codec import Codec
from steglight.methods.discrimination import LocalVariance
from steglight.methods.lsb import LSB
from steglight.methods.mhm import MHM
from steglight.methods.pee import PEE
from steglight.methods.rs import RS
from steglight.methods.transport import Transport
from steglight.tasks import Case, imported
from steglight.tasks.hiding import HidingTask
from steglight.tasks.reversible import ReversibleTask

QUIET = ["wandb.mode=disabled", "hydra.run.dir=run"]
EXAMPLE = ROOT / "docs" / "example"
EVERY_KIND = ["standard", "webp75", "stretch110", "contrast50", "grey", "none"]


def through(name, image):
    return Channel(name)(image, np.random.default_rng(0))


def trip(task, method, cover, secret=None):
    return task.round_trip(method(), method(), Case(0, "image", cover, secret)).metrics


@pytest.mark.reports(False)
def test_a_task_metric_and_channel_from_outside_the_package(steglight, attempt, monkeypatch):
    with monkeypatch.context() as patch:
        patch.syspath_prepend(EXAMPLE)
        options = ["--config-dir", EXAMPLE / "conf", "+metrics=largest_change", "experiment=rows"]
        closing = steglight(*options, *QUIET).out
        steglight(*options, "method.step=4", "wandb.mode=disabled", "hydra.run.dir=weak")
        assert imported("my_tasks.Tagging").title == "Tagging"
    found = results_of("run")["metrics"]
    assert found["right_bits"] == found["right_bits@posterise6"] == 1
    assert 4 < found["largest_change"] <= 12 and "Largest change" in closing

    # The report needs nothing but the results.
    del sys.modules["my_tasks"]
    steglight("report", "run", "weak")
    assert "my_tasks" not in sys.modules
    strong, weak = table("tagging")
    assert (strong["Experiment"], strong["Right bits"]) == ("rows, step=16", "1")
    assert f"<strong>{float(weak['Largest change']):.1f}</strong>" in page()
    strong, weak = table("tagging_channels_right_bits")
    assert float(strong["jpeg90"]) > float(weak["jpeg90"])
    for name in ("bits_psnr", "tagging_strength_right_bits"):
        assert Path(f"report/report_files/{name}.pdf").exists()
    attempt("report", "run", "--task", "my_tasks.Tagging").fails_with("cannot be imported")

    # Nor does it run what they name, or write where they say.
    results = results_of("run") | {"task": "../this"}
    results["settings"]["task._target_"] = "this.s"
    results["description"]["channels"] = []
    Path("run/results.json").write_text(json.dumps(results))
    steglight("report", "run", "-o", "other")
    assert "this" not in sys.modules and Path("other/report_files/___this.csv").exists()


class Forgetful(PEE):
    """Loses the payload of the one bright sample image."""

    def extract(self, stego):
        payload, cover = super().extract(stego)
        return payload[: None if cover.mean() < 125 else -1], cover


def test_a_lost_payload_fails_the_run_and_has_no_psnr(attempt):
    arguments = ["experiment=pee", "method._target_=test_tasks.Forgetful", "data.size=96", *QUIET]
    for _ in ("run", "already finished"):
        attempt(*arguments).fails_with("failed on 1 of 3 images", "camera.png")
    failed, *good = table("images", "run")
    assert [failed[key] for key in ("Result", "Stego PSNR (dB)", "SCR, net (bpp)")] == [
        "FAILED",
        "",
        "0",
    ]
    mean = np.mean([float(row["Stego PSNR (dB)"]) for row in good])
    assert results_of("run")["metrics"]["psnr"] == pytest.approx(mean, abs=1e-3)
    assert table("reversible", "run")[0]["Experiment"] == "pee (FAILED)"


def refusing(method, verb, error):
    def refuse(*_):
        raise error

    return type("Refusing", (method,), {verb: refuse})


def test_a_refusal_is_a_result_in_every_task_and_a_bug_is_not(grey, colour):
    found = trip(ReversibleTask(80), refusing(PEE, "extract", CheckFailed()), grey)
    assert (found["refused"], found["recovered"], found["scr"]) == (1, 0, 0)
    assert math.isnan(found["psnr"])
    found = trip(HidingTask(), refusing(LSB, "reveal", CheckFailed()), colour, colour[::-1])
    assert (found["refused"], found["secret_exact"]) == (1, 0) and math.isnan(found["secret_psnr"])
    with pytest.raises(IndexError):
        trip(HidingTask(), refusing(LSB, "reveal", IndexError()), colour, colour[::-1])


def test_the_senders_first_look_at_a_cover_is_timed(grey, monkeypatch):
    class Remembering(PEE):
        clock = 0

        def capacity(self, cover):
            Remembering.clock = 7
            return 10

        def inspect(self, cover):
            return Findings({"capacity": self.capacity(cover)})

    monkeypatch.setattr("time.perf_counter", lambda: Remembering.clock)
    found = ReversibleTask().round_trip(Remembering(), PEE(), Case(0, "image", grey))
    assert (found.send_seconds, found.receive_seconds, found.metrics["capacity"]) == (7, 0, 10)


def test_a_sender_that_works_in_place_gains_nothing(colour):
    class InPlace(LSB):
        def hide(self, cover, secret):
            cover[:] = super().hide(cover, secret)
            secret &= 0xF0
            return cover

    found, plain = (
        trip(HidingTask(), method, colour.copy(), colour[::-1].copy()) for method in (InPlace, LSB)
    )
    assert (found["psnr"], found["secret_psnr"]) == (plain["psnr"], plain["secret_psnr"])


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("channels=[jepg80]", ["jepg80", "jpeg", "standard"]),
        ("baseline=pee", ["baseline pee", "hiding"]),
        ("channels=[jpeg]", ["needs a strength"]),
        ("channels=[jpeg800]", ["1 to 100"]),
        ("channels=[mirror2]", ["no strength"]),
        ("+own_channels.jpeg._target_=numpy.flip", ["already"]),
        ("+metrics.psnr._target_=numpy.mean", ["already has"]),
        ("+metrics.mine=numpy.mean", ["_target_"]),
        ("+metrics.mine={_target_:numpy.mean,direction:up}", ["max, min"]),
        ("+metrics.mine={_target_:test_tasks.through,inputs:[stegos]}", ["stegos", "cover, "]),
    ],
)
def test_a_bad_metric_or_channel_is_named(attempt, override, words):
    attempt("experiment=lsb", "data.size=16", override, *QUIET).fails_with(*words)


def test_a_metrics_inputs_may_be_named_apart_from_its_function(grey):
    metric = Metric(
        "changed", "Changed", function=lambda a, b: (a != b).sum(), inputs=("cover", "stego")
    )
    found = trip(ReversibleTask(800, metrics=[metric]), MHM, grey)
    assert found["changed"] == pytest.approx(found["mae"] * grey.size)
    with pytest.raises(BadSetting, match="name"):
        ReversibleTask(metrics=[Metric("a@b", "")])


def test_mae_rmse_and_ms_ssim():
    original, changed = np.array([0, 9, 255, 4], np.uint8), np.array([3, 5, 255, 4], np.uint8)
    assert (metrics.mae(original, changed), metrics.rmse(original, changed)) == (7 / 4, 2.5)
    image = data.camera()
    damaged = through("jpeg10", image)
    tensors = (torch.tensor(each)[None, None] / 255 for each in (image, damaged))
    # torchmetrics counts a padded border as well.
    theirs = multiscale_structural_similarity_index_measure(*tensors, data_range=1.0).item()
    assert metrics.ms_ssim(image, damaged) == pytest.approx(theirs, abs=2e-3)
    assert math.isnan(metrics.ms_ssim(image[:175], damaged[:175]))


def test_channels_do_what_their_names_say(colour):
    file = io.BytesIO()
    PIL.Image.fromarray(colour).save(file, "JPEG", quality=80)
    assert np.array_equal(through("jpeg80", colour), PIL.Image.open(file))
    assert through("resize50", colour).shape == through("crop25", colour).shape == (64, 72, 3)
    assert through("posted", colour).shape == (75, 84, 3)
    assert np.array_equal(through("mirror", colour), np.fliplr(colour))
    assert np.array_equal(through("rotate90", colour[:, :128]), np.rot90(colour[:, :128]))
    flat, edge = np.full((99, 99), 100, np.uint8), np.repeat([[0, 200]], 9, 1).astype(np.uint8)
    assert through("noise10", flat).std() == pytest.approx(10, abs=0.2)
    assert set(through("brightness140", flat).flat) == {140}
    assert set(through("contrast50", edge).flat) == {50, 150}
    # Half a pixel and one and a half from an edge, a Gaussian of σ 1.5 leaves 37% and 15%.
    assert list(through("blur1.5", edge)[0, 7:9]) == [31, 73]
    assert len(channels_named("standard")) == 11


@pytest.mark.parametrize("shape", [(1, 1), (2, 37), (9, 5, 3)])
def test_every_channel_takes_any_image_and_is_seeded(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for channel in channels_named(EVERY_KIND):
        first, second = (through(channel.name, image) for _ in range(2))
        assert np.array_equal(first, second) and first.size and first.shape[2:] == shape[2:]


@pytest.mark.parametrize(
    "method", [PEE, MHM, Transport, lambda: RS(LocalVariance(), plane=3, checked=True)]
)
def test_a_fragile_method_shows_as_fragile(grey, method):
    found = trip(ReversibleTask(160, channels=channels_named(EVERY_KIND)), method, grey[:96, :96])
    assert found["recovered"] == found["recovered@none"] == 1
    for channel in channels_named("standard"):
        keys = (f"{name}@{channel.name}" for name in ("recovered", "wrong_payload", "refused"))
        assert [found[key] for key in keys] == [0, 0, 1]
    assert "scr@none" not in found and math.isnan(found["psnr@crop50"])


def test_hidden_images_through_channels(colour):
    task = HidingTask(channels=channels_named(["noise1", "noise10", "resize50"]))
    found = trip(task, LSB, colour, colour[::-1])
    assert found["secret_psnr"] > found["secret_psnr@noise1"] > found["secret_psnr@noise10"]
    assert found["secret_psnr@resize50"] < 20
    found = trip(task, lambda: Codec(psnr=45, secret_psnr=0), colour, colour[::-1].copy())
    assert found["refused@noise1"] == 1 and math.isnan(found["secret_psnr@noise1"])


@pytest.mark.parametrize("method", [PEE, MHM])
def test_one_changed_pixel_never_gives_a_wrong_payload(grey, method):
    stego, refused = method().embed(grey[:64], b"payload"), 0
    for place in np.random.default_rng(0).integers(stego.size, size=40):
        altered = stego.copy()
        altered.flat[place] ^= 1
        try:
            payload, cover = method().extract(altered)
        except SteglightError:
            refused += 1
        else:  # Some bits of the side information make no difference.
            assert payload == b"payload" and np.array_equal(cover, grey[:64])
    assert refused > 35


@pytest.mark.parametrize("kind", KINDS)
def test_mhm_keeps_its_promise_and_moves_no_pixel_by_more_than_one(kind):
    for seed in range(3):
        cover = make_cover(kind, 90, 131, seed)
        payload = np.random.default_rng(seed).bytes(MHM().capacity(cover))
        try:
            stego = MHM().embed(cover, payload)
        except NoRoom:
            assert not payload
            continue
        extracted, restored = MHM().extract(stego)
        assert extracted == payload and np.array_equal(restored, cover)
        assert abs(stego.astype(int) - cover).max() == 1


def test_mhm_where_cells_would_overflow():
    levels = np.random.default_rng(0).choice([0, 1, 2, 3], (120, 120), p=[0.04, 0.06, 0.7, 0.2])
    for cover in (levels.astype(np.uint8), (255 - levels).astype(np.uint8)):
        payload = bytes(MHM().capacity(cover))
        extracted, restored = MHM().extract(MHM().embed(cover, payload))
        assert len(payload) > 200 and extracted == payload and np.array_equal(restored, cover)


def test_mhm_is_ahead_of_pee(shared):
    covers = [
        np.array(PIL.Image.open(path).convert("L")) for path in (shared / "standard").iterdir()
    ]
    ours, theirs = (
        np.mean([metrics.psnr(cover, method().embed(cover, bytes(1250))) for cover in covers])
        for method in (MHM, PEE)
    )
    assert ours > theirs + 2.5
