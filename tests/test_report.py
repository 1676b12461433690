"""Reports, and what goes to W&B."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, load, results_of, save_tiles
from hydra import compose, initialize_config_dir
from scipy import stats
from wandb.proto.wandb_internal_pb2 import Record

from steglight.evaluation.exhibits import Series
from steglight.evaluation.results import find_runs, origin_of, read_run
from steglight.report import dashboard, drawing, plots
from steglight.report.closing import closing
from steglight.tasks import Study
from steglight.tasks.hiding import HidingTask
from steglight.tasks.reversible import ReversibleTask

BLOCK = 32768


def wandb_records(folder):
    """The offline record is a LevelDB log: blocks of fragments, each with a 7-byte header."""
    (file,) = Path(folder).glob("wandb/offline-run-*/*.wandb")
    content, position, whole = file.read_bytes(), 7, b""
    while position + 7 <= len(content):
        if -position % BLOCK in range(1, 7):
            position += -position % BLOCK
        length = int.from_bytes(content[position + 4 : position + 6], "little")
        kind = content[position + 6]
        whole += content[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):
            yield Record.FromString(whole)
            whole = b""


def test_wandb_gets_every_key_that_the_dashboard_plots(trained):
    records = [record for name in ("alis_beta3", "tdhn") for record in wandb_records(trained(name))]
    logged = {item.key or item.nested_key[0] for record in records for item in record.history.item}
    sections = dashboard.sections([ReversibleTask, HidingTask])
    plotted = {key for section in sections for key in dashboard.keys_of(section)}
    assert {"val/ber", "val/dcr", "val/scr", "test/psnr", "val/pictures/rs_map"} <= plotted
    assert plotted - logged == set()
    config = {
        item.key: json.loads(item.value_json)
        for item in next(r.run for r in records if r.HasField("run")).config.update
    }
    assert config["method"]["plane"] == 3


def test_the_dashboard_is_built_without_a_network(steglight, attempt, monkeypatch):
    monkeypatch.delenv("WANDB_ENTITY", raising=False)
    assert "val/ber" in steglight("dashboard", "--dry-run").out
    attempt("dashboard").fails_with("--entity")


def test_a_runs_report_is_self_contained(trained):
    page = (trained("alis_beta3") / "report.html").read_text("utf-8")
    for caption in ("Cover", "Reference", "Stego", "Real plane", "Synthetic plane", "RS map"):
        assert f"<figcaption>{caption}<" in page
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', page))
    assert "http" not in re.sub(r'src="[^"]*', "", page)


def page(folder="report"):
    return Path(folder, "report.html").read_text("utf-8")


def table(name, folder="report"):
    with Path(f"{folder}/report_files/{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_seeds_become_mean_and_deviation_beside_the_published_figures(steglight, trained):
    for seed, psnr in enumerate((30, 32, 34)):
        shutil.copytree(trained("tdhn"), f"sweep/{seed}")
        results = results_of(f"sweep/{seed}")
        results["seed"] = results["settings"]["seed"] = seed
        results["metrics"]["psnr"] = psnr
        results["settings"]["network.depth"] += seed == 2
        Path(f"sweep/{seed}/results.json").write_text(json.dumps(results))
    shutil.copytree("sweep/0", "sweep/again")
    steglight("report", "sweep", trained("baluja"))
    rows = {row["Experiment"]: row for row in table("hiding")}
    assert (rows["tdhn, depth=3"]["Seeds"], rows["tdhn, depth=4"]["Seeds"]) == ("2", "1")
    assert float(rows["tdhn, depth=3"]["Stego PSNR (dB), deviation"]) == pytest.approx(
        2**0.5, abs=1e-3
    )
    assert rows["TDHN, published, single pair 2"]["Stego PSNR (dB)"] == "43.18"
    assert "31.00 ± 1.41" in Path("report/report.html").read_text("utf-8")
    assert Path("report/report_files/cover_secret.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.reports(False)
def test_the_alis_papers_figures_and_table(steglight, trained):
    (save_tiles("images", 3, size=128) / "0.png").rename("images/4.2.03.png")
    common = ["data=folder", "data.test=images", "data.size=null", "wandb.mode=disabled"]
    steglight(f"ckpt={trained('alis_beta3')}", *common, "hydra.run.dir=runs/alis")
    steglight("experiment=locvar_beta3", *common, "hydra.run.dir=runs/locvar")
    steglight("report", "runs")
    figures = {path.stem for path in Path("report/report_files").glob("*.pdf")}
    assert figures == {"capacity_distortion", "pictures_reversible"} | {
        f"alis_figure{n}" for n in (2, 3, 4, 8)
    }
    rows = table("alis_table1")
    assert [row["Source"] for row in rows] == ["ALIS, published", "alis_beta3", "locvar_beta3"]
    assert (rows[0]["Image"], rows[0]["SCR, gross (bpp)"], rows[0]["SCR, net (bpp)"]) == (
        "Mandrill",
        "0.1648",
        "",
    )


def test_names_stay_text(steglight):
    name = "=1+<b>&a_b%$x^$"
    (save_tiles("images", 1) / "0.png").rename(f"images/{name}.png")
    steglight(
        "experiment=locvar_beta3", f"name='{name}'", "data=folder", "data.test=images",
        "wandb.mode=disabled", "hydra.run.dir=report",
    )  # fmt: skip
    page = Path("report/report.html").read_text("utf-8")
    assert "<b>" not in page and "=1+&lt;b&gt;&amp;a_b%" in page
    assert table("reversible")[0]["Experiment"] == f"'{name}"
    assert table("images")[0]["Image"] == f"'{name}.png"
    escaped = r"=1+\textless{}b\textgreater{}\&a\_b\%\$x\textasciicircum{}\$"
    for kind in ("reversible", "images"):
        assert escaped in Path(f"report/report_files/{kind}.tex").read_text("utf-8")
        assert r"\<b\>\&a\_b" in Path(f"report/report_files/{kind}.md").read_text("utf-8")


def test_the_residual_pictures_are_the_stegos(trained):
    row = trained("tdhn") / "pictures" / "test-0000"
    cover, stego, residual = (
        load(next(row.glob(f"*-{name}.png"))) for name in ("cover", "stego", "residual_x5")
    )
    assert np.array_equal(residual, (5 * abs(stego.astype(int) - cover)).clip(max=255))


def test_a_folder_without_runs_is_an_error(attempt):
    attempt("report", ".").fails_with("no finished run")


RECORDED = ROOT / "tests" / "golden" / "results1.json"


def stored(folder, name, psnr, payload="0.6bpp", seed=0, code="a", size=None, **others):
    """A run of format 1, with a PSNR for each image, or None where the payload did not fit."""
    results = json.loads(RECORDED.read_text())
    del results["per_image"]
    rate = 0.5 if payload is None else float(payload.removesuffix("bpp"))
    rows = pd.DataFrame(
        {"image": [f"{n}.png" for n in range(len(psnr))], "psnr": np.array(psnr, float)}
    )
    rows["fits"] = rows["psnr"].notna() * 1.0
    rows["scr"], rows["recovered"] = rate * rows["fits"], rows["fits"].replace(0, np.nan)
    results |= {"experiment": name, "method": name, "seed": seed, "images": len(rows)} | others
    results["metrics"] = rows.mean(numeric_only=True).dropna().to_dict()
    results["images_without_room"] = psnr.count(None)
    results["settings"] |= {"payload": payload, "seed": seed, "data.size": size}
    results["data"]["covers"]["size"], results["versions"]["code"] = size, code
    results["data"]["covers"]["test"] = len(rows)
    Path("runs", folder).mkdir(parents=True)
    Path("runs", folder, "results.json").write_text(json.dumps(results))
    rows.to_csv(Path("runs", folder, "per_image.csv"), index=False)


def study():
    return Study(ReversibleTask, find_runs([Path("runs")]))


def column(name):
    return [str(value) + "*" * value.best for value in study().column(name)]


def test_rows_are_compared_on_the_images_that_all_of_them_fit():
    stored("a", "ours", [50, None, 46])
    stored("b", "theirs", [45, 20, 43])
    stored("c", "useless", [None, None, None])
    stored("d", "ours", [53, 33, 49], payload="0.3bpp")
    assert column("psnr") == ["45.00", "48.00 †2*", "44.00 †2", "–"]
    assert column("fits") == ["1.000", "0.667", "1.000*", "0.000"]
    (plot,) = plots.trade_offs(study())
    drawn = [(each.label, each.style, *each.x, *each.y) for each in plot.panels[0].series]
    assert drawn == [
        ("ours", "line", pytest.approx(0.3), 45),
        ("ours", "hollow", 0.6, 48),
        ("theirs", "hollow", 0.6, 44),
    ]
    (plot,) = plots.trade_offs_by_image(study())
    assert [list(panel.series[0].y) for panel in plot.panels] == [[53, 50], [33], [49, 46]]


def test_means_over_other_images_are_marked_and_never_best():
    stored("a", "ours", [50, None])
    stored("b", "theirs", [None, 20])
    assert column("psnr") == ["50.00 ‡1", "20.00 ‡1"]
    Path("runs/a/per_image.csv").unlink()
    assert column("psnr") == ["50.00 ‡1", "20.00 †1"]
    assert column("scr")[0] == "0.6000 ‡1"


def test_at_capacity_less_distortion_is_not_called_best():
    stored("a", "ours", [50, 40], payload=None)
    stored("b", "theirs", [60, None], payload=None)
    assert column("scr") == ["0.5000*", "0.2500"]
    assert column("psnr") == ["50.00 †1", "60.00 †1"]


def test_rows_show_how_their_protocols_differ(steglight):
    stored("a", "mine", [52, 52], size=256)
    stored("b", "pee", [56, 57])
    stored("c", "pee", [60, 61], payload="0.3bpp")
    steglight("report", "runs")
    assert [(row["Experiment"], row["Size"], row["Payload"]) for row in table("reversible")] == [
        ("mine", "256²", "0.6 bpp"),
        ("pee", "own size", "0.3 bpp"),
        ("pee", "own size", "0.6 bpp"),
    ]
    assert "<strong>" not in page()


def test_a_test_that_was_cut_short_is_a_block_of_its_own():
    stored("a", "whole", [50, 40])
    stored("b", "short", [60])
    results = results_of("runs/b")
    results["data"] = results_of("runs/a")["data"]
    Path("runs/b/results.json").write_text(json.dumps(results))
    assert column("psnr") == ["60.00", "45.00"]
    assert next(iter(study().blocks)).data.endswith("1 of its images")


def test_a_new_method_gets_the_baselines_protocol():
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        for task, baseline in (("reversible", "pee"), ("hiding", "lsb")):
            new, old = (
                compose("config", [f"task={task}", f"method={name}"])
                for name in ("custom", baseline)
            )
            assert (new.data, new.datamodule) == (old.data, old.datamodule)


def test_seeds_are_runs_of_one_code_or_models_of_one_training():
    for seed, code in enumerate("aab"):
        stored(f"{seed}", "trained", [40 + seed], seed=seed, code=code)
        origin = origin_of(read_run(Path(f"runs/{seed}/results.json")).results)
        stored(f"ckpt{seed}", "tested", [30 + seed], origin=origin, tested_model=f"model{seed}")
    assert [(group.label, len(group.runs)) for group in study().groups] == [
        ("tested, training code=a", 2),
        ("tested, training code=b", 1),
        ("trained, code=a", 2),
        ("trained, code=b", 1),
    ]


def test_a_stored_run_that_lost_a_payload_shows_no_psnr_for_it():
    stored("a", "lossy", [70, 40])
    rows = pd.read_csv("runs/a/per_image.csv").assign(recovered=[0, 1])
    rows.to_csv("runs/a/per_image.csv", index=False)
    results = results_of("runs/a")
    results["metrics"]["recovered"] = 0.5
    Path("runs/a/results.json").write_text(json.dumps(results))
    assert column("psnr") == ["40.00 †1"] and "FAILED" in study().conclusions()[0]


def test_chosen_columns_best_in_bold_and_a_paired_test(steglight, attempt):
    ours, theirs = [50, 41, 47, 44], [45, 40, 43, 45]
    for seed in (0, 1):
        stored(f"a{seed}", "ours", [each + 2 * seed - 1 for each in ours], seed=seed)
    stored("b", "theirs", theirs)
    stored("c", "other", [1, 2, 3, 4], size=64)
    steglight("report", "runs", "--columns", "psnr,scr", "--compare", "theirs", "ours")
    assert list(table("reversible")[0])[4:7] == [
        "Stego PSNR (dB)",
        "Stego PSNR (dB), deviation",
        "SCR, net (bpp)",
    ]
    files = Path("report/report_files")
    assert r"\textbf{45.50 $\pm$ 1.41}" in (files / "reversible.tex").read_text("utf-8")
    assert "| 3.png | 44.00 ± 1.41 | **45.00** |" in (
        files / "reversible_by_image_psnr_2.md"
    ).read_text("utf-8")
    (row,), expected = table("reversible_paired"), stats.ttest_rel(theirs, ours)
    assert [float(row[key]) for key in ("From", "To")] == pytest.approx(
        expected.confidence_interval(), abs=1e-3
    )
    assert float(row["p"]) == pytest.approx(expected.pvalue, abs=0.005)
    attempt("report", "runs", "--compare", "ours", "other").fails_with("same images", "64²")
    attempt("report", "runs", "--columns", "pnsr").fails_with("pnsr", "psnr")
    if shutil.which("pdflatex"):
        # A minimal TeX has no booktabs.
        rules = "".join(rf"\let\{place}rule\hline" for place in ("top", "mid", "bottom"))
        inputs = "".join(rf"\input{{{path}}}\par" for path in files.glob("*.tex"))
        Path("paper.tex").write_text(
            rf"\documentclass{{article}}{rules}\begin{{document}}{inputs}\end{{document}}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)


def test_a_method_keeps_its_colour_in_every_plot():
    palette = drawing.Palette(["a", "b"])
    first, other, second = (
        palette.look(Series(label, label[0], [], [])) for label in ("b, 1", "a", "b, 2")
    )
    assert first["color"] == second["color"] != other["color"]
    assert first["marker"] != second["marker"]


@pytest.mark.reports(False)
def test_old_and_new_results_share_a_report(steglight):
    steglight("experiment=pee", "data.size=64", "wandb.mode=disabled", "hydra.run.dir=new")
    steglight("report", "new", RECORDED)
    new, old = table("reversible")[::-1]
    assert (old["Stego PSNR (dB)"], old["Stego MAE"], old["Payload"]) == ("38.738", "", "0.5 bpp")
    assert new["Stego MAE"] and new["Payload"] == "capacity"


@pytest.mark.parametrize(
    "damage", [{"metrics": None}, {"settings": {}, "format": 2}, {"data": {"covers": {}}}]
)
def test_damaged_results_are_named(attempt, damage):
    Path("bad.json").write_text(json.dumps(json.loads(RECORDED.read_text()) | damage))
    attempt("report", "bad.json").fails_with("bad.json")


@pytest.mark.reports(False)
def test_a_baseline_stands_beside_the_method(steglight, trained):
    ours = results_of(trained("alis_beta3"))
    size = ours["data"]["covers"]["size"]
    steglight(
        "experiment=locvar_beta3",
        f"data.size={size}",
        "wandb.mode=disabled",
        "hydra.run.dir=locvar",
    )
    assert ours["baseline"]["metrics"] == results_of("locvar")["metrics"]
    rows = table("reversible", trained("alis_beta3"))
    assert [row["Experiment"] for row in rows] == ["alis_beta3", "locvar_beta3"]
    ratio = ours["metrics"]["scr"] / ours["baseline"]["metrics"]["scr"]
    sentence = f"On the same 3 images, alis_beta3 carries {ratio:.2f} times as much as locvar_beta3"
    assert sentence in page(trained("alis_beta3"))
    printed = closing(read_run(trained("alis_beta3") / "results.json"), ReversibleTask)
    assert str(printed[0].columns[-1].header) == "locvar_beta3" and sentence in printed[-1]
