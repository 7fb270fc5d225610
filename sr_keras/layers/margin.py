"""A margin around an image."""

import itertools
from typing import Any

import keras
from keras import ops

from sr_keras.layers.base import Float32Layer, Shape, Tensor, register, round_up, take

MAX_MARGIN = 16


def mirror(image: Tensor, margin: int) -> Tensor:
    """`image` extended on every side as MATLAB's resizing extends it: ... b a | a b ..."""
    batch, height, width, channels = ops.shape(image)
    # Made of slices, because TFLite's MIRROR_PAD fails on a 1x1 image.
    for ring, axis in itertools.product(range(margin), (1, 2)):
        before, after = take(image, axis, 2 * ring, 1), take(image, axis, ops.shape(image)[axis] - 2 * ring - 1, 1)
        image = ops.concatenate([before, image, after], axis=axis)
    # The converter also loses track of the channels, which a convolution must know.
    return ops.reshape(image, (batch, height + 2 * margin, width + 2 * margin, channels)) if margin else image


def pad_to_multiple(image: Tensor, multiple: int) -> Tensor:
    """`image` with its last row and column repeated until `multiple` divides its height and width."""
    batch, height, width, channels = ops.shape(image)
    for axis, size in ((1, height), (2, width)):
        image = ops.concatenate([image, *[take(image, axis, size - 1, 1)] * (multiple - 1)], axis=axis)
        image = take(image, axis, 0, round_up(size, multiple))
    return ops.reshape(image, (batch, round_up(height, multiple), round_up(width, multiple), channels))


@register
class Mirror(Float32Layer):
    """Adds a mirrored margin of `margin` pixels."""

    reach = 0

    def __init__(self, margin: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin = margin

    @property
    def shift(self) -> int:
        return self.margin

    def call(self, image: Tensor) -> Tensor:
        return mirror(image, self.margin)

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and side + 2 * self.margin for side in shape[1:3])
        return (shape[0], height, width, shape[3])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin}


def with_margin(low_res: Tensor, margin: int) -> Tensor:
    """For the start of a functional model. Its convolutions' zero padding then lies away from the image."""
    return Mirror(margin, name="margin")(low_res) if margin else low_res


def without_margin(high_res: Tensor, pixels: int, name: str) -> Tensor:
    """For the end of that model: crops `pixels` off each side."""
    return keras.layers.Cropping2D(pixels, dtype="float32", name=name)(high_res) if pixels else high_res
