"""A stego made on one machine opens on any other."""

import numpy as np
import PIL.Image
import pytest
import torch
from conftest import in_new_process, in_process, load
from pytorch_lightning.plugins import TorchSyncBatchNorm
from skimage import data

import steglight
from steglight.errors import BadData
from steglight.methods.alis.generators import Compact, Discriminator, UNet
from steglight.methods.alis.reference import alis
from steglight.methods.transport import symbols
from steglight.models import restore
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import export
from steglight.nets.tiling import tiled

OLD_MACHINE = {
    "OMP_NUM_THREADS": "1",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "ATEN_CPU_CAPABILITY": "default",
    "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4",
    "NUMBA_CPU_NAME": "generic",
}
IMAGE = torch.tensor(data.camera()[:250, 100:300])[None, None]


@pytest.fixture(params=["compact", "unet", "graded"])
def generator(request):
    torch.manual_seed(0)
    kind = request.param
    network = Compact(3, 16, [1, 2]) if kind == "compact" else UNet(3, 8, 0.5, kind == "graded")
    with torch.no_grad():
        for _ in range(30 * (kind != "compact")):  # Gives BatchNorm real statistics to fold.
            network(torch.cat([IMAGE, 255 - IMAGE]))
    return network.eval()


def test_fixed_point_follows_the_float_network(generator):
    exact = restore(export(generator, IMAGE))
    with torch.no_grad():
        expected = generator(IMAGE)[0, 0].numpy() > 0
    assert np.mean((exact.logits(IMAGE[0, 0].numpy()) > 0) != expected) < 0.01


def test_fixed_point_ignores_threads_precision_modes_and_its_own_plane(generator):
    exact = restore(export(generator, IMAGE))
    expected = exact.logits(IMAGE[0, 0].numpy())
    torch.set_num_threads(3)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu", torch.bfloat16):
            assert np.array_equal(exact.logits(IMAGE[0, 0].numpy() ^ 4), expected)
    finally:
        torch.set_num_threads(1)
        torch.set_float32_matmul_precision("highest")


def test_a_generator_from_a_gpu_ddp_run_exports_alike(generator):
    expected = export(generator, IMAGE).digest()
    for convert in (TorchSyncBatchNorm().apply, TorchSyncBatchNorm().revert):
        generator = convert(generator)
        assert export(generator, IMAGE).digest() == expected


def test_both_generators_pass_a_round_trip(generator):
    """An untrained generator leaves a photograph no room, so the cover is made to suit it."""
    sender, receiver = (alis(restore(export(generator, IMAGE)), plane=3) for _ in range(2))
    cover = sender.inspect(data.coins()).pictures["reference"].copy()
    cover[::5, ::3] ^= 4
    payload, restored = receiver.extract(sender.embed(cover, b"id" * 400))
    assert payload == b"id" * 400 and np.array_equal(restored, cover)


def test_float32_sums_equal_float64_sums(generator):
    exact = restore(export(generator, IMAGE))
    layers = [layer for layer in exact.modules() if hasattr(layer, "kernel")]
    for layer in layers:
        # The input that drives one output's sum as high as it can go.
        largest = layer.input_scale.round() if layer.signs else layer.limit
        worst = (layer.kernel[..., 0].sign() * largest).flatten()
        weights = layer.kernel[..., 0].flatten()
        assert (worst @ weights).item() == (worst.double() @ weights.double()).item() < 2**24
    assert len(layers) > 3


def test_tiles_do_not_change_the_compact_generators_bits(trained, grey):
    exact = restore(ModelFile.read(trained("alis_beta3")))
    in_tiles = tiled(exact.logits, grey, tile=37, halo=exact.generator.halo)
    assert np.array_equal(in_tiles, exact.logits(grey))


def test_chunks_do_not_change_a_transport_stego(colour, monkeypatch):
    expected = steglight.embed(colour, bytes(900), passphrase=None)
    monkeypatch.setattr(symbols, "CHUNK", 77)
    assert np.array_equal(steglight.embed(colour, bytes(900), passphrase=None), expected)


@pytest.mark.parametrize("model", [None, "alis_beta3"])
def test_an_old_machine_reads_and_writes_the_same_stego(trained, colour, model):
    folder = model and trained(model)
    options = ["--public", *(["--model", folder] if model else [])]
    PIL.Image.fromarray(colour).save("cover.png")
    assert in_process("embed", "cover.png", "-m", "x" * 200, "-o", "stego.png", *options) == 0
    outcome = in_new_process(
        "extract", "stego.png", "--restore", "back.png", *options, env=OLD_MACHINE
    )
    assert outcome.raw == b"x" * 200 and np.array_equal(load("back.png"), colour)
    in_new_process(
        "embed", "cover.png", "-m", "x" * 200, "-o", "again.png", *options, env=OLD_MACHINE
    )
    assert np.array_equal(load("again.png"), load("stego.png"))


def test_the_networks_are_those_of_the_papers_tables():
    with torch.device("meta"):
        generator, discriminator = UNet(3, 64, 0.5), Discriminator(64)
        scores = discriminator(torch.empty(2, 8, 256, 256))
    assert round(sum(weight.numel() for weight in generator.parameters()) / 1e6, 1) == 54.4
    assert scores.shape == (2, 1, 8, 8)


@pytest.mark.parametrize("fault", ["code", "size", "inexact", "missing", "pickle"])
def test_a_model_file_is_never_trusted(tmp_path, fault):
    good = export(Compact(3, 8, [1]), IMAGE)
    path = tmp_path / "model.safetensors"
    kernel = "generator.stem.kernel"
    {
        "code": ModelFile("os.system", {"command": "true"}, good.arrays),
        "size": ModelFile("Compact", good.arguments | {"dilations": [1] * 10**5}, good.arrays),
        "inexact": ModelFile(
            "Compact", good.arguments, good.arrays | {kernel: good.arrays[kernel] * 4}
        ),
        "missing": ModelFile("Compact", good.arguments, {kernel: good.arrays[kernel]}),
        "pickle": good,
    }[fault].write(path)
    if fault == "pickle":
        torch.save({"weights": torch.ones(1)}, path)
    with pytest.raises(BadData):
        steglight.capacity(data.camera(), model=path)
