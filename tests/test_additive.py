"""`lsbm`, `hill`, and the syndrome-trellis code behind any cost function."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from steglight.coding import syndromes
from steglight.errors import BadImage, BadSetting, NoPayload, NoRoom, PayloadTooLarge
from steglight.methods.additive import Adaptive, LSBMatching, hill

both = pytest.mark.parametrize("kind", [LSBMatching, Adaptive])


@both
@given(
    shape=st.sampled_from([(16, 16), (1, 999), (33, 21, 3), (70, 130)]),
    levels=st.sampled_from([range(256), [0], [255], [0, 255], [7, 8]]),
    share=st.floats(0, 1),
)
def test_every_payload_comes_back_from_changes_of_one(kind, shape, levels, share):
    random = np.random.default_rng(1)
    cover = random.choice(levels, shape).astype(np.uint8)
    payload = random.bytes(round(share * kind().capacity(cover)))
    stego = kind(key="k").embed(cover, payload)
    assert abs(stego.astype(int) - cover).max() == 1
    assert kind(key="k").extract(stego) == payload


@both
def test_what_is_not_a_stego_under_the_key_is_refused(kind, grey):
    stego = kind(key="a").embed(grey, bytes(2000))
    altered = stego.copy()
    altered[:8] ^= 1
    for image, key in ((stego, "b"), (grey, "a"), (altered, "a"), (stego[:2, :2], "a")):
        with pytest.raises(NoPayload):
            kind(key=key).extract(image)


@both
def test_what_cannot_be_embedded_is_refused(kind, grey):
    with pytest.raises(PayloadTooLarge):
        kind().embed(grey, bytes(kind().capacity(grey) + 1))
    with pytest.raises(NoRoom, match="too small"):
        kind().embed(grey[:4, :4], b"")
    with pytest.raises(BadImage):
        kind().embed(grey.astype(np.uint16), b"")


def test_matching_changes_half_of_its_samples_either_way_whatever_their_parity(grey):
    changes = LSBMatching().embed(grey, bytes(grey.size // 20)).astype(int) - grey
    for parity, step in product((0, 1), (-1, 1)):
        assert np.mean(changes[grey % 2 == parity] == step) == pytest.approx(0.1, abs=0.01)


def test_the_search_finds_the_cheapest_of_all_changes():
    random = np.random.default_rng(0)
    values, costs = random.integers(1, 255, 8), random.integers(1, 9, (2, 8)).astype(float)
    ends = np.array([2, 5, 6, 8])

    def price(changes):
        return costs[0] @ (changes > 0) + costs[1] @ (changes < 0)

    cheapest = {}
    for changes in sorted(np.array(list(product((-1, 0, 1), repeat=8))), key=price):
        cheapest.setdefault(tuple(syndromes.read(values + changes, ends, 4)), price(changes))
    assert len(cheapest) == 16
    for message, least in cheapest.items():
        changes = syndromes.write(values, costs, np.array(message), ends, 4)
        assert tuple(syndromes.read(values + changes, ends, 4)) == message
        assert price(changes) == least


def test_the_code_loses_under_a_twelfth_of_the_payload_to_the_bound(grey):
    payload, costs = np.random.default_rng(0).bytes(grey.size // 20), hill(grey)
    total = costs[Adaptive().embed(grey, payload) != grey].sum()

    def changing(price):
        return 2 * np.exp(-price * costs) / (1 + 2 * np.exp(-price * costs))

    price = brentq(lambda price: (changing(price) * costs).sum() - total, 1e-3, 1e3)
    bound = (price * total - np.log1p(-changing(price)).sum()) / np.log(2)
    assert 0 < 1 - 8 * len(payload) / bound < 1 / 12


def test_hills_costs_are_conseals(grey):
    conseal = pytest.importorskip("conseal")
    cover = grey.clip(1, 254)
    cover[:40, :40] = 9
    assert hill(cover) == pytest.approx(conseal.hill.compute_cost_adjusted(cover)[0], rel=1e-4)


def test_hill_keeps_out_of_a_flat_area(grey):
    cover = grey.copy()
    cover[:, :96] = 200
    changed = Adaptive().embed(cover, bytes(grey.size // 80)) != cover
    assert changed.any() and not changed[:, :96].any()


def test_own_costs_steer_each_direction_and_the_receiver_needs_none(colour):
    def only_up_on_the_left(band):
        up = np.ones(band.shape)
        up[:, 100:] = np.inf
        return up, np.full(band.shape, np.inf)

    cover = colour[:48]
    stego = Adaptive(only_up_on_the_left).embed(cover, b"left" * 50)
    assert (stego >= cover).all() and np.array_equal(stego[:, 100:], cover[:, 100:])
    assert Adaptive().extract(stego) == b"left" * 50


@pytest.mark.parametrize(
    ("costs", "error"),
    [
        (lambda band: band[1:], BadSetting),
        (lambda band: band * np.nan, BadSetting),
        (lambda band: band - 300.0, BadSetting),
        (lambda band: band + np.inf, NoRoom),
    ],
)
def test_costs_that_cannot_work_are_refused(grey, costs, error):
    with pytest.raises(error, match="costs"):
        Adaptive(costs).embed(grey, b"x")
