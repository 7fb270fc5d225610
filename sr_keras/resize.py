"""MATLAB's `imresize`, in NumPy, and the resampling kernels that training shares with it."""

import math
from collections.abc import Callable

import numpy as np

Kernel = Callable[[np.ndarray], np.ndarray]


def cubic(x: np.ndarray, a: float = -0.5) -> np.ndarray:
    """Keys' kernel. MATLAB and Pillow use a = -0.5; OpenCV and PyTorch use -0.75."""
    x = np.abs(x)
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = (((x - 5) * x + 8) * x - 4) * a
    return np.where(x <= 1, near, np.where(x < 2, far, 0))


def triangle(x: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.abs(x), 0)


def box(x: np.ndarray) -> np.ndarray:
    return (np.abs(x) <= 0.5).astype(float)


def lanczos(x: np.ndarray) -> np.ndarray:
    return np.where(np.abs(x) < 3, np.sinc(x) * np.sinc(x / 3), 0)


def shrinking_taps(scale: int, kernel: Kernel = cubic, margin: int = 2) -> np.ndarray:
    """Antialiased weights of one output pixel: over its `scale` inputs and `margin` outputs' on each side."""
    count = (2 * margin + 1) * scale
    taps = kernel((np.arange(count) - (count - 1) / 2) / scale)
    return taps / taps.sum()


def enlarging_taps(scale: int) -> np.ndarray:
    """`(scale, 5)`: each sub-pixel's weights over an input pixel and its two neighbours on each side."""
    centres = (np.arange(scale) + 0.5) / scale - 0.5
    return cubic(centres[:, None] - np.arange(-2, 3))


def gaussian_taps(deviation: float, radius: int) -> np.ndarray:
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    return taps / taps.sum()


def peak(dtype: np.dtype) -> int:
    """The value of white. Floats are in 0-255 throughout."""
    return 65535 if dtype == np.uint16 else 255


def to_pixels(values: np.ndarray, dtype: np.typing.DTypeLike = np.uint8) -> np.ndarray:
    """Clips, and for an integer `dtype` rounds halves up, as MATLAB's casts do."""
    dtype = np.dtype(dtype)
    shifted = values + (0.0 if dtype.kind == "f" else 0.5)
    return np.clip(shifted, 0, peak(dtype), out=shifted).astype(dtype)


def crop_to_multiple(image: np.ndarray, scale: int) -> np.ndarray:
    return image[: image.shape[0] // scale * scale, : image.shape[1] // scale * scale]


def oriented(image: np.ndarray, turn: int) -> np.ndarray:
    """A view of `image` in one of its eight flips and turns, 0 to 7."""
    image = image[:: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    return image.swapaxes(0, 1) if turn & 4 else image


def shrink(image: np.ndarray, scale: int, kernel: Kernel = cubic, margin: int = 2) -> np.ndarray:
    """`imresize(image, 1 / scale)` of an integer `(h, w, c)` image, cropped to a multiple of `scale` first."""
    taps = shrinking_taps(scale, kernel, margin)[None]
    return _resample(crop_to_multiple(image, scale), taps, scale, margin * scale)


def enlarge(image: np.ndarray, scale: int) -> np.ndarray:
    """`imresize(image, scale)` of an `(h, w, c)` image. A float image is neither rounded nor clipped."""
    return _resample(image, enlarging_taps(scale), 1, 2)


def blur(image: np.ndarray, deviation: float) -> np.ndarray:
    """A Gaussian blur of an integer `(h, w, c)` image, rounded once."""
    radius = math.ceil(4 * deviation)
    blurred = _resample(image.astype(np.float32), gaussian_taps(deviation, radius)[None], 1, radius)
    return to_pixels(blurred, image.dtype)


def _resample(image: np.ndarray, taps: np.ndarray, stride: int, padding: int) -> np.ndarray:
    """Height first, then width, with symmetric edges. Integer images are rounded after each axis."""
    # Every sum of 8-bit pixels is exact in float32 at x2 and x4, and is never near a tie at x3.
    exact = np.float32 if image.dtype in (np.uint8, np.float32) else np.float64
    for _ in range(2):
        padded = np.pad(image, [(padding, padding), (0, 0), (0, 0)], "symmetric")
        rows = padded.reshape(len(padded), -1).astype(exact, copy=False)
        windows = np.lib.stride_tricks.sliding_window_view(rows, taps.shape[1], axis=0)[::stride]
        values = (taps.astype(exact) @ windows.swapaxes(1, 2)).reshape(-1, *image.shape[1:])
        image = (values if image.dtype.kind == "f" else to_pixels(values, image.dtype)).swapaxes(0, 1)
    return np.ascontiguousarray(image)
