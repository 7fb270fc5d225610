"""An image in, a larger image out."""

import os
from typing import Any

from sr_keras.upscaling.upscaler import Upscaler


def upscale(
    image: Any,
    model: Any = None,
    *,
    max_value: float | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Any:
    """Enlarges an array, a PIL image, a file or a folder, and returns the same kind.

    Args:
        image: An array `(h, w)` or `(h, w, 1 to 4)` of uint8, uint16 or floats, with alpha last if there are
            2 or 4 channels. For the path of a file or folder, the result is written and its path returned.
        model: A preset's name, any Keras model, or a path. By default, the photo preset.
        max_value: The value of white in a float array, such as 1 or 255. It is never guessed.
        output, overwrite: For paths, as the command's `-o` and `--overwrite`.
        options: `scale`, `precision`, `max_memory` and the other arguments of `Upscaler`.
    """
    return Upscaler(model, **options)(image, max_value=max_value, output=output, overwrite=overwrite)
