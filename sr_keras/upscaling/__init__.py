"""An image in, a larger image out."""

import os
from typing import Any

from sr_keras.upscaling.progress import Callback
from sr_keras.upscaling.upscaler import Upscaler


def upscale(
    image: Any,
    model: Any = None,
    *,
    max_value: float | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    keep_names: bool = False,
    progress: Callback | None = None,
    **options: Any,
) -> Any:
    """Enlarges an array, a batch, a PIL image, bytes, a file, a folder or a list of them, and returns the same kind.

    Args:
        image: An array `(h, w)`, `(h, w, 1 to 4)` or `(n, h, w, 1 to 4)` of uint8, uint16 or floats, with alpha
            last if there are 2 or 4 channels. A file's content, as bytes or a binary file object, gives bytes.
            For the path of a file or folder, the result is written and its path returned. A folder's also has
            `written`, `skipped` and `failed`, and is the `result` of the error if any file failed.
        model: A preset's name, any Keras model, or a path. By default, the photo family.
        max_value: The value of white in a float array, such as 1 or 255. It is never guessed.
        output, overwrite, keep_names: For paths, as the command's `-o`, `--overwrite` and `--keep-names`.
        progress: Called with the share that is done, from 0 to 1. To cancel, it raises an error, which is passed
            on, or returns False, which raises a `RunError`.
        options: `scale`, `width`, `format` and the other arguments of `Upscaler`.
    """
    upscaler = Upscaler(model, max_value=max_value, **options)
    return upscaler(image, output=output, overwrite=overwrite, keep_names=keep_names, progress=progress)
