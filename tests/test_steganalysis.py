"""`detector=`: its figures, its split, its detectors, and stegos from folders."""

from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import torch
from conftest import QUIET, ROOT, in_new_process, load, results_of
from scipy.ndimage import gaussian_filter
from scipy.stats import mannwhitneyu, norm

from steglight.evaluation.detection import centred, summarise
from steglight.steganalysis.cnn import SmallCNN
from steglight.steganalysis.features import spam
from steglight.steganalysis.learned import DetectorModule
from steglight.steganalysis.linear import Linear
from steglight.steganalysis.pairs import Pair
from steglight.steganalysis.srnet import SRNet

pytestmark = pytest.mark.reports(False)

COVERS = ["data=folder", "data.test=covers", "data.size=null"]
LSBM = ["experiment=lsbm", "payload=0.8bpp", *COVERS]
FOLDERS = ["experiment=folders", "data.test=covers", "data.stegos=stegos"]
SHORT = ["detector.folds=2", "detector.epochs=2", "detector.batch_size=2", "detector.crop=16"]


def save_covers(count=20, shape=(32, 32), name="{}.png", folder="covers"):
    """Smooth, so that any embedding shows."""
    for index in range(count):
        noise = np.random.default_rng(index).normal(128, 200, shape)
        path = Path(folder, name.format(index))
        path.parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(gaussian_filter(noise, 6, axes=(0, 1)).astype(np.uint8)).save(path)


def save_stegos(suffix=".png", mode=None):
    Path("stegos").mkdir()
    for index, path in enumerate(sorted(Path("covers").iterdir())):
        cover = load(path, mode)
        noise = np.random.default_rng(index).integers(0, 3, cover.shape, np.uint8)
        PIL.Image.fromarray(cover + noise - 1).save(Path("stegos", path.stem + suffix))


def detection(folder="run"):
    return results_of(folder)["detection"]


def test_the_figures_are_those_of_two_known_distributions():
    scores = np.random.default_rng(0).normal([5, 7], 1, (4000, 2))
    found = summarise(centred(scores[:2000], scores[2000:]), np.arange(2000))
    truths = {"p_e": norm.cdf(-1), "auc": norm.cdf(2**0.5), "misses_at_5": norm.cdf(1.645 - 2)}
    for name, truth in truths.items():
        low, high = found[f"{name}_interval"]
        assert low < truth < high < low + 0.1
    wins = mannwhitneyu(scores[:2000, 1], scores[:2000, 0]).statistic
    assert found["auc"] == pytest.approx(wins / 2000**2)


def test_the_threshold_is_not_fitted_to_the_tested_pairs():
    validation = np.tile([0.0, 1.0], (10, 1))
    found = summarise(centred(validation + 5, validation), np.arange(10))
    assert (found["p_e"], found["false_alarms"], found["auc"]) == (0.5, 1, 1)


def test_intervals_count_pictures_and_never_claim_certainty():
    scores = np.random.default_rng(0).normal([-1, 1], 1, (30, 2))
    once = summarise(scores, np.arange(30))["p_e_interval"]
    often = summarise(scores.repeat(9, axis=0), np.arange(30).repeat(9))["p_e_interval"]
    assert often == pytest.approx(once)
    assert summarise(np.tile([-1, 1], (30, 1)), np.arange(30))["p_e_interval"][1] > 0.05


def test_spam_is_the_papers_transition_probabilities(grey):
    image = grey[:12, :14].astype(int)
    expected = []
    for steps in ([(0, 1), (0, -1), (1, 0), (-1, 0)], [(1, 1), (-1, -1), (1, -1), (-1, 1)]):
        counts = np.zeros((4, 7, 7, 7))
        for way, step in enumerate(steps):
            for start in np.ndindex(image.shape):
                places = start + np.outer(range(4), step)
                if (places >= 0).all() and (places < image.shape).all():
                    counts[way, *(-np.diff(image[*places.T])).clip(-3, 3) + 3] += 1
        expected.append((counts / counts.sum(3, keepdims=True).clip(1)).mean(0))
    assert spam(grey[:12, :14]) == pytest.approx(np.ravel(expected))


def test_no_picture_is_in_two_parts_of_a_round_and_each_is_tested_once():
    pairs = [Pair(Path(str(at)), str(at), str(at // 3)) for at in range(70)]
    rounds = list(Linear(spam, name="spam").split(pairs))
    for round in rounds:
        parts = [{p.source for p in part} for part in (round.train, round.validation, round.test)]
        assert all(parts) and sum(map(len, parts)) == len(set.union(*parts)) == 24
    assert sorted(int(pair.name) for round in rounds for pair in round.test) == list(range(70))


def test_tiles_crops_and_copies_are_one_picture(steglight):
    save_covers(20, (32, 70), "{}_a.png")
    PIL.Image.fromarray(load("covers/3_a.png")[:, 5:40]).save("covers/3_b.png")
    PIL.Image.open("covers/3_b.png").save("covers/copy_of.bmp")
    steglight(*LSBM, "data.tile=32", "detector=spam", "detector.separator=_", *QUIET)
    assert (detection()["pairs"], detection()["sources"]) == (42, 20)
    scores = pd.read_csv("run/detector/scores.csv")
    same = scores[scores["image"].str.match("3_|copy")]
    assert len(same) == 4 and same["round"].nunique() == 1
    wrong = (scores["cover"] > 0).mean() + (scores["stego"] <= 0).mean()
    assert detection()["p_e"] == wrong / 2 < 0.1
    assert [path.name for path in Path("run/detector").iterdir()] == ["scores.csv"]


def test_shuffled_labels_are_guessed(steglight):
    save_covers(30)
    outcome = steglight(*LSBM, "detector=spam", "detector.shuffle_labels=true", *QUIET)
    low, high = detection()["p_e_interval"]
    assert low < 0.5 < high and "shuffled labels" in outcome.out


@pytest.mark.parametrize("name", ["spam", "cnn", "srnet"])
def test_stegos_that_equal_their_covers_are_guessed(steglight, name):
    save_covers(shape=(16, 16))
    short = [*SHORT, "detector.steps=1", "detector.epochs=1"] * (name != "spam")
    steglight(*FOLDERS, "data.stegos=covers", f"detector={name}", *short, *QUIET)
    found = detection()
    assert (found["p_e"], found["auc"], found["misses_at_5"]) == pytest.approx((0.5, 0.5, 0.95))
    assert found["unchanged_pairs"] == 20


@pytest.mark.parametrize(
    "method",
    [
        ["experiment=pee", "payload=0.1bpp"],
        ["experiment=lsb"],
        ["experiment=huang", "payload=8", "data.quality=100"],
        ["--config-dir", ROOT / "docs/example/conf", "experiment=rows"],
    ],
    ids=["reversible", "hiding", "jpeg", "own"],
)
def test_every_task_has_a_detector(steglight, monkeypatch, method):
    monkeypatch.syspath_prepend(ROOT / "docs/example")
    save_covers(shape=(64, 64, 3))
    steglight(*method, *COVERS, "detector=spam", "detector.folds=2", *QUIET)
    assert (detection()["tested_pairs"], detection()["unchanged_pairs"]) == (20, 0)


def test_a_stored_model_gets_a_detector(steglight):
    save_covers(shape=(32, 32, 3))
    steglight("experiment=tdhn", "ckpt=shipped", *COVERS, "detector=spam", *QUIET)
    assert detection()["p_e"] < 0.1


def test_the_cnn_learns_in_colour(steglight):
    save_covers(shape=(32, 32, 3))
    steglight(*LSBM, "datamodule.colour=true", "detector=cnn", *SHORT, "detector.steps=30", *QUIET)
    assert detection()["p_e"] < 0.1
    assert detection()["history"][1]["train_loss"] < detection()["history"][0]["train_loss"]


@pytest.mark.parametrize("kind", [SmallCNN, SRNet])
def test_a_step_reaches_every_weight_in_colour(kind):
    module = DetectorModule(kind(bands=3), torch.optim.SGD)
    module.training_step(torch.randint(120, 130, (2, 2, 3, 20, 24))).backward()
    assert all(weight.grad.any() for weight in module.parameters())


@pytest.mark.parametrize("name", ["cnn", "srnet"])
def test_a_resumed_network_ends_as_an_unbroken_one(steglight, name):
    save_covers(shape=(16, 16))
    run = [*LSBM, "payload=100", f"detector={name}", *SHORT, "detector.steps=2", *QUIET]
    steglight(*run, "hydra.run.dir=whole")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            DetectorModule, "on_train_batch_start", lambda self, *_: 1 / (1 - self.current_epoch)
        )
        steglight(*run)
    assert Path("run/detector/round1.ckpt").exists()
    steglight("resume=run")
    assert detection()["history"] == detection("whole")["history"]
    assert (
        Path("run/detector/scores.csv").read_text() == Path("whole/detector/scores.csv").read_text()
    )


def test_two_processes_learn_what_one_does(steglight):
    save_covers(21)
    run = [*LSBM, "detector=cnn", *SHORT, "detector.steps=1", "detector.optimizer.lr=1e-5", *QUIET]
    steglight(*run, "hydra.run.dir=one")
    in_new_process(*run, "trainer=ddp_cpu")
    for one, two in zip(detection("one")["history"], detection()["history"], strict=True):
        assert one == pytest.approx(two, rel=1e-3)
    assert detection()["tested_pairs"] == 11


@pytest.mark.parametrize(
    ("count", "settings", "words"),
    [
        (19, ["detector=spam", "data.tile=16"], "needs 20 different pictures"),
        (20, ["detector=cnn"], "detector.rounds=5"),
        (20, ["detector=spam", "data.tile=8"], "16 pixels"),
        (20, ["detector=spam", "detector.separator=_"], "no test image has"),
        (20, ["detector=spam", "detector.rounds=6"], "rounds"),
        (20, ["+detector.folds=3"], "choose a detector"),
    ],
)
def test_what_cannot_give_a_figure_is_refused_before_the_run(attempt, count, settings, words):
    save_covers(count)
    attempt(*LSBM, *settings, *QUIET).fails_with(words)
    assert not Path("run/run.json").exists()


def test_too_few_stegos_keep_the_methods_results(attempt):
    save_covers(20, (16, 16))
    save_covers(2, name="large{}.png")
    attempt(*LSBM, "payload=400", "detector=spam", *QUIET).fails_with("had room in 2")
    assert detection() is None and results_of("run")["images_without_room"] == 20


def test_a_resumed_run_takes_no_new_detector(steglight, attempt):
    save_covers()
    steglight(*LSBM, *QUIET)
    attempt("resume=run", "detector=spam").fails_with("without a detector")


def test_folders_are_matched_by_name_in_any_format(steglight):
    save_covers(name="é, {}.pgm")
    save_stegos(".bmp", "RGB")
    Path("stegos/notes.txt").write_text("no image")
    steglight(*FOLDERS, "payload=512", *QUIET)
    assert detection()["p_e"] < 0.1 and results_of("run")["metrics"]["scr"] == 0.5


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: Path("stegos/1.png").unlink(), "1.png needs one stego"),
        (lambda: Path("covers/1.png").unlink(), "1.png has no cover"),
        (lambda: save_covers(1, (32, 40), folder="stegos"), "32×32, and its stego 40×32"),
        (lambda: PIL.Image.new("I;16", (32, 32), 999).save("stegos/1.png"), "more than 8 bits"),
        (lambda: Path("stegos/1.png").write_bytes(b"\x89PNG"), "1.png"),
    ],
)
def test_folders_that_do_not_pair_up_are_refused(attempt, change, words):
    save_covers(2)
    save_stegos()
    change()
    attempt(*FOLDERS, *QUIET).fails_with(words)


def test_the_report_has_the_table_and_the_curves(steglight):
    save_covers()
    for payload in ("0.1bpp", "0.8bpp"):
        steglight(
            *LSBM, f"payload={payload}", "detector=spam", *QUIET, f"hydra.run.dir=r/{payload}"
        )
    steglight("report", "r", "-o", "report")
    table = pd.read_csv("report/report_files/message_detection.csv")
    assert list(table["P_E"]) == pytest.approx([detection(f"r/0.{n}bpp")["p_e"] for n in (1, 8)])
    for plot in ("roc", "p_e_payload"):
        assert Path(f"report/report_files/message_{plot}.pdf").exists()
    assert "no proof of security" in Path("report/report.html").read_text()
