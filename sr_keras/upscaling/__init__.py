"""An image in, a larger image out."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from sr_keras.errors import InputError, UsageError, check_positive
from sr_keras.upscaling.pixels import Upscaler


def upscale(
    image: Any,
    model: Any = None,
    *,
    scale: int | None = None,
    precision: str = "auto",
    pooling: str | None = None,
    self_ensemble: bool = False,
    max_memory: int | str | None = None,
    max_value: float | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Any:
    """Enlarges an array, a PIL image, a file or a folder, and returns the same kind.

    Args:
        image: An array `(h, w)` or `(h, w, 1 to 4)` of uint8, uint16 or floats, with alpha last if there are
            2 or 4 channels. For the path of a file or folder, the result is written and its path returned.
        model: A preset's name, a model, or the path of a `.keras` file, run folder, SavedModel or `.tflite`
            file. By default, the photo preset for `scale`.
        scale: 2, 3 or 4. By default the model's, or 4 where no model is named.
        precision: "auto" is the fastest half precision that the hardware has for 8-bit images, and float32
            for others. Also "float32", "bfloat16", "float16" and "int8".
        pooling: "local" gives MAMNet the variance in a sliding window instead of the whole image's.
        self_ensemble: Averages over eight flips and turns: slightly better, and eight times slower.
        max_memory: Bytes or a size such as "4G"; by default half of what is free. It changes only the speed.
        max_value: The value of white in a float array, such as 1 or 255. It is never guessed.
        output, overwrite: For paths, as the command's `-o` and `--overwrite`.
    """
    upscaler = Upscaler(model, scale, precision, pooling, self_ensemble, max_memory)
    if isinstance(image, str | os.PathLike):
        from sr_keras.upscaling.batch import upscale_path

        return upscale_path(Path(image), upscaler, output, overwrite=overwrite)
    if output is not None:
        raise UsageError("`output` is for files and folders; an array or a PIL image is returned, not written.")
    if hasattr(image, "getbands"):
        from sr_keras.images.pillow import from_pillow, to_pillow

        return to_pillow(_upscale_array(from_pillow(image), upscaler, None), like=image)
    return _upscale_array(np.asarray(image), upscaler, max_value)


def _upscale_array(array: np.ndarray, upscaler: Upscaler, max_value: float | None) -> np.ndarray:
    if array.ndim not in (2, 3) or not array.size or (array.ndim == 3 and array.shape[2] > 4):
        raise InputError(f"An image must have shape (h, w) or (h, w, 1 to 4), got {array.shape}.")
    pixels = np.atleast_3d(array)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        if max_value not in (None, np.iinfo(array.dtype).max):
            raise UsageError(f"`max_value` is for float arrays; {array.dtype} uses its whole range.")
        large = upscaler(pixels.astype(array.dtype.name, copy=False))
    elif array.dtype.kind == "f":
        if max_value is None:
            raise UsageError("A float array's range is never guessed: pass `max_value=1` or `max_value=255`.")
        check_positive(max_value=max_value)
        if not (array.min() >= -0.25 * max_value and array.max() <= 1.25 * max_value):
            raise InputError(f"The values must be from 0 to {max_value}, got {array.min()} to {array.max()}.")
        large = upscaler(pixels.astype(np.float32) * np.float32(255 / max_value))
        large = (large * np.float32(max_value) / 255).astype(array.dtype, copy=False)
    else:
        raise InputError(f"An image must be uint8, uint16 or float, got {array.dtype}.")
    return large[..., 0] if array.ndim == 2 else large
