"""What the layers share."""

from typing import Any

import keras

Tensor = Any
Shape = tuple[Any, ...]

IMAGE_CHANNELS = 4  # A tensor with at most this many channels is an image, not features.

register = keras.saving.register_keras_serializable(package="sr_keras")


class Float32Layer(keras.layers.Layer):
    """A layer that computes in float32 and returns float32 under every mixed-precision policy."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})


def take(tensor: Tensor, axis: int, start: Any, count: Any) -> Tensor:
    """`count` entries from `start`. Unlike indexing, `ops.slice` lets OpenVINO keep its memory layout."""
    starts, counts = [0] * len(tensor.shape), [-1 if size is None else size for size in tensor.shape]
    starts[axis], counts[axis] = start, count
    return keras.ops.slice(tensor, starts, counts)


def minimum_size(a: Any, b: Any) -> Any:
    """The smaller of two sizes, known in advance if both are."""
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else keras.ops.minimum(a, b)


def round_up(size: Any, multiple: int) -> Any:
    return (size + multiple - 1) // multiple * multiple


def zoomed(shape: Shape, factor: float, channels: int) -> Shape:
    """`shape` with its height and width, where known, multiplied by `factor`."""
    height, width = (side and int(side * factor) for side in shape[1:3])
    return (shape[0], height, width, channels)
