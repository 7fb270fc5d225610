"""Baseline JPEG's losses in `keras.ops`, with a quality and a chroma subsampling for each image of a batch."""

import numpy as np
from keras import ops

from sr_keras.layers.base import Tensor

# The example tables of the JPEG standard (ITU-T T.81, Annex K), which libjpeg scales by quality.
_LUMA_TABLE = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
]
_CHROMA_TABLE = np.pad(
    [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]], (0, 4), constant_values=99
)
_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_DCT = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) * np.sqrt([[1 / 8]] + [[1 / 4]] * 7)


def rounded(values: Tensor) -> Tensor:
    """To whole levels in 0-255, halves up."""
    return ops.clip(ops.floor(values + 0.5), 0, 255)


def both_axes(matrix: Tensor, planes: Tensor) -> Tensor:
    """`matrix @ planes @ matrix.T` for a NumPy `matrix`."""
    matrix = matrix.astype("float32")
    return ops.einsum("ih,bchj->bcij", matrix, ops.matmul(planes, matrix.T))


def compress(planes: Tensor, quality: Tensor, subsampled: Tensor) -> Tensor:
    """Square RGB planes `(b, 3, n, n)`, n a multiple of 16, as they come back from a JPEG file."""
    size = planes.shape[-1]
    percent = ops.where(quality < 50, ops.floor(5000 / ops.maximum(quality, 1)), 200 - 2 * quality)

    def quantize(centred: Tensor, table: np.typing.ArrayLike) -> Tensor:
        blocks = centred.shape[-1] // 8
        tiled = np.tile(np.asarray(table, "float32"), (blocks, blocks))
        steps = ops.clip(ops.floor((percent[:, None, None, None] * tiled + 50.5) / 100), 1, 255)
        transform = np.kron(np.eye(blocks), _DCT)
        coefficients = ops.round(both_axes(transform, ops.round(centred)) / steps) * steps
        return rounded(both_axes(transform.T, coefficients) + 128) - 128

    def mix(matrix: np.ndarray, channels: Tensor) -> Tensor:
        return ops.einsum("dc,bchw->bdhw", matrix.astype("float32"), channels)

    ycbcr = mix(_TO_YCBCR, planes - 128)
    halve = np.kron(np.eye(size // 2), [0.5, 0.5])
    # libjpeg enlarges chroma linearly.
    centres = np.clip((np.arange(size) - 0.5) / 2, 0, size // 2 - 1)
    double = np.maximum(1 - np.abs(centres[:, None] - np.arange(size // 2)), 0)
    coarse = both_axes(double, quantize(both_axes(halve, ycbcr[:, 1:]), _CHROMA_TABLE))
    chroma = ops.where(subsampled[:, None, None, None], coarse, quantize(ycbcr[:, 1:], _CHROMA_TABLE))
    ycbcr = ops.concatenate([quantize(ycbcr[:, :1], _LUMA_TABLE), chroma], axis=1)
    return rounded(mix(np.linalg.inv(_TO_YCBCR), ycbcr) + 128)
