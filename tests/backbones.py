"""A small random stand-in for VGG16."""

import numpy as np
import pytest

from sr_keras.perceptual import vgg_weights

WIDTHS = (4, 6, 8, 8, 8)


def save_small_vgg(folder, seed=0):
    """Writes it as the real one is stored, and returns the folder. Without the extra, the test is skipped."""
    safetensors = pytest.importorskip("safetensors.numpy")
    rng, tensors, inputs = np.random.default_rng(seed), {}, 3
    for numbers, width in zip(vgg_weights.STAGES, WIDTHS, strict=True):
        for number in numbers:
            tensors[f"features.{number}.weight"] = rng.normal(0, np.sqrt(2 / (9 * inputs)), (width, inputs, 3, 3))
            tensors[f"features.{number}.bias"] = rng.normal(0.1, 0.1, width)
            inputs = width
    folder.mkdir(parents=True, exist_ok=True)
    safetensors.save_file({name: x.astype("float32") for name, x in tensors.items()}, folder / vgg_weights.FILE_NAME)
    return folder
