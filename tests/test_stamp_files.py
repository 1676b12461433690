"""`stamp` and `read-stamp` on files and folders."""

import csv
import shutil
from pathlib import Path

import jpeglib
import numpy as np
import PIL.Image
import pytest
import tifffile
from conftest import load
from PIL import ImageCms, ImageOps, IptcImagePlugin
from skimage import data

from steglight import quality

PHOTO = data.chelsea()
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">Ada</x:xmpmeta>'
# A Photoshop segment with one IPTC field, the by-line.
IPTC = b"\xff\xed\0\x24Photoshop 3.0\x008BIM\x04\x04\0\0\0\0\0\x08\x1c\x02\x50\0\x03Ada"


def save(name, pixels=PHOTO, **options):
    exif = PIL.Image.Exif()
    exif[271], exif[274] = "Maker", 6
    PIL.Image.fromarray(pixels).save(name, icc_profile=ICC, exif=exif.tobytes(), xmp=XMP, **options)


def stamp(run, source, output, *more):
    return run("stamp", source, "-m", "ID-42", "-o", output, "--public", *more)


def upright(name):
    with PIL.Image.open(name) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


@pytest.mark.parametrize(
    "options",
    [
        {"quality": 85, "subsampling": "4:2:2"},
        {"quality": 92, "progressive": True},
        {"quality": 92, "keep_rgb": True, "optimize": True},
    ],
    ids=["baseline", "progressive", "rgb"],
)
def test_a_jpeg_keeps_its_tables_chroma_and_tags(steglight, options):
    save("a.jpg", extra=IPTC, **options)
    row = stamp(steglight, "a.jpg", "b.jpg", "--json").json
    assert row["psnr"] == pytest.approx(quality.psnr(load("a.jpg"), load("b.jpg"), 255))
    assert row["psnr"] >= 43 and "posted" in row["survived"]
    with PIL.Image.open("a.jpg") as old, PIL.Image.open("b.jpg") as new:
        assert (old.applist, old.layer, old.quantization) == (
            new.applist,
            new.layer,
            new.quantization,
        )
    if "keep_rgb" not in options:
        assert np.array_equal(jpeglib.read_dct("a.jpg").Cb, jpeglib.read_dct("b.jpg").Cb)
    PIL.Image.fromarray(upright("b.jpg")[30:]).save("posted.jpg", quality=75)
    assert steglight("read-stamp", "posted.jpg").out == "ID-42"


@pytest.mark.parametrize(
    ("source", "output"),
    [
        *(("a.png", "b.png"), ("a.webp", "b.webp"), ("a.avif", "b.avif"), ("a.heic", "b.heic")),
        *(("a.png", "b.jpg"), ("a.jpg", "b.png")),
    ],
)
def test_other_formats_keep_the_floor_and_the_tags(steglight, source, output):
    if source.endswith("heic"):
        pytest.importorskip("pillow_heif").register_heif_opener()
    save(source, quality=90)
    row = stamp(steglight, source, output, "--json").json
    assert row["psnr"] == pytest.approx(quality.psnr(upright(source), upright(output), 255))
    assert row["psnr"] >= 43 and not row["lost"]
    with PIL.Image.open(source) as old, PIL.Image.open(output) as new:
        assert new.info["icc_profile"] == ICC and new.getexif()[271] == "Maker"
        assert new.info.get("xmp") == old.info.get("xmp")
    assert steglight("read-stamp", output, "--json").json["payload"] == "ID-42"
    assert steglight("info", output, "--json").json["holds"] == "stamp"


def test_a_sixteen_bit_tiff_stays_one_and_a_jpeg_of_it_is_refused(steglight, attempt):
    deep = PHOTO.astype(np.uint16) * 257
    tifffile.imwrite("a.tif", deep, description="Ada")
    stamp(steglight, "a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages[0].description == "Ada"
        assert 43 <= quality.psnr(deep, file.asarray(), 65535) < 55
    assert steglight("read-stamp", "b.tif").out == "ID-42"
    stamp(attempt, "a.tif", "b.jpg").fails_with("depth")


def test_iptc_comes_through_a_change_of_format(steglight):
    save("a.jpg", extra=IPTC, quality=90)
    steglight("embed", "a.jpg", "-m", "x", "-o", "a.png", "--public")
    steglight("extract", "a.png", "--restore", "plain.png")
    stamp(steglight, "plain.png", "b.jpg")
    with PIL.Image.open("b.jpg") as image:
        assert IptcImagePlugin.getiptcinfo(image)[2, 80] == b"Ada"


def test_nothing_is_lost_without_leave(steglight, attempt):
    save("a.jpg", quality=90)
    original = Path("a.jpg").read_bytes()
    stamp(attempt, "a.jpg", "a.jpg").fails_with("--force")
    assert Path("a.jpg").read_bytes() == original
    assert "survived the channels posted" in stamp(steglight, "a.jpg", "a.jpg", "--force").out
    stamp(attempt, "a.jpg", "b.jpg").fails_with("has a stamp already")

    steglight("embed", "a.jpg", "-m", "more", "-o", "both.jpg", "--public")
    shown = steglight("info", "both.jpg", "--json").json
    assert (shown["holds"], shown["stamp"]["sealed"]) == ("payload", False)
    for output in ("b.jpg", "b.png"):
        stamp(attempt, "both.jpg", output, "--allow-loss").fails_with("carries a payload")

    save("signed.jpg", extra=b"\xff\xeb\0\x0aJP\0\0c2pa")
    stamp(attempt, "signed.jpg", "b.jpg").fails_with("C2PA", "--allow-loss")
    save("alpha.png", np.dstack([PHOTO, PHOTO[..., 0]]))
    stamp(attempt, "alpha.png", "b.jpg").fails_with("alpha")
    PIL.Image.fromarray(PHOTO).convert("CMYK").save("print.jpg")
    stamp(attempt, "print.jpg", "b.jpg").fails_with("CMYK")
    assert not list(Path().glob("b.*"))


def test_a_folder_with_a_manifest_and_a_passphrase(steglight, attempt, monkeypatch, scrypts):
    monkeypatch.setenv("STEGLIGHT_PASSPHRASE", "hush")
    Path("in/north").mkdir(parents=True)
    save("in/a.jpg", quality=90)
    save("in/north/b.avif", quality=90)
    save("in/small.png", PHOTO[:40, :40])
    Path("in/north/b.xmp").write_bytes(XMP)
    Path("ids.csv").write_text("file,payload\na.jpg,one\nnorth/b.avif,two\nsmall.png,three\n")

    def run():
        return attempt("stamp", "in", "--manifest", "ids.csv", "-o", "out", "--json")

    first = run()
    first.fails_with("small.png", "too small")
    assert first.json["done"] == 2 and Path("out/north/b.xmp").read_bytes() == XMP
    row = next(csv.DictReader(Path("out/steglight-log.csv").read_text("utf-8").splitlines()))
    assert "posted" in row["survived"] and not row["payload"]
    assert run().json["skipped"] == 2

    assert "north/b.avif: two" in steglight("read-stamp", "out").out
    steglight("read-stamp", "out", "-o", "ids")
    assert Path("ids/a.jpg.bin").read_bytes() == b"one"
    shutil.copy("out/a.jpg", "out/small.png")
    attempt("read-stamp", "out", "--manifest", "ids.csv").fails_with("not the manifest's")
    monkeypatch.delenv("STEGLIGHT_PASSPHRASE")
    attempt("read-stamp", "out/a.jpg").fails_with("sealed", "STEGLIGHT_PASSPHRASE")
    attempt("read-stamp", "in/a.jpg").fails_with("no stamp was found")
