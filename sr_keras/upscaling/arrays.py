"""Checks a user's array, and brings it to and from the kinds of pixels that are enlarged."""

from collections.abc import Callable

import numpy as np

from sr_keras.errors import InputError, UsageError, check_positive


def enlarge_array(
    array: np.ndarray, enlarge: Callable[[np.ndarray], np.ndarray], max_value: float | None
) -> np.ndarray:
    if array.ndim not in (2, 3) or not array.size or (array.ndim == 3 and array.shape[2] > 4):
        raise InputError(f"An image must have shape (h, w) or (h, w, 1 to 4), got {array.shape}.")
    pixels = np.atleast_3d(array)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        if max_value not in (None, np.iinfo(array.dtype).max):
            raise UsageError(f"`max_value` is for float arrays; {array.dtype} uses its whole range.")
        large = enlarge(pixels.astype(array.dtype.name, copy=False))
    elif array.dtype.kind == "f":
        if max_value is None:
            raise UsageError("A float array's range is never guessed: pass `max_value=1` or `max_value=255`.")
        check_positive(max_value=max_value)
        if not (array.min() >= -0.25 * max_value and array.max() <= 1.25 * max_value):
            raise InputError(f"The values must be from 0 to {max_value}, got {array.min()} to {array.max()}.")
        large = enlarge(pixels.astype(np.float32) * np.float32(255 / max_value))
        large = (large * np.float32(max_value) / 255).astype(array.dtype, copy=False)
    else:
        raise InputError(f"An image must be uint8, uint16 or float, got {array.dtype}.")
    return large[..., 0] if array.ndim == 2 else large
