"""PSNR and SSIM as Keras metrics, under the papers' protocol: on Y of 8-bit RGB, with `scale` pixels shaved."""

from typing import Any

import keras
import numpy as np
from keras import ops

from sr_keras.errors import check_range
from sr_keras.fidelity import SSIM_WINDOW
from sr_keras.layers.base import Tensor, register
from sr_keras.layers.luma import luma

_LEAST_ERROR = 1e-10  # A perfect patch scores 148 dB, since one infinity would spoil the mean over all.


class _LumaMetric(keras.metrics.Mean):
    """The mean over images of a score of their Y."""

    def __init__(self, scale: int, name: str, dtype: str | None = None) -> None:
        super().__init__(name=name, dtype=dtype)
        check_range("scale", scale, 0, 64)
        self.scale = scale
        self._direction = "up"  # Callbacks such as `EarlyStopping` read this to know that more is better.

    def score(self, truth: Tensor, output: Tensor) -> Tensor:
        raise NotImplementedError

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        super().update_state(self.score(self._shaved_luma(y_true), self._shaved_luma(y_pred)), sample_weight)

    def _shaved_luma(self, images: Tensor) -> Tensor:
        levels = ops.floor(ops.clip(ops.cast(images, "float32"), 0, 255) + 0.5)
        inner = slice(self.scale, -self.scale or None)
        return luma(levels[:, inner, inner])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale}


@register
class PSNR(_LumaMetric):
    """In dB, for RGB in 0-255. It gives what `evaluate` gives for the same images."""

    def __init__(self, scale: int, name: str = "psnr", dtype: str | None = None) -> None:
        super().__init__(scale, name, dtype)

    def score(self, truth: Tensor, output: Tensor) -> Tensor:
        error = ops.mean(ops.square(truth - output), axis=(1, 2, 3))
        return 10 * ops.log10(255**2 / ops.maximum(error, _LEAST_ERROR))


@register
class SSIM(_LumaMetric):
    """For RGB in 0-255, with an 11x11 Gaussian window. It gives what `evaluate` gives for the same images."""

    def __init__(self, scale: int, name: str = "ssim", dtype: str | None = None) -> None:
        super().__init__(scale, name, dtype)

    def score(self, truth: Tensor, output: Tensor) -> Tensor:
        # Centred on mid-grey, which keeps the variances accurate in float32.
        x, y = truth - 128, output - 128
        blurred = _blur(ops.concatenate([x, y, x * x + y * y, x * y], axis=-1))
        mean_x, mean_y, power, product = ops.unstack(blurred, axis=-1)
        variances = power - mean_x**2 - mean_y**2
        covariance = product - mean_x * mean_y
        level_x, level_y = mean_x + 128, mean_y + 128
        c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
        brightness = (2 * level_x * level_y + c1) / (level_x**2 + level_y**2 + c1)
        structure = (2 * covariance + c2) / (variances + c2)
        return ops.mean(brightness * structure, axis=(1, 2))


def _blur(maps: Tensor) -> Tensor:
    taps = np.exp(-((np.arange(SSIM_WINDOW) - SSIM_WINDOW // 2) ** 2) / (2 * 1.5**2))
    kernel = np.tile((taps / taps.sum()).astype("float32")[:, None, None, None], (1, 1, maps.shape[-1], 1))
    return ops.depthwise_conv(ops.depthwise_conv(maps, kernel), kernel.swapaxes(0, 1))
