"""The paths of MAMNet's multi-path adaptive modulation, and the gate that joins them."""

from typing import Any

import keras
from keras import ops

from sr_keras.layers.base import Float32Layer, Shape, Tensor, register


@register
class ICD(Float32Layer):
    """Inter-channel dependencies: a bottleneck of two dense layers, c to c / 16 to c, with no sigmoid."""

    reach = 0

    def build(self, shape: Shape) -> None:
        channels, hidden = shape[-1], max(shape[-1] // 16, 1)
        self.fc1_kernel = self.add_weight((channels, hidden), "he_normal", name="fc1_kernel")
        self.fc1_bias = self.add_weight((hidden,), "zeros", name="fc1_bias")
        self.fc2_kernel = self.add_weight((hidden, channels), "glorot_uniform", name="fc2_kernel")
        self.fc2_bias = self.add_weight((channels,), "zeros", name="fc2_bias")

    def call(self, statistics: Tensor) -> Tensor:
        hidden = ops.relu(ops.matmul(statistics, self.fc1_kernel) + self.fc1_bias)
        return ops.matmul(hidden, self.fc2_kernel) + self.fc2_bias

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape


@register
class CSD(keras.layers.Layer):
    """Channel-specific spatial dependencies: a linear, zero-padded 3x3 depth-wise convolution with bias."""

    reach = 1

    def build(self, shape: Shape) -> None:
        self.kernel = self.add_weight((3, 3, shape[-1], 1), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((shape[-1],), "zeros", name="bias")

    def call(self, features: Tensor) -> Tensor:
        return ops.add(ops.depthwise_conv(features, self.kernel, padding="same"), self.bias)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape


@register
class ChannelMeanMax(keras.layers.Layer):
    """The mean and the maximum over channels, `(b, h, w, 2)`, which CBAM's spatial module convolves."""

    reach = 0

    def call(self, features: Tensor) -> Tensor:
        pooled = [pool(features, axis=-1, keepdims=True) for pool in (ops.mean, ops.max)]
        return ops.concatenate(pooled, axis=-1)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], 2)


@register
class GatedResidual(keras.layers.Layer):
    """`[features, residual, *maps]` to `features + residual * sigmoid(sum(maps))`.

    The maps broadcast against `residual`. With none there is no gate, as in the paper's baseline.
    """

    reach = 0

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, residual, *maps = inputs
        if maps:
            # In float32, because TensorFlow's bfloat16 sigmoid is slower than that and both casts.
            gate = ops.sigmoid(ops.cast(sum(maps[1:], maps[0]), "float32"))
            residual = residual * ops.cast(gate, self.compute_dtype)
        return features + residual

    def compute_output_shape(self, shapes: list[Any]) -> Shape:
        return shapes[0]
