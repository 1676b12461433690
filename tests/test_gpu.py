"""What only a GPU can show. These are skipped without one."""

import numpy as np
import pytest
import torch
from conftest import in_new_process, results_of

from steglight.methods.alis.reference import alis
from steglight.methods.deep import Deep
from steglight.methods.tdhn import pooling
from steglight.models import restore
from steglight.nets.modelfile import ModelFile
from steglight.training.hiding import similarity

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
SHORT = ["trainer.max_epochs=2", "trainer.precision=auto", "wandb.mode=disabled", "data.size=128"]


def on_gpu_and_cpu(folder):
    return [restore(ModelFile.read(folder), device) for device in ("cuda", "cpu")]


def gradient(function, images, device):
    images = images.to(device, memory_format=torch.channels_last, copy=True).requires_grad_()
    function(images).sum().backward()
    return images.grad.cpu()


@pytest.mark.parametrize("kind", ["avg", "max"])
def test_the_pooling_kernel_has_the_cpus_gradient(kind):
    images = torch.rand(2, 8, 20, 20, generator=torch.manual_seed(0))
    found = [gradient(lambda x: pooling(kind)(x) ** 2, images, on) for on in ("cuda", "cpu")]
    torch.testing.assert_close(*found)


def test_the_ssim_kernel_has_the_cpus_gradient_at_44_db(colour):
    cover = torch.tensor(colour)[None].movedim(3, 1) / 255
    stego = cover + torch.randn(cover.shape, generator=torch.manual_seed(0)) * 10 ** (-44 / 20)
    on_gpu, on_cpu = (
        gradient(lambda x: similarity(x, cover.to(x.device)), stego, on) for on in ("cuda", "cpu")
    )
    assert (on_gpu - on_cpu).norm() < 0.01 * on_cpu.norm()


def test_an_alis_stego_from_the_gpu_opens_on_the_cpu(steglight, grey, tmp_path):
    steglight("experiment=alis_beta3", "datamodule.steps=50", *SHORT, "hydra.run.dir=run")
    sender, receiver = (alis(network, 3) for network in on_gpu_and_cpu(tmp_path / "run"))
    payload = np.random.default_rng(0).bytes(sender.capacity(grey))
    extracted, restored = receiver.extract(sender.embed(grey, payload))
    assert payload and extracted == payload and np.array_equal(restored, grey)


def test_a_pair_repeats_itself_in_float16_and_reveals_alike_on_the_cpu(steglight, colour, tmp_path):
    for name in ("run", "again"):
        steglight("experiment=tdhn", "datamodule.steps=20", *SHORT, f"hydra.run.dir={name}")
    assert results_of("run")["hardware"]["precision"] == "16-mixed"
    assert results_of("run")["metrics"] == results_of("again")["metrics"]
    sender, receiver = map(Deep, on_gpu_and_cpu(tmp_path / "run"))
    stego = sender.hide(colour, colour[::-1].copy())
    assert np.mean(sender.reveal(stego) != receiver.reveal(stego)) < 1e-3


def test_the_unet_trains_under_nccl_with_shared_batch_norm():
    unet = ["generator=unet", "network.width=8", "datamodule.steps=3", "trainer=ddp"]
    in_new_process("experiment=alis_beta3", *unet, *SHORT, "hydra.run.dir=run")
    results = results_of("run")
    assert results["hardware"]["processes"] == torch.cuda.device_count()
    assert len(results["history"]) == 3
