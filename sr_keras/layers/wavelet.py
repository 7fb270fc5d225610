"""The orthonormal Haar transform. Bands are ordered LL, LH, HL, HH, each holding all input channels."""

import keras
from keras import ops

from sr_keras.layers.base import Shape, Tensor, register, zoomed


def _butterfly(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Half of a+b+c+d, a+b-c-d, a-b+c-d and a-b-c+d, which is its own inverse."""
    first_sum, first_gap, last_sum, last_gap = a + b, a - b, c + d, c - d
    bands = (first_sum + last_sum, first_sum - last_sum, first_gap + last_gap, first_gap - last_gap)
    return bands[0] * 0.5, bands[1] * 0.5, bands[2] * 0.5, bands[3] * 0.5


def dwt(features: Tensor) -> Tensor:
    a, b, c, d = ops.split(ops.space_to_depth(features, 2), 4, axis=-1)
    return ops.concatenate(_butterfly(d, c, b, a), axis=-1)


def idwt(bands: Tensor) -> Tensor:
    d, c, b, a = _butterfly(*ops.split(bands, 4, axis=-1))
    return ops.depth_to_space(ops.concatenate([a, b, c, d], axis=-1), 2)


@register
class HaarDWT(keras.layers.Layer):
    """`(b, h, w, c)` to `(b, h / 2, w / 2, 4 * c)`, for even h and w."""

    reach = 0

    def call(self, features: Tensor) -> Tensor:
        return dwt(features)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return zoomed(shape, 0.5, shape[-1] * 4)


@register
class HaarIDWT(keras.layers.Layer):
    """The inverse of `HaarDWT`: `(b, h, w, 4 * c)` to `(b, 2 * h, 2 * w, c)`."""

    reach = 0

    def call(self, bands: Tensor) -> Tensor:
        return idwt(bands)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return zoomed(shape, 2, shape[-1] // 4)
