"""The JPEG parser and writer. docs/jpeg.md says how to fuzz them for longer."""

import os
import random
from pathlib import Path

import jpeglib
import numpy as np
import PIL.Image
import pytest
from jpegs import KINDS, PHOTO, pixels, saved, tool, with_segments

from steglight import quality
from steglight.errors import BadImage
from steglight.imagefiles.jpeg import Jpeg, excerpts, segments
from steglight.methods.dct import ZIGZAG


@pytest.mark.parametrize("kind", KINDS)
def test_coefficients_are_libjpegs_and_give_the_same_bytes(kind):
    file = KINDS[kind]()
    jpeg = Jpeg.read(file)
    style, exact = jpeg.find_style(file)
    assert exact and jpeg.write(style) == file
    # jpeglib's libjpeg knows no standard tables, and mistakes the size of a coarse first component.
    if kind not in ("no tables", "coarse luminance"):
        Path("a.jpg").write_bytes(file)
        theirs = jpeglib.read_dct("a.jpg")
        for number, part in enumerate(jpeg.components):
            blocks = (theirs.Y, theirs.Cb, theirs.Cr, theirs.K)[number]
            assert np.array_equal(
                blocks.reshape(*blocks.shape[:2], 64)[..., ZIGZAG], part.coefficients
            )
            assert np.array_equal(
                theirs.qt[theirs.quant_tbl_no[number]].ravel()[ZIGZAG], part.steps
            )


@pytest.mark.parametrize("options", [{}, {"progressive": True}], ids=str)
def test_the_longest_runs_and_largest_values_are_coded_as_libjpeg_does(options):
    noise = np.random.default_rng(0).integers(2, size=(96, 96)).astype("u1") * 255
    flat = PIL.Image.new("L", (1600, 1400))
    for file in (
        saved("L", PIL.Image.fromarray(noise), quality=100, **options),
        saved("L", flat, **options),
    ):
        assert Jpeg.read(file).find_style(file)[1]


@pytest.mark.parametrize("kind", ["grey", "4:2:2", "CMYK", "progressive", "coarse luminance"])
@pytest.mark.parametrize("component", [0, -1])
def test_the_psnr_of_a_few_changes_is_that_of_the_decoded_pictures(kind, component):
    file = KINDS[kind]()
    cover = Jpeg.read(file)
    stego = cover.with_components(cover.components)
    stego.components[component].coefficients[::-3, ::-4, 2] += 2
    real = quality.psnr(pixels(file), pixels(stego.write(cover.find_style(file)[0])), 255)
    assert excerpts.psnr(cover, stego) == pytest.approx(real, abs=0.02)


def with_frame(file, **fields):
    start = file.index(b"\xff\xc0")
    for name, value in fields.items():
        at = start + {"marker": 1, "depth": 4, "size": 5}[name]
        file = file[:at] + value + file[at + len(value) :]
    return file


PROGRESSIVE = saved(progressive=True)
RESTARTS = saved(restart_marker_blocks=3)


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (with_frame(saved(), marker=b"\xc9"), "arithmetic-coded"),
        (with_frame(saved(), marker=b"\xc3"), "lossless"),
        (with_frame(saved(), depth=b"\x0c"), "12-bit"),
        (with_frame(saved(), size=b"\xf0\0\xf0\0"), "past the limit"),
        (with_frame(saved(), size=b"\x40\0\x40\0"), "too few bytes"),
        (with_frame(saved(), size=b"\0\x40"), "more data than blocks"),
        (saved()[:3000], "cut short"),
        (saved()[:3000] + b"\xff\xd9", "does not decode"),
        (PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xda")] + b"\xff\xd9", "leave out"),
        (PROGRESSIVE[:-2] + PROGRESSIVE[PROGRESSIVE.rindex(b"\xff\xda") :], "repeated"),
        (RESTARTS.replace(b"\xff\xd2", b"\xff\xd3"), "restart marker"),
        (with_segments(saved(), lambda s: [s] * (s.marker != segments.DQT)), "table is missing"),
        (b"\xff\xd8" + b"\xff\xfe\0\2" * 70_000, "more segments"),
        (saved(format="PNG"), "not a JPEG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_taken_is_refused_with_its_reason(file, reason):
    with pytest.raises(BadImage, match=reason):
        Jpeg.read(file)


def mutated(file, draw):
    """Most changes are to the first bytes of a segment, where the fields are."""
    file = bytearray(file)
    markers = [found.start() for found in segments.MARKER.finditer(file)]
    for _ in range(draw.choice([1, 1, 2, 5])):
        near = draw.choice(markers) + draw.randrange(draw.choice([4, 14, 40]))
        at = (near if draw.random() < 0.7 else draw.randrange(len(file))) % len(file)
        other = draw.choice(markers)
        file[at : at + draw.choice([1, 1, 1, 1, 0, 9])] = draw.choice(
            [
                bytes([file[at] ^ 1 << draw.randrange(8)]),
                bytes([draw.choice([0, 1, 15, 16, 63, 64, 0xF0, 0xFF])]),
                draw.randbytes(1),
                draw.randbytes(draw.randrange(9)),
                file[other : other + draw.randrange(200)],
            ]
        )
    return bytes(file[: draw.randrange(len(file))] if draw.random() < 0.03 else file)


def test_a_mutated_file_is_refused_or_read_and_written_faithfully():
    small = PHOTO.crop((40, 40, 77, 61))
    seeds = [
        saved(mode, small, quality=quality, **options)
        for mode, quality in (("L", 100), ("RGB", 70), ("CMYK", 30))
        for options in ({}, {"progressive": True}, {"optimize": True, "restart_marker_blocks": 2})
    ]
    seeds += [
        saved("RGB", small, progressive=True, restart_marker_blocks=1),
        saved("RGB", small, "MPO", save_all=True, append_images=[small]),
    ]
    draw, read = random.Random(0), 0
    rounds = int(os.environ.get("STEGLIGHT_FUZZ", 1500))
    for _ in range(rounds):
        file = mutated(draw.choice(seeds), draw)
        try:
            jpeg = Jpeg.read(file)
        except BadImage:
            continue
        read += 1
        style, exact = jpeg.find_style(file)
        again = jpeg.write(style)
        assert (again == file) == exact
        assert Jpeg.read(again).without_further_tables(style).is_like(jpeg, not style.optimal)
    assert rounds / 20 < read < rounds / 2


def test_content_is_the_same_whatever_the_coding():
    for kind in ("grey", "RGB", "YCCK", "metadata"):
        file = KINDS[kind]().removesuffix(b"\xff\xd8 trailing bytes")
        again = tool("jpegtran", file, "-copy", "all", "-progressive", "-restart", "1").stdout
        assert Jpeg.read(again).content() == Jpeg.read(file).content()
    assert Jpeg.read(KINDS["YCCK"]()).content() != Jpeg.read(KINDS["CMYK"]()).content()
    assert Jpeg.read(saved(dpi=(9, 9))).content() != Jpeg.read(saved()).content()
