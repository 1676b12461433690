"""`stamp` and `read_stamp` on arrays. `python tests/test_stamp.py` writes missing golden files."""

import io
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from conftest import QUIET, load, results_of
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import steglight
from steglight import errors, quality
from steglight.coding.envelope import Key
from steglight.evaluation.channels import Channel
from steglight.methods.stamp import block, polar, tile

GOLDEN = Path(__file__).parent / "golden"
UUID = b"123e4567-e89b-12d3-a456-426614174000"
KEY = Key(bytes(range(64)))
# Each file's message, passphrase, and the channel that it has been through.
GOLDEN_STAMPS = {
    "stamp1_public_8.jpg": (b"ID-0042", None, "none"),
    "stamp1_sealed_uuid_posted.jpg": (UUID, "correct horse", "posted"),
    "stamp1_public_32_turned.jpg": (bytes(range(30)), None, "mirror+rotate20+resize80"),
    "stamp1_public_64_stretched.jpg": (bytes(range(64)), None, "stretch90+caption20"),
}


@pytest.fixture(scope="module")
def cover():
    image = data.astronaut()
    image.flags.writeable = False
    return image


@pytest.fixture(scope="module")
def stego(cover):
    return steglight.stamp(cover, UUID, passphrase=None)


def read(image, passphrase=None):
    return steglight.read_stamp(image, passphrase=passphrase)


def through(name, image):
    return Channel(name)(image, np.random.default_rng(5))


@pytest.mark.parametrize(
    "channel",
    [
        *("posted", "jpeg30", "crop40", "resize60+webp75", "mirror+rotate90", "rotate-31"),
        *("stretch112", "caption20", "grey+blur1+brightness130", "resize250"),
    ],
)
def test_a_stamp_survives(stego, channel):
    assert read(through(channel, stego)) == UUID


def test_it_is_found_within_a_border(stego):
    assert read(np.pad(stego, ((200, 150), (60, 60), (0, 0)), constant_values=30)) == UUID


def test_the_floor_holds_and_an_easy_picture_stays_well_above_it(cover, stego):
    assert quality.psnr(cover, stego, 255) > 44.5
    assert quality.psnr(cover, steglight.stamp(cover, b"id", passphrase=None, psnr=47), 255) >= 47


def test_a_passphrase_guards_the_stamp(scrypts, cover, stego):
    keyring = steglight.Keyring("right")
    sealed = steglight.stamp(cover, b"id", passphrase=keyring)
    assert read(through("posted", sealed), keyring) == b"id"
    assert scrypts.count(block.SALT) == 1
    with pytest.raises(errors.CheckFailed, match="passphrase is wrong"):
        read(sealed, "wrong")
    with pytest.raises(errors.PassphraseRequired):
        read(sealed)
    with pytest.raises(errors.NotSealed):
        read(stego, keyring)
    assert [steglight.info(each).sealed for each in (sealed, stego)] == [True, False]


def test_unstamped_pictures_give_nothing(cover):
    for image in (cover, data.brick(), np.zeros((90, 90), np.uint8), cover[:1, :1], cover[:2]):
        with pytest.raises(errors.NoPayload):
            read(image)
    with pytest.raises(errors.BadImage, match="not a JPEG"):
        read(b"\x89PNG")


@given(st.binary(min_size=1, max_size=64) | st.sampled_from([UUID, UUID.upper(), UUID.title()]))
def test_any_message_comes_back_from_its_block(message):
    sealed = block.seal(message, KEY)
    assert block.unseal(sealed, KEY) == message and block.unseal(sealed, Key()) is None


def test_a_uuid_takes_sixteen_bytes():
    sizes = [block.size_for(each) for each in (UUID, UUID.upper(), UUID + b"\n", b"x" * 9)]
    assert sizes == [16, 16, 64, 16]


def test_sealed_blocks_cannot_be_combined_or_compared():
    first, second, third = (int.from_bytes(block.seal(bytes([n] * 16), KEY)) for n in (0, 1, 2))
    assert block.unseal((first ^ second ^ third).to_bytes(20), KEY) is None
    assert all(block.unseal((first ^ 1 << bit).to_bytes(20), KEY) is None for bit in range(160))
    near = int.from_bytes(block.seal(bytes(15) + b"\1", KEY))
    assert 50 < (first ^ near).bit_count() < 110


def test_the_code_corrects_one_error_in_eight():
    random = np.random.default_rng(0)
    sent = random.bytes(20)
    received = polar.encode(sent) ^ (random.random(polar.LENGTH) < 1 / 8)
    assert polar.decode(1.0 - 2 * received, 20)[0] == sent


def test_sixteen_bits_and_alpha(cover):
    alpha = np.full((512, 512, 1), 65535, np.uint16)
    alpha[:100] = 0
    deep = np.dstack([cover.astype(np.uint16) * 257, alpha])
    stego = steglight.stamp(deep, b"deep", passphrase=None)
    assert np.array_equal(stego[..., 3:], alpha) and np.array_equal(stego[:90], deep[:90])
    assert quality.psnr(deep[100:, :, :3], stego[100:, :, :3], 65535) > 42.9
    assert read(through("posted", (stego[..., :3] >> 8).astype(np.uint8))) == b"deep"


def test_twelve_bits_in_sixteen_are_not_swamped():
    scan = data.camera().astype(np.uint16) * 16
    stego = steglight.stamp(scan, b"scan", passphrase=None)
    assert quality.psnr(scan, stego, 4095) >= 43 and stego.max() <= 4095
    assert read(stego) == b"scan"


def test_a_panorama_is_read_from_a_part():
    panorama = np.hstack([data.coffee()[:300], data.chelsea(), data.rocket()[:300]])
    stego = steglight.stamp(panorama, b"wide", passphrase=None)
    assert read(through("jpeg75", stego[:, 500:1200])) == b"wide"


def test_a_jpegs_bytes_give_a_jpegs_bytes(cover):
    file = io.BytesIO()
    PIL.Image.fromarray(cover).save(file, "JPEG", quality=90)
    stego = steglight.stamp(file.getvalue(), b"id", passphrase=None)
    assert read(stego) == b"id" and steglight.info(stego).holds == "stamp"


@pytest.mark.parametrize(
    ("image", "error", "words"),
    [
        (data.camera()[:100, :100], errors.NoRoom, "too small"),
        (np.full((400, 400), 255, np.uint8), errors.NoRoom, "blank"),
        (
            np.random.default_rng(0).integers(256, size=(300, 300), dtype="u1"),
            errors.NoRoom,
            "busy",
        ),
        (np.zeros((400, 400), np.int16), errors.BadImage, "unsigned"),
        (np.zeros((400, 400)), errors.BadImage, "float64"),
        (b"no JPEG", errors.BadImage, "JPEG"),
    ],
    ids=["small", "blank", "noise", "signed", "float", "bytes"],
)
def test_pictures_that_cannot_hold_one_are_refused(image, error, words):
    with pytest.raises(error, match=words):
        steglight.stamp(image, bytes(16), passphrase=None)


@pytest.mark.parametrize(("payload", "psnr"), [(b"", 43), (bytes(65), 43), ("id", 43), (b"id", 99)])
def test_bad_arguments_are_refused(cover, payload, psnr):
    with pytest.raises(errors.BadSetting):
        steglight.stamp(cover, payload, passphrase=None, psnr=psnr)


def test_a_stamp_takes_a_payload_over_it_and_destroys_no_mark(scrypts, cover, stego):
    both = steglight.embed(stego, b"more", passphrase=None)
    assert read(both) == UUID and steglight.extract(both, passphrase=None)[0] == b"more"
    hiding = steglight.hide(cover, cover[:32, :32], passphrase="hush")
    for image, words in (
        (both, "a payload"),
        (hiding, "hides"),
        (through("posted", stego), "stamp"),
    ):
        with pytest.raises(errors.BadImage, match=words):
            steglight.stamp(image, b"new", passphrase="hush")


def test_a_later_format_is_named(cover):
    values = tile.values_for(bytes(20), sealed=False)
    # The headers of version 2 are those of version 1 with every other eight signs turned.
    values[tile.HEADER] *= np.repeat([1, -1, 1, -1], 4)
    pattern = np.tile(tile.drawn(values, 128), (4, 4))
    image = (data.camera() + 3 * pattern / pattern.std()).clip(0, 255).astype(np.uint8)
    with pytest.raises(errors.NewerFormat, match="format 2"):
        read(image)


@pytest.mark.parametrize("name", GOLDEN_STAMPS)
def test_golden_stamps_are_read(name):
    message, passphrase, _ = GOLDEN_STAMPS[name]
    assert read(load(GOLDEN / name), passphrase) == message


@pytest.mark.reports(False)
def test_the_experiment_scores_exact_messages(request):
    Path("test").mkdir()
    PIL.Image.fromarray(data.chelsea()).save("test/cat.png")
    PIL.Image.fromarray(data.chelsea()[:64, :64]).save("test/small.png")
    request.getfixturevalue("steglight")(
        "experiment=stamp", "data=folder", "data.test=test", "channels=[jpeg80,crop1]", *QUIET
    )
    results = results_of("run")
    figures = results["metrics"]
    assert (results["task"], results["images_without_room"]) == ("message", 1)
    assert figures["psnr"] >= 45 and figures["exact"] == 1
    assert (figures["exact@jpeg80"], figures["exact@crop1"], figures["refused@crop1"]) == (1, 0, 1)


if __name__ == "__main__":
    for name, (message, passphrase, channel) in GOLDEN_STAMPS.items():
        if not (GOLDEN / name).exists():
            stamped = steglight.stamp(data.camera(), message, passphrase=passphrase, psnr=40)
            PIL.Image.fromarray(through(channel, stamped)).save(GOLDEN / name, quality=75)
