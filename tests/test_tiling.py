"""The result does not depend on the memory budget."""

import pytest
from helpers import FASTEST, MOBILE, gap, photo, plain, randomized, tiled
from hypothesis import given
from hypothesis import strategies as st

import sr_keras


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from(["1K", "1M", "3M", "1G"]))
def test_mamnet_under_any_budget(height, width, budget):
    image = photo(height, width)
    assert gap(tiled(image, MOBILE, budget), tiled(image, MOBILE, "1G")) < 0.02


@pytest.mark.both_backends
@pytest.mark.parametrize(
    "options", [{"margin": 2}, {"variant": "cbam-channel"}, {"variant": "csi-power"}, {"variant": "cbam-spatial"}]
)
def test_every_kind_of_statistic_is_shared(options, tile_count):
    model, image = randomized(sr_keras.mamnet(3, blocks=2, filters=16, **options)), photo(50, 81)
    assert gap(tiled(image, model), plain(model, image)) < 0.02
    assert tile_count() > 1


@pytest.mark.parametrize(
    "options", [{"scale": 4, "levels": 3, "margin": 2}, {"scale": 3, "levels": 2, "non_local": False}]
)
def test_cwsr(options, tile_count, monkeypatch):
    monkeypatch.setattr("sr_keras.models.cwsr.network.WIDTHS", (8, 8, 8, 8))
    model = randomized(sr_keras.cwsr(**options))
    runtime = sr_keras.Upscaler(model, precision="float32").runtime()
    assert runtime.name == FASTEST
    image = photo(4 * runtime.plan.halo + 3, 4 * runtime.plan.halo + 5)  # Just over the smallest tile.
    expected = plain(model, image)
    assert gap(runtime.one_pass(image), expected) < 0.55
    assert gap(tiled(image, model), expected) < 0.05
    assert tile_count() > 1


def test_local_pooling_is_the_same_under_pressure(small_mamnet, tile_count):
    image = photo(301, 250)
    expected = plain(small_mamnet.rebuilt(pooling="local"), image)
    assert gap(expected, plain(small_mamnet, image)) > 1
    for budget in ("1G", "1K"):
        assert gap(tiled(image, small_mamnet, budget, pooling="local"), expected) < 0.05
    assert tile_count() > 1


def test_half_precision_tiles_stay_close():
    image = photo(70, 50)
    assert gap(sr_keras.upscale(image, MOBILE, max_memory="1K"), sr_keras.upscale(image, MOBILE)) <= 3
