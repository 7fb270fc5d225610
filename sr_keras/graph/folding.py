"""MAMNet's tail folded into one convolution.

Everything after the global skip is linear, so it equals one 5x5 convolution to 3s² channels and one
depth-to-space. The zero padding inside the tail makes the outermost ring of pixels differ, so each side and
each corner has a kernel of its own, and the result is exact everywhere.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from sr_keras.layers.base import Shape, Tensor, least, take, zoomed
from sr_keras.models.mamnet import RGB_MEAN, MAMNet, upsampling_steps

FIRST, MIDDLE, LAST = 0, 1, 2
_SEEN = (slice(0, 3), slice(0, 5), slice(2, 5))  # Of five pixels, those that the first, middle and last see.


def fold_tail(network: MAMNet) -> tuple[np.ndarray, np.ndarray]:
    """Kernels `(3, 3, 5, 5, C, 3s²)` and biases `(3, 3, 3s²)`, for each place down and across a 5x5 image.

    They are the tail's Jacobian, found by carrying each of those outputs back through it.
    """
    scale, arrays = network.scale, network.arrays()
    outputs = 3 * scale**2
    slopes: np.ndarray = np.zeros((3, 3, outputs, 5 * scale, 5 * scale, 3), "float32")
    for down, across in np.ndindex(3, 3):
        top, left = 2 * down * scale, 2 * across * scale
        slopes[down, across, :, top : top + scale, left : left + scale] = np.eye(outputs).reshape(-1, scale, scale, 3)
    slopes = slopes.reshape(9 * outputs, 5 * scale, 5 * scale, 3)
    biases = np.zeros(len(slopes))
    for name, step in reversed([*((f"up{i}", step) for i, step in enumerate(upsampling_steps(scale))), ("tail", 1)]):
        count, side = len(slopes), slopes.shape[1] // step
        slopes = slopes.reshape(count, side, step, side, -1).swapaxes(2, 3).reshape(count, side, side, -1)
        kernel = arrays[f"{name}/kernel"]
        biases += slopes.sum(axis=(1, 2), dtype=float) @ arrays[f"{name}/bias"]
        before = np.zeros((count, side + 2, side + 2, kernel.shape[2]), "float32")
        for y, x in np.ndindex(3, 3):
            share = slopes.reshape(-1, kernel.shape[3]) @ kernel[y, x].T
            before[:, y : y + side, x : x + side] += share.reshape(count, side, side, -1)
        slopes = before[:, 1:-1, 1:-1]
    kernels = np.moveaxis(slopes.reshape(3, 3, outputs, 5, 5, -1), 2, -1)
    return kernels, biases.reshape(3, 3, outputs).astype("float32")


def _strip(features: Tensor, axis: int, place: int) -> Tensor:
    """The three outermost rows or columns, filled up with zeros if the image has fewer."""
    if place == MIDDLE:
        return features
    size = ops.shape(features)[axis]
    count = least(size, 3)
    strip = take(features, axis, 0 if place == FIRST else size - count, count)
    padding = [(0, 0)] * 4
    padding[axis] = (0, 3 - count) if place == FIRST else (3 - count, 0)
    if strip.shape[axis] == 3:
        return strip
    shape = list(ops.shape(features))
    shape[axis] = 3
    return ops.reshape(ops.pad(strip, padding), shape)  # The TFLite converter loses track of the channels.


def _join(first: Tensor, middle: Tensor, last: Tensor, axis: int) -> Tensor:
    """`middle` with its two ends replaced. A lone row is both ends, and takes both corrections."""
    size = ops.shape(middle)[axis]
    if isinstance(size, int):
        inner = [take(middle, axis, 1, size - 2)] if size > 2 else []
        return first + last - middle if size == 1 else ops.concatenate([first, *inner, last], axis)
    lone = ops.cast(ops.equal(size, 1), "int32")
    first = first + ops.cast(lone, first.dtype) * (last - take(middle, axis, 0, 1))
    return ops.concatenate([first, take(middle, axis, 1, size - 2 + lone), take(last, axis, 0, 1 - lone)], axis)


class FoldedTail(keras.layers.Layer):
    """The global skip's output to the image less its mean colour, still packed as `(b, h, w, 3s²)`."""

    radius = 2

    def __init__(self, network: MAMNet, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernels, self.biases = fold_tail(network)

    def call(self, features: Tensor) -> Tensor:
        return self.assemble(features, self.convolve)

    def convolve(self, strip: Tensor, kernel: np.ndarray, bias: np.ndarray, padding: str) -> Tensor:
        kernel, bias = (ops.cast(array, self.compute_dtype) for array in (kernel, bias))
        return ops.add(ops.conv(strip, kernel, padding=padding), bias)

    def assemble(self, features: Tensor, convolve: Callable[..., Tensor]) -> Tensor:
        def piece(strip: Tensor, down: int, across: int) -> Tensor:
            kernel, bias = self.kernels[down, across, _SEEN[down], _SEEN[across]], self.biases[down, across]
            if down == across == MIDDLE:
                return convolve(strip, kernel, bias, "same")
            if MIDDLE in (down, across):
                strip = ops.pad(strip, [(0, 0), *((2, 2) if p == MIDDLE else (0, 0) for p in (down, across)), (0, 0)])
            return convolve(strip, kernel, bias, "valid")

        columns = []
        for across in (FIRST, MIDDLE, LAST):
            column = _strip(features, 2, across)
            first, middle, last = (piece(_strip(column, 1, down), down, across) for down in (FIRST, MIDDLE, LAST))
            columns.append(_join(first, middle, last, axis=1))
        return _join(columns[0], columns[1], columns[2], axis=2)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return zoomed(shape, 1, self.biases.shape[-1])


def packed_mean(scale: int) -> list[float]:
    return list(RGB_MEAN) * scale**2
