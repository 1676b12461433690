"""Runs that 0.1.0 left, and folders that are damaged or are someone else's.

The runs in golden/runs were made by 0.1.0. Each `killed` one stopped after the first of three
epochs, and its `whole.json` holds what the same command gave there without a stop.
"""

import json
import shutil
import zipfile
from pathlib import Path

import PIL.Image
import pytest
from conftest import QUIET, ROOT, SMALL_PAIR, results_of, save_tiles, stopped_in
from skimage import data

from steglight.runs.migrations import MOVED_SINCE_FORMAT_1
from steglight.runs.stored import own_targets

pytestmark = pytest.mark.reports(False)
GOLDEN = ROOT / "tests" / "golden" / "runs"


def edit_record(change):
    record = json.loads(Path("run/run.json").read_text())
    change(record)
    Path("run/run.json").write_text(json.dumps(record))


@pytest.mark.parametrize("name", ["alis", "tdhn"])
def test_a_run_that_was_killed_under_the_first_release_ends_as_it_would_have(steglight, name):
    shutil.copytree(GOLDEN / f"{name}_killed", "run")
    steglight("resume=run")
    whole, resumed = json.loads(Path("run/whole.json").read_text()), results_of("run")
    for then, now in zip(whole["history"], resumed["history"], strict=True):
        assert now["train/lr"] == pytest.approx(then["train/lr"])
        assert now["train/loss"] == pytest.approx(then["train/loss"], rel=1e-2)
    figure = {"alis": "ber", "tdhn": "secret_psnr"}[name]
    assert resumed["metrics"][figure] == pytest.approx(whole["metrics"][figure], rel=0.03)


def test_a_finished_run_of_the_first_release_is_tested_and_reported(steglight, attempt):
    old = GOLDEN / "tdhn_finished"
    steglight(f"ckpt={old}", "data.size=64", *QUIET)
    for name in ("psnr", "secret_psnr"):
        expected = results_of(old)["metrics"][name]
        assert results_of("run")["metrics"][name] == pytest.approx(expected, abs=0.01)
    steglight("report", old, "run", "-o", "both")
    assert "tdhn" in Path("both/report.html").read_text("utf-8")

    Path("seen").mkdir()
    PIL.Image.fromarray(data.coffee()).save("seen/coffee.bmp")
    attempt(f"ckpt={old}", "data=folder", "data.test=seen").fails_with("trained on 1 of", "coffee")


def test_every_class_of_the_first_releases_configs_can_still_be_resumed():
    """A class that moves needs a line in the migration. The two round trips became the tasks."""
    for old in (GOLDEN / "targets.txt").read_text().split():
        if "roundtrips" not in old:
            assert MOVED_SINCE_FORMAT_1.get(old, old) in own_targets()


def test_what_the_first_release_ignored_or_misread_resumes_as_it_ran(steglight):
    shutil.copytree(GOLDEN / "tdhn_killed", "run")

    def as_typed(record):
        record["overrides"] += ["+callbacks=x", "+lr=0.1", "module.rounding=no"]
        record["settings"] |= {"callbacks": "x", "lr": 0.1, "module.rounding": "no"}

    edit_record(as_typed)
    steglight("resume=run")
    assert results_of("run")["settings"]["module.rounding"] is True


def test_a_run_resumes_with_its_own_settings_whatever_the_defaults_are(steglight, attempt):
    """Without these overrides, the record reads as if they had been the defaults of its day."""
    then = ["optimizer=adam", "module.secret_mse=0.3", "datamodule.crop=12", "network.fold=1"]
    steglight(*SMALL_PAIR, *then, "wandb.mode=disabled", "hydra.run.dir=whole")
    with stopped_in(epoch=2):
        steglight(*SMALL_PAIR, *then, *QUIET)
    edit_record(lambda record: [record["overrides"].remove(word) for word in then])
    attempt("resume=run", "network.fold=2").fails_with("network.fold (1, now 2)")
    attempt("resume=run", "tuning=plain", "trainer=default", "seed=1").fails_with("seed")
    steglight("resume=run")
    for key in ("metrics", "history", "settings"):
        assert results_of("run")[key] == results_of("whole")[key]


@pytest.mark.parametrize(
    "settings",
    [
        {"network._target_": "os.mkdir", "network.path": "chosen"},
        {"network.depth": [{"_target_": "os.mkdir", "path": "chosen"}]},
    ],
)
def test_stored_settings_choose_no_code(attempt, settings):
    shutil.copytree(GOLDEN / "tdhn_killed", "run")
    edit_record(lambda record: record["settings"].update(settings))
    attempt("resume=run").fails_with("never chooses code")
    assert not Path("chosen").exists()


def test_a_checkpoint_with_one_wrong_bit_is_not_resumed(attempt):
    shutil.copytree(GOLDEN / "tdhn_killed", "run")
    saved = bytearray(Path("run/last.ckpt").read_bytes())
    with zipfile.ZipFile("run/last.ckpt") as archive:
        tensor = archive.read(next(name for name in archive.namelist() if name.endswith("data/0")))
    saved[saved.index(tensor)] ^= 1
    Path("run/last.ckpt").write_bytes(saved)
    attempt("resume=run").fails_with("last.ckpt is damaged")
    shutil.copy(GOLDEN / "alis_killed" / "last.ckpt", "run")
    attempt("resume=run").fails_with("last.ckpt", "another network")


@pytest.mark.parametrize(
    "text", ["{}", "[]", "7", '{"overrides": 1}', '{"format": "x"}', '{"id": "a"', ""]
)
def test_a_damaged_record_is_named(attempt, text):
    shutil.copytree(GOLDEN / "tdhn_finished", "run")
    Path("run/run.json").write_text(text)
    attempt("resume=run").fails_with("run.json")
    attempt("ckpt=run").fails_with("run.json")


@pytest.mark.parametrize("name", ["baluja", "transport"])
def test_a_damaged_model_is_named(attempt, trained, name):
    from steglight.nets.modelfile import ModelFile

    good = trained(name) / "model.safetensors"
    Path("flipped").write_bytes(good.read_bytes()[:-1] + bytes([good.read_bytes()[-1] ^ 1]))
    model = ModelFile.read(good)
    ModelFile(model.architecture, {}, model.arrays).write(Path("bare"))
    ModelFile(model.architecture, model.arguments, dict([model.arrays.popitem()])).write(
        Path("cut")
    )
    cover = save_tiles("images", 1) / "0.png"
    for file in ("flipped", "bare", "cut"):
        words = "damaged" if file == "flipped" else "do not fit"
        attempt(f"experiment={name}", f"ckpt={file}").fails_with(words)
        attempt("capacity", cover, "--model", file).fails_with(words)


@pytest.mark.parametrize("name", ["config.yaml", "last.ckpt", "model.safetensors", "report.html"])
def test_a_file_that_is_no_runs_is_left_alone(attempt, name):
    Path("run").mkdir()
    Path("run", name).write_text("mine")
    attempt("experiment=lsb", "data.size=32", *QUIET).fails_with(name)
    assert [path.read_text() for path in Path("run").iterdir()] == ["mine"]


def test_a_model_is_not_tested_on_its_training_images_unasked(steglight, attempt):
    save_tiles("train", 6), save_tiles("test", 2, 10), save_tiles("copies", 6, suffix=".bmp")
    folders = ["data=folder", "data.train=train", "data.test=test", "wandb.mode=disabled"]
    steglight(*SMALL_PAIR, *folders, "hydra.run.dir=model")
    shutil.rmtree("train")
    again = ["data=folder", "data.test=copies", "data.size=40", *QUIET]
    attempt("ckpt=model", *again).fails_with("trained on 5 of the test images")
    attempt("init=model", "data.train=test", *again).fails_with("trained on 5 of the test images")
    assert "Warning" in steglight("ckpt=model", "allow_training_images=true", *again).out
    assert results_of("run")["training_images_tested"] == 5
    assert "trained on 5 of the test images" in results_of("run")["departures"][0]

    shutil.copy("model/model.safetensors", "alone.safetensors")
    shutil.rmtree("run")
    assert "not known" in steglight("experiment=baluja", "ckpt=alone.safetensors", *again).out
    assert results_of("run")["training_images_tested"] is None
