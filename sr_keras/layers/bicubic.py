"""Bicubic enlargement inside a model."""

from typing import Any

import numpy as np
from keras import ops

from sr_keras.layers.base import Float32Layer, Shape, Tensor, register, zoomed
from sr_keras.layers.margin import mirror
from sr_keras.resize import enlarging_taps


def enlarge(image: Tensor, scale: int) -> Tensor:
    if scale == 1:
        return image
    taps, channels = enlarging_taps(scale), image.shape[-1]
    kernel = np.einsum("iy,jx,cd->yxcijd", taps, taps, np.eye(channels)).reshape(5, 5, channels, -1)
    return ops.depth_to_space(ops.conv(mirror(image, 2), kernel.astype("float32")), scale)


@register
class BicubicEnlarge(Float32Layer):
    """MATLAB's bicubic enlargement in floating point, with symmetric edges and no rounding."""

    reach = 2

    def __init__(self, scale: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale

    def call(self, image: Tensor) -> Tensor:
        return enlarge(image, self.scale)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return zoomed(shape, self.scale, shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale}
