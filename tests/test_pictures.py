"""Kinds of picture that the networks never saw in training come out right."""

import numpy as np
import pytest
from helpers import MOBILE, gap, photo
from PIL import Image, ImageDraw

import sr_keras
from sr_keras import resize


def rms(a, b):
    return np.sqrt(np.mean(np.square(np.asarray(a, float) - b)))


def outline():
    """Rings and a slanted bar, with smooth edges."""
    canvas = Image.new("L", (384, 384))
    draw = ImageDraw.Draw(canvas)
    draw.ellipse((40, 40, 250, 250), outline=255, width=14)
    draw.polygon([(150, 300), (330, 120), (370, 220), (230, 360)], fill=255)
    return resize.shrink(np.array(canvas)[..., None], 4)


@pytest.mark.parametrize(("dtype", "channels"), [("u1", 4), ("u2", 2)])
def test_a_logos_outline_goes_through_the_network(dtype, channels):
    opaque = np.iinfo(dtype).max
    truth = outline().astype(dtype) * (opaque // 255)
    alpha = resize.shrink(truth, 2)
    logo = np.dstack([np.full((48, 48, channels - 1), opaque // 3, dtype), alpha])
    large = sr_keras.upscale(logo, MOBILE)[..., -1:]
    assert rms(large, truth) < 0.5 * rms(resize.enlarge(alpha, 2), truth)
    assert (large[:4] == 0).all()
    assert (large[56:62, 64:70] == opaque).all()


def test_even_transparency_stays_even():
    image = np.dstack([photo(8, 9), np.full((8, 9), 77, np.uint8)])
    assert (sr_keras.upscale(image, MOBILE)[..., 3] == 77).all()


@pytest.mark.parametrize(("dtype", "alpha"), [("u1", False), ("u1", True), ("u2", False), ("f4", False)])
def test_grey_stored_as_rgb_stays_grey(dtype, alpha):
    grey = np.random.default_rng(0).choice([0, 255], (12, 14, 1)).astype(dtype)
    image = np.dstack([grey, grey, grey, *[grey // 2 + 100] * alpha])
    large = sr_keras.upscale(image, MOBILE, max_value=255 if dtype == "f4" else None)
    assert gap(large[..., 0], large[..., 1]) == gap(large[..., 0], large[..., 2]) == 0


@pytest.mark.parametrize(
    ("offset", "gain", "outlier"),
    [(0, 4, None), (0, 4, 65535), (30_000, 8, None), (60_000, 16, 0), (0, 257, None)],
    ids=["dark", "hot pixel", "offset", "dead pixel", "whole range"],
)
def test_sixteen_bits_beat_bicubic_and_keep_their_mean(offset, gain, outlier):
    truth = (photo(96, 96, offset=60).mean(axis=2, keepdims=True) * gain + offset).astype(np.uint16)
    image, far_from_it = resize.shrink(truth, 2), np.s_[16:]
    if outlier is not None:
        image[3, 20] = outlier
    large, bicubic = sr_keras.upscale(image, MOBILE), resize.enlarge(image, 2)
    assert rms(large[far_from_it], truth[far_from_it]) < 0.9 * rms(bicubic[far_from_it], truth[far_from_it])
    assert large.mean() == pytest.approx(bicubic.mean(), abs=gain / 2)
    if outlier is not None:
        assert abs(int(large[6, 40, 0]) - outlier) < abs(int(truth[6, 40, 0]) - outlier) / 2


@pytest.mark.parametrize("value", [0, 1234, 65535])
def test_flat_sixteen_bits_stay_flat(value):
    assert gap(sr_keras.upscale(np.full((5, 6, 3), value, np.uint16), MOBILE), np.full((10, 12, 3), value)) <= 1
