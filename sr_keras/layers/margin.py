"""A margin around an image."""

from typing import Any

from keras import ops

from sr_keras.layers.base import Float32Layer, Shape, Tensor, register, take


def repeat_edges(image: Tensor, before: int, after: int) -> Tensor:
    """`image` with its first and last rows and columns repeated."""
    for axis in (1, 2) if before or after else ():
        first, last = take(image, axis, 0, 1), take(image, axis, ops.shape(image)[axis] - 1, 1)
        image = ops.concatenate([*[first] * before, image, *[last] * after], axis=axis)
    return image


@register
class RepeatEdges(Float32Layer):
    """Adds `margin` pixels on every side, by repeating the outermost."""

    def __init__(self, margin: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin = margin

    def call(self, image: Tensor) -> Tensor:
        return repeat_edges(image, self.margin, self.margin)

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and side + 2 * self.margin for side in shape[1:3])
        return (shape[0], height, width, shape[3])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin}
