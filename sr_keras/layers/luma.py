"""Between RGB in 0-255 and CWSR's signal, 4y - 2 for a BT.601 luma y in 0-1."""

from typing import Any

from keras import ops

from sr_keras.fidelity import LUMA_OFFSET, LUMA_WEIGHTS
from sr_keras.layers.base import Float32Layer, Shape, Tensor, register, round_up
from sr_keras.layers.margin import pad_to_multiple

LEVELS_PER_UNIT = 255 / 4


def luma(image: Tensor) -> Tensor:
    """Y in 0-255 levels, `(b, h, w, 1)`."""
    return ops.sum(image * LUMA_WEIGHTS, axis=-1, keepdims=True) + LUMA_OFFSET


@register
class PaddedLuma(Float32Layer):
    """The signal of an RGB image, with its last row and column repeated up to a multiple of `multiple`."""

    reach = 0

    def __init__(self, multiple: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.multiple = multiple

    def call(self, image: Tensor) -> Tensor:
        return pad_to_multiple(luma(image) / LEVELS_PER_UNIT - 2, self.multiple)

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and round_up(side, self.multiple) for side in shape[1:3])
        return (shape[0], height, width, 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "multiple": self.multiple}


@register
class AddLuma(Float32Layer):
    """Adds a padded correction of the signal to an RGB image, leaving its chroma as it is."""

    reach = 0

    def call(self, image: Tensor, correction: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(image)
        return image + correction[:, :height, :width] * float(LEVELS_PER_UNIT / LUMA_WEIGHTS.sum())

    def compute_output_shape(self, image_shape: Shape, correction_shape: Shape) -> Shape:
        return image_shape
