"""Shrinks and degrades a batch of crops. One `keras.ops` function serves tf.data and JAX."""

import numpy as np
from keras import ops

from sr_keras.data import jpeg
from sr_keras.layers.base import Tensor
from sr_keras.resize import shrinking_taps


def degrade(batch: dict[str, Tensor], scale: int, size: int) -> tuple[Tensor, Tensor]:
    """`crops.Sampler.batch` to float32 `(low_res, high_res)` in 0-255, with `size` low-resolution pixels."""
    crops = ops.cast(batch["crops"], "float32")
    side = crops.shape[1]
    margin = (side - size * scale) // 2
    high_res = crops[:, margin:-margin, margin:-margin]

    # Resampling is a banded matrix for each axis, with MATLAB's rounding after each.
    taps = batch["taps"] if "taps" in batch else np.tile(shrinking_taps(scale).astype("float32"), (1, 2, 1))
    index = np.arange(side) - scale * np.arange(size)[:, None]
    index[(index < 0) | (index >= taps.shape[-1])] = taps.shape[-1]
    matrices = ops.take(ops.pad(taps, [(0, 0), (0, 0), (0, 1)]), index, axis=2)
    rows = jpeg.rounded(ops.matmul(matrices[:, 0], ops.reshape(crops, (-1, side, side * 3))))
    columns = ops.reshape(ops.swapaxes(ops.reshape(rows, (-1, size, side, 3)), 1, 2), (-1, side, size * 3))
    low_res = ops.reshape(jpeg.rounded(ops.matmul(matrices[:, 1], columns)), (-1, size, size, 3))
    low_res = ops.swapaxes(low_res, 1, 2)

    if "noise" in batch:
        low_res = jpeg.rounded(low_res + batch["noise"])
        low_res = ops.where(batch["quality"][:, None, None, None] > 0, _compress(low_res, batch), low_res)
    if "low" in batch:
        low_res = ops.where(batch["paired"][:, None, None, None], ops.cast(batch["low"], "float32"), low_res)
    return low_res, high_res


def _compress(images: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """JPEG with its block grid shifted, or a model would find the blocks by counting from the patch's edge."""
    size = images.shape[1]
    canvas = (size + 30) // 16 * 16
    offsets = batch["offsets"][:, :, None]
    place = ops.one_hot(ops.clip(ops.arange(canvas) - offsets, 0, size - 1), size, dtype="float32")
    take = ops.one_hot(ops.arange(size) + offsets, canvas, dtype="float32")

    def move(matrices: Tensor, planes: Tensor) -> Tensor:
        return ops.matmul(ops.matmul(matrices[:, :1], planes), ops.swapaxes(matrices[:, 1:], 2, 3))

    planes = jpeg.compress(move(place, ops.transpose(images, (0, 3, 1, 2))), batch["quality"], batch["subsampled"])
    return ops.transpose(move(take, planes), (0, 2, 3, 1))
