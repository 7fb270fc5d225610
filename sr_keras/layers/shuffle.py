"""Sub-pixel enlargement."""

from typing import Any

import keras
from keras import ops

from sr_keras.layers.base import Shape, Tensor, register, zoomed


@register
class DepthToSpace(keras.layers.Layer):
    """`(b, h, w, s * s * c)` to `(b, s * h, s * w, c)`, in TensorFlow's channel order (not PyTorch's)."""

    reach = 0

    def __init__(self, scale: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale

    def call(self, features: Tensor) -> Tensor:
        return ops.depth_to_space(features, self.scale)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return zoomed(shape, self.scale, shape[-1] // self.scale**2)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale}
