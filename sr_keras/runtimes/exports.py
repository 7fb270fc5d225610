"""What the runtimes of exported files share. An export is one graph, so it cannot be tiled exactly."""

from abc import abstractmethod

import numpy as np

from sr_keras.errors import InputError
from sr_keras.resize import to_pixels
from sr_keras.runtimes.runtime import Runtime, check_finite, opaque_plan

_PROBE_SIDE = 32


class ExportRuntime(Runtime):
    precision = "as exported"

    def __init__(self, dtype: np.typing.DTypeLike, shape: tuple[int | None, ...]) -> None:
        """For a file that takes `dtype` of `shape`, with None for any size. Runs it once to find its scale."""
        if len(shape) != 4 or shape[0] not in (None, 1) or shape[3] != 3:
            raise InputError(f"it takes the shape {shape}, not one RGB image (1, h, w, 3)")
        self.dtype = np.dtype(dtype)
        self.size = (shape[1], shape[2]) if shape[1] and shape[2] else None
        height, width = self.size or (_PROBE_SIDE, _PROBE_SIDE)
        large = self(np.zeros((1, height, width, 3), self.dtype))
        scale = large.shape[1] // height if large.ndim == 4 else 0
        if scale < 2 or large.shape != (1, height * scale, width * scale, 3):
            raise InputError(f"it does not enlarge an image: (1, {height}, {width}, 3) becomes {large.shape}")
        self.plan = opaque_plan(scale, 1, "an export", "as exported")

    @abstractmethod
    def __call__(self, images: np.ndarray) -> np.ndarray:
        """The file's own output for a batch of `dtype`."""

    def one_pass(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        if self.size and self.size != (height, width):
            raise InputError(
                f"this export takes only {self.size[0]}x{self.size[1]} (height x width), and the image is "
                f"{height}x{width}. Export without --input-size for a file that takes any size."
            )
        if self.dtype == np.uint8 and image.dtype != np.uint8 and (image % 1).any():
            raise InputError("this export takes 8-bit pixels, and the image is deeper. Use the model itself.")
        large = self(np.ascontiguousarray(image[None], self.dtype))[0]
        if large.dtype == np.uint8:
            return large.astype(image.dtype, copy=False)
        check_finite(large)
        return to_pixels(large) if image.dtype == np.uint8 else large.astype(np.float32)
