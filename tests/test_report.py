"""Reports, and what goes to W&B."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import load, results_of, save_tiles
from wandb.proto.wandb_internal_pb2 import Record

from steglight.report import dashboard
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


def table(name):
    with Path(f"report/report_files/{name}.csv").open(encoding="utf-8") as file:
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
