"""The file commands lose nothing and leak nothing, whatever the paths and whenever they die."""

import os
import random
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import PIL.Image
import pytest
from conftest import in_process, load, save_tiles
from skimage import data

import steglight as api
from steglight import atomic, documents
from steglight.cli.outputs import Outputs
from steglight.coding.envelope import Keyring

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and fork")
TREES = int(os.environ.get("STEGLIGHT_TREES", 8))
PHOTO = data.camera()


def embed(run, source, output, *more, text="id"):
    return run("embed", source, "-m", text, "-o", output, "--public", *more)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def mode(path):
    return Path(path).stat().st_mode & 0o777


def test_a_second_extract_in_place_keeps_the_outer_payload(steglight, attempt):
    image = save_tiles("in", 1, size=64) / "0.png"
    embed(steglight, image, image, "--force", text="inner")
    embed(steglight, image, image, "--force", "--nest", text="outer")
    steglight("extract", image, "-o", "id", "--restore", image, "--force")
    before = contents()
    attempt("extract", image, "-o", "id", "--restore", image, "--force").fails_with("only copy")
    assert contents() == before and Path("id").read_bytes() == b"outer"


@pytest.mark.parametrize("trap", ["inner", "parent", "converted", "link", "linked folder"])
def test_no_input_is_replaced_by_anothers_output(attempt, trap):
    source, output = save_tiles("top/in", 1), Path("out")
    victim = save_tiles("top/in/in", 1, 1) / "1.png"
    if trap == "inner":
        output, victim = victim.parent, victim.rename("top/in/in/0.png")
    elif trap == "parent":
        output, victim = Path("top"), Path("top/in/0.png")
        Path("top/in/in/1.png").rename("top/in/in/0.png")
    elif trap == "converted":
        Path("ids.csv").write_text("file,payload\n2.gif,id\n")
        save_tiles(source, 1, 2, suffix=".gif")
        output, victim = source, victim.rename("top/in/2.gif.png")
    elif trap == "link":
        output.mkdir(), Path("out/0.png").symlink_to(victim.absolute())
    else:
        victim = victim.rename("top/in/in/0.png")
        output.symlink_to(victim.parent.absolute())
    before = victim.read_bytes()
    payload = ["--manifest", "ids.csv"] if trap == "converted" else ["-m", "id"]
    attempt("embed", source, *payload, "-o", output, "--public", "--force").fails_with("place of")
    assert victim.read_bytes() == before


@pytest.mark.parametrize("text", ["file,payload\n0.png,a\n", "file,status,reason,output,payload\n"])
def test_the_log_replaces_no_manifest(steglight, text):
    manifest = save_tiles("in", 1) / "steglight-log.csv"
    manifest.write_text(text + "0.png,,,,a\n" * ("status" in text))
    before = manifest.read_bytes()
    outcome = steglight("embed", "in", "--manifest", manifest, "-o", "in", "--public", "--force")
    assert manifest.read_bytes() == before and "steglight-log-2.csv" in outcome.out


def test_of_two_commands_on_one_output_one_fails():
    source, target = save_tiles("in", 1) / "0.png", Path("out.png")
    first, second = Outputs(), Outputs()
    first.check(target, source), second.check(target, source)
    first.write(target, b"first", [source])
    with pytest.raises(api.SteglightError, match="--force"):
        second.write(target, b"second", [source])
    assert target.read_bytes() == b"first"


def test_outputs_are_no_more_open_than_their_sources(steglight, monkeypatch, scrypts):
    monkeypatch.setenv("STEGLIGHT_PASSPHRASE", "hush")
    cover = save_tiles("in", 2, size=64) / "0.png"
    cover.chmod(0o600), Path("in/1.png").chmod(0o644), Path("in").chmod(0o700)
    steglight("embed", "in", "-m", "id", "-o", "out")
    assert [mode(f"out/{name}") for name in ("", "0.png", "steglight-log.csv")] == [0o700, 384, 384]
    Path("out/1.png").chmod(0o644)
    Path("id").touch(), Path("id").chmod(0o644)
    steglight("extract", "out/1.png", "-o", "id", "--restore", "back.png", "--force")
    steglight("hide", "in/1.png", cover, "-o", "stego.png", "--secret-psnr", "0")
    assert mode("stego.png") == 0o600
    Path("stego.png").chmod(0o644)
    steglight("reveal", "stego.png", "-o", "secret.png")
    assert mode("id") == mode("back.png") == mode("secret.png") == 0o600


@pytest.mark.parametrize("kept", [0o400, 0o444, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode(steglight, kept):
    image, other = sorted(save_tiles("in", 2).iterdir())
    image.chmod(0o644), other.chmod(kept)
    embed(steglight, image, other, "--force")
    assert mode(other) == kept
    steglight("extract", other, "-o", "id", "--restore", other, "--force")
    assert mode(other) == kept


def killed(arguments, step, how=signal.SIGKILL):
    """Run a command in a child that is killed just before its `step`th change to a folder."""
    if (child := os.fork()) == 0:
        steps = iter(range(step, -1000, -1))

        def hook(event, _):
            if event in ("os.rename", "os.link", "os.chmod") and next(steps, 1) == 0:
                os.kill(os.getpid(), how)

        try:
            sys.addaudithook(hook)
            in_process(*arguments)
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def test_a_killed_commands_draft_is_removed_and_a_living_ones_is_not(steglight):
    arguments = "embed", save_tiles("in", 1), "-m", "id", "-o", "out", "--public"
    killed(arguments, 2)
    assert len(list(Path("out").glob("*.part"))) == 1
    with atomic.replacing(Path("out/other")) as draft:
        steglight(*arguments)
        assert list(Path("out").glob("*.part")) == [Path("out", draft.name)]
    killed(["embed", "in/0.png", "-m", "id", "-o", "single.png", "--public"], 0, signal.SIGTERM)
    assert not list(Path().rglob("*.part"))


def test_commands_work_without_a_folder_for_compiled_code():
    script = (
        "from numba.core import caching\n"
        "caching.CacheImpl._locator_classes = []\n"
        "from steglight.cli import main\nmain()"
    )
    command = [sys.executable, "-c", script, "info", save_tiles("in", 1) / "0.png"]
    done = subprocess.run(command, capture_output=True, check=True, text=True)
    assert "no mark" in done.stdout and "Compiling" in done.stderr


def random_tree(chance):
    """Images, most of them under two or three names that collide, and links between them."""
    folders = [Path(name) for name in ("t", "t/in", "t/in/in", "t/in/sub", "t/out", "t/out/sub")]
    for folder in folders:
        folder.mkdir()
    paths = [folder / name for folder in folders for name in ("a.pgm", "b.gif", "b.gif.png")]
    images = [Path("t/in/a.pgm"), *chance.sample(paths, 6)]
    for number, path in enumerate(images):
        PIL.Image.fromarray(PHOTO[:40, 20 * number :][:, :40]).save(path)
    for path in chance.sample(paths, 5):
        twins = [image for image in images if image.name == path.name]
        if twins and not path.exists():
            chance.choice([path.symlink_to, path.hardlink_to])(chance.choice(twins).absolute())
    Path(chance.choice(folders), "link").symlink_to(chance.choice(folders).absolute())
    return folders


def random_command(chance, folders, number):
    source = chance.choice(folders[:3] + folders[1:2] + folders[4:5])
    target = chance.choice([source, source, *folders])
    force = ["--force"] * (chance.random() < 0.8)
    if number % 3 < 2:
        nest = ["--nest"] * (chance.random() < 0.7)
        return ["embed", source, "-m", f"id {number}", "-o", target, *nest, *force], [target]
    payloads = chance.choice(folders)
    return ["extract", source, "-o", payloads, "--restore", target, *force], [target, payloads]


@cache
def layers(data, suffix):
    """All that can be had from a file: its payloads, and last its original."""
    probe = Path(f"probe{suffix}")
    probe.write_bytes(data)
    try:
        found = documents.Unmarked.of(documents.read_views(probe, None), Keyring(None))
    except api.SteglightError:
        return (load(probe).tobytes() if data.startswith(b"\x89PNG") else data,)
    return (found.payload, *layers(found.restored(probe)[0], suffix))


def recoverable(paths):
    return {path: layers(path.read_bytes(), path.suffix) for path in paths if path.is_file()}


def files_under(folder):
    found = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    return [path for path in found if path.name[0] != "." and path.suffix != ".csv"]


@pytest.mark.parametrize("seed", range(TREES))
def test_folder_commands_lose_no_input_and_no_payload(seed):
    chance = random.Random(seed)
    folders = random_tree(chance)
    for number in range(6):
        arguments, targets = random_command(chance, folders, number)
        source, forced = arguments[1], "--force" in arguments
        before = recoverable(files_under(source if forced else "t"))
        inner = [target.resolve() for target in targets if source in target.parents]
        for repeat in range(2):
            if repeat == 0 and chance.random() < 0.3:
                killed([*arguments, "--public"], chance.randrange(12))
            else:
                in_process(*arguments, "--public")
            after = recoverable(files_under("t"))
            everything = {part for parts in after.values() for part in parts}
            for path, parts in before.items():
                # --force does replace earlier outputs, also where they lie among the inputs.
                if forced and path.suffix == ".bin":
                    continue
                assert after[path][-1] == parts[-1], (arguments, path)
                output = forced and any(map(path.resolve().is_relative_to, inner))
                assert output or everything >= set(parts), (arguments, path)
