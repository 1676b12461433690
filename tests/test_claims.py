"""The file commands claim only what they have checked."""

import csv
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from conftest import save_tiles
from PIL.PngImagePlugin import PngInfo
from skimage import data

from steglight.cli import passphrase

GOLDEN = Path(__file__).parent / "golden"
PAGE = data.camera()[40:104, 120:200]


def embed(run, source, output, *more, text="id"):
    return run("embed", source, "-m", text, "-o", output, *(more or ["--public"]))


def write_pages(path, first=PAGE, second=PAGE[:20, :30], description="Patient 1", **options):
    with tifffile.TiffWriter(path) as file:
        for page in (first, second):
            file.write(page, description=description, metadata=None, **options)


def rows_of(folder):
    with Path(folder, "steglight-log.csv").open(encoding="utf-8") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("change", "kind", "restores"),
    [
        ({}, None, "bytes"),
        ({"compression": "zlib"}, None, "content"),
        ({"description": "Patient 2"}, "tags", "samples"),
        ({"second": 0 * PAGE[:20, :30]}, "other pages", "samples"),
    ],
)
def test_verify_vouches_for_the_whole_file(steglight, attempt, change, kind, restores):
    write_pages("scan.tif")
    embed(steglight, "scan.tif", "marked.tif")
    write_pages("marked.tif", tifffile.imread("marked.tif", key=0), **change)
    if kind:
        attempt("verify", "marked.tif").fails_with(kind, "changed")
    else:
        assert steglight("verify", "marked.tif", "--json").json["files"][0]["checked"] == "file"
    assert "only the samples" in steglight("verify", "marked.tif", "--samples-only").out

    outcome = steglight("extract", "marked.tif", "--restore", "back.tif")
    assert outcome.raw == b"id" and ("byte for byte" in outcome.err) == (restores == "bytes")
    assert (kind or "Restored") in outcome.err
    found = steglight("extract", "marked.tif", "--restore", "again.tif", "--json").json
    assert found["restores"] == restores
    assert (Path("back.tif").read_bytes() == Path("scan.tif").read_bytes()) == (restores == "bytes")


def test_a_change_of_format_is_verified_and_restores_the_samples_alone(steglight, attempt):
    Path("scan.pgm").write_bytes(b"P5\n# Patient 1\n80 64\n255\n" + PAGE.tobytes())
    assert "comments" in embed(steglight, "scan.pgm", "marked.png").out
    steglight("verify", "marked.png")
    found = steglight("extract", "marked.png", "--restore", "back.png", "--json").json
    assert (found["restores"], found["changed"]) == ("samples", [])
    text = PngInfo()
    text.add_text("Author", "Someone else")
    PIL.Image.open("marked.png").save("marked.png", pnginfo=text)
    attempt("verify", "marked.png").fails_with("tags")


def test_of_format_1_only_the_samples_are_checked(steglight):
    with np.load(GOLDEN / "transport1_grey.npz") as stored:
        PIL.Image.fromarray(stored["stego"]).save("old.pgm")
    assert "only the samples were checked" in steglight("verify", "old.pgm").out
    assert "Only the samples were checked" in steglight("extract", "old.pgm").err
    assert steglight("info", "old.pgm", "--json").json["version"] == 1


@pytest.mark.parametrize("sealed", ["0.png", "1.png"])
def test_a_typed_passphrase_holds_for_every_file(steglight, attempt, monkeypatch, scrypts, sealed):
    Path("key").write_text("hush"), Path("marked").mkdir()
    for tile in save_tiles("in", 2).iterdir():
        more = ["--passphrase-file", "key"] if tile.name == sealed else []
        embed(steglight, tile, Path("marked", tile.name), *more)
    prompts = []
    monkeypatch.setattr(passphrase, "_has_terminal", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda prompt: prompts.append(prompt) or "hush")
    attempt("verify", "marked").fails_with("public")
    attempt("extract", "marked", "-o", "ids").fails_with("public")
    assert [path.name for path in Path("ids").glob("*.bin")] == [f"{sealed}.bin"]
    assert len(prompts) == 2


def test_one_scrypt_serves_a_command_and_each_file_has_its_own_key(steglight, monkeypatch, scrypts):
    shutil.copy(save_tiles("in", 3) / "0.png", "in/twin.png")
    monkeypatch.setenv("STEGLIGHT_PASSPHRASE", "hush")
    steglight("embed", "in", "-m", "Smith", "-o", "out")
    assert len(scrypts) == 1
    assert Path("out/0.png").read_bytes() != Path("out/twin.png").read_bytes()
    # That log is handed on with the stegos.
    assert (rows_of("out")["0.png"]["payload"], rows_of("out")["0.png"]["sealed"]) == ("", "true")
    steglight("extract", "out", "-o", "ids")
    assert len(scrypts) == 2
    assert rows_of("ids")["0.png"]["payload"] == "Smith"
    assert Path("ids/steglight-log.csv").stat().st_mode & 0o077 == 0


def test_verify_checks_a_manifest(steglight, attempt):
    save_tiles("in", 2), save_tiles("in", 1, 2, suffix=".gif")
    Path("ids.csv").write_text("file,payload\n0.png,a\n1.png,=b\n2.gif,c\n")
    steglight("embed", "in", "--manifest", "ids.csv", "-o", "out", "--public")
    assert [rows_of("out")["1.png"][key] for key in ("payload", "sealed")] == ["'=b", "false"]
    rows = steglight("verify", "out", "--manifest", "ids.csv", "--json").json["files"]
    assert [(row["payload"], row["sealed"]) for row in rows] == [
        (p, False) for p in ("a", "=b", "c")
    ]
    steglight("verify", "out/1.png", "--manifest", "ids.csv")

    Path("out/0.png").replace("out/1.png")
    shutil.copy("out/1.png", "out/extra.png")
    rows = attempt("verify", "out", "--manifest", "ids.csv", "--json").json["files"]
    failures = {Path(row["file"]).name: row["reason"] for row in rows if row["status"] == "failed"}
    assert set(failures) == {"0.png", "1.png", "extra.png"}
    assert "no such image" in failures["0.png"] and "not the manifest's" in failures["1.png"]


def test_a_damaged_stego_is_not_already_done(steglight, attempt):
    embed(steglight, save_tiles("in", 2), "out")
    steglight("extract", "out", "-o", "ids")
    PIL.Image.open("out/0.png").crop((5, 5, 48, 48)).save("out/0.png")
    for other in ("done", "skipped"):
        attempt("extract", "out", "-o", "ids", "--restore", "out", "--force").fails_with("0.png")
        assert [row["status"] for row in rows_of("ids").values()] == ["failed", other]


def test_info_says_what_an_image_shows(steglight, scrypts):
    Path("key").write_text("hush")
    PIL.Image.fromarray(PAGE).save("cover.png"), PIL.Image.fromarray(PAGE[:8, :8]).save("s.png")
    embed(steglight, "cover.png", "public.png")
    embed(steglight, "cover.png", "sealed.png", "--passphrase-file", "key")
    steglight("hide", "cover.png", "s.png", "-o", "hiding.png", "--public")
    for name, holds, sealed, words in [
        ("cover.png", None, None, "no mark"),
        ("public.png", "payload", False, "a public payload: transport, format 2, model transport-"),
        ("sealed.png", "payload", True, "a sealed payload"),
        ("hiding.png", "image", False, "a public hidden image"),
    ]:
        found = steglight("info", name, "--json").json
        assert (found["holds"], found.get("sealed")) == (holds, sealed)
        assert words in steglight("info", name).out


def test_the_version_is_steglights(steglight):
    assert steglight("--version").out == f"steglight {version('steglight')}\n"


def test_hide_spares_a_secret_under_the_same_passphrase(steglight, attempt, monkeypatch, scrypts):
    PIL.Image.fromarray(PAGE).save("cover.png"), PIL.Image.fromarray(PAGE[:8, :8]).save("s.png")
    monkeypatch.setenv("STEGLIGHT_PASSPHRASE", "hush")
    steglight("hide", "cover.png", "s.png", "-o", "stego.png")
    attempt("hide", "stego.png", "s.png", "-o", "stego.png", "--force").fails_with("already hides")
    attempt("hide", "cover.png", "s.png", "-o", "s.png", "--force").fails_with("place of an image")


def test_a_secrets_no_data_tag_counts(attempt):
    secret = np.random.default_rng(0).integers(596, size=(96, 96), dtype=np.uint16)
    secret[:30] = np.arange(96) % 2 * 65535
    tifffile.imwrite("secret.tif", secret, extratags=[(42113, "s", 0, "65535", True)])
    PIL.Image.fromarray(PAGE).save("cover.png")
    attempt("hide", "cover.png", "secret.tif", "-o", "out.png", "--public").fails_with("floor")


@pytest.mark.parametrize("verb", ["embed", "hide"])
def test_harm_is_refused_unless_allowed(steglight, attempt, verb):
    content = PngInfo()
    content.add(b"caBX", b"a C2PA manifest")
    PIL.Image.fromarray(PAGE).save("signed.png", pnginfo=content)
    PIL.Image.fromarray(PAGE[:8, :8]).save("s.png")
    arguments = verb, "signed.png", *{"embed": ["-m", "id"], "hide": ["s.png"]}[verb]
    attempt(*arguments, "-o", "out.png", "--public").fails_with("C2PA", "--allow-loss")
    assert not Path("out.png").exists()
    assert "C2PA" in steglight(*arguments, "-o", "out.png", "--public", "--allow-loss").out


def test_a_folder_accounts_for_every_file(steglight, attempt):
    save_tiles("in/a", 1, suffix=".tif")
    Path("in/a/0.tfw").write_text("1\n0\n0\n-1\n5\n5\n")
    Path("in/DICOMDIR").write_bytes(bytes(128) + b"DICM")
    Path("in/notes.txt").write_text("Notes")
    Path("in/phone.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    embed(attempt, "in", "out").fails_with("phone.heic")
    assert {name: row["status"] for name, row in rows_of("out").items()} == {
        "a/0.tif": "done",
        "a/0.tfw": "copied",
        "DICOMDIR": "copied",
        "notes.txt": "skipped",
        "phone.heic": "failed",
    }
    assert not Path("out/notes.txt").exists()
    steglight("extract", "out", "--restore", "back")
    for name in ("a/0.tif", "a/0.tfw", "DICOMDIR"):
        assert Path("back", name).read_bytes() == Path("in", name).read_bytes()
    embed(steglight, "in/a/0.tif", "single.tif")
    assert Path("single.tfw").read_bytes() == Path("in/a/0.tfw").read_bytes()
