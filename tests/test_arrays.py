import numpy as np
import pytest
from helpers import MOBILE, gap, photo, plain
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sr_keras
from sr_keras import resize
from sr_keras.errors import InputError, UsageError


@given(st.integers(1, 70), st.integers(1, 20), st.sampled_from([None, 1, 2, 3, 4]), st.sampled_from(["u1", "u2"]))
def test_an_array_comes_back_as_the_same_kind(height, width, channels, dtype):
    peak = np.iinfo(dtype).max
    image = np.dstack([photo(height, width).astype(dtype) * (peak // 255), np.full((height, width), peak, dtype)])
    image = image[..., {None: 0, 1: [0], 2: [0, 3], 3: [0, 1, 2], 4: [0, 1, 2, 3]}[channels]]
    large = sr_keras.upscale(image, MOBILE)
    assert (large.shape, large.dtype) == ((2 * height, 2 * width, *image.shape[2:]), image.dtype)
    assert large.flags.writeable
    if min(height, width) > 3:  # Without a margin, zero padding dominates anything smaller.
        assert np.abs(resize.shrink(np.atleast_3d(large), 2) - np.atleast_3d(image).astype(float)).mean() < peak / 50
    if channels in (2, 4):
        assert (large[..., -1] == peak).all()


def test_a_float_range_is_stated_and_never_guessed(small_mamnet):
    image = photo(9, 8)
    with pytest.raises(UsageError, match="max_value"):
        sr_keras.upscale(image / 255, small_mamnet)
    with pytest.raises(InputError, match="from 0 to 1"):
        sr_keras.upscale(image * 1.0, small_mamnet, max_value=1)
    assert gap(sr_keras.upscale(image / 255, small_mamnet, max_value=1) * 255, plain(small_mamnet, image)) < 0.01


@pytest.mark.parametrize(
    "image",
    [np.zeros((1, 2, 4, 4, 3), "u1"), np.zeros((0, 4), "u1"), np.zeros((4, 4, 5), "u1"), np.zeros((4, 4), int), None],
)
def test_what_is_no_image_is_refused(image):
    with pytest.raises(InputError):
        sr_keras.upscale(image, MOBILE)


def test_a_pil_image_gives_a_pil_image():
    image = Image.fromarray(photo(6, 8))
    image.info["dpi"] = (72, 72)
    large = sr_keras.upscale(image, MOBILE)
    assert (large.size, large.mode, large.info["dpi"]) == ((16, 12), "RGB", (144, 144))


def test_the_self_ensemble_is_the_mean_of_eight_passes(small_mamnet):
    image, passes = photo(9, 6), []
    for flip in (np.array, np.fliplr):
        for turns in range(4):
            large = np.asarray(small_mamnet(np.rot90(flip(image), turns)[None].astype("float32")))[0]
            passes.append(flip(np.rot90(large, -turns)))
    result = sr_keras.upscale(image, small_mamnet, self_ensemble=True, precision="float32")
    assert gap(result, np.mean(passes, axis=0).clip(0, 255)) < 0.51


@pytest.mark.both_backends
def test_a_model_that_trained_on_is_not_served_stale(small_mamnet):
    model, image = small_mamnet.rebuilt(), photo(5, 5)
    for _ in range(2):
        assert gap(sr_keras.upscale(image, model, precision="float32"), plain(model, image)) < 0.51
        model.get_layer("tail").bias.assign_add(np.full(3, 20, "float32"))


def test_scales():
    assert sr_keras.upscale(photo(4, 4), "cwsr1-x3").shape == (12, 12, 3)
    with pytest.raises(UsageError, match="Did you mean mamnet-x4"):
        sr_keras.upscale(photo(4, 4), "mamnet_x4")
