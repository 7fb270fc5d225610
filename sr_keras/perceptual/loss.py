"""The perceptual loss."""

import os
from typing import Any, NamedTuple

import keras
from keras import ops

from sr_keras.errors import UsageError, check_choice
from sr_keras.layers.base import Tensor, register
from sr_keras.perceptual import vgg_weights
from sr_keras.perceptual.vgg import VGG16, unit_length

_STAGES = 4
_GRID = 4  # The contrast term compares features averaged over this many cells along each side.
_CONTRAST_WEIGHT = 1.5


class Features(NamedTuple):
    """A batch as the loss and the discriminator see it."""

    image: Tensor  # float32 RGB in 0-255.
    stages: list[Tensor]  # The last ReLU of VGG16's first four stages.


@register
class Perceptual(keras.losses.Loss):
    """The absolute error of pixels in 0-1, plus a distance between VGG16's features. It takes RGB in 0-255.

    A training step that needs the features too calls `features` on each batch, and then `distance`.

    Args:
        feature_weight: The weight of the feature term, beside the pixel term's 1.
        backbone: A safetensors file with VGG16's layers, or its folder. By default, the ImageNet weights.
        backbone_dtype: What VGG16 computes in; by default, what Keras's global policy does. The distances are
            always taken in float32. "float16" needs loss scaling, as a float16 model does.
    """

    def __init__(
        self,
        feature_weight: float = 0.25,
        *,
        backbone: str | os.PathLike[str] | None = None,
        backbone_dtype: str | None = None,
        name: str = "perceptual",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        if not 0 <= feature_weight < float("inf"):
            raise UsageError(f"`feature_weight` must be 0 or more, got {feature_weight!r}.")
        self.feature_weight = feature_weight
        self.backbone = None if backbone is None else os.fspath(backbone)
        self.backbone_dtype = backbone_dtype or keras.config.dtype_policy().compute_dtype
        check_choice("backbone_dtype", self.backbone_dtype, ("float32", "bfloat16", "float16"))
        stages = vgg_weights.pretrained() if backbone is None else vgg_weights.read(backbone)
        self._vgg = VGG16(stages[:_STAGES], self.backbone_dtype)
        self.stage_shapes = [(None, None, None, len(bias)) for *_, (_, bias) in stages[:_STAGES]]

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.distance(self.features(y_true), self.features(y_pred))

    def features(self, images: Tensor) -> Features:
        images = ops.cast(images, "float32")
        return Features(images, self._vgg(images, _max_pool))

    def distance(self, truth: Features, output: Features) -> Tensor:
        """The loss of each image, `(b,)`."""
        pixel_term = ops.mean(ops.abs(truth.image - output.image), axis=(1, 2, 3)) / 255
        stage_terms = [
            _pattern_error(true, made) + _CONTRAST_WEIGHT * _contrast_error(true, made)
            for true, made in zip(truth.stages, output.stages, strict=True)
        ]
        return pixel_term + self.feature_weight * sum(stage_terms) / len(stage_terms)

    def get_config(self) -> dict[str, Any]:
        own = {"feature_weight": self.feature_weight, "backbone": self.backbone, "backbone_dtype": self.backbone_dtype}
        return super().get_config() | own


def _max_pool(features: Tensor) -> Tensor:
    """Keeps an odd last row and column, so that a patch of any size has features at every stage."""
    return ops.max_pool(features, 2, 2, padding="same")


def _pattern_error(truth: Tensor, output: Tensor) -> Tensor:
    """The squared distance of unit-length feature vectors. Unlike an absolute error, it does not reward fading."""
    squared_distance = ops.sum(ops.square(unit_length(truth) - unit_length(output)), axis=-1)
    return ops.mean(squared_distance, axis=(1, 2))


def _contrast_error(truth: Tensor, output: Tensor) -> Tensor:
    """How far each feature's strength is off in each cell of a grid, relative to the truth's mean strength."""
    truth, output = ops.cast(truth, "float32"), ops.cast(output, "float32")
    _, height, width, _ = ops.shape(truth)
    row_means = ops.einsum("bhwc,ih->biwc", truth - output, _cell_weights(height))
    cell_means = ops.einsum("biwc,jw->bijc", row_means, _cell_weights(width))
    return ops.mean(ops.abs(cell_means), axis=(1, 2, 3)) / (ops.mean(truth, axis=(1, 2, 3)) + 1e-6)


def _cell_weights(size: Any) -> Tensor:
    """`(_GRID, size)`: each row averages the positions that its cell touches. `size` may be a tensor."""
    cells = ops.expand_dims(ops.arange(_GRID, dtype="int32"), 1)
    positions = ops.arange(size, dtype="int32")
    starts_before_cell_ends = positions * _GRID < (cells + 1) * size
    ends_after_cell_starts = (positions + 1) * _GRID > cells * size
    touches = ops.cast(ops.logical_and(starts_before_cell_ends, ends_after_cell_starts), "float32")
    return touches / ops.sum(touches, axis=1, keepdims=True)
