"""The manual's `sh` and `python` blocks run, at a tiny size, and its links lead somewhere."""

import re
import shlex
import subprocess
from pathlib import Path

import PIL.Image
import pytest
from conftest import ROOT, save_tiles
from skimage import data

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def shrunk(words):
    if not any(word.startswith("experiment=") for word in words):
        return words
    tiny = ["data.size=48", "wandb.mode=disabled"]
    if {"experiment=alis_beta3", "experiment=tdhn"} & set(words):
        tiny += ["trainer.max_epochs=1", "datamodule.steps=1"]
    # One job of a sweep is enough, and Hydra wants its overrides in one run.
    words = [word.replace("beta*", "beta3").replace("seed=0,1", "seed=0") for word in words]
    at = 1 if words[0] == "-m" else 0
    return words[:at] + tiny + words[at:]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.stem
)
def test_the_commands_run(steglight, monkeypatch, colour, page):
    monkeypatch.setenv("STEGLIGHT_PASSPHRASE", "hush")
    for name in ("scan.png", "cover.png", "secret.png"):
        PIL.Image.fromarray(colour).save(name)
    PIL.Image.fromarray(data.chelsea()).save("photo.jpg", quality=90)
    save_tiles("photos", 2)
    (save_tiles("tiles/north", 1) / "0.png").rename("tiles/north/0001.png")
    Path("ids.csv").write_text(blocks(ROOT / "docs" / "commands.md", "csv")[0])
    commands = [
        shlex.split(line, comments=True)
        for block in blocks(page, "sh")
        for line in block.splitlines()
    ]
    commands = [words[1:] for words in commands if words[:1] == ["steglight"]]
    assert commands
    for words in commands:
        steglight(*shrunk(words))


def test_the_api_example_runs():
    (example,) = blocks(ROOT / "docs" / "api.md", "python")
    names = {}
    exec(example, names)
    assert names["secret"].shape == (300, 451, 3)


def test_the_own_costs_example_runs():
    (example,) = blocks(ROOT / "docs" / "steganalysis.md", "python")
    exec(example, {})


def test_the_notebook_page_runs():
    names = {}
    for block in blocks(ROOT / "docs" / "notebooks.md", "python"):
        exec(block, names)
    assert names["figures"]["test/psnr"] == pytest.approx(names["module"].rows["psnr"].mean())
    assert names["again"].weights["secret"] == (0.75, 0)


@pytest.mark.parametrize(
    "script", sorted((ROOT / "experiments").glob("*.sh")), ids=lambda path: path.stem
)
def test_the_studies_overrides_compose(script):
    from hydra import compose, initialize_config_dir

    # The script runs with a `python` that only prints its arguments.
    listing = subprocess.run(
        ["bash", "-c", f'python() {{ echo "$@"; }}; source "{script}"'],
        capture_output=True,
        text=True,
        check=True,
    )
    sweeps = [line.split()[3:] for line in listing.stdout.splitlines() if line.split()[2] == "-m"]
    assert sweeps
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        for words in sweeps:
            last = [re.sub(r"=.*[,(]", "=", word).replace("*", "1").rstrip("])") for word in words]
            assert compose("config", last).name


def test_imports_point_down_the_architectures_list():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)
    floors = {part: at for at, row in enumerate(rows) for part in re.findall(r"`(\w+)", row)}
    for file in (ROOT / "steglight").rglob("*.py"):
        part = file.relative_to(ROOT / "steglight").parts[0].removesuffix(".py")
        imported = re.findall(r"from steglight(?:\.| import )(\w+)", file.read_text("utf-8"))
        above = [name for name in imported if floors.get(name, 99) < floors.get(part, 99)]
        assert part.startswith("__") or not above, file


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
