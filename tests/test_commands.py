"""The file commands."""

import base64
import csv
import errno
import io
import os
import select
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from conftest import in_new_process, load, save_tiles
from skimage import data

PASSPHRASE = "STEGLIGHT_PASSPHRASE"


@pytest.fixture(autouse=True)
def cover(in_scratch_folder, colour):
    PIL.Image.fromarray(colour).save("cover.png")


def embed(run, *arguments, source="cover.png", output="marked.png"):
    return run("embed", source, "-o", output, "--public", *(arguments or ("-m", "id")))


@pytest.mark.parametrize(
    "text", ["doi:10.1234/abcd", "", "隐写术 🔐👩‍🔬", "a=b", "-x", "two\nlines\n"]
)
def test_text_comes_back_with_the_original(steglight, colour, text):
    outcome = embed(steglight, "-m", text)
    assert f"{len(text.encode())} bytes" in outcome.out and " dB" in outcome.out
    assert steglight("extract", "marked.png", "--restore", "back.png").raw == text.encode()
    assert np.array_equal(load("back.png"), colour)


def test_binary_payloads_of_every_short_length(steglight):
    PIL.Image.fromarray(data.camera()[:64, :64]).save("small.png")
    for length in [*range(18), 255, 256, 257]:
        payload = (bytes(range(256)) * 2)[-length:][:length]
        Path("payload").write_bytes(payload)
        embed(steglight, "-f", "payload", "--force", source="small.png")
        assert (
            base64.b64decode(steglight("extract", "marked.png", "--json").json["payload_base64"])
            == payload
        )


def test_a_payload_from_standard_input_in_a_light_process(steglight):
    script = (
        "import sys\nfrom steglight.cli import main\n"
        "try: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    heavy = {"torch", "pytorch_lightning", "hydra", "wandb", "scipy.linalg"}
    embed(steglight)  # Compiling does need SciPy.
    for arguments in (["embed", "cover.png", "-f", "-", "-o", "out.png", "--public"], ["--help"]):
        done = subprocess.run(
            [sys.executable, "-c", script, *arguments],
            input=b"\0\xff",
            capture_output=True,
            check=True,
        )
        assert not heavy & set(done.stderr.decode().split())
    assert b"embed" in done.stdout and b"alis_beta3" in done.stdout
    assert in_new_process("extract", "out.png").raw == b"\0\xff"


def test_capacity_shows_sizes_that_fit(steglight, attempt):
    found = steglight("capacity", "cover.png", "--json").json
    qualities = [quality["psnr"] for quality in found["qualities"]]
    assert len(qualities) == 4 and qualities == sorted(qualities, reverse=True)
    Path("payload").write_bytes(bytes(2 * found["bytes"]))
    embed(attempt, "-f", "payload").fails_with("too large", "bytes fit")


def test_estimated_qualities_are_near_the_real_ones(steglight):
    PIL.Image.fromarray(data.camera()[:260, :260]).save("large.png")
    found = steglight("capacity", "large.png", "--json").json
    assert found["estimated"]
    for quality in found["qualities"]:
        Path("payload").write_bytes(bytes(quality["bytes"]))
        real = embed(steglight, "-f", "payload", "--json", "--force", source="large.png").json
        assert real["psnr"] == pytest.approx(quality["psnr"], abs=2.5)


def test_a_passphrase_comes_from_a_file_or_the_environment(
    steglight, attempt, monkeypatch, scrypts
):
    attempt("embed", "cover.png", "-m", "id", "-o", "marked.png").fails_with(
        PASSPHRASE, "--passphrase-file", "--public"
    )
    Path("key").write_bytes("\ufeffcafe\u0301 \r\n".encode())
    steglight("embed", "cover.png", "-m", "id", "-o", "marked.png", "--passphrase-file", "key")
    attempt("extract", "marked.png").fails_with("needs its passphrase", PASSPHRASE)
    monkeypatch.setenv(PASSPHRASE, "caf\u00e9 ")
    assert steglight("extract", "marked.png").raw == b"id"
    monkeypatch.setenv(PASSPHRASE, "caf\u00e9")
    attempt("extract", "marked.png").fails_with("passphrase is wrong")
    embed(steglight, output="forged.png")
    attempt("verify", "forged.png").fails_with("public")


def on_a_terminal(*arguments, answers=()):
    import pty

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "steglight", *arguments]
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    os.close(theirs)
    screen, answers = b"", list(answers)
    try:
        while select.select([ours], [], [], 300)[0] and (more := os.read(ours, 4096)):
            screen += more
            if answers and screen.endswith((b"Passphrase: ", b"Again: ")):
                os.write(ours, answers.pop(0) + b"\n")
    except OSError:  # Linux's way of saying that the program has ended.
        pass
    os.close(ours)
    return process.wait(), screen


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_the_prompt_and_what_reaches_a_terminal():
    arguments = "embed", "cover.png", "-m", "\x1b]0;title\x07é\u009b", "-o", "marked.png"
    status, screen = on_a_terminal(*arguments, answers=[b"one", b"two"])
    assert status == 1 and b"differ" in screen
    assert on_a_terminal(*arguments, answers=[b"hush", b"hush"])[0] == 0
    status, screen = on_a_terminal("extract", "marked.png", answers=[b"hush"])
    assert status == 0 and "\\x1b]0;title\\x07é\\x9b".encode() in screen and b"hush" not in screen


def test_nothing_is_replaced_without_force(steglight, attempt):
    before = Path("cover.png").read_bytes()
    embed(attempt, output="cover.png").fails_with("--force")
    assert Path("cover.png").read_bytes() == before
    Path("cover.png").chmod(0o600)
    embed(steglight, "-m", "id", "--force", output="cover.png")
    assert Path("cover.png").stat().st_mode & 0o777 == 0o600
    attempt("extract", "cover.png", "--restore", "cover.png", "-o", "id").fails_with("--force")
    attempt("extract", "cover.png", "--restore", "cover.png", "--force").fails_with("give -o")
    attempt("extract", "cover.png", "-o", "cover.png", "--force").fails_with("place of an image")


def test_a_second_payload_needs_nest(steglight, attempt, colour):
    embed(steglight, "-m", "inner")
    embed(attempt, source="marked.png", output="twice.png").fails_with("--nest")
    attempt("hide", "marked.png", "cover.png", "-o", "twice.png", "--public").fails_with(
        "already carries"
    )
    embed(steglight, "-m", "outer", "--nest", source="marked.png", output="twice.png")
    assert steglight("extract", "twice.png", "--restore", "once.png").raw == b"outer"
    assert steglight("extract", "once.png", "--restore", "back.png").raw == b"inner"
    assert np.array_equal(load("back.png"), colour)


def test_bad_files_get_one_line_and_leave_nothing(attempt):
    Path("cut.png").write_bytes(Path("cover.png").read_bytes()[:3000])
    Path("text.png").write_text("hello")
    Path("huge.pgm").write_bytes(b"P5 50000 50000 255\n")
    PIL.Image.fromarray(np.zeros((64, 64), np.float32)).save("float.tif")
    PIL.Image.fromarray(data.camera().astype(np.uint16) * 200).save("deep.png")
    before = set(Path().iterdir())
    for source, output, word in [
        ("gone.png", "out.png", "No such file"),
        ("cut.png", "out.png", "cut short"),
        ("text.png", "out.png", "it is not a"),
        ("huge.pgm", "out.png", "limit"),
        ("float.tif", "out.tif", "float"),
        ("cover.png", "out.jpg", "exactly"),
        ("cover.png", "no/out.png", "no folder"),
        ("deep.png", "out.bmp", "65535"),
        ("deep.png", "out.webp", "65535"),
    ]:
        outcome = embed(attempt, source=source, output=output)
        outcome.fails_with(word)
        assert len(outcome.err.splitlines()) == 1
    attempt("extract", "cover.png").fails_with("no payload")
    assert set(Path().iterdir()) == before


def test_a_full_disk_loses_nothing(attempt, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = Path("cover.png").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    embed(attempt, "-m", "id", "--force", output="cover.png").fails_with("cover.png", "No space")
    assert (
        list(Path().iterdir()) == [Path("cover.png")] and Path("cover.png").read_bytes() == before
    )


def log_of(folder):
    with Path(folder, "steglight-log.csv").open(encoding="utf-8") as file:
        return {row["file"]: row["status"] for row in csv.DictReader(file)}


def test_a_folder_goes_on_past_a_bad_file_and_can_be_finished(steglight, attempt):
    save_tiles("in/sub", 2), save_tiles("in", 1, 5, suffix=".gif")
    Path("in/=bad.png").write_text("not yet")
    Path("in/notes.txt").write_text("not an image")
    embed(attempt, source="in", output="in/out").fails_with("=bad.png")
    assert log_of("in/out") == {
        "'=bad.png": "failed",
        "5.gif": "done",
        "notes.txt": "skipped",
        "sub/0.png": "done",
        "sub/1.png": "done",
    }
    Path("in/=bad.png").write_bytes(Path("cover.png").read_bytes())
    again = embed(steglight, "-m", "id", "--json", source="in", output="in/out").json
    assert (again["done"], again["skipped"], again["failed"]) == (1, 4, 0)
    embed(attempt, "-m", "another", source="in", output="in/out").fails_with("--force")

    before = sorted(Path().rglob("*"))
    assert steglight("verify", "in/out", "--json").json["done"] == 4
    attempt("verify", "in/out", "cover.png").fails_with("cover.png")
    assert sorted(Path().rglob("*")) == before

    for status in ("done", "skipped"):
        steglight("extract", "in/out", "-o", "payloads", "--restore", "back")
        assert set(log_of("payloads").values()) == {status}
    assert Path("payloads/sub/1.png.bin").read_bytes() == b"id"
    assert np.array_equal(load("back/5.gif.png"), PIL.Image.open("in/5.gif").convert("RGB"))


def test_a_folder_in_place_can_be_run_again(steglight):
    save_tiles("in", 1), save_tiles("in", 1, 1, suffix=".gif")
    for done in (2, 0):
        assert (
            embed(steglight, "-m", "id", "--force", "--json", source="in", output="in").json["done"]
            == done
        )
    Path("in/1.gif").unlink()
    for done in (2, 0):
        assert (
            steglight("extract", "in", "-o", "ids", "--restore", "in", "--force", "--json").json[
                "done"
            ]
            == done
        )


def test_an_output_is_not_skipped_once_its_sources_tags_have_changed(steglight, colour):
    Path("in").mkdir()
    for name in ("A patient", "Anonymous"):
        PIL.Image.fromarray(colour).save("in/scan.tif", description=name)
        embed(steglight, "-m", "id", "--force", source="in", output="out")
    assert b"A patient" not in Path("out/scan.tif").read_bytes()


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_manifest_as_a_spreadsheet_saves_it(steglight, attempt, delimiter):
    (save_tiles("in/sub", 3) / "0.png").rename(unicodedata.normalize("NFD", "in/été.png"))
    rows = [
        ["Scans"],
        [],
        ["Payload ", "Notes", "File"],
        ['a, "b"; c\nd', "", "été.png"],
        ["007", "x", "sub\\1.png"],
        ["", "", ""],
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    Path("ids.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
    embed(steglight, "--manifest", "ids.csv", source="in", output="out")
    assert log_of("out")["sub/2.png"] == "skipped"
    assert steglight("extract", "out/sub/1.png").raw == b"007"
    assert steglight("extract", next(Path("out").glob("*.png"))).raw == b'a, "b"; c\nd'


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (b"0.png,id\n", "header"),
        (b"file,payload\n0.png,a\n0.png,b\n", "line 3"),
        (b"file,payload\n0.png,Smith, J.\n", "quotes"),
        (b'file,payload\n0.png,"open\n', "line 2"),
        (b"file,payload\n0.png,\n", "empty"),
        (b"file,payload\n0.png,caf\xe9\n", "UTF-8"),
        (b"file,payload\n../cover.png,id\n", "no such image"),
    ],
)
def test_an_unclear_manifest_is_an_error(attempt, content, word):
    Path("ids.csv").write_bytes(content)
    embed(attempt, "--manifest", "ids.csv", source=save_tiles("in", 1), output="out").fails_with(
        word
    )


def test_hide_and_reveal_keep_the_orientation_and_drop_the_rest(steglight, attempt, monkeypatch):
    exif = PIL.Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Secret camera"
    secret = data.camera()[:40, :60].astype(np.uint16) * 99
    PIL.Image.fromarray(secret).save("secret.png", exif=exif)
    monkeypatch.setenv(PASSPHRASE, "hush")
    outcome = steglight("hide", "cover.png", "secret.png", "-o", "stego.png")
    assert "secret: exact" in outcome.out and "cannot be restored" in outcome.out
    steglight("reveal", "stego.png", "-o", "back.png")
    assert np.array_equal(load("back.png"), np.rot90(secret, -1))
    assert b"Secret camera" not in Path("back.png").read_bytes()
    embed(steglight)
    attempt("reveal", "marked.png", "-o", "other.png").fails_with("extract")


def test_a_trained_pair_needs_public(steglight, attempt, trained):
    arguments = "hide", "cover.png", "cover.png", "-o", "stego.png", "--model", trained("tdhn")
    attempt(*arguments).fails_with("--public")
    attempt(*arguments, "--public").fails_with("floor of 30")
    assert steglight(*arguments, "--public", "--secret-psnr", "0", "--json").json["psnr"] > 0
    steglight("reveal", "stego.png", "-o", "back.png", "--model", trained("tdhn"))
    assert load("back.png").shape == load("cover.png").shape
