"""The image-hiding contract over every method, the metrics, and `hide` and `reveal`."""

import numpy as np
import pytest
import torch
from conftest import results_of
from covers import make_cover
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import steglight as api
from steglight import errors
from steglight.evaluation import metrics
from steglight.methods.codec import Codec, compression
from steglight.methods.deep import Deep
from steglight.methods.lsb import LSB
from steglight.models import restore
from steglight.nets.modelfile import ModelFile
from steglight.quality import psnr
from steglight.training.hiding import similarity

SECRET = data.chelsea()[80:208, 120:264].copy()


def deep(trained, name, **options):
    return Deep(restore(ModelFile.read(trained(name))), **options)


@pytest.mark.parametrize("name", ["lsb", "codec", "tdhn", "baluja"])
@pytest.mark.parametrize("size", [(128, 144), (37, 51)])
def test_contract(trained, colour, name, size):
    make = {"lsb": LSB, "codec": lambda: Codec(secret_psnr=0)}.get(
        name, lambda: deep(trained, name)
    )
    cover, secret = (image[: size[0], : size[1]] for image in (colour, SECRET))
    stego = make().hide(cover, secret)
    revealed = make().reveal(stego.copy())
    assert stego.dtype == revealed.dtype == np.uint8
    assert stego.shape == revealed.shape == cover.shape
    assert not np.array_equal(revealed, make().reveal(make().hide(cover, 255 - secret)))


@pytest.mark.parametrize("stripe", [20_000, 1_000])
def test_a_secret_in_stripes_comes_back_nearly_as_well(monkeypatch, colour, stripe):
    whole = api.reveal(api.hide(colour, SECRET, passphrase=None, psnr=50), passphrase=None)
    with monkeypatch.context() as patch:
        patch.setattr("steglight.methods.codec.coefficients.STRIPE", stripe)
        stego = api.hide(colour, SECRET, passphrase=None, psnr=50)
    striped = api.reveal(stego, passphrase=None)
    assert 0 < psnr(SECRET, whole, 255) - psnr(SECRET, striped, 255) < 3


@pytest.mark.parametrize("name", ["tdhn", "baluja"])
def test_tiles_give_what_the_whole_image_gives(trained, colour, name):
    cover, secret = colour[:101, :131], SECRET[:101, :131]
    whole, tiled = deep(trained, name, tile=512), deep(trained, name, tile=32)
    for first, second in (
        (whole.hide(cover, secret), tiled.hide(cover, secret)),
        (whole.reveal(cover), tiled.reveal(cover)),
    ):
        # A float sum in another order can round the other way, rarely.
        assert abs(first.astype(int) - second).max() <= 1 and np.mean(first != second) < 1e-3


def test_lsb_by_hand():
    stego = LSB().hide(np.array([0xAB], np.uint8), np.array([0xCD], np.uint8))
    assert (stego[0], LSB().reveal(stego)[0], LSB(fill=8).reveal(stego)[0]) == (0xAC, 0xC0, 0xC8)


def test_lsb_scores_the_reference_figures(steglight, shared):
    steglight(
        "experiment=lsb", "data=folder", f"data.test={shared}/voc", "secrets=folder",
        f"secrets.test={shared}/resisc45/test", "hydra.run.dir=run", "wandb.mode=disabled",
    )  # fmt: skip
    found = results_of("run")["metrics"]
    assert (round(found["psnr"], 1), round(found["secret_psnr"], 1)) == (33.4, 29.2)


def test_rates_by_hand():
    original, changed = np.array([0, 9, 99, 255], np.uint8), np.array([1, 7, 99, 191], np.uint8)
    # 1/1 + 2/10 + 0/100 + 64/256 = 1.45, over four samples.
    assert metrics.changing_rate(original, changed) == pytest.approx(36.25)
    assert metrics.extracting_rate(original, changed) == pytest.approx(63.75)


def test_psnr_and_ssim_are_scikit_images(colour):
    stego = LSB().hide(colour, SECRET)
    expected = structural_similarity(
        colour, stego, channel_axis=2, gaussian_weights=True, sigma=1.5, use_sample_covariance=False
    )
    assert metrics.psnr(colour, stego) == pytest.approx(peak_signal_noise_ratio(colour, stego))
    assert metrics.ssim(colour, stego) == pytest.approx(expected)
    tensors = [torch.tensor(image).movedim(2, 0)[None] / 255 for image in (colour, stego)]
    with torch.autocast("cpu", torch.bfloat16):
        assert similarity(*tensors).item() == pytest.approx(expected, abs=1e-4)


def test_leakage_sees_a_secret_in_the_residual(colour):
    cover = colour // 2
    noise = np.random.default_rng(0).integers(8, size=cover.shape, dtype=np.uint8)
    assert metrics.leakage(cover, cover + SECRET[..., ::-1] // 4, SECRET) > 0.99
    assert metrics.leakage(cover, cover + noise, SECRET) < 0.05
    assert metrics.leakage(cover, cover, SECRET) == 0


@pytest.mark.parametrize(("floor", "least"), [(44.4, 45), (50, 39), (58, 30)])
def test_the_floor_is_kept_and_used(colour, floor, least):
    stego = api.hide(colour, SECRET, passphrase=None, psnr=floor, secret_psnr=0)
    assert floor <= psnr(colour, stego, 255) < floor + 0.8
    assert psnr(SECRET, api.reveal(stego, passphrase=None), 255) > least - 2 * (floor == 58)


@pytest.mark.parametrize("kind", ["white", "black", "saturated", "two-level"])
def test_extreme_covers_keep_the_floor(kind):
    cover = np.dstack([make_cover(kind, 128, 144, 0)] * 3)
    stego = api.hide(cover, SECRET, passphrase=None)
    assert psnr(cover, stego, 255) >= 45
    assert psnr(SECRET, api.reveal(stego, passphrase=None), 255) > 36


@given(
    shape=st.sampled_from(
        [(1, 1), (1, 37), (23, 1, 3), (17, 19), (20, 21, 2), (9, 30, 4), (8, 8, 7)]
    ),
    dtype=st.sampled_from(["u1", "i1", "<u2", ">u2", "i2"]),
    seed=st.integers(0, 999),
)
def test_a_small_secret_comes_back_exact_and_costs_little(colour, shape, dtype, seed):
    limits = np.iinfo(dtype)
    secret = np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)
    stego = api.hide(colour, secret, passphrase=None)
    revealed = api.reveal(stego, passphrase=None)
    assert revealed.dtype.name == secret.dtype.name and np.array_equal(revealed, secret)
    assert psnr(colour, stego, 255) > 57


@given(
    height=st.sampled_from([1, 2, 33, 64]),
    width=st.sampled_from([97, 200]),
    bands=st.sampled_from([1, 2, 3, 5]),
    dtype=st.sampled_from(["u1", "i2"]),
    share=st.floats(0.1, 0.5),
)
def test_compression_keeps_its_budget(height, width, bands, dtype, share):
    image = np.dstack([make_cover("photo", height, width, seed) for seed in range(bands)])
    image = (image.astype(int) * (1 if dtype == "u1" else -101)).astype(dtype)
    budget = 40 + int(share * image.size)
    code, promised = compression.compress(image, budget)
    assert len(code) <= budget
    assert np.array_equal(compression.decompress(code), promised)
    assert psnr(image, promised, 255 if dtype == "u1" else 25755) > 18


def test_a_hidden_images_claimed_size_obeys_the_limit():
    with pytest.raises(errors.BadImage, match="limit"):
        compression.decompress(compression.HEADER.pack(0, 10**5, 10**5, 3, 1.0))
    code, _ = compression.compress(SECRET, 10**6)
    with pytest.raises(errors.CheckFailed):
        compression.decompress(
            compression.HEADER.pack(0, 2, 2, 3, 0) + code[compression.HEADER.size :]
        )


def test_alpha_no_data_and_range_are_kept(colour):
    cover = np.dstack([colour.astype(np.uint16) * 16, np.full(colour.shape[:2], 4095, np.uint16)])
    cover[:40, :, :3] = 0
    stego = api.hide(cover, SECRET, passphrase=None, value_range=(0, 4095), nodata=0)
    assert np.array_equal(stego[..., 3], cover[..., 3]) and np.array_equal(stego == 0, cover == 0)
    assert stego.max() == 4095
    assert np.array_equal(api.reveal(stego, passphrase=None), SECRET)


def test_the_floor_holds_for_the_bits_that_a_cover_uses(colour):
    cover = colour[..., 0].astype(np.uint16) * 4
    assert psnr(cover, api.hide(cover, SECRET, passphrase=None), 1023) >= 45


def test_a_passphrase_leaves_no_sign(colour):
    stego = api.hide(colour, SECRET, passphrase="right")
    assert psnr(SECRET, api.reveal(stego, passphrase="right"), 255) > 44
    messages = set()
    for image in (stego, colour):
        with pytest.raises(errors.NoPayload) as refusal:
            api.reveal(image, passphrase="wrong")
        messages.add(str(refusal.value))
    assert len(messages) == 1
    with pytest.raises(errors.NoPayload):
        api.reveal(stego, passphrase=None)


def test_any_altered_sample_is_an_error(colour):
    stego = api.hide(colour, SECRET[:20, :20], passphrase=None)
    for index in [*range(0, 450, 9), *np.random.default_rng(0).integers(stego.size, size=30)]:
        altered = stego.copy()
        altered.flat[index] ^= 1
        with pytest.raises(api.SteglightError):
            api.reveal(altered, passphrase=None)


def test_a_poor_secret_is_refused_with_what_to_change(colour):
    with pytest.raises(errors.NoRoom, match="larger cover"):
        api.hide(colour[:40, :40], data.coffee(), passphrase=None)
    stego = api.hide(colour[:40, :40], data.coffee(), passphrase=None, secret_psnr=15)
    assert api.reveal(stego, passphrase=None).shape == data.coffee().shape


def test_reveal_names_the_command_for_an_embedded_payload(colour):
    with pytest.raises(errors.NoPayload, match="extract"):
        api.reveal(api.embed(colour, b"id", passphrase=None), passphrase=None)
    with pytest.raises(errors.NoPayload, match="reveal"):
        api.extract(api.hide(colour, SECRET[:9, :9], passphrase=None), passphrase=None)


def test_a_trained_pair_has_no_key_and_knows_its_own_stegos(trained, colour):
    model = trained("tdhn")
    with pytest.raises(errors.BadSetting, match="no key"):
        api.hide(colour, SECRET, passphrase="x", model=model)
    stego = api.hide(colour, SECRET, passphrase=None, model=model, secret_psnr=0)
    assert api.reveal(stego, passphrase=None, model=model).shape == SECRET.shape
    for image, other, error in (
        (stego, trained("baluja"), errors.WrongModel),
        (stego, None, errors.WrongModel),
        (colour, model, errors.NoPayload),
        (stego ^ (np.arange(144) == 140)[:, None].astype(np.uint8) * 2, model, errors.CheckFailed),
    ):
        with pytest.raises(error):
            api.reveal(image, passphrase=None, model=other)
