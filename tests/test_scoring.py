"""MATLAB's resizing, PSNR and SSIM."""

import math
from fractions import Fraction

import numpy as np
import pytest
import reference
from helpers import gap, photo
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sr_keras
from sr_keras import fidelity, resize


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_resizing_agrees_with_pillow_away_from_the_edges(scale):
    image = photo(48, 60)[..., :1].astype("float32")
    pillow = Image.fromarray(image[..., 0])
    small, large = (
        pillow.resize(size, Image.BICUBIC) for size in [(60 // scale, 48 // scale), (60 * scale, 48 * scale)]
    )
    assert gap(resize.shrink(image, scale)[2:-2, 2:-2, 0], np.array(small)[2:-2, 2:-2]) < 1e-3
    assert gap(resize.enlarge(image, scale)[8:-8, 8:-8, 0], np.array(large)[8:-8, 8:-8]) < 1e-3


def exact_imresize(image, factor):
    """MATLAB's definition, one output pixel at a time in exact fractions. It shares nothing with `resize`."""

    def keys(x):
        x = abs(x)
        return (3 * x**3 - 5 * x**2 + 2) / 2 if x <= 1 else (-(x**3) + 5 * x**2 - 8 * x + 4) / 2 if x < 2 else 0

    white, squeeze = np.iinfo(image.dtype).max, min(factor, 1)
    rows = image.astype(object)
    for _ in range(2):
        there_and_back = [*rows, *rows[::-1]]
        resized = []
        for index in range(int(len(rows) * factor)):
            centre = (index + Fraction(1, 2)) / factor - Fraction(1, 2)
            sources = range(math.floor(centre - 2 / squeeze), math.ceil(centre + 2 / squeeze) + 1)
            weights = {source: keys((centre - source) * squeeze) for source in sources}
            total = sum(weight * there_and_back[source % len(there_and_back)] for source, weight in weights.items())
            resized.append(np.clip((total / sum(weights.values()) + Fraction(1, 2)) // 1, 0, white))
        rows = np.array(resized).T
    return rows


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("scale", [1, 2, 3, 4, 8])
def test_resizing_is_matlabs_with_its_edges_rounding_and_clipping(scale, dtype):
    rng, white = np.random.default_rng(scale), np.iinfo(dtype).max
    noise = rng.integers(white + 1, size=(3 * scale, 7 * scale))
    blocks = white * rng.integers(2, size=(3, 7)).repeat(scale, 0).repeat(scale, 1)  # These overshoot.
    ties = np.indices(noise.shape).sum(axis=0) % 2  # These average to a half.
    for image in (each.astype(dtype) for each in (noise, blocks, ties)):
        assert gap(resize.shrink(image[..., None], scale)[..., 0], exact_imresize(image, Fraction(1, scale))) == 0
        small = image[::scale, ::scale]
        assert gap(resize.enlarge(small[..., None], scale)[..., 0], exact_imresize(small, Fraction(scale))) == 0


def test_edges_are_mirrored_and_halves_round_up():
    assert resize.shrink(np.array([[[0]], [[1]]], np.uint8).repeat(2, 1), 2).item() == 1
    # The first pixel is 0 * (0.8671875 + 0.2265625) - 64 * (0.0703125 + 0.0234375) before clipping.
    assert resize.enlarge(np.array([[[0.0], [64.0]]]), 2)[0, :, 0].tolist() == [-6, 13, 51, 70]


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([2, 3, 4]), st.integers(0, 65535))
def test_flat_stays_flat(height, width, scale, value):
    large = resize.enlarge(np.full((height, width, 1), value, np.uint16), scale)
    assert large.shape == (height * scale, width * scale, 1)
    assert (large == value).all()
    assert (resize.shrink(large, scale) == value).all()


def test_luma_and_psnr_on_known_values():
    assert fidelity.luma(np.array([[[0, 0, 0], [255, 255, 255]]], np.uint8))[0] == pytest.approx([16, 235], abs=1e-4)
    assert fidelity.psnr(np.zeros((4, 4)), np.full((4, 4), 25.5)) == pytest.approx(20)
    assert fidelity.psnr(np.ones((4, 4)), np.ones((4, 4))) == np.inf


@given(st.integers(11, 90), st.integers(11, 40))
def test_ssim_follows_the_formula(height, width):
    a = fidelity.luma(photo(height, width))
    b = a + np.random.default_rng(0).normal(0, 5, a.shape).astype("float32")
    assert fidelity.ssim(a, b) == pytest.approx(reference.ssim(a.astype(float), b.astype(float)), abs=2e-5)


@pytest.mark.both_backends
def test_the_keras_metrics_follow_the_protocol():
    truths = np.array([photo(30, 41, offset) for offset in (20, 120)])
    outputs = truths + np.random.default_rng(0).normal(0, 9, truths.shape).astype("float32")
    pairs = [
        [fidelity.luma(resize.to_pixels(image), 3) for image in pair] for pair in zip(outputs, truths, strict=True)
    ]
    for metric, score in ((sr_keras.metrics.PSNR, fidelity.psnr), (sr_keras.metrics.SSIM, fidelity.ssim)):
        copy = metric.from_config(metric(scale=3).get_config())
        assert float(copy(truths, outputs)) == pytest.approx(np.mean([score(*pair) for pair in pairs]), abs=1e-4)
