"""The floors of `hide` hold on the samples that matter, and no secret crashes it."""

import numpy as np
import pytest
from skimage import data

import steglight
from steglight import errors
from steglight.methods.peaks import peak_of
from steglight.methods.samples import Rules
from steglight.quality import psnr

SCAN = (data.camera()[100:228, 200:328] * (595 / 255)).astype(np.uint16)


def with_outliers(kind):
    scan, random = SCAN.copy(), np.random.default_rng(0)
    if kind in ("one", "both"):
        scan[64, 64] = 65535
    if kind in ("hot pixels", "both"):
        scan.flat[random.integers(scan.size, size=40)] = random.integers(3000, 65535, 40)
    if kind in ("padding", "both"):
        scan[:, :50] = 60000
    return scan


@pytest.mark.parametrize("kind", ["none", "one", "hot pixels", "padding", "both"])
def test_the_peak_does_not_follow_outliers(kind):
    scan = with_outliers(kind)
    for image in (scan, (-(scan // 2).astype(np.int16) * 2).clip(-30000, 30000) + 9):
        assert peak_of(image, Rules.of(image)) == 1023


@pytest.mark.parametrize("depth", range(8, 17))
def test_the_peak_of_an_ordinary_image_is_that_of_its_depth(depth):
    image = data.camera().astype(np.uint16) << depth - 8
    assert peak_of(image, Rules.of(image)) == 2**depth - 1
    assert peak_of(image, Rules.of(image), declared=1000) == min(2**depth - 1, 1000)


def test_an_outlier_defeats_neither_floor():
    scan = with_outliers("one")
    stego = steglight.hide(scan, data.coins(), passphrase=None, secret_psnr=0)
    assert psnr(scan, stego, 1023) >= 45
    with pytest.raises(errors.NoRoom, match="floor of 30"):
        steglight.hide(data.camera()[:32, :32], scan, passphrase=None)


def test_a_secrets_no_data_does_not_flatter_its_quality():
    secret = np.pad(np.random.default_rng(0).integers(1, 256, (48, 48), np.uint8), (0, 464))
    cover = data.camera()[:64, :64]
    steglight.hide(cover, secret, passphrase=None)
    with pytest.raises(errors.NoRoom, match="floor of 30"):
        steglight.hide(cover, secret, passphrase=None, secret_nodata=0)


@pytest.mark.parametrize("bands", [1, 3, 4])
def test_a_rough_deep_secret_comes_back(bands):
    rough = np.dstack([np.roll(data.grass()[:256, :256], band, 0) for band in range(bands)])
    secret = rough.astype(np.uint16) * 257
    stego = steglight.hide(data.astronaut(), secret, passphrase=None)
    assert psnr(secret, steglight.reveal(stego, passphrase=None), 65535) > 40


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_is_an_array_like_any_other(grey):
    cover, secret = np.matrix(grey), np.matrix(grey[:30, :40])
    stego = steglight.hide(cover, secret, passphrase=None)
    assert np.array_equal(steglight.reveal(np.matrix(stego), passphrase=None), secret)
    stego = steglight.embed(cover, b"id", passphrase=None)
    assert np.array_equal(steglight.extract(np.matrix(stego), passphrase=None)[1], grey)
