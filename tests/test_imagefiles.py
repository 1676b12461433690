"""Files of each format through `imagefiles`, with a few flipped low bits standing for a mark."""

import io
import struct
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import png
import pydicom
import pytest
import readers
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate, encapsulate_extended, generate_frames

from steglight import imagefiles
from steglight.errors import BadImage, BadOutput

GEO = [(33550, "d", 3, (30.0, 30.0, 0.0), True), (34735, "H", 4, (1, 1, 0, 0), True)]


def read(path):
    return imagefiles.read(Path(path))


def flipped(picture):
    """Every seventh sample moved by one, where the rules allow."""
    samples, rules = picture.samples, picture.rules
    (lowest, highest), both = rules["value_range"], np.stack([samples, samples ^ 1])
    allowed = ((lowest <= both) & (both <= highest) & (both != rules["nodata"])).all(axis=0)
    allowed[..., list(rules["keep"])] = False
    return samples ^ (allowed & (np.arange(samples.size) % 7 == 0).reshape(samples.shape))


def mark(source, suffix=None):
    """The paths of the marked and the restored file, and the plan."""
    source = Path(source)
    marked, restored = (Path(name + (suffix or source.suffix)) for name in ("marked", "restored"))
    picture = read(source)
    plan, cover = imagefiles.plan(picture, marked), picture.carrier()
    samples = flipped(cover)
    assert not np.array_equal(samples, cover.samples)
    marked.write_bytes(imagefiles.encode(marked, replace(cover, samples=samples)))
    stego = read(marked)
    assert stego.digests() == plan.digests
    view = next(view for view in stego.views() if np.array_equal(view.samples, samples))
    restored.write_bytes(
        imagefiles.encode(restored, replace(view, samples=cover.samples), plan.undo)
    )
    assert plan.restores != "bytes" or same_bytes(source, restored)
    return marked, restored, plan


def same_bytes(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


def changed_kinds(first, second):
    before, after = read(first).digests(), read(second).digests()
    return [kind for kind in imagefiles.KINDS if before[kind] != after[kind]]


@pytest.fixture
def small(colour):
    return colour[:45, :61].copy()


@pytest.fixture
def scan(grey):
    noise = np.random.default_rng(0).integers(8, size=(64, 70))
    return (grey[:64, :70].astype(np.uint16) * 12 + noise + 100).astype(np.uint16)


def test_a_png_loads_no_other_formats_library(small):
    Path("a.png").write_bytes(imagecodecs.png_encode(small))
    script = (
        "import sys, pathlib; from steglight import imagefiles as i; p = pathlib.Path('a.png');"
        "a = i.read(p); i.plan(a, p); i.encode(p, a); i.survey(p.parent);"
        "print({'PIL', 'pydicom', 'tifffile'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


# PNG


def chunks_of(path):
    return [
        (kind, bytes(body)) for kind, body in png.Reader(bytes=Path(path).read_bytes()).chunks()
    ]


def add_chunks(path, before=(), after=(), trailer=b""):
    header, *rest, end = chunks_of(path)
    with Path(path).open("wb") as file:
        png.write_chunks(file, [header, *before, *rest, *after, end])
        file.write(trailer)


def write_png(path, samples, **options):
    with Path(path).open("wb") as file:
        writer = png.Writer(samples.shape[1], samples.shape[0], **options)
        writer.write(file, samples.reshape(len(samples), -1).tolist())


@given(
    st.sampled_from([1, 2, 4, 8]), st.sampled_from(["grey", "palette", "translucent"]),
    st.booleans(), st.integers(0, 999),
)  # fmt: skip
def test_a_packed_png_gets_its_layout_back(depth, kind, interlace, seed):
    random = np.random.default_rng(seed)
    entries = 1 << depth if kind == "grey" else int(random.integers(1, 1 << depth)) + 1
    indices = random.integers(entries, size=random.integers(3, 20, 2))
    # Few levels, so that entries share a colour.
    table = random.integers(3, size=(entries, 4 if kind == "translucent" else 3)) * 100
    options = (
        {"greyscale": True} if kind == "grey" else {"palette": list(map(tuple, table.tolist()))}
    )
    write_png("a.png", indices, bitdepth=depth, interlace=interlace, **options)
    add_chunks("a.png", [(b"gAMA", bytes(3) + b"\1")], [(b"tEXt", b"Late\0text")], b"after the end")
    assert same_bytes("a.png", mark("a.png")[1])


@pytest.mark.parametrize("key", [(0, 0, 0), (255, 0, 255), (90, 120, 150)])
def test_a_transparent_colour_stays_one(small, key):
    small[:9], small[9:12] = key, np.array(key) ^ [1, 0, 0]
    write_png("a.png", small, greyscale=False, transparent=key)
    marked, restored, _ = mark("a.png")
    assert same_bytes("a.png", restored)
    stego = PIL.Image.open(marked)
    assert stego.mode == ("RGBA" if key[0] == 90 else "RGB")
    assert np.array_equal(np.asarray(stego.convert("RGBA"))[..., 3] == 0, (small == key).all(2))


def test_chunks_keep_their_side_and_trailing_bytes_stay(small):
    PIL.Image.fromarray(small).save("a.png")
    add_chunks("a.png", [(b"prVt", b"1")], [(b"tEXt", b"Late\0text")], b"a zip, say")
    marked, restored, _ = mark("a.png")
    assert [kind for kind, _ in chunks_of(marked)] == [kind for kind, _ in chunks_of("a.png")]
    assert marked.read_bytes().endswith(b"a zip, say") and same_bytes("a.png", restored)


@pytest.mark.parametrize("level", [1, 6, 9])
def test_a_png_of_libpng_comes_back_byte_for_byte(colour, level):
    Path("a.png").write_bytes(imagecodecs.png_encode(colour, level))
    assert same_bytes("a.png", mark("a.png")[1])


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "I;16"])
@pytest.mark.parametrize("optimize", [False, True])
def test_a_png_of_pillow_comes_back_byte_for_byte(colour, mode, optimize):
    image = PIL.Image.fromarray(colour[..., 0] if mode == "I;16" else colour)
    image.convert(mode).save("a.png", optimize=optimize)
    assert same_bytes("a.png", mark("a.png")[1])


def test_a_palette_comes_back_after_the_stego_was_saved_again(small):
    PIL.Image.fromarray(small).quantize(40).save("a.png")
    marked, _, plan = mark("a.png")
    PIL.Image.open(marked).convert("RGBA").save("again.png")
    original = np.dstack([read("a.png").samples[0], np.full(small.shape[:2], 255, np.uint8)])
    data = imagefiles.encode(marked, replace(read("again.png"), samples=original[None]), plan.undo)
    assert PIL.Image.open(io.BytesIO(data)).tobytes() == PIL.Image.open("a.png").tobytes()


def test_significant_bits(scan):
    levels = scan >> 2
    write_png("scaled.png", levels, greyscale=True, bitdepth=10)
    assert read("scaled.png").carrier().peak == 1023
    marked = mark("scaled.png")[0]
    seen = np.vstack(list(png.Reader(str(marked)).asDirect()[2]))
    assert np.abs(seen.astype(int) - levels).max() == 1
    Path("bare.png").write_bytes(imagecodecs.png_encode(imagecodecs.imread(marked)))
    assert any(np.array_equal(view.samples.squeeze(), seen) for view in read("bare.png").views())

    levels[0, 0] = 65535
    Path("unscaled.png").write_bytes(imagecodecs.png_encode(levels))
    add_chunks("unscaled.png", [(b"sBIT", b"\x0a")])
    assert read("unscaled.png").peak == 1023


# BMP and PNM


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_a_bmp_comes_back_byte_for_byte_with_odd_padding(small, mode):
    PIL.Image.fromarray(small).convert(mode).save("a.bmp")
    Path("a.bmp").write_bytes(Path("a.bmp").read_bytes()[:-1] + b"\x05 and more")
    marked, _, plan = mark("a.bmp")
    assert plan.restores == "bytes"
    seen, original = (np.asarray(PIL.Image.open(p).convert("RGB"), int) for p in (marked, "a.bmp"))
    assert np.abs(seen - original).max() == 1


@pytest.mark.parametrize(
    "content",
    [
        b"P1\n# a comment\n5 2\n01011\n1 0 0 1 0\n",
        b"P2 3 2 15 # a comment\n0 7 15\n  3 12\t9",
        b"P3\n1 2\n1000\n9 99 999\n10 100 1000\n",
        b"P4\n5 2\n\x5b\x90",
        b"P5\n3 2\n100\n\0\x0a\x20\x21\x63\x64\nP5\n3 2\n100\n\1\2\3\4\5\6",
        b"P6 1 2 255\n\n \t123trailing",
    ],
)
def test_netpbm_comes_back_byte_for_byte(content):
    Path("a.pnm").write_bytes(content)
    marked, _, plan = mark("a.pnm")
    assert plan.restores == "bytes"
    seen, original = (np.asarray(PIL.Image.open(p).convert("RGB"), int) for p in (marked, "a.pnm"))
    assert np.abs(seen - original).max() <= 1


# TIFF


@given(
    st.sampled_from([1, 2, 4, "palette"]), st.sampled_from([None, None, "lzw", "deflate"]),
    st.sampled_from([{}, {"rowsperstrip": 5}, {"tile": (16, 16)}]), st.sampled_from("<>"),
    st.booleans(), st.integers(1, 3), st.integers(0, 999),
)  # fmt: skip
def test_a_packed_tiff_gets_its_layout_back(depth, compression, layout, order, big, pages, seed):
    random = np.random.default_rng(seed)
    shape = random.integers(17, 40, 2)
    with tifffile.TiffWriter("a.tif", byteorder=order, bigtiff=big) as writer:
        for _ in range(pages):
            options = {"compression": compression, "metadata": None, **layout}
            if depth == "palette":
                table = random.integers(4, size=(3, 256)) * random.choice([60, 256, 257, 9999])
                indices = random.integers(256, size=shape, dtype=np.uint8)
                writer.write(indices, colormap=table.astype(np.uint16), **options)
            elif depth == 1:
                writer.write(random.random(shape) > 0.5, **options)
            else:
                levels = random.integers(1 << depth, size=shape, dtype=np.uint8)
                writer.write(levels, bitspersample=depth, **options | {"compression": None})
        writer.write(np.arange(9, dtype=np.uint8).reshape(3, 3), description="another page")
    marked, restored, plan = mark("a.tif")
    assert plan.restores == "bytes" or compression
    with tifffile.TiffFile("a.tif") as original, tifffile.TiffFile(restored) as back:
        for old, new in zip(original.pages, back.pages, strict=True):
            assert old.hash == new.hash and np.array_equal(old.asarray(), new.asarray())
            assert np.array_equal(old.colormap, new.colormap)
    assert tifffile.imread(marked, key=0).dtype == np.uint8


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt", "packbits"])
def test_a_fax_comes_back_as_one(small, compression):
    PIL.Image.fromarray(small).convert("1").save("a.tif", compression=compression)
    back, original = PIL.Image.open(mark("a.tif")[1]), PIL.Image.open("a.tif")
    assert (back.mode, back.info["compression"]) == ("1", compression)
    assert back.tobytes() == original.tobytes()


@pytest.mark.parametrize("compression", ["lzma", "lerc", "png", "webp", "jpegxl", "jpeg2000"])
def test_a_tiff_keeps_its_compression(colour, compression):
    samples = colour if compression == "webp" else colour[..., 0] * np.uint16(257)
    tifffile.imwrite("a.tif", samples, compression=compression, rowsperstrip=50)
    marked, restored, _ = mark("a.tif")
    assert len({tifffile.TiffFile(p).pages[0].compression for p in ("a.tif", marked)}) == 1
    assert np.array_equal(tifffile.imread(restored), tifffile.imread("a.tif"))


def test_one_compressed_strip_before_its_tags_leaves_no_dead_space(colour):
    exif = PIL.Image.Exif()
    exif[271] = "A maker"
    PIL.Image.fromarray(colour).save("a.tif", compression="tiff_adobe_deflate", exif=exif)
    marked, restored, _ = mark("a.tif")
    assert marked.stat().st_size < 1.05 * Path("a.tif").stat().st_size
    assert PIL.Image.open(marked).getexif()[271] == "A maker"
    assert np.array_equal(PIL.Image.open(restored), colour)


def test_a_maker_note_is_not_moved(colour):
    note = (37500, "B", 12, b"offsets here", True)
    tifffile.imwrite("a.tif", colour[:9], compression="deflate", subfiletype=1)
    tifffile.imwrite("a.tif", colour // 8 * 8, compression="deflate", append=True)
    tifffile.imwrite("a.tif", colour[:9], subfiletype=1, extratags=[note], append=True)
    places = {
        Path(path).read_bytes().index(b"offsets here") for path in ("a.tif", *mark("a.tif")[:2])
    }
    assert len(places) == 1


@pytest.mark.parametrize("under", ["zeros", "dark", "anything"])
@pytest.mark.parametrize("inside", [True, False])
def test_samples_under_a_mask_stay(colour, under, inside):
    valid = np.arange(colour.shape[1]) > np.arange(len(colour))[:, None]
    samples = np.where(
        valid[..., None], colour, colour >> {"zeros": 8, "dark": 5, "anything": 0}[under]
    )
    tifffile.imwrite("a.tif", samples, compression="deflate")
    if inside:
        tifffile.imwrite("a.tif", valid, subfiletype=4, photometric="mask", append=True)
    else:
        for name in ("a.tif.msk", "marked.tif.msk"):
            tifffile.imwrite(name, valid * np.uint8(255))
    assert np.array_equal(tifffile.imread(mark("a.tif")[0], key=0)[~valid], samples[~valid])
    # Only then does the stego need its mask to be read.
    assert bool(read("a.tif").carrier().behind) == (under == "anything")


def test_samples_that_the_first_release_marked_under_a_mask_are_restored(small):
    tifffile.imwrite("a.tif", small ^ 1)
    tifffile.imwrite("a.tif", small[..., 0] > 99, subfiletype=4, photometric="mask", append=True)
    raw = next(view for view in read("a.tif").views() if not view.behind)
    imagefiles.write(Path("b.tif"), replace(raw, samples=small[None]))
    assert np.array_equal(tifffile.imread("b.tif", key=0), small)


def write_pyramid(path, image, page=1, overview=1, mask=1, text="a", **storage):
    file_options = {key: storage.pop(key) for key in ("byteorder", "bigtiff") if key in storage}
    with tifffile.TiffWriter(path, **file_options) as writer:
        writer.write(image, subifds=1, description=text, extratags=GEO, metadata=None, **storage)
        writer.write(image[::2, ::2] * overview, subfiletype=1, metadata=None, **storage)
        writer.write(image > 200 * mask, subfiletype=4, photometric="mask", metadata=None)
        writer.write(image[:30, :20] * page, metadata=None, **storage)


def test_a_tiffs_digests_name_the_change_and_ignore_storage(scan):
    write_pyramid("a.tif", scan)
    for change, kind in [
        ({"page": 0}, "other pages"),
        ({"overview": 0}, "overviews"),
        ({"mask": 9}, "masks or overlays"),
        ({"text": "b"}, "tags"),
    ]:
        write_pyramid("b.tif", scan, **change)
        assert changed_kinds("a.tif", "b.tif") == [kind]
    Path("b.tif").write_bytes(Path("a.tif").read_bytes() + b"appended")
    assert changed_kinds("a.tif", "b.tif") == ["trailing bytes"]
    storage = {"compression": "zstd", "predictor": True, "tile": (16, 16)}
    write_pyramid("b.tif", scan, byteorder=">", bigtiff=True, **storage)
    assert changed_kinds("a.tif", "b.tif") == []
    assert changed_kinds("a.tif", mark("b.tif")[0]) == []


@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw"}, {"imagej": True, "truncate": True}]
)
def test_a_tiff_that_was_cut_anywhere_is_refused(scan, options):
    tifffile.imwrite("a.tif", np.stack([scan[:20]] * 6), **options)
    whole = Path("a.tif").read_bytes()
    for end in range(20, len(whole) - 40, 397):
        Path("cut.tif").write_bytes(whole[:end])
        with pytest.raises(BadImage, match="cut short"):
            read("cut.tif")


def test_a_file_that_lost_only_other_parts_still_gives_its_samples(scan):
    write_pyramid("a.tif", scan)
    save(dicom(scan, DataSetTrailingPadding=bytes(2000)))
    for name in ("a.tif", "a.dcm"):
        Path(f"cut-{name}").write_bytes(Path(name).read_bytes()[:-1300])
        with pytest.raises(BadImage, match="cut short"):
            read(f"cut-{name}")
        picture = imagefiles.read(Path(f"cut-{name}"), tolerant=True)
        assert picture.damage and np.array_equal(picture.samples.squeeze(), scan)
        assert imagefiles.encode(Path(name), picture) == picture.data


def test_pages_in_a_circle_are_refused(scan):
    tifffile.imwrite("a.tif", scan)
    data = bytearray(Path("a.tif").read_bytes())
    struct.pack_into("<I", data, 10 + 12 * data[8], 8)
    Path("a.tif").write_bytes(data)
    with pytest.raises(BadImage, match="circle"):
        read("a.tif")


def test_gdal_accepts_marked_cloud_optimised_files_and_jpeg_2000(colour):
    tifffile.imwrite("a.tif", np.tile(colour * (colour > 40), (2, 2, 1)), extratags=GEO)
    cog = "-of COG -co BLOCKSIZE=128 -co COMPRESS="
    jp2 = "-of JP2OpenJPEG -co REVERSIBLE=YES -co QUALITY=100 -a_srs EPSG:32618"
    kinds = {
        "masked.tif": f"{cog}DEFLATE -co PREDICTOR=2 -mask 1",
        "big.tif": f"{cog}LERC_ZSTD -co BIGTIFF=YES -a_nodata 0",
        "lossy.tif": f"{cog}JPEG",
        "tiled.jp2": f"{jp2} -ot UInt16 -b 1 -co NBITS=15 -co BLOCKXSIZE=136 -co BLOCKYSIZE=120",
        "alpha.jp2": f"{jp2} -b 1 -b 2 -b 3 -b 1 -colorinterp_4 alpha",
    }
    paths = []
    for name, options in kinds.items():
        readers.run(
            "gdal_translate", "--config", "GDAL_PAM_ENABLED", "NO", *options.split(), "a.tif", name
        )
        marked, restored, _ = mark(name)
        assert name == "lossy.tif" or marked.stat().st_size < 1.05 * Path(name).stat().st_size
        paths += [name, marked.rename(f"marked-{name}"), restored.rename(f"restored-{name}")]
    reports = readers.gdal(*paths)
    for index, name in enumerate(kinds):
        original, stego, back = reports[3 * index : 3 * index + 3]
        assert original["cog"] == name.endswith(".tif") and stego["samples"] != original["samples"]
        # A JPEG 2000 file's overviews follow from its samples, and JPEG decoders differ.
        free = {"overviews"} if name.endswith(".jp2") else set()
        for found, differing in (
            (stego, {"samples"}),
            (back, {"samples"} if "lossy" in name else set()),
        ):
            assert {key for key in original if found[key] != original[key]} <= free | differing


# JPEG 2000


@pytest.mark.parametrize("bands", [1, 2, 3, 4])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_jpeg_2000_from_another_format_and_again(small, bands, depth):
    samples = np.dstack([small, small])[..., :bands].astype(depth) * depth(
        np.iinfo(depth).max // 255
    )
    Path("a.png").write_bytes(imagecodecs.png_encode(samples))
    restored = mark("a.png", ".jp2")[1].rename("b.jp2")
    assert np.array_equal(imagecodecs.imread(restored), samples.squeeze())
    box = struct.pack(">I4s", 13, b"xml ") + b"<a/>\n"
    restored.write_bytes(restored.read_bytes() + box)
    marked, again, _ = mark(restored)
    assert marked.read_bytes().endswith(box) and same_bytes(restored, again)


# DICOM


def dicom(samples, photometric="MONOCHROME2", bits=12, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    dataset.PatientID = "P1"
    dataset.set_pixel_data(samples, photometric, bits, generate_instance_uid=False)
    dataset.update(tags)
    return dataset


def save(dataset, path="a.dcm", syntax=None, pixel_data=None):
    if syntax:
        dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, pixel_data
        dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.save_as(path, enforce_file_format=True)


def with_icon(dataset, scan):
    icon = dicom((scan[::2, ::2] >> 4).astype(np.uint8), bits=8)
    del icon.SOPClassUID, icon.SOPInstanceUID, icon.PatientID
    dataset.IconImageSequence = [icon]
    return dataset


@pytest.mark.parametrize(
    ("command", "inverse"),
    [
        ("dcmcjpeg", "dcmdjpeg"),
        ("dcmcjpeg +el +sv 6 +fs 1", "dcmdjpeg"),
        ("dcmcjpls", "dcmdjpls"),
        ("dcmcrle +g", "dcmdrle"),
        ("dcmconv +ti", "dcmconv"),
        ("dcmconv +tb -e", "dcmconv"),
        ("dcmconv +td", "dcmconv"),
    ],
)
def test_dicom_keeps_its_syntax_overlay_and_digests(scan, command, inverse):
    overlay = (scan % 5 == 0) * np.uint16(1 << 15)
    dataset = with_icon(
        dicom(np.stack([scan | overlay, scan]), bits=16, BitsStored=12, HighBit=11), scan
    )
    item = pydicom.Dataset()
    item.Rows = 32
    dataset.private_block(0x0029, "A maker", create=True).add_new(1, "SQ", [item])
    save(dataset)
    readers.run(*command.split(), "a.dcm", "b.dcm")
    assert changed_kinds("a.dcm", "b.dcm") == []
    marked, restored, _ = mark("b.dcm")
    syntaxes = {pydicom.dcmread(p).file_meta.TransferSyntaxUID for p in ("b.dcm", marked, restored)}
    assert len(syntaxes) == 1 and marked.stat().st_size < 1.05 * Path("b.dcm").stat().st_size
    if "+td" not in command:  # dciodvfy does not inflate.
        assert readers.complaints(marked) <= readers.complaints("b.dcm")
    for path, stored_bits in ((marked, 0xF000), (restored, 0xFFFF)):
        readers.run(inverse, "+te", path, "plain.dcm")
        found = np.frombuffer(pydicom.dcmread("plain.dcm").PixelData, "<u2")
        assert not ((found ^ np.frombuffer(dataset.PixelData, "<u2")) & stored_bits).any()


def test_a_dicoms_digests_name_the_change(scan):
    def changed(cells=scan, icon=scan, **tags):
        save(with_icon(dicom(cells, bits=16, BitsStored=12, HighBit=11, **tags), icon), "b.dcm")
        return changed_kinds("a.dcm", "b.dcm")

    save(with_icon(dicom(scan), scan))
    assert changed() == changed(scan + 1) == []
    assert changed(PatientID="P2") == changed(RescaleIntercept=5) == ["tags"]
    assert changed(icon=scan // 2) == ["overviews"]
    assert changed(scan | 0x8000) == ["masks or overlays"]


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless])
@pytest.mark.parametrize("signed_stream", [True, False])
def test_dicom_jpeg_2000_with_an_extended_offset_table(scan, syntax, signed_stream):
    frames = np.stack([scan, scan[::-1]]).astype(np.int16) - 1500
    coded = frames if signed_stream else frames.view(np.uint16) & 4095
    if syntax == uid.HTJ2KLossless:
        streams = [imagecodecs.htj2k_encode(frame, reversible=True) for frame in coded]
    else:
        streams = [imagecodecs.jpeg2k_encode(f, codecformat="j2k", bitspersample=12) for f in coded]
    # Padded, so that the stego's frames cannot be of the same lengths by chance.
    data, offsets, lengths = encapsulate_extended([bytes(each) + bytes(64) for each in streams])
    tables = {"ExtendedOffsetTable": offsets, "ExtendedOffsetTableLengths": lengths}
    save(dicom(frames, **tables), syntax=syntax, pixel_data=data)
    assert np.array_equal(read("a.dcm").samples.squeeze(), frames)
    stego = pydicom.dcmread(mark("a.dcm")[0])
    tables = stego.ExtendedOffsetTable, stego.ExtendedOffsetTableLengths
    assert stego.file_meta.TransferSyntaxUID == syntax and tables != (offsets, lengths)
    for stream, frame in zip(
        generate_frames(stego.PixelData, extended_offsets=tables), coded, strict=True
    ):
        assert np.abs(imagecodecs.jpeg2k_decode(stream).astype(int) - frame).max() == 1


def test_a_lossy_dicom_says_so_and_has_a_plain_icon(scan, small):
    dataset = with_icon(dicom(small, "RGB", 8, PhotometricInterpretation="YBR_FULL_422"), scan)
    icon = dataset.IconImageSequence[0]
    icon.PixelData = encapsulate([imagecodecs.jpeg_encode((scan[::2, ::2] >> 4).astype(np.uint8))])
    icon["PixelData"].is_undefined_length = True
    stream = imagecodecs.jpeg_encode(small, 90, subsampling="422")
    save(dataset, syntax=uid.JPEGBaseline8Bit, pixel_data=encapsulate([stream]))
    marked, restored, _ = mark("a.dcm")
    stego = pydicom.dcmread(marked)
    assert (stego.LossyImageCompression, stego.LossyImageCompressionMethod) == ("01", "ISO_10918_1")
    assert stego.LossyImageCompressionRatio == pytest.approx(small.size / len(stream), rel=0.03)
    assert (stego.PhotometricInterpretation, stego.SOPInstanceUID) == ("RGB", "1.2.3")
    assert len(stego.IconImageSequence[0].PixelData) == scan.size // 4
    assert np.array_equal(
        pydicom.dcmread(restored).pixel_array, pydicom.dcmread("a.dcm").pixel_array
    )
    assert readers.complaints(marked) <= readers.complaints("a.dcm")


def test_a_twelve_bit_jpeg_in_dicom(scan):
    stream = imagecodecs.jpeg_encode(scan, 95, bitspersample=12)
    save(dicom(scan), syntax=uid.JPEGExtended12Bit, pixel_data=encapsulate([stream]))
    assert np.abs(pydicom.dcmread(mark("a.dcm")[1]).pixel_array - scan.astype(int)).max() < 30


def test_shared_chroma_stays(small):
    pairs = small[:, :60].reshape(45, 30, 6)[..., [0, 3, 1, 2]]
    tags = {"PhotometricInterpretation": "YBR_FULL_422", "PixelData": pairs.tobytes()}
    save(dicom(small[:, :60], "RGB", 8, **tags))
    marked, _, plan = mark("a.dcm")
    found = np.frombuffer(pydicom.dcmread(marked).PixelData, np.uint8).reshape(pairs.shape)
    assert plan.restores == "bytes" and np.array_equal(found[..., 2:], pairs[..., 2:])


def test_the_declared_extremes_bound_the_samples(scan):
    dataset = dicom(scan.clip(501, 900))
    dataset.add_new("SmallestImagePixelValue", "US", 501)
    dataset.add_new("LargestImagePixelValue", "US", 900)
    save(dataset)
    assert read("a.dcm").rules["value_range"] == (501, 900) and read("a.dcm").peak == 4095
    dataset.LargestImagePixelValue = 0  # As some scanners write it.
    save(dataset)
    assert read("a.dcm").rules["value_range"] == (501, 4095)


def test_hazards(scan, small):
    save(dicom(scan, DigitalSignaturesSequence=[pydicom.Dataset()]), "signed.dcm")
    save(dicom(scan, SOPClassUID=uid.SegmentationStorage), "labels.dcm")
    image = PIL.Image.fromarray(small)
    for name in ("a.png", "a.jpg", "classes.png"):
        image.save(name)
    add_chunks("a.png", [(b"caBX", b"jumb")])
    jpeg = Path("a.jpg").read_bytes()
    Path("a.jpg").write_bytes(jpeg[:2] + b"\xff\xeb\0\x0cJPjumbc2pa" + jpeg[2:])
    tifffile.imwrite("a.tif", small, extratags=[(52545, "B", 8, b"jumbc2pa", True)])
    Path("classes.png.aux.xml").write_text(
        "<PAMDataset><PAMRasterBand><CategoryNames/></PAMRasterBand></PAMDataset>"
    )
    words = {"signed.dcm": "signature", "labels.dcm": "segmentation", "classes.png": "classes"}
    for name, word in (words | dict.fromkeys(["a.png", "a.jpg", "a.tif"], "C2PA")).items():
        (hazard,) = read(name).hazards
        assert word in hazard


# A change of format


@pytest.fixture
def photograph(small):
    image = PIL.Image.fromarray(small)
    image.save("a.jpg", "MPO", save_all=True, append_images=[image.rotate(180)], comment="A remark")
    tags = ["-IPTC:Keywords=heron", "-XMP:Title=Dawn", "-EXIF:Make=Maker", "-GPSLatitude=51.5"]
    readers.run("exiftool", "-overwrite_original", *tags, "-ExposureTime=1/250", "a.jpg")
    return "a.jpg"


def test_a_photographs_metadata_is_carried_or_named(photograph):
    lost = {}
    for suffix in (".png", ".tif", ".webp"):
        marked, _, plan = mark(photograph, suffix)
        lost[suffix] = plan.lost
    assert lost == {
        ".png": ("second picture",),
        ".tif": (),
        ".webp": ("IPTC", "comment", "resolution", "second picture"),
    }
    assert len(tifffile.TiffFile("marked.tif").pages) == 2
    Path("marked.png").rename("first.png")
    imagefiles.write(Path("second.tif"), read("first.png"))
    imagefiles.write(Path("third.png"), read("second.tif"))
    names = ["first.png", "marked.tif", "second.tif", "third.png", marked]
    said = readers.run("exiftool", "-s", *names).split("======== ")[1:]
    for name, text in zip(names, said, strict=True):
        words = ["Dawn", "Maker", "51 deg", "1/250"] + ["heron", "A remark"] * (name != marked)
        assert [word for word in words if word not in text] == [], name


def test_what_another_format_cannot_hold_is_named_or_refused(small):
    text = PIL.PngImagePlugin.PngInfo()
    text.add_text("Author", "somebody")
    PIL.Image.fromarray(small).save("a.png", pnginfo=text, dpi=(300, 300))
    assert imagefiles.plan(read("a.png"), Path("b.ppm")).lost == ("PNG text 'Author'", "resolution")
    tifffile.imwrite("a.tif", small, extratags=[(285, "s", 0, "page one", True)])
    assert imagefiles.plan(read("a.tif"), Path("b.png")).lost == ("TIFF tag PageName",)
    tifffile.imwrite("a.tif", small[..., 0] > 9, subfiletype=4, photometric="mask", append=True)
    with pytest.raises(BadOutput, match="mask"):
        imagefiles.plan(read("a.tif"), Path("b.png"))


# Sidecars and folders


def describe_bands(path, *nodata):
    bands = "".join(
        f"<PAMRasterBand><NoDataValue>{v}</NoDataValue></PAMRasterBand>" for v in nodata
    )
    Path(f"{path}.aux.xml").write_text(f"<PAMDataset>{bands}</PAMDataset>")


def test_no_data_is_read_from_a_sidecar(colour):
    tifffile.imwrite("a.tif", colour)
    describe_bands("a.tif", "0.00000000000000E+00", 255, "1E+02", "nan")
    assert read("a.tif").rules == {"value_range": (1, 254), "nodata": 100, "keep": ()}
    describe_bands("a.tif", 100, 120)
    assert "no-data" in read("a.tif").hazards[0]
    Path("a.tif.aux.xml").write_text("<PAMDataset")
    assert "a.tif.aux.xml" in read("a.tif").hazards[0]


def test_sidecars_follow_their_images_name():
    for name in ("a.jgw", "a.jpg.aux.xml", "a.PRJ", "b.jgw"):
        Path(name).touch()
    found = imagefiles.sidecars(Path("a.jpg"), Path("out/a.jpg.png"))
    assert {str(old): new.name for old, new in found.items()} == {
        "a.jgw": "a.jpg.pgw",
        "a.jpg.aux.xml": "a.jpg.png.aux.xml",
        "a.PRJ": "a.jpg.PRJ",
    }


def test_a_survey_sorts_every_file(scan, small):
    Path("in/.git").mkdir(parents=True)
    tifffile.imwrite("in/a.tif", small)
    save(dicom(scan), "in/IM1")
    report = dicom(scan, SOPClassUID=uid.BasicTextSRStorage)
    del report[0x00280000:]
    save(report, "in/report.dcm")
    tiff = Path("in/a.tif").read_bytes()
    contents = {
        "a.tif.ovr": tiff,
        "raw.NEF": tiff,
        "scan": tiff,
        "photo.jpg": b"\0\0\0\x18ftypheic",
    }
    contents |= {"cut.dcm": Path("in/IM1").read_bytes()[:420], "numbers.bin": b"\x08\0\1\0" * 9}
    for name in (*contents, "a.tfw", "b.tfw", "notes.txt", "DICOMDIR", "._a.tif"):
        Path("in", name).write_bytes(contents.get(name, b"text"))
    Path("in/gone.png").symlink_to("nowhere")
    Path("in/up").symlink_to("..")
    roles = {}
    for entry in imagefiles.survey(Path("in")):
        roles.setdefault(entry.role, set()).add(entry.path.name)
        assert entry.reason or entry.role == "image"
    assert roles == {
        "image": {"a.tif", "IM1", "scan", "cut.dcm"},
        "sidecar": {"a.tfw", "a.tif.ovr"},
        "passes": {"DICOMDIR", "report.dcm"},
        "unsupported": {"raw.NEF", "photo.jpg", "gone.png"},
        "other": {".git", "._a.tif", "b.tfw", "notes.txt", "numbers.bin", "up"},
    }


def test_webp_takes_alpha_that_starts_opaque(small):
    PIL.Image.fromarray(np.dstack([small, np.tri(45, 61, 20, np.uint8) * 255])).save("a.png")
    assert np.array_equal(PIL.Image.open(mark("a.png", ".webp")[1]), PIL.Image.open("a.png"))


# Damage


@pytest.fixture(scope="module")
def specimens(grey, tmp_path_factory):
    folder, part = tmp_path_factory.mktemp("specimens"), grey[:24, :24].copy()
    image = PIL.Image.fromarray(part).quantize(9)
    for suffix in (".png", ".bmp", ".tif", ".gif", ".webp"):
        image.save(folder / f"palette{suffix}")
    for suffix in (".pgm", ".jp2", ".jpg"):
        PIL.Image.fromarray(part).save(folder / f"grey{suffix}")
    write_pyramid(folder / "pyramid.tif", part, compression="deflate", tile=(16, 16))
    for syntax in (None, uid.RLELossless, uid.JPEGLSLossless):
        dataset = dicom(part, bits=8)
        if syntax:
            dataset.compress(syntax, generate_instance_uid=False)
        save(dataset, folder / f"{syntax}.dcm")
    return sorted(folder.iterdir())


def with_right_checksums(data):
    at = 8
    while (end := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(data):
        data[end : end + 4] = zlib.crc32(data[at + 4 : end]).to_bytes(4)
        at = end + 4


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=200)
@given(st.integers(0, 2**32))
def test_a_damaged_file_is_refused_or_kept(specimens, seed):
    random = np.random.default_rng(seed)
    source = specimens[random.integers(len(specimens))]
    data = bytearray(source.read_bytes())
    for place in random.integers(min(len(data), 700), size=random.integers(1, 4)):
        data[place] = random.choice([0, 1, 255, data[place] ^ 1 << random.integers(8)])
    if source.suffix == ".png":
        with_right_checksums(data)
    path = Path(source.name)
    path.write_bytes(data)
    target = path.with_suffix(".png") if path.suffix in (".gif", ".jpg") else path
    try:
        picture = read(path)
        if picture.samples.size > 1 << 20:
            return
        plan = imagefiles.plan(picture, target)
        cover = picture.carrier()
        target.write_bytes(imagefiles.encode(target, replace(cover, samples=flipped(cover))))
    except BadImage, BadOutput:
        return
    # What was marked must come back.
    restored = imagefiles.encode(target, replace(read(target), samples=picture.samples), plan.undo)
    assert plan.restores != "bytes" or restored == data


# What stegos store


def test_digests_and_layouts_are_as_released():
    ramp = np.arange(24, dtype=np.uint8).reshape(4, 6)
    colours = [(9, 9, 9), (1, 2, 3), (9, 9, 9), (200, 0, 0)]
    write_png("a.png", ramp % 3, bitdepth=2, palette=colours)
    add_chunks("a.png", [(b"tEXt", b"Title\0Dawn")], trailer=b"more")
    write_pyramid("a.tif", ramp * 10, software="a")
    tifffile.imwrite("b.tif", ramp % 3 == 0, metadata=None, software="b")
    dataset = with_icon(dicom(ramp, bits=8), ramp.astype(np.uint16) << 4)
    save(dataset)
    PIL.Image.fromarray(ramp % 2 == 0).save("a.bmp")
    Path("a.pgm").write_bytes(b"P2 # a comment\n2 1 9\n3 9")
    found = {}
    for name in ("a.png", "a.tif", "b.tif", "a.dcm", "a.bmp", "a.pgm"):
        picture = read(name)
        digests = "".join(digest[:2].hex() for digest in picture.digests().values())
        found[name] = digests, picture.layout().hex() if picture.layout else ""
    assert found == {
        "a.png": (
            "954ae3b0e3b0e3b094ee",
            "020301504c5445000100000300e801ff01c8000000" + "0100" * 8 + "00",
        ),
        "a.tif": ("6971e3b00b32472ee3b0", ""),
        "b.tif": ("3d1de3b0e3b0e3b0e3b0", "0102010000"),
        "a.dcm": ("fd8fe3b0a4a5e3b0e3b0", ""),
        "a.bmp": ("f458e3b0e3b0e3b0e3b0", "0100000000000200000002" + "00" * 23 + "0100c00001"),
        "a.pgm": ("7459e3b0e3b0e3b0e3b0", "0209"),
    }
