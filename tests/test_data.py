"""Named data sets on small fakes in their real layouts, splits, and batches."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from conftest import ROOT, save_tiles
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate

from steglight.data.modules import Pairs
from steglight.errors import BadData

LAYOUTS = {
    "bossbase": {"BOSSbase_1.01.zip": "BOSSbase_1.01/{}.pgm"},
    "sipi": {"misc.zip": "misc/4.2.{:02}.tiff"},
    "voc2007": {
        "VOCtrainval_06-Nov-2007.tar": "VOCdevkit/VOC2007/JPEGImages/0000{:02}.jpg",
        "VOCtest_06-Nov-2007.tar": "VOCdevkit/VOC2007/JPEGImages/0001{:02}.jpg",
    },
    "resisc45": {"NWPU-RESISC45.zip": "NWPU-RESISC45/beach/beach_{:03}.jpg"},
    "div2k": {
        "DIV2K_train_HR.zip": "DIV2K_train_HR/00{:02}.png",
        "DIV2K_valid_HR.zip": "DIV2K_valid_HR/08{:02}.png",
    },
    "coco": {"val2017.zip": "val2017/{:012}.jpg"},
    "kodak": {f"kodim{number:02}.png": None for number in range(1, 25)},
}


def source(*overrides, group="data"):
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = compose("config", ["experiment=lsb", "data.size=16", *overrides])
    return instantiate(config[group], _convert_="all")


def draw(path):
    seed = list(hashlib.sha256(str(path).encode()).digest())
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.random.default_rng(seed).integers(256, size=(20, 24), dtype="u1")).save(
        path
    )


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Gives a named set that downloads from a fake of itself on loopback."""
    monkeypatch.setenv("STEGLIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = tmp_path / "served"
    served.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=served)

    def publish(name, group="data"):
        named = source(f"{group}={name}", group=group)
        assert set(named.downloads) == set(LAYOUTS[name])
        for file, pattern in LAYOUTS[name].items():
            if pattern is None:
                draw(served / file)
            else:
                for index in range(20):
                    draw(Path(file, pattern.format(index)))
                draw(Path(file, "VOCdevkit/VOC2007/SegmentationClass/000001.png"))
                stem, _, kind = file.rpartition(".")
                shutil.make_archive(served / stem, kind, file)
            if named.downloads[file]:
                named.downloads[file] = (
                    "md5:" + hashlib.md5((served / file).read_bytes()).hexdigest()
                )
        named.url = f"http://127.0.0.1:{server.server_port}/"
        return named

    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield publish
        server.shutdown()


def counts(split):
    return len(split.train) + len(split.validation), len(split.test)


@pytest.mark.parametrize("group", ["data", "secrets"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bossbase", (16, 4)),
        ("sipi", (0, 20)),
        ("voc2007", (36, 4)),
        ("resisc45", (18, 2)),
        ("div2k", (20, 20)),
        ("coco", (0, 20)),
        ("kodak", (0, 24)),
    ],
)
def test_a_set_downloads_once_and_splits_as_its_paper_does(mirror, group, name, expected):
    named = mirror(name, group)
    first = named.split("L", "L")
    assert counts(first) == expected and first.test[0].shape == (16, 16)
    shutil.rmtree("served")
    assert named.split("L", "L").test.names == first.test.names


@pytest.mark.parametrize(
    ("name", "fault"), [("bossbase", "cut"), ("sipi", "cut"), ("voc2007", "gone")]
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(mirror, name, fault):
    named = mirror(name)
    archive = Path("served", list(LAYOUTS[name])[-1])
    whole = archive.read_bytes()
    archive.write_bytes(whole[:999]) if fault == "cut" else archive.unlink()
    with pytest.raises(BadData, match=r"by hand.*data\.root"):
        named.split("L", "L")
    assert [path for path in Path("cache/sets").iterdir() if path.suffix != ".lock"] == []
    archive.write_bytes(whole)
    assert len(named.split("L", "L").test)


def test_a_copy_serves_in_place_of_a_download():
    for index in range(30):
        draw(Path(f"copy/AID/{'Airport' if index % 2 else 'Beach'}/scene_{index}.jpg"))
    assert counts(source("data=aid", "data.root=copy").split("RGB", "RGB")) == (0, 30)
    assert counts(
        source("data=resisc45", "data.root=copy/AID", "data.draw=10").split("L", "L")
    ) == (9, 1)
    with pytest.raises(BadData, match="not an unpacked copy"):
        source("data=bossbase", "data.root=copy").split("L", "L")


def test_a_copy_of_coco_trains_on_a_draw_and_tests_on_all_of_val2017():
    for part in ("train2017", "val2017", "test2017", "unlabeled2017"):
        for index in range(6):
            draw(Path(f"copy/{part}/{index}.jpg"))
    split = source("data=coco", "data.root=copy", "data.draw=4").split("L", "L")
    assert counts(split) == (4, 6)
    assert {name.partition("/")[0] for name in split.train.names} == {"train2017"}


def test_a_split_is_seeded_and_keeps_copies_on_one_side():
    save_tiles("images", 20), save_tiles("images/copies", 20, suffix=".bmp")
    first, again, other = (
        source("data=folder", "data.train=images", f"data.split_seed={seed}").split("L", "L")
        for seed in (0, 0, 1)
    )
    digests = first.train.digests + first.validation.digests + first.test.digests
    assert len(digests) == len(set(digests)) == 20 and counts(first) == (16, 4)
    assert first.test.names == again.test.names != other.test.names


def test_a_stray_copy_in_a_large_set_is_left_out_of_training():
    for index in range(60):
        draw(Path(f"{'train' if index < 10 else 'test'}/{index}.png"))
    shutil.copy("test/59.png", "train/stray.png")
    folders = source("data=folder", "data.train=train", "data.test=test")
    split = folders.split("L", "L")
    assert (split.left_out.names, counts(split)) == (["stray.png"], (10, 50))
    Path("train/stray.png").rename("train/59.png")
    with pytest.raises(BadData, match="same image"):
        folders.split("L", "L")


def test_the_cache_follows_the_files():
    save_tiles("images", 1)
    folder = source("data=folder", "data.test=images")
    assert folder.split("L", "L").test[0].std() > 0
    PIL.Image.new("L", (48, 48), 7).save("images/0.png")
    assert (folder.split("L", "L").test[0] == 7).all()


def test_pairs_are_fresh_in_training_and_fixed_in_testing():
    save_tiles("images", 20)
    images = source("data=folder", "data.train=images")
    first, second = (Pairs(images, seed=seed, batch_size=4, crop=16) for seed in (0, 1))

    def pairs(epoch):
        batches = [first.batch(epoch, step, slice(None)) for step in range(3)]
        return {
            (c.sum().item(), s.sum().item())
            for batch in batches
            for c, s in zip(*batch, strict=True)
        }

    assert pairs(0) == pairs(0) and len(pairs(0) & pairs(1)) < 4
    for index in range(first.count("test")):
        case = first.case("test", index)
        assert case.name == second.case("test", index).name
        assert not np.array_equal(case.cover, case.secret)
    whole, share = (first.batch(0, 0, part)[0] for part in (slice(None), slice(1, None, 2)))
    assert torch.equal(whole[1::2], share)
