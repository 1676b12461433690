"""The reversible contract over every method, and what is particular to RS and PEE."""

import numpy as np
import pytest
from conftest import load
from covers import KINDS, make_cover
from hypothesis import given
from hypothesis import strategies as st

from steglight.errors import BadImage, BadSetting, NoRoom
from steglight.methods.alis.reference import alis
from steglight.methods.alis.soft import SoftAlis
from steglight.methods.discrimination import FiniteDifference, LocalVariance
from steglight.methods.mhm import MHM
from steglight.methods.pee import PEE
from steglight.methods.rs import RS
from steglight.methods.transport import Transport
from steglight.models import restore
from steglight.nets.modelfile import ModelFile


@pytest.fixture(params=["rs", "locvar", "alis", "alis_soft", "pee", "mhm", "transport"])
def make_method(request, trained):
    if request.param.startswith("alis"):
        network = restore(ModelFile.read(trained("alis_beta3")))
        soft = request.param == "alis_soft"
        return lambda: SoftAlis(network, 3, share=0.7) if soft else alis(network, 3)
    return {
        "rs": lambda: RS(FiniteDifference(), plane=3),
        "locvar": lambda: RS(LocalVariance(), plane=3),
        "pee": PEE,
        "mhm": MHM,
        "transport": Transport,
    }[request.param]


def assert_round_trip(make_method, cover, payload):
    original = cover.copy()
    stego = make_method().embed(cover, payload)
    extracted, restored = make_method().extract(stego)
    assert (stego.dtype, stego.shape) == (cover.dtype, cover.shape)
    assert extracted == payload
    assert np.array_equal(restored, original) and np.array_equal(cover, original)
    return stego


def test_a_photograph_takes_its_capacity_and_not_twice_that(make_method, grey):
    size = make_method().capacity(grey)
    assert size > 50
    for payload in (b"", b"\0" * size, b"\xff" * size, np.random.default_rng(0).bytes(size)):
        assert_round_trip(make_method, grey, payload)
    with pytest.raises(NoRoom, match="bytes fit"):
        make_method().embed(grey, bytes(2 * size))


def test_a_smaller_payload_changes_less(make_method, grey):
    size = make_method().capacity(grey)
    small, large = (
        assert_round_trip(make_method, grey, bytes(n)) != grey for n in (size // 8, size)
    )
    assert small.sum() < large.sum() / 2


@given(
    kind=st.sampled_from(KINDS),
    height=st.sampled_from([1, 2, 7, 33, 64, 71]),
    width=st.sampled_from([1, 5, 48, 67, 301]),
    share=st.sampled_from([0, 0.3, 1]),
    seed=st.integers(0, 2**32),
)
def test_capacity_is_a_promise(make_method, kind, height, width, share, seed):
    cover = make_cover(kind, height, width, seed)
    size = make_method().capacity(cover)
    try:
        assert_round_trip(make_method, cover, np.random.default_rng(seed).bytes(int(share * size)))
    except NoRoom:
        assert size == 0


@pytest.mark.parametrize("plane", range(1, 9))
@pytest.mark.parametrize("block", [2, 3, 4])
def test_rs_takes_any_plane_and_block_and_changes_that_plane_alone(plane, block):
    # Two levels on either side of a step of this plane, which flipping moves apart.
    cover = np.random.default_rng(0).integers(2, size=(101, 103), dtype=np.uint8) + max(
        2 ** (plane - 1) - 1, 1
    )
    payload = bytes(RS(LocalVariance(), plane, block).capacity(cover))
    stego = assert_round_trip(lambda: RS(LocalVariance(), plane, block), cover, payload)
    assert len(payload) > 40 and set(np.unique(stego ^ cover)) == {0, 2 ** (plane - 1)}


@pytest.mark.parametrize(
    ("function", "counts"), [(FiniteDifference(), (1, 1, 2)), (LocalVariance(), (1, 1, 2))]
)
def test_blocks_are_classified_as_by_hand(function, counts):
    # Flipping the lowest bit gives 0 3 / 0 3, then 1 2 / 1 2, and leaves the last two as rough.
    cover = np.array([[1, 2, 0, 3, 5, 5, 0, 1], [1, 2, 0, 3, 5, 5, 0, 1]], np.uint8)
    found = RS(function, plane=1).inspect(cover).metrics
    assert (found["regular"], found["singular"], found["unusable"]) == counts
    assert found["scr_gross"] == 2 / 16


LOCVAR = {
    "Airplane": [
        (33685, 16116, 15735),
        (40289, 12687, 12560),
        (40199, 7911, 17426),
        (32850, 4341, 28345),
    ],
    "Baboon": [
        (29782, 25685, 10069),
        (32391, 24089, 9056),
        (36200, 20327, 9009),
        (40906, 15175, 9455),
    ],
    "Peppers": [
        (31618, 21492, 12426),
        (37526, 17852, 10158),
        (44348, 11112, 10076),
        (45827, 5308, 14401),
    ],
}


@pytest.mark.parametrize("name", LOCVAR)
def test_locvar_counts_match_the_reference(shared, name):
    cover = load(shared / "standard" / f"{name}.bmp")
    for plane, counts in enumerate(LOCVAR[name], 1):
        found = RS(LocalVariance(), plane).inspect(cover).metrics
        assert (found["regular"], found["singular"], found["unusable"]) == counts


def test_bad_arguments_are_named(colour):
    with pytest.raises(BadSetting, match="1 to 8"):
        RS(LocalVariance(), plane=9)
    for method in (RS(LocalVariance(), 1), PEE()):
        with pytest.raises(BadImage, match="grey"):
            method.embed(colour, b"")
