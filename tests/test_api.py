"""`embed`, `extract` and `capacity`."""

import os
from contextlib import suppress

import numpy as np
import pytest
from covers import KINDS, make_cover
from skimage import data

import steglight
from steglight import errors, models
from steglight.methods.pee import PEE
from steglight.methods.transport.exact_predictor import ExactPredictor
from steglight.quality import psnr

ROUND_TRIPS = int(os.environ.get("STEGLIGHT_ROUND_TRIPS", 200))


def round_trip(cover, payload=b"doi:10.1234/abcd", passphrase=None, **options):
    stego = steglight.embed(cover, payload, passphrase=passphrase, **options)
    extracted, restored = steglight.extract(stego, passphrase=passphrase)
    assert extracted == payload
    assert (restored.dtype, stego.dtype, stego.shape) == (cover.dtype, cover.dtype, cover.shape)
    assert np.array_equal(restored, cover)
    return stego


@pytest.mark.parametrize("part", range(4))
def test_seeded_round_trips(part):
    fitted = 0
    for seed in range(part, ROUND_TRIPS, 4):
        random = np.random.default_rng(seed)
        shapes = [(1, 900), (700, 1), (3, 3), *random.integers(17, 64, (5, 2))]
        cover = make_cover(KINDS[seed % len(KINDS)], *shapes[random.integers(len(shapes))], seed)
        if random.random() < 0.2:
            cover = np.dstack([cover, cover[::-1], cover // 2])
        if random.random() < 0.2:
            cover = (cover * random.uniform(2, 120) - 9000).astype(np.int16)
        size = steglight.capacity(cover)
        # A sealed payload takes over 24 bytes more than a public one, and capacity allows for that.
        lengths = [0, size + 24 * (size > 0), random.integers(size + 1)]
        try:
            round_trip(cover, random.bytes(random.choice(lengths)))
            fitted += 1
        except errors.NoRoom:
            assert size == 0, seed
    assert fitted > ROUND_TRIPS / 8


@pytest.mark.parametrize("dtype", ["u1", "i1", "<u2", ">u2", "<i2"])
def test_types_bands_and_frames(colour, dtype):
    depth = 8 * np.dtype(dtype).itemsize
    noise = np.random.default_rng(0).integers(0, 1 << depth - 8, colour.shape)
    deep = ((colour.astype(int) << depth - 8) + noise + np.iinfo(dtype).min).astype(dtype)[:64, :75]
    for cover in (
        deep,
        deep[..., 0],
        deep[..., :1],
        np.dstack([deep] * 3),
        np.stack([deep, deep[::-1]]),
    ):
        stego = round_trip(cover)
        assert psnr(cover, stego, 2**depth - 1) > 48


def test_the_arrays_layout_does_not_matter(grey):
    stego = steglight.embed(np.asfortranarray(grey.astype(">u2")), b"x", passphrase=None)
    same = np.ascontiguousarray(stego.astype("<u2"))[None, :, :, None]
    assert steglight.extract(same, passphrase=None)[0] == b"x"


def test_alpha_stays_as_it_is(colour):
    cover = np.dstack([colour, np.full(colour.shape[:2], 200, np.uint8)])
    assert np.array_equal(round_trip(cover)[..., 3], cover[..., 3])
    assert np.array_equal(round_trip(cover, keep=[0, 1])[..., :2], cover[..., :2])
    assert not np.array_equal(round_trip(cover, keep=[])[..., 3], cover[..., 3])


@pytest.mark.parametrize("nodata", [0, 128, 255])
@pytest.mark.parametrize("pattern", ["corner", "scattered"])
def test_no_data_stays_and_does_not_spread(grey, nodata, pattern):
    cover = (grey // 16 + np.clip(nodata - 8, 0, 240)).astype(np.uint8)
    cover[cover == nodata ^ 1] = nodata ^ 2
    if pattern == "corner":
        cover[:100] = nodata
    else:
        cover[np.random.default_rng(0).random(cover.shape) < 0.3] = nodata
    stego = round_trip(cover, bytes(steglight.capacity(cover, nodata=nodata) + 1), nodata=nodata)
    assert np.array_equal(stego == nodata, cover == nodata)


def test_samples_keep_within_their_range(grey):
    cover = (grey.astype(np.int16) * 5 - 500).clip(-300, 511)
    cover[1::2] += cover[1::2] < 0
    cover[-3:] = -2000
    options = {"value_range": (-300, 511)}
    stego = round_trip(cover, bytes(steglight.capacity(cover, **options)), **options)
    assert (stego[:-3].min(), stego.max()) == (-300, 511)
    assert (stego[-3:] == -2000).all()


def test_an_opaque_alpha_band_may_come_and_go(colour):
    opaque = np.full(colour.shape[:2], 255, np.uint8)
    assert steglight.extract(round_trip(np.dstack([colour, opaque]))[..., :3], passphrase=None)[0]
    _, restored = steglight.extract(np.dstack([round_trip(colour), opaque]), passphrase=None)
    assert np.array_equal(restored, np.dstack([colour, opaque]))


def test_gaps_in_the_histogram_are_room():
    cover = make_cover("noisy", 64, 64, 0).astype(np.uint16) * 257
    assert steglight.capacity(cover) > 512
    assert abs(round_trip(cover, bytes(100)).astype(int) - cover).max() <= 2


@pytest.mark.parametrize(
    ("step", "offset", "dtype"), [(257, 0, "u2"), (16, -2043, "i2"), (2, 1, "u1")]
)
def test_rounding_to_evenly_spaced_levels_does_not_undo_a_sealed_stego(
    scrypts, step, offset, dtype
):
    levels = make_cover("noisy", 96, 96, 0).astype(int) // (2 if dtype == "u1" else 1)
    cover = (np.dstack([levels, levels.T]) * step + offset).astype(dtype)
    nodata = int(cover[0, 0, 0])
    stego = round_trip(cover, bytes(8), "hush", nodata=nodata).astype(int)
    rounded = (stego[..., 0] - offset + (step - 1) // 2) // step
    assert np.count_nonzero(rounded != levels) > 200 and abs(stego - cover).max() <= step + 2
    assert np.array_equal(stego == nodata, cover == nodata)
    assert np.array_equal(stego[..., 1], cover[..., 1])


def test_a_sealed_mask_keeps_its_classes(scrypts):
    mask = (make_cover("noisy", 96, 96, 0) > 128).astype(np.uint8) * 200
    assert abs(round_trip(mask, bytes(8), "hush").astype(int) - mask).max() <= 2


@pytest.mark.parametrize("dtype", ["u1", "<i2"])
def test_a_stretched_band_carries_a_public_payload_in_its_gaps(scrypts, dtype):
    grainy = make_cover("grainy", 128, 128, 0)
    stretched = ((grainy - 128.0) * 1.5 + 90).astype(dtype)
    cover = np.dstack([grainy, stretched, grainy.T]).astype(dtype)
    public, sealed = (round_trip(cover, bytes(100), key) for key in (None, "hush"))
    assert psnr(cover, public, 255) > psnr(cover, sealed, 255) + 5
    # Steps into gaps could be undone without the key, so a sealed stego must not rely on them.
    moved = sealed[..., 1][sealed[..., 1] != stretched]
    assert np.isin(moved, stretched).mean() > 0.2


def test_gaps_keep_to_the_rules_and_may_hold_a_few_samples():
    cover = (make_cover("grainy", 128, 128, 0) // 3 * 3 + (np.arange(128) > 90)).astype(np.uint8)
    cover[:4], cover[5, :9] = 126, 128
    stego = round_trip(cover, bytes(60), nodata=131, value_range=(120, 136))
    assert 131 not in stego and np.array_equal(stego > 136, cover > 136)
    assert np.isin(stego[stego != cover] % 3, 2).mean() > 0.3


@pytest.mark.parametrize("texture", [data.grass, data.gravel])
def test_a_rough_texture_holds_more_than_pee_can_embed(texture):
    cover = texture()[:160, :160]
    size = steglight.capacity(cover)
    assert size > PEE().capacity(cover)
    assert psnr(cover, round_trip(cover, bytes(size)), 255) > 24


def test_a_payload_leaves_a_large_covers_rough_parts_unpredicted(monkeypatch):
    cover, payload, predicted = data.camera()[:288, 100:388], bytes(400), []
    predict = ExactPredictor.predict
    monkeypatch.setattr(
        ExactPredictor,
        "predict",
        lambda self, contexts: predicted.append(len(contexts.inputs)) or predict(self, contexts),
    )
    stego = round_trip(cover, payload)
    predicted.clear()
    steglight.extract(stego, passphrase=None)
    assert 0 < sum(predicted) < 0.6 * cover.size
    monkeypatch.setattr("steglight.methods.transport.ceiling.choose", lambda *_: 0)
    assert psnr(cover, stego, 255) > psnr(cover, round_trip(cover, payload), 255) - 0.3


def test_zeros_cost_no_more_than_random_bytes(grey):
    payloads = bytes(400), np.random.default_rng(0).bytes(400)
    zeros, random = (psnr(grey, round_trip(grey, payload), 255) for payload in payloads)
    assert zeros == pytest.approx(random, abs=0.5) and zeros > 58


def test_changing_any_one_sample_is_noticed():
    cover = make_cover("photo", 24, 25, 3)
    stego = round_trip(cover // 8, b"id")
    for index in range(stego.size):
        for change in (1, 2):
            altered = stego.copy()
            altered.flat[index] ^= change
            with pytest.raises(steglight.SteglightError):
                steglight.extract(altered, passphrase=None)


def test_a_change_outside_the_payloads_tiles_is_noticed():
    stego = round_trip(np.tile(make_cover("photo", 200, 200, 0), (4, 4)))
    for corner in ((-1, -1), (400, 7), (7, 400)):
        altered = stego.copy()
        altered[corner] ^= 1
        with pytest.raises(errors.CheckFailed):
            steglight.extract(altered, passphrase=None)


def test_passphrases(grey, scrypts):
    size = steglight.capacity(grey)
    stego = steglight.embed(grey, bytes(size), passphrase="caf\u00e9")
    assert steglight.extract(stego, passphrase="cafe\u0301")[0] == bytes(size)
    with pytest.raises(errors.CheckFailed, match="passphrase is wrong"):
        steglight.extract(stego, passphrase="cafe")
    with pytest.raises(errors.PassphraseRequired):
        steglight.extract(stego, passphrase=None)
    first, second = (steglight.embed(grey, b"x", passphrase="p") for _ in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("model", [None, "alis_beta3"])
def test_a_sealed_stego_guards_its_cover(trained, grey, scrypts, model):
    model = model and trained(model)
    keyring = steglight.Keyring("hush")
    stego = steglight.embed(grey, bytes(40), passphrase=keyring, model=model)
    assert np.array_equal(steglight.extract(stego, passphrase=keyring, model=model)[1], grey)
    assert len(scrypts) == 1
    method = models.reversible(model)
    with pytest.raises(errors.PassphraseRequired):
        method.open(stego, steglight.Keyring(None), lambda data, cover, envelope: cover)
    # Another key gets no nearer to the cover than the stego is, even with no check in its way.
    with suppress(errors.CheckFailed):
        guess = method.open(stego, steglight.Keyring("other"), lambda data, cover, envelope: cover)
        assert np.count_nonzero(guess != grey) > np.count_nonzero(stego != grey) / 2


def test_a_short_payload_predicts_few_samples(monkeypatch):
    predicted, real = [], ExactPredictor.predict

    def counting(self, contexts):
        predicted.append(len(contexts.inputs))
        return real(self, contexts)

    monkeypatch.setattr(ExactPredictor, "predict", counting)
    cover = data.astronaut()
    stego = steglight.embed(cover, b"id", passphrase=None)
    assert sum(predicted) < 10_000 and psnr(cover, stego, 255) > 80


def test_a_public_payload_does_not_pass_for_a_sealed_one(grey):
    with pytest.raises(errors.NotSealed):
        steglight.extract(round_trip(grey), passphrase="mine")


def test_nested_payloads_come_off_in_turn(colour):
    inner = round_trip(colour, b"inner")
    for options in ({}, {"keep": [0]}):
        assert np.array_equal(
            steglight.extract(round_trip(inner, b"outer", **options), passphrase=None)[1], inner
        )


def test_a_payload_that_is_too_large_is_told_what_fits(grey):
    for size in (grey.size // 2, 10**7):
        with pytest.raises(errors.PayloadTooLarge) as refusal:
            steglight.embed(grey, bytes(size), passphrase=None)
    assert refusal.value.size == 10**7
    round_trip(grey, bytes(refusal.value.capacity))


@pytest.mark.parametrize(
    ("cover", "options", "error", "words"),
    [
        (np.zeros((64, 64), np.float32), {}, errors.BadImage, "float32"),
        (np.zeros((64, 64), np.int64), {}, errors.BadImage, "8 or 16 bits"),
        (np.zeros(4096, np.uint8), {}, errors.BadImage, "height, width"),
        ([[1, 2]], {}, errors.BadImage, "NumPy"),
        (np.broadcast_to(np.uint8(0), (30000, 30000)), {}, errors.BadImage, "limit"),
        (np.zeros((5, 5), np.uint8), {}, errors.NoRoom, "too small"),
        (make_cover("noisy", 64, 64, 0), {}, errors.NoRoom, "too noisy"),
        (np.zeros((64, 64), np.uint8), {"value_range": (0, 999)}, errors.BadSetting, "range"),
        (np.zeros((64, 64), np.uint8), {"keep": [1]}, errors.BadSetting, "bands"),
        (np.zeros((64, 64), np.uint8), {"passphrase": ""}, errors.BadSetting, "passphrase"),
        (np.zeros((64, 64), np.uint8), {"payload": "text"}, errors.BadSetting, "bytes"),
    ],
)
def test_bad_input_is_named(cover, options, error, words):
    with pytest.raises(error, match=words):
        steglight.embed(cover, **{"payload": b"x", "passphrase": None} | options)


@pytest.mark.parametrize("kind", KINDS)
def test_an_unmarked_image_holds_nothing(kind):
    with pytest.raises(errors.NoPayload):
        steglight.extract(make_cover(kind, 50, 70, 0), passphrase=None)


def test_a_newer_format_is_named(grey):
    stego = round_trip(grey)
    stego.flat[28] ^= 1  # The version follows the 28 bits of the magic.
    with pytest.raises(errors.NewerFormat, match="format 10"):
        steglight.extract(stego, passphrase=None)


@pytest.mark.parametrize("experiment", ["transport", "alis_beta3"])
def test_a_runs_model_is_needed_to_extract(trained, colour, experiment):
    model = trained(experiment)
    stego = steglight.embed(colour, b"id", passphrase=None, model=model)
    payload, restored = steglight.extract(stego, passphrase=None, model=model)
    assert payload == b"id" and np.array_equal(restored, colour)
    assert steglight.capacity(colour, model=model) > 2
    with pytest.raises(errors.WrongModel, match="model"):
        steglight.extract(stego, passphrase=None)
    stego[-1, -1, -1] ^= 1
    with pytest.raises(errors.CheckFailed):
        steglight.extract(stego, passphrase=None, model=model)
