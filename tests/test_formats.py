"""Each file format through `embed` and `extract`, as a reader of its own sees it."""

import collections
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.PngImagePlugin
import png
import pydicom
import pytest
import readers
import tifffile
from conftest import load

from steglight import imagefiles

ICC = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
GEO = [
    (33550, "d", 3, (30.0, 30.0, 0.0), True),
    (34735, "H", 4, (1, 1, 0, 0), True),
    (42113, "s", 0, "0", True),
]


@pytest.fixture
def round_trip(steglight):
    def run(source, suffix=None):
        suffix = Path(source).suffix if suffix is None else suffix
        marked, restored = f"marked{suffix}", f"restored{suffix}"
        promise = steglight(
            "embed", source, "-m", "id", "-o", marked, "--public", "--force", "--json"
        ).json
        assert steglight("extract", marked, "--restore", restored, "--force").raw == b"id"
        if promise["restores"] == "bytes":
            assert Path(restored).read_bytes() == Path(source).read_bytes()
        return marked, restored, promise["restores"] == "bytes"

    return run


@pytest.fixture
def deep(colour):
    noise = np.random.default_rng(0).integers(16, size=colour.shape, dtype=np.uint16)
    return (colour.astype(np.uint16) * 16 + noise)[:70, :90]


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *((mode, ".png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        *(("L", ".pgm"), ("RGB", ".ppm"), ("L", ".bmp"), ("P", ".bmp"), ("RGB", ".bmp")),
        *(("RGB", ".webp"), ("RGBA", ".webp"), ("P", ".tif"), ("CMYK", ".tif"), ("1", ".tif")),
    ],
)
def test_pillows_modes(round_trip, colour, mode, suffix):
    image = PIL.Image.fromarray(colour).convert(mode)
    if "A" in mode:
        image.putalpha(PIL.Image.fromarray(colour[..., 0] // 128 * 255))
    image.save(f"cover{suffix}", lossless=True, exact=True)
    marked, restored, _ = round_trip(f"cover{suffix}")
    original, stego, back = (
        np.asarray(PIL.Image.open(path).convert("RGBA"))
        for path in (f"cover{suffix}", marked, restored)
    )
    assert np.array_equal(back, original) and np.array_equal(stego[..., 3], original[..., 3])


def test_a_white_image(round_trip):
    PIL.Image.new("RGB", (40, 40), "white").save("cover.png")
    assert (load(round_trip("cover.png")[1]) == 255).all()


def test_sixteen_bit_colour_stays_sixteen_bits(round_trip, deep):
    Path("cover.png").write_bytes(imagecodecs.png_encode(deep * 16 + 3 * (deep & 3)))
    original, back = (
        list(png.Reader(path).read_flat()[2]) for path in ("cover.png", round_trip("cover.png")[1])
    )
    assert original == back


def test_a_pgm_keeps_its_maximum(round_trip, deep):
    content = b"P5\n90 70\n4095\n" + deep[..., 0].astype(">u2").tobytes()
    Path("cover.pgm").write_bytes(content)
    assert Path(round_trip("cover.pgm")[1]).read_bytes().split(maxsplit=4) == content.split(
        maxsplit=4
    )


@pytest.mark.parametrize(
    ("source", "suffix"),
    [(".png", ".png"), (".jpg", ".png"), (".jpg", ".tif"), (".webp", ".webp"), (".tif", ".tif")],
)
def test_profile_and_exif_survive(round_trip, colour, source, suffix):
    exif, text = PIL.Image.Exif(), PIL.PngImagePlugin.PngInfo()
    exif[0x0112], exif[0x010F] = 3, "A maker"
    text.add_text("Author", "somebody")
    PIL.Image.fromarray(colour).save(f"cover{source}", icc_profile=ICC, exif=exif, pnginfo=text)
    for path in round_trip(f"cover{source}", suffix)[:2]:
        with PIL.Image.open(path) as image:
            assert image.info["icc_profile"] == ICC
            assert (image.getexif()[0x0112], image.getexif()[0x010F]) == (3, "A maker")
            assert source != ".png" or image.text == {"Author": "somebody"}


@pytest.mark.parametrize(
    ("source", "suffix"), [(".bmp", ".bmp"), (".jpg", ".png"), (".tif", ".png"), (".png", ".tif")]
)
def test_the_resolution_survives(round_trip, colour, source, suffix):
    PIL.Image.fromarray(colour).save(f"cover{source}", dpi=(600, 600))
    with PIL.Image.open(round_trip(f"cover{source}", suffix)[1]) as image:
        assert float(image.info["dpi"][0]) == pytest.approx(600, abs=0.1)


@pytest.mark.parametrize(("source", "suffix"), [(".webp", ".webp"), (".jpg", ".png")])
def test_xmp_and_malformed_exif_are_carried(round_trip, colour, source, suffix):
    PIL.Image.fromarray(colour).save(f"cover{source}", xmp=b"<x/>", exif=b"Exif\0\0garbagegarbage")
    with PIL.Image.open(round_trip(f"cover{source}", suffix)[1]) as image:
        assert image.info["xmp"] == b"<x/>"


def test_a_format_that_would_drop_metadata_is_refused(attempt, colour):
    PIL.Image.fromarray(colour).save("cover.png", icc_profile=ICC)
    tifffile.imwrite("cover.tif", colour, extratags=GEO)
    attempt("embed", "cover.png", "-m", "id", "-o", "out.bmp", "--public").fails_with("ICC")
    attempt("embed", "cover.tif", "-m", "id", "-o", "out.png", "--public").fails_with("geo tags")
    tifffile.imwrite("stack.tif", np.stack([colour[..., 0]] * 5), imagej=True, truncate=True)
    attempt("embed", "stack.tif", "-m", "id", "-o", "out.png", "--public").fails_with("other pages")


def test_a_stego_saved_again_without_metadata_still_extracts(steglight, colour):
    tifffile.imwrite("cover.tif", colour * (colour > 60), extratags=GEO)
    steglight("embed", "cover.tif", "-m", "id", "-o", "marked.tif", "--public")
    for suffix in (".png", ".bmp", ".ppm", ".webp"):
        PIL.Image.fromarray(load("marked.tif")).save(f"again{suffix}", lossless=True)
        assert steglight("extract", f"again{suffix}").raw == b"id"


@pytest.mark.parametrize("compression", [None, "lzw", "deflate", "zstd", "packbits"])
@pytest.mark.parametrize(
    "layout",
    [
        {"rowsperstrip": 16},
        {"tile": (32, 32), "bigtiff": True},
        {"planarconfig": "separate", "byteorder": ">"},
    ],
    ids=["strips", "tiles", "planar"],
)
def test_a_geotiff_keeps_everything_else(round_trip, deep, compression, layout):
    bands = np.dstack([deep, deep[..., :2] // 2])
    bands[:20] = 0
    layout = {"planarconfig": "contig"} | layout
    file_options = {key: layout.pop(key) for key in ("bigtiff", "byteorder") if key in layout}
    stored = np.moveaxis(bands, 2, 0) if layout["planarconfig"] == "separate" else bands
    with tifffile.TiffWriter("cover.tif", **file_options) as writer:
        predictor = compression in ("lzw", "zstd")
        writer.write(
            stored,
            photometric="minisblack",
            compression=compression,
            predictor=predictor,
            extratags=GEO,
            **layout,
        )
        writer.write(bands[::2, ::2, 0], subfiletype=1)
        writer.write(bands[..., 0] > 0, subfiletype=4, photometric="mask")
    marked, restored, byte_exact = round_trip("cover.tif")
    assert byte_exact == (compression is None)
    with tifffile.TiffFile(marked) as stego, tifffile.TiffFile(restored) as back:
        assert np.array_equal(back.pages[0].asarray(), stored)
        assert np.array_equal(stego.pages[0].asarray() == 0, stored == 0)
        for file in (stego, back):
            assert file.pages[0].tags.valueof(33550) == (30, 30, 0)
            assert np.array_equal(file.pages[1].asarray(), bands[::2, ::2, 0])
            assert np.array_equal(file.pages[2].asarray(), bands[..., 0] > 0)


def test_tiff_pages_and_jpeg_tiles(round_trip, deep, colour):
    tifffile.imwrite(
        "pages.tif", np.moveaxis(deep, 2, 0).astype(np.int16) - 900, photometric="minisblack"
    )
    assert round_trip("pages.tif")[2]
    tifffile.imwrite("jpeg.tif", colour, compression="jpeg", tile=(64, 64), extratags=GEO[:2])
    assert np.array_equal(load(round_trip("jpeg.tif")[1]), tifffile.imread("jpeg.tif"))


def write_dicom(path, samples, photometric="MONOCHROME2", bits=12, compress=False, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
    dataset.set_pixel_data(samples, photometric, bits, generate_instance_uid=False)
    dataset.update(tags)
    if compress:
        dataset.compress(pydicom.uid.RLELossless, generate_instance_uid=False)
    dataset.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize("compress", [False, True])
def test_dicom_keeps_its_tags_padding_and_stored_bits(round_trip, deep, compress):
    frames = (np.moveaxis(deep, 2, 0).astype(np.int16) * 2 - 2000).clip(-2000, 2047)
    frames[:, :10] = -2000
    write_dicom("IM0001", np.ascontiguousarray(frames), compress=compress, PatientID="P1")
    dataset = pydicom.dcmread("IM0001")
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    dataset.save_as("IM0001")
    marked, restored, byte_exact = round_trip("IM0001")
    stego, back = pydicom.dcmread(marked), pydicom.dcmread(restored)
    assert byte_exact != compress and np.array_equal(back.pixel_array, frames)
    assert (stego.PatientID, stego.SOPInstanceUID) == ("P1", "1.2.3")
    stored = stego.pixel_array
    assert stored.max() <= 2047 and np.array_equal(stored == -2000, frames == -2000)


def test_dicom_overlay_bits_and_folders(steglight, round_trip, deep):
    Path("study").mkdir()
    write_dicom(
        "study/1.2.840.17",
        deep[..., 0] | (deep[..., 1] > 2000) << np.uint16(15),
        bits=16,
        BitsStored=12,
        HighBit=11,
    )
    assert round_trip("study/1.2.840.17", "")[2]
    assert (
        steglight("embed", "study", "-m", "id", "-o", "out", "--public", "--json").json["done"] == 1
    )


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("MR_small_jpeg_ls_lossless", "MR_small"),
        ("MR_small_bigendian", "MR_small"),
        ("SC_rgb_jpeg_gdcm", "SC_rgb_rle"),
    ],
)
def test_pydicoms_own_samples(round_trip, name, twin):
    folder = Path(pydicom.__file__).parent / "data" / "test_files"
    restored = imagefiles.read(Path(round_trip(folder / f"{name}.dcm")[1])).samples.squeeze()
    assert np.array_equal(restored, pydicom.dcmread(folder / f"{twin}.dcm").pixel_array)


def test_palette_data_is_refused(attempt, grey):
    tifffile.imwrite("map.tif", grey, colormap=np.zeros((3, 256), np.uint16), extratags=GEO)
    write_dicom("map.dcm", grey, "PALETTE COLOR", 8)
    for name in ("map.tif", "map.dcm"):
        attempt("embed", name, "-m", "id", "-o", f"out-{name}", "--public").fails_with("palette")


def test_a_tiff_cut_in_half_is_refused_and_its_stego_still_opens(attempt, steglight, grey):
    tifffile.imwrite("six.tif", np.stack([grey[:64, :64]] * 6))
    steglight("embed", "six.tif", "-m", "id", "-o", "marked.tif", "--public")
    for name in ("six.tif", "marked.tif"):
        Path(name).write_bytes(Path(name).read_bytes()[:12000])
    attempt("extract", "marked.tif").fails_with("cut short")
    command = "embed", "six.tif", "-m", "id", "-o", "again.tif", "--public"
    attempt(*command).fails_with("cut short")
    steglight(*command, "--allow-loss")
    assert steglight("extract", "again.tif", "--restore", "back.tif").raw == b"id"
    assert Path("back.tif").read_bytes() == Path("six.tif").read_bytes()


def as_seen(path):
    """By another library than steglight uses for the format, where there is one."""
    path = Path(path)
    if path.suffix == ".dcm":
        if (
            "Process" in pydicom.dcmread(path).file_meta.TransferSyntaxUID.name
            and path.name != "us_jpeg.dcm"
        ):
            readers.run("dcmdjpeg", path, path := "plain.dcm")
        return pydicom.dcmread(path).pixel_array
    if path.suffix == ".png" and png.Reader(str(path)).read()[3]["bitdepth"] == 16:
        return np.array(png.Reader(str(path)).read_flat()[2])
    if path.name == "rgb32bf.bmp":  # The suite says that it shows what rgb24.bmp does.
        path = path.with_name("rgb24.bmp")
    try:
        image = PIL.Image.open(path)
    except PIL.UnidentifiedImageError:
        return tifffile.imread(path)
    return np.asarray(
        image if image.mode[0] == "I" or image.mode == "LAB" else image.convert("RGBA")
    )


def layout_of(path):
    """How the samples are stored, and the tags that Pillow, tifffile or pydicom finds."""
    path = Path(path)
    if path.suffix == ".dcm":
        dataset = pydicom.dcmread(path)
        tags = {element.tag: element.value for element in dataset if element.tag.group != 0x7FE0}
        return dataset.file_meta.TransferSyntaxUID, tags
    if path.suffix == ".png":
        return [
            chunk for chunk in png.Reader(bytes=path.read_bytes()).chunks() if chunk[0] != b"IDAT"
        ]
    if path.suffix in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as file:
            places = (273, 279, 324, 325)
            tags = (tag for page in file.pages for tag in page.aspage().tags)
            return [(tag.code, str(tag.value)) for tag in tags if tag.code not in places]
    with PIL.Image.open(path) as image:
        return image.mode, image.getpalette(), image.info


REFUSED = {
    "b.avif": "not supported (AVIF)",
    "cabx.png": "C2PA",
    "float.tif": "float samples",
    "hang.tif": "runs in a circle",
    "seg.dcm": "segmentation",
    "signed.dcm": "signature",
}
# These have to leave their compression, and so the tags that describe it.
LOSSY = {"j12.dcm", "us_jpeg.dcm", "tiff_tiled_cmyk_jpeg.tif"}


def check_with_gdal(trios):
    """Each trio is an original, its stego and its restored file."""
    reports = iter(readers.gdal(*(path for trio in trios for path in trio)))
    for (path, _, _), original, *others in zip(trios, reports, reports, reports, strict=True):
        for report in others:
            assert set(report["complaints"]) <= set(original["complaints"]), path
            for key in {"cog", "place", "mask"} & original.keys():
                assert report[key] == original[key], (path, key)


def test_real_files_are_restored_or_refused_for_their_true_reason(shared, attempt, steglight):
    """Run with -rP for the counts, and for how the marked files grew."""
    outcomes, sizes, trios = collections.defaultdict(list), collections.defaultdict(dict), []
    for entry in imagefiles.survey(shared / "formats") + imagefiles.survey(shared / "faults"):
        path, marked, back = entry.path, *(Path(way + entry.path.name) for way in ("m-", "b-"))
        if entry.role == "sidecar":
            outcomes["sidecar"].append(path.name)
            continue
        promise = attempt("embed", path, "-m", "id", "-o", marked, "--public", "--json")
        if promise.status:
            promise.fails_with(REFUSED.get(path.name, "too small"))
            assert path.name in REFUSED or max(PIL.Image.open(path).size) <= 10
            outcomes["refused" if path.name in REFUSED else "too small"].append(path.name)
            continue
        said = steglight("extract", marked, "-o", f"{back}.bin", "--restore", back, "--json").json
        assert Path(f"{back}.bin").read_bytes() == b"id" and not said["changed"]
        same = back.read_bytes() == path.read_bytes()
        assert said["restores"] == ("bytes" if same else "content"), path
        assert same or promise.json["restores"] != "bytes", path
        outcomes[said["restores"]].append(path.name)
        if not same:
            assert np.array_equal(as_seen(back), as_seen(path)), path
            assert path.name in LOSSY or layout_of(back) == layout_of(path), path

        if path.suffix != ".jpg" and path.name not in LOSSY:
            ratio, expanded = (
                marked.stat().st_size / path.stat().st_size,
                imagefiles.read(path).layout,
            )
            group = "within 5%" if ratio <= 1.05 else "expanded" if expanded else "grown"
            sizes[group][path.name] = path.stat().st_size, marked.stat().st_size
        if readers.installed():
            found = set().union(*map(readers.complaints, [marked] if same else [marked, back]))
            assert not found or found <= readers.complaints(path), path
            trios += [(path, marked, back)] * (path.suffix in (".tif", ".tiff", ".jp2", ".bmp"))
    if trios:
        check_with_gdal(trios)
    print({name: len(files) for name, files in (outcomes | sizes).items()})
    print(outcomes["content"], sizes["expanded"], sizes["grown"], sep="\n")
    assert sorted(outcomes["refused"]) == sorted(REFUSED) and len(outcomes["sidecar"]) == 3
    assert len(outcomes["bytes"]) + len(outcomes["content"]) >= 183
    # In a tiny file, even the payload's own bytes are more than 5%.
    assert all(before < 4000 for before, _ in sizes["grown"].values())
