"""Checks a user's array, and brings it to and from the kinds of pixels that are enlarged."""

from collections.abc import Callable

import numpy as np

from sr_keras.errors import InputError, UsageError

Enlarge = Callable[[np.ndarray], np.ndarray]


def enlarge_array(array: np.ndarray, enlarge: Enlarge, max_value: float | None) -> np.ndarray:
    if array.ndim not in (2, 3) or not array.size or (array.ndim == 3 and array.shape[2] > 4):
        raise InputError(f"An image must have shape (h, w), (h, w, 1 to 4) or (n, h, w, 1 to 4), got {array.shape}.")
    pixels = np.atleast_3d(array)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        if max_value not in (None, np.iinfo(array.dtype).max):
            raise UsageError(f"`max_value` is for float arrays; {array.dtype} uses its whole range.")
        large = enlarge(pixels.astype(array.dtype.name, copy=False))
    elif array.dtype.kind == "f":
        if max_value is None:
            raise UsageError("A float array's range is never guessed: pass `max_value=1` or `max_value=255`.")
        large = _enlarge_floats(pixels, enlarge, max_value)
    else:
        raise InputError(f"An image must be uint8, uint16 or float, got {array.dtype}.")
    return large[..., 0] if array.ndim == 2 else large


def enlarge_samples(pixels: np.ndarray, enlarge: Enlarge, max_value: float | None) -> np.ndarray:
    """A file's pixels. Floats are from 0 to `max_value`, or if that is not given, to 1 as TIFF has it."""
    if pixels.dtype.kind != "f":
        return enlarge(pixels)
    lowest, highest = pixels.min(), pixels.max()
    # Values that are all tiny are measurements in some unit. As a picture they would be lost in the network's error.
    fits_0_to_1 = lowest >= -0.01 and highest <= 1.01 and (highest >= 1 / 16 or lowest == highest)
    if max_value is None and not fits_0_to_1:
        raise InputError(
            f"its floating-point samples run from {lowest:g} to {highest:g}, not from 0 to 1; "
            "give the value of white with --max-value"
        )
    return _enlarge_floats(pixels, enlarge, max_value or 1)


def _enlarge_floats(pixels: np.ndarray, enlarge: Enlarge, max_value: float) -> np.ndarray:
    if not (pixels.min() >= -0.25 * max_value and pixels.max() <= 1.25 * max_value):
        raise InputError(f"The values must be from 0 to {max_value}, got {pixels.min()} to {pixels.max()}.")
    large = enlarge(pixels.astype(np.float32) * np.float32(255 / max_value))
    # In place, since it may lie on disk.
    large *= np.float32(max_value)
    large /= 255
    return large.astype(pixels.dtype, copy=False)
