"""HiNet and UDH, and training a pair through channels."""

import numpy as np
import pytest
import torch
from conftest import QUIET, SMALL_PAIR, results_of

import steglight as api
from steglight.evaluation.channels import Channel
from steglight.methods.deep import Deep
from steglight.methods.hinet import HiNet, haar
from steglight.methods.tdhn import TDHN
from steglight.methods.udh import UDH
from steglight.training.channels import through

pytestmark = pytest.mark.reports(False)


def disturbed(network):
    for weight in network.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return network.eval()


def test_the_haar_transform_is_orthonormal_and_starts_with_the_sum():
    squares = torch.rand(2, 12, 3, 5)
    torch.testing.assert_close(haar(haar(squares)), squares)
    torch.testing.assert_close(haar(squares).norm(), squares.norm())
    torch.testing.assert_close(haar(squares)[:, 0], squares[:, :4].sum(1) / 2)


def test_hinets_couplings_are_invertible():
    (coupling,) = disturbed(HiNet(1, 3, 4, 1, 1)).couplings
    sides = tuple(torch.rand(2, 1, 12, 6, 6))
    assert not torch.allclose(coupling(*sides)[1], sides[1], atol=0.01)
    torch.testing.assert_close(coupling.inverse(*coupling(*sides)), sides)


def test_hinet_reveals_one_secret_whatever_torchs_random_state(colour):
    receiver = Deep(disturbed(HiNet(2, 2, 4, 1, 1)))
    assert np.array_equal(receiver.reveal(colour), receiver.reveal(colour))


def test_udhs_residual_is_bounded_and_the_same_for_any_cover():
    network = disturbed(UDH([8, 8, 8], [4], 10, True, 1))
    first, second, secret = torch.rand(3, 1, 3, 16, 24)
    residual = network.hide(first, secret) - first
    torch.testing.assert_close(network.hide(second, secret) - second, residual)
    assert 0 < residual.abs().max() <= 10 / 255


@pytest.mark.parametrize(
    "make",
    [
        lambda: HiNet(2, 2, 4, 0, 1),
        lambda: UDH([4, 4], [4, 4], 10, False, 2),
        lambda: TDHN(2, 8, 4, 1, 1, 1, True, "max", "avg", "avg", 1, True),
    ],
    ids=["hinet", "udh", "checkerboard"],
)
def test_tiles_change_neither_stego_nor_secret(make, colour):
    torch.manual_seed(0)
    network, cover = disturbed(make()), colour[:93, :101]
    whole, tiles = Deep(network), Deep(network, tile=32)
    for apply in (
        lambda deep: deep.hide(cover, cover[::-1].copy()),
        lambda deep: deep.reveal(cover),
    ):
        assert np.mean(apply(whole) != apply(tiles)) < 1e-3


@pytest.mark.parametrize("name", ["hinet", "udh"])
def test_a_pair_trains_and_serves_the_api(steglight, colour, name):
    short = ["trainer.max_epochs=1", "datamodule.steps=2", "datamodule.crop=16", "data.size=32"]
    steglight(f"experiment={name}", *short, *QUIET)
    before, after = results_of("run")["history"]
    assert after["val/loss"] != before["val/loss"]
    cover, options = colour[:51, :67], {"passphrase": None, "model": "run"}
    stego = api.hide(cover, cover[::-1].copy(), secret_psnr=0, **options)
    assert api.reveal(stego, **options).shape == cover.shape


@pytest.mark.parametrize(
    "name",
    [
        *("jpeg80", "webp80", "resize50", "stretch110", "crop50", "rotate7", "mirror", "blur1.5"),
        *("noise10", "brightness140", "contrast60", "grey", "posted"),
    ],
)
def test_training_sees_the_real_channel_and_a_gradient_that_agrees_with_it(name, colour):
    """The gradient must predict what a bump in the stego does to the real output."""
    pixels = colour[:48, :64] // 2 + 20
    image = (torch.tensor(pixels)[None].movedim(3, 1) / 255).requires_grad_()
    bump = torch.zeros_like(image)
    bump[..., 12:28, 16:36] = 40 / 255
    outputs = []
    for stego in (image, image.detach() + bump):
        torch.manual_seed(0)
        outputs.append(through(Channel(name), stego))
    if not name.startswith(("noise", "crop", "posted")):
        real = Channel(name)(pixels, np.random.default_rng(0))
        assert np.array_equal((outputs[0][0].detach().movedim(0, 2) * 255).round(), real)
    change = (outputs[1] - outputs[0]).detach()
    (gradient,) = torch.autograd.grad(outputs[0], image, change)
    assert (gradient * bump).sum().item() == pytest.approx(change.square().sum().item(), rel=0.08)


def test_a_run_trains_through_channels_its_own_too(steglight):
    own = "+own_channels.dark._target_=numpy.zeros_like"
    steglight(*SMALL_PAIR, "hydra.run.dir=clear")
    steglight(*SMALL_PAIR, own, "module.channels=[posted,jpeg80+dark]", "hydra.run.dir=rough")
    clear, rough = (results_of(name)["history"][-1] for name in ("clear", "rough"))
    assert rough["train/secret_loss"] != clear["train/secret_loss"]
    assert any("module.channels" in line for line in results_of("rough")["departures"])
