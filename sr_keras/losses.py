"""Training losses on RGB in 0-255."""

from typing import Any

import keras
from keras import ops

from sr_keras.layers.base import Tensor, register
from sr_keras.layers.luma import LEVELS_PER_UNIT, luma
from sr_keras.layers.wavelet import dwt
from sr_keras.perceptual.loss import Perceptual as Perceptual


@register
class Charbonnier(keras.losses.Loss):
    """The mean of sqrt(error² + 0.25): the absolute error, made smooth within half a level of zero."""

    def __init__(self, name: str = "charbonnier", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(ops.sqrt(ops.square(y_true - y_pred) + 0.25), axis=(1, 2, 3))


class DualConstrainedLoss:
    """CWSR's loss: half the squared error of Y, for the shallow and the final image, in both domains.

    The paper sums over pixels; this averages, so that the loss does not depend on the patch size. It is in the
    units of the network's signal, which keeps its gradients within float16.
    """

    TERMS = ("shallow_wavelet", "shallow_image", "deep_wavelet", "deep_image")  # The paper's loss 1 to 4.

    def __init__(self) -> None:
        self.trackers = [keras.metrics.Mean(name=name) for name in self.TERMS]

    def __call__(self, high_res: Tensor, shallow: Tensor, deep: Tensor, sample_weight: Tensor = None) -> Tensor:
        _, height, width, _ = ops.shape(deep)
        truth, pixels = luma(ops.cast(high_res, "float32")), ops.cast(height * width, "float32")
        terms = []
        for image in (shallow, deep):
            error = ops.pad((luma(image) - truth) / LEVELS_PER_UNIT, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
            # The transform is linear, so the bands of the error are the error of the bands.
            terms += [ops.sum(ops.square(e), axis=(1, 2, 3)) / (2 * pixels) for e in (dwt(error), error)]
        for tracker, term in zip(self.trackers, terms, strict=True):
            tracker.update_state(term, sample_weight)
        # A Keras loss does the averaging, because it knows about sample weights and replicas.
        total = ops.expand_dims(sum(terms), -1)
        return keras.losses.MeanAbsoluteError()(ops.zeros_like(total), total, sample_weight)
