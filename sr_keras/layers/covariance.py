"""Second-order channel attention (SOCA), after Dai et al.'s SAN."""

from typing import Any

import keras
import numpy as np
from keras import ops

from sr_keras.layers.base import Float32Layer, Shape, Tensor, register
from sr_keras.layers.modulation import ICD

NEWTON_SCHULZ_STEPS = 5


def covariance(features: Tensor) -> Tensor:
    """The population covariance of the channels: `(b, h, w, c)` to `(b, c, c)`."""
    batch, height, width, channels = ops.shape(features)
    rows = ops.reshape(features, (batch, height * width, channels))
    centred = rows - ops.mean(rows, axis=1, keepdims=True)
    return ops.matmul(ops.swapaxes(centred, 1, 2), centred) / ops.cast(height * width, "float32")


def square_root(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps towards the square root of `(b, c, c)`. Small eigenvalues stay short of it."""
    # Built from a vector in the graph, since a stored c x c identity would swell exported files.
    index = ops.convert_to_tensor(np.arange(matrix.shape[-1], dtype="float32")) + 0 * matrix[:, :1]
    identity = ops.relu(1 - ops.abs(index - ops.swapaxes(index, 1, 2)))
    # The guard keeps flat features, whose trace is 0, from giving 0 / 0 and an infinite slope.
    trace = ops.sum(matrix * identity, axis=(1, 2), keepdims=True) + 1e-6
    root, inverse = matrix / trace, identity
    for _ in range(NEWTON_SCHULZ_STEPS):
        step = 1.5 * identity - 0.5 * ops.matmul(inverse, root)
        root, inverse = ops.matmul(root, step), ops.matmul(step, inverse)
    return root * ops.sqrt(trace)


@register
class CovariancePooling(Float32Layer):
    """The channels' covariance over the image, in float32: `(b, h, w, c)` to `(b, c, c)`."""

    reach = 0
    statistic = "covariance"

    def call(self, features: Tensor) -> Tensor:
        return covariance(features)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return (shape[0], shape[3], shape[3])


@register
class SOCA(keras.layers.Layer):
    """Scales each channel by a gate on the column means of the covariance's square root.

    It pools the covariance itself, unless it is called with `pooled`, a `CovariancePooling` output.
    """

    reach = 0

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.bottleneck = ICD(name=f"{self.name}_gate")

    def build(self, features_shape: Shape) -> None:
        self.bottleneck.build(features_shape)

    def call(self, features: Tensor, pooled: Tensor = None) -> Tensor:
        if pooled is None:
            pooled = covariance(ops.cast(features, "float32"))
        summary = ops.reshape(ops.mean(square_root(pooled), axis=1), (-1, 1, 1, features.shape[-1]))
        gate = ops.sigmoid(self.bottleneck(summary))
        return ops.cast(features, self.compute_dtype) * ops.cast(gate, self.compute_dtype)

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return features_shape
