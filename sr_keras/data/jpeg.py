"""Baseline JPEG's losses, with settings of its own for each image of a batch."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

BLOCK = 16  # The side of the area that one block of subsampled chroma covers.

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
_TABLES = np.array([_LUMA_TABLE, _CHROMA_TABLE])
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_TO_YCBCR, _TO_RGB = _YCBCR.astype(np.float32), np.linalg.inv(_YCBCR).astype(np.float32)
_COSINES = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8)
_DCT = (_COSINES * np.sqrt([[1 / 8]] + [[1 / 4]] * 7)).astype(np.float32)


class Jpeg(NamedTuple):
    """The grid of blocks is shifted, or a model would find the blocks by counting from the patch's edge."""

    quality: int
    subsampled: bool
    top: int = 0  # From 0 to `BLOCK`.
    left: int = 0


def rounded(values: np.ndarray) -> np.ndarray:
    """To whole levels in 0-255, halves up, in place."""
    values += 0.5
    return np.floor(values, out=values).clip(0, 255, out=values)


def compress(images: Sequence[np.ndarray], settings: Sequence[Jpeg]) -> np.ndarray:
    """Square float32 RGB images of one size, as they come back from JPEG files."""
    count, size = len(images), len(images[0])
    canvas = (size + 2 * (BLOCK - 1)) // BLOCK * BLOCK  # Whole blocks, for any shift.
    planes = np.empty((count, 3, canvas, canvas), np.float32)
    for image, plane, jpeg in zip(images, planes, settings, strict=True):
        _place(image, plane, jpeg.top, jpeg.left)

    planes -= 128
    planes = _mix(_TO_YCBCR, planes)
    steps = np.array([_steps(jpeg.quality) for jpeg in settings])
    coarse = np.array([jpeg.subsampled for jpeg in settings])
    halve, double = _chroma_resampling(canvas)
    planes[:, :1] = _quantize(planes[:, :1], steps[:, 0])
    planes[~coarse, 1:] = _quantize(planes[~coarse, 1:], steps[~coarse, 1])
    planes[coarse, 1:] = double @ _quantize(halve @ (planes[coarse, 1:] @ halve.T), steps[coarse, 1]) @ double.T
    planes = _mix(_TO_RGB, planes)

    result = np.empty((count, 3, size, size), np.float32)
    for out, plane, jpeg in zip(result, planes, settings, strict=True):
        np.add(plane[:, jpeg.top : jpeg.top + size, jpeg.left : jpeg.left + size], 128, out=out)
    return rounded(result).transpose(0, 2, 3, 1)


def _place(image: np.ndarray, planes: np.ndarray, top: int, left: int) -> None:
    """Copies `image` into larger `planes`, and fills them up by repeating its edges."""
    bottom, right = top + len(image), left + len(image)
    rows = planes[:, top:bottom]
    rows[..., left:right] = image.transpose(2, 0, 1)
    rows[..., :left] = rows[..., left, None]
    rows[..., right:] = rows[..., right - 1, None]
    planes[:, :top] = rows[:, :1]
    planes[:, bottom:] = rows[:, -1:]


def _mix(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return (matrix @ planes.reshape(len(planes), 3, -1)).reshape(planes.shape)


def _quantize(planes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Planes `(b, c, n, n)` centred on 0, after rounding each block's cosines to multiples of `steps` `(b, 8, 8)`."""
    count, channels, side, _ = planes.shape
    bands = (count, channels * side // 8, 8, side)  # Rows of blocks.
    runs = (count, channels, side * side // 8, 8)  # Rows within blocks.
    steps = np.tile(steps[:, None], side // 8)

    coefficients = _DCT @ (np.rint(planes).reshape(runs) @ _DCT.T).reshape(bands)
    coefficients /= steps
    np.rint(coefficients, out=coefficients)
    coefficients *= steps
    decoded = _DCT.T @ (coefficients.reshape(runs) @ _DCT).reshape(bands)
    return rounded(decoded + 128).reshape(planes.shape) - 128


@cache
def _steps(quality: int) -> np.ndarray:
    """The luma and chroma tables at `quality`."""
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    return np.clip((percent * _TABLES + 50) // 100, 1, 255).astype(np.float32)


@cache
def _chroma_resampling(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that halve an axis by averaging, and double it linearly, as libjpeg does."""
    halve = np.kron(np.eye(side // 2), [0.5, 0.5])
    centres = np.clip((np.arange(side) - 0.5) / 2, 0, side // 2 - 1)
    double = np.maximum(1 - np.abs(centres[:, None] - np.arange(side // 2)), 0)
    return halve.astype(np.float32), double.astype(np.float32)
