"""Stegos of every released format keep opening. Run this file to write those that are missing."""

import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import steglight
from steglight import documents
from steglight.methods.codec import coefficients
from steglight.methods.transport import pixels
from steglight.methods.transport.model import SHIPPED, shipped
from steglight.methods.transport.spreading import HIGHEST_PRICE

GOLDEN = Path(__file__).parent / "golden"
PAYLOAD = "golden 金".encode() * 9
DIGESTS = {
    "model": "248d7566b92ca3bc58b9b45dea166d47",
    "tables": "6c8a12d70e42f82f88f02d1187ce2724",
}


def picture(bands, scale=1, side=56):
    """Made of integers and a hash, so it is the same in every release of every library."""
    y, x, band = np.indices((side, side + 5, bands))
    noise = np.frombuffer(hashlib.shake_128(b"golden").digest(y.size), np.uint8).reshape(y.shape)
    levels = (y * y + 3 * x * (band + 4)) // 16 + 40 * (x > y)
    return (levels * scale + noise * scale // 64).clip(0, 255 * scale)


def with_holes(image):
    image[(np.indices(image.shape[:2]).sum(axis=0) % 17 == 0)] = -2000
    return image


EMBEDDED = {
    "transport1_grey": (picture(1)[..., 0].astype("u1"), None, {}),
    "transport1_rgba_sealed": (picture(4).astype("u1"), "gôlden", {}),
    "transport1_deep_frames": (
        np.stack([picture(2, 200, 48)] * 2).astype("<u2"),
        None,
        {"keep": []},
    ),
    "transport1_signed_nodata": (
        with_holes(picture(1, 8) - 500).astype("<i2"),
        None,
        {"nodata": -2000, "value_range": (-2048, 2047)},
    ),
    "transport1_lattice": ((picture(1) * 257).astype("<u2"), None, {}),
    "marked1_alis": (
        (picture(2, side=96) // 2).astype("u1"),
        None,
        {"model": GOLDEN / "alis.safetensors"},
    ),
}
EMBEDDED |= {
    # It is large enough that only some of its tiles are used.
    "transport1_some_tiles": ((picture(1, side=420) // 2).astype("u1"), None, {}),
    "marked1_alis_sealed": (
        (picture(1, side=128) // 64).astype("u1"),
        "gôlden",
        {"model": GOLDEN / "alis.safetensors"},
    ),
}
EMBEDDED |= {name.replace("1_", "2_"): case for name, case in EMBEDDED.items()}
# The payload is too much for this noise without coarse steps.
EMBEDDED["transport2_coarse"] = ((picture(1, 16)[..., 0] % 200).astype("u1"), None, {})
EMBEDDED["transport2_decoys"] = ((picture(1) * 257).astype("<u2"), "gôlden", {})
# Its public twin takes a gap instead.
EMBEDDED["transport2_some_tiles_sealed"] = ((picture(1, side=200) // 2).astype("u1"), "gôlden", {})
HALF_ROUGH = np.hstack([picture(1, side=64) // 8, picture(1, 16, 64) % 200]).astype("u1")
EMBEDDED["transport2_ceiling"] = (HALF_ROUGH, None, {})
EMBEDDED["transport2_gaps"] = ((picture(3, side=72) // 2 * 3 // 2).astype("u1"), None, {})
EMBEDDED["transport2_model2_grey"] = (picture(1).astype("u1"), None, {"model": "transport_2"})
EMBEDDED["transport2_model2_deep"] = (picture(3, 9).astype("<u2"), None, {"model": "transport_2"})
HIDDEN = {
    # Written with stripes of 4,096 coefficients.
    "codec2_stripes": (picture(3)[::-1].astype("u1"), None, {"psnr": 48}),
    "codec1_lossy_sealed": (picture(3)[::-1].astype("u1"), "gôlden", {"psnr": 48}),
    "codec1_lossless": (picture(1, 9, 20)[..., 0].astype("<i2"), None, {}),
    "codec1_hamming": (picture(3, side=2).astype("u1"), None, {}),
    "marked1_tdhn": (
        picture(3)[::-1].astype("u1"),
        None,
        {"model": GOLDEN / "tdhn.safetensors", "secret_psnr": 0},
    ),
}


@pytest.mark.parametrize("name", EMBEDDED)
def test_an_embedded_golden_opens(name):
    cover, passphrase, options = EMBEDDED[name]
    with np.load(GOLDEN / f"{name}.npz") as stored:
        payload, restored = steglight.extract(
            stored["stego"], passphrase=passphrase, model=options.get("model")
        )
    assert payload == PAYLOAD and np.array_equal(restored, cover)


def test_a_second_view_of_a_header_is_not_taken_for_a_sealed_one():
    mark = steglight.info(np.load(GOLDEN / "transport1_aliased.npy"))
    assert (mark.version, mark.sealed, mark.model) == (1, False, "transport-1")


def original_file():
    return b"P5\n# A comment\n61 56\n255\n" + picture(1).astype("u1").tobytes()


def test_a_golden_file_keeps_its_note():
    views = documents.read_views(GOLDEN / "transport2_note.pgm", None)
    found = documents.Unmarked.of(views, steglight.Keyring(None))
    assert (found.payload, found.changes) == (b"golden", [])
    assert found.restored(Path("original.pgm")) == (original_file(), "bytes")


@pytest.mark.parametrize("name", HIDDEN)
def test_a_hidden_golden_opens(name):
    _, passphrase, options = HIDDEN[name]
    with np.load(GOLDEN / f"{name}.npz") as stored:
        revealed = steglight.reveal(
            stored["stego"], passphrase=passphrase, model=options.get("model")
        )
        # Only a trained pair runs in floats.
        np.testing.assert_allclose(
            revealed.astype(int), stored["revealed"], atol=int("model" in options)
        )


def test_the_shipped_model_and_its_tables_never_change():
    model = shipped("transport-1")
    rows = np.arange(model.tables.spread.shape[1], dtype=np.int16)
    for price in range(HIGHEST_PRICE):
        model.tables.prepare(price, rows, 0 * rows)
    spread = hashlib.sha256(model.tables.spread.astype("<i4").tobytes()).hexdigest()
    assert {"model": model.predictor.digest.hex()[:32], "tables": spread[:32]} == DIGESTS
    second = shipped("transport-2").predictor
    assert second.digest.hex()[:32] == "7ec37110682135240769c4c7231e85bc"
    assert all(shipped(name).number == number for number, name in SHIPPED.items())


if __name__ == "__main__":
    coefficients.STRIPE, pixels.SAMPLES_FOR_CEILING = 4096, 8000
    if not (path := GOLDEN / "transport2_note.pgm").exists():
        path.write_bytes(original_file())
        marking = "embed", path, "-m", "golden", "-o", path, "--public", "--force"
        subprocess.run([sys.executable, "-m", "steglight", *marking], check=True)
    for name, (image, passphrase, options) in (EMBEDDED | HIDDEN).items():
        if (path := GOLDEN / f"{name}.npz").exists():
            continue
        if name in EMBEDDED:
            np.savez_compressed(
                path, stego=steglight.embed(image, PAYLOAD, passphrase=passphrase, **options)
            )
        else:
            stego = steglight.hide(picture(3).astype("u1"), image, passphrase=passphrase, **options)
            revealed = steglight.reveal(stego, passphrase=passphrase, model=options.get("model"))
            np.savez_compressed(path, stego=stego, revealed=revealed)
