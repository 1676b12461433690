"""JPEG in, JPEG out: through the API and the commands."""

import io
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from conftest import load
from jpegs import KINDS, PHOTO, pixels, saved, tool, with_odd_runs, with_segments

import steglight as api
from steglight import errors, quality
from steglight.imagefiles.jpeg import Jpeg, Style, segments
from steglight.methods.transport.jpeg import area, header

PAYLOAD = b"ID-0042 " * 5
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def embed(cover, payload=PAYLOAD):
    return api.embed(cover, payload, passphrase=None)


def extract(stego):
    return api.extract(stego, passphrase=None)


def beside_the_picture(file):
    jpeg = Jpeg.read(file)
    kept = [part for scan in jpeg.scans for part in scan.segments if part.marker != segments.DHT]
    return kept, jpeg.trailer


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_comes_back_byte_for_byte(kind):
    cover = KINDS[kind]()
    stego = embed(cover)
    assert extract(stego) == (PAYLOAD, cover)
    assert beside_the_picture(stego) == beside_the_picture(cover)
    assert 40 < quality.psnr(pixels(cover), pixels(stego), 255) < 80
    assert api.info(cover) is None and api.info(stego).model == "transport-jpeg-1"
    decoded = tool("djpeg", stego)
    assert (decoded.returncode, decoded.stderr) == (0, b"")


@pytest.mark.parametrize("kind", ["optimised", "own tables", "own progressive tables"])
def test_tables_that_lack_a_symbol_come_back_even_from_nested_stegos(kind):
    cover = KINDS[kind]()
    inner = embed(cover, bytes(300))
    assert inner.count(b"\xff\xc4") > cover.count(b"\xff\xc4") or kind == "optimised"
    assert extract(embed(inner, bytes(200))) == (bytes(200), inner)
    assert extract(inner) == (bytes(300), cover)


def test_the_second_picture_is_still_found():
    def second(file):
        image = PIL.Image.open(io.BytesIO(file))
        first_size = image.mpinfo[0xB002][0]["Size"]
        image.seek(1)
        return file[first_size:], image.tobytes()

    cover = KINDS["two pictures"]()
    assert second(embed(cover)) == second(cover)


@pytest.mark.parametrize("kind", ["grey", "4:1:1", "YCCK", "own tables", "progressive restarts"])
def test_the_mark_outlives_jpegtran(steglight, kind):
    cover = KINDS[kind]()
    stego = embed(cover)
    for options in ("-optimize", "-progressive", "-copy none -restart 1"):
        Path("a.jpg").write_bytes(tool("jpegtran", stego, *options.split()).stdout)
        row = steglight("extract", "a.jpg", "--restore", "back.jpg", "--force", "--json").json
        assert row["payload"] == PAYLOAD.decode() and row["restores"] in ("bytes", "content")
        assert np.array_equal(load("back.jpg"), pixels(cover))


def test_a_change_to_any_one_coefficient_is_caught():
    stego = Jpeg.read(embed(saved(image=PHOTO.crop((30, 30, 120, 100))), b"ID"))
    random, first = np.random.default_rng(0), stego.components[0]
    in_header = area.header_place(first, 112)
    places = [
        (0, place)
        for place in zip(*np.unravel_index(in_header, first.coefficients.shape), strict=True)
    ]
    for number in (0, 0, 0, 1, 2) * 16:
        rows, columns, _ = stego.components[number].coefficients.shape
        places.append((number, tuple(random.integers([rows, columns, random.choice([6, 64])]))))
    for number, place in places:
        changed = stego.with_components(stego.components)
        changed.components[number].coefficients[place] ^= 1
        with pytest.raises(api.SteglightError):
            extract(changed.write(Style()))


def test_a_change_of_a_quantisation_step_is_caught():
    def coarser(part):
        return [
            part._replace(body=part.body[:-1] + b"\x7f") if part.marker == segments.DQT else part
        ]

    with pytest.raises(errors.CheckFailed):
        extract(with_segments(embed(saved()), coarser))


@pytest.mark.parametrize("level", [0, 128, 255, "noise"])
@pytest.mark.parametrize("jpeg_quality", [3, 100])
def test_what_capacity_promises_fits_even_at_the_ends_of_the_range(level, jpeg_quality, scrypts):
    noise = np.random.default_rng(0).integers(2, size=(72, 80)) * 255
    image = PIL.Image.fromarray((noise if level == "noise" else 0 * noise + level).astype("u1"))
    cover = saved("L", image, quality=jpeg_quality)
    if not (size := api.capacity(cover)):
        assert level == "noise" or jpeg_quality == 3
        return
    stego = api.embed(cover, bytes(size), passphrase="key")
    assert api.extract(stego, passphrase="key") == (bytes(size), cover)
    assert tool("jpegtran", stego).stderr == b""
    with pytest.raises(errors.PayloadTooLarge, match="bytes fit"):
        embed(cover, bytes(2 * size + 200))


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (17, 9)])
def test_a_tiny_picture_has_no_room(size):
    cover = saved(image=PHOTO.resize(size))
    assert api.capacity(cover) == 0 and api.info(cover) is None
    with pytest.raises(errors.NoRoom):
        embed(cover)


@pytest.mark.parametrize("size", [(3000, 3), (5, 3000)])
def test_a_picture_one_block_thick_has_room(size):
    cover = saved(image=PHOTO.resize(size))
    assert extract(embed(cover)) == (PAYLOAD, cover)


def test_a_sealed_stego_needs_its_passphrase(scrypts):
    stego = api.embed(bytearray(saved()), PAYLOAD, passphrase="key")
    assert api.info(stego).sealed
    with pytest.raises(errors.PassphraseRequired):
        extract(stego)
    with pytest.raises(errors.CheckFailed, match="passphrase is wrong"):
        api.extract(stego, passphrase="other")


def test_a_later_format_is_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(header, "VERSION", header.VERSION + 1)
        stego = embed(saved())
    with pytest.raises(errors.NewerFormat):
        extract(stego)


def test_rules_for_samples_are_refused():
    with pytest.raises(errors.BadSetting, match="arrays"):
        api.embed(saved(), PAYLOAD, passphrase=None, nodata=0)


def mark(run, cover, *options, output="marked.jpg"):
    Path("photo.jpg").write_bytes(cover)
    return run("embed", "photo.jpg", "-m", "ID", "-o", output, "--public", *options)


def test_the_commands_restore_the_file_and_say_what_they_measured(steglight):
    cover = KINDS["metadata"]()
    row = mark(steglight, cover, "--json").json
    real = quality.psnr(load("photo.jpg"), load("marked.jpg"), 255)
    assert row["restores"] == "bytes" and row["psnr"] == pytest.approx(real, abs=0.05)
    assert "JPEG transport" in steglight("info", "marked.jpg").out
    assert steglight("verify", "marked.jpg", "--json").json["done"] == 1
    assert "byte for byte" in steglight("extract", "marked.jpg", "--restore", "back.jpg").err
    assert Path("back.jpg").read_bytes() == cover
    assert extract(Path("marked.jpg").read_bytes()) == (b"ID", cover)
    assert "samples alone" in steglight("extract", "marked.jpg", "--restore", "back.png").err
    assert np.array_equal(load("back.png"), load("photo.jpg"))
    row = steglight("capacity", "photo.jpg", "--json").json
    assert row["bytes"] == api.capacity(cover) == row["qualities"][-1]["bytes"]
    assert (
        steglight("capacity", "photo.jpg", "--json", "--format", "png").json["bytes"] > row["bytes"]
    )


def test_a_file_that_cannot_come_back_byte_for_byte_says_so_at_once(steglight):
    cover = with_odd_runs()
    assert "not the same bytes" in mark(steglight, cover).out
    assert "same content" in steglight("extract", "marked.jpg", "--restore", "back.jpg").err
    back = Path("back.jpg").read_bytes()
    assert np.array_equal(Jpeg.read(back).blocks, Jpeg.read(cover).blocks)
    assert beside_the_picture(back) == beside_the_picture(cover)
    with pytest.warns(UserWarning, match="not the same bytes"):
        embed(cover)


def test_verify_tells_a_new_coding_from_a_change(steglight, attempt):
    mark(steglight, KINDS["metadata"]().removesuffix(b"\xff\xd8 trailing bytes"))
    stego = Path("marked.jpg").read_bytes()
    Path("a.jpg").write_bytes(tool("jpegtran", stego, "-progressive", "-copy", "all").stdout)
    steglight("verify", "a.jpg")
    assert "same content" in steglight("extract", "a.jpg", "--restore", "back.jpg").err
    stripped = tool("jpegtran", stego, "-copy", "none").stdout
    for changed, kind in (
        (stripped, "tags"),
        (stego.replace(b"A maker", b"A faker"), "tags"),
        (stego + b"more", "trailing bytes"),
    ):
        Path("a.jpg").write_bytes(changed)
        attempt("verify", "a.jpg").fails_with(kind)
        steglight("verify", "a.jpg", "--samples-only")
        with pytest.warns(UserWarning, match=kind):
            assert extract(changed)[0] == b"ID"


def test_a_mark_is_not_lost_in_silence(steglight, attempt):
    mark(steglight, saved())
    stego = Path("marked.jpg").read_bytes()
    mark(attempt, stego, output="again.jpg").fails_with("--nest")
    mark(attempt, stego, output="again.png").fails_with("coefficients", "--allow-loss")
    for name in ("a.png", "a.jpg"):
        PIL.Image.open("marked.jpg").save(name)
        attempt("extract", name).fails_with("no payload", "JPEG")


def test_content_credentials_are_not_broken_in_silence(steglight, attempt):
    manifest = segments.Segment(segments.APP11, b"JP\0\1\0\0\0\1\0\0\0\x26jumb\0\0\0\x1ejumdc2pa")
    cover = with_segments(
        saved(), lambda part: [part, manifest][: 1 + (part.marker == segments.APP0)]
    )
    mark(attempt, cover).fails_with("C2PA")
    mark(steglight, cover, "--allow-loss")
    with pytest.raises(errors.BadImage, match="C2PA"):
        embed(cover)
    assert extract(api.embed(cover, b"", passphrase=None, allow_loss=True)) == (b"", cover)


def test_in_a_folder_a_jpeg_stays_one_unless_png_is_asked_for(steglight, attempt):
    covers = {"a.jpg": saved(), "b.JPEG": KINDS["progressive"](), "c.mpo": KINDS["two pictures"]()}
    Path("in").mkdir()
    for name, cover in covers.items():
        Path("in", name).write_bytes(cover)
    for done in (3, 0):
        assert (
            steglight("embed", "in", "-m", "ID", "-o", "out", "--public", "--json").json["done"]
            == done
        )
    steglight("extract", "out", "-o", "ids", "--restore", "back")
    assert {name: Path("back", name).read_bytes() for name in covers} == covers
    steglight("embed", "in", "-m", "ID", "-o", "old", "--public", "--format", "png")
    assert steglight("extract", "old/a.jpg.png").raw == b"ID"
    mark(attempt, saved(), "--format", "png").fails_with("--format png")
    mark(attempt, saved()[:3000]).fails_with("photo.jpg", "cut short")
    assert not Path("marked.jpg").exists()
