"""What the runtimes of exported files share. An export is one graph, so it cannot be tiled exactly."""

import math
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from sr_keras.errors import InputError
from sr_keras.resize import to_pixels
from sr_keras.runtimes.runtime import Runtime, check_finite, opaque_plan
from sr_keras.tiling import approximate
from sr_keras.tiling.plan import Block, Progress

_PROBE_SIDE = 32
_LARGEST_TILE = 512


class ExportRuntime(Runtime):
    precision = "as exported"
    max_pixels: int | None = None  # What the file itself refuses to exceed.

    def __init__(self, dtype: np.typing.DTypeLike, shape: tuple[int | None, ...]) -> None:
        """For a file that takes `dtype` of `shape`, with None for any size. Runs it once to find its scale."""
        if len(shape) != 4 or shape[0] not in (None, 1) or shape[3] != 3:
            raise InputError(f"it takes the shape {shape}, not one RGB image (1, h, w, 3)")
        self.dtype = np.dtype(dtype)
        self.size = (shape[1], shape[2]) if shape[1] and shape[2] else None
        side = min(_PROBE_SIDE, math.isqrt(self.max_pixels)) if self.max_pixels else _PROBE_SIDE
        height, width = self.size or (side, side)
        large = self(np.zeros((1, height, width, 3), self.dtype))
        scale = large.shape[1] // height if large.ndim == 4 else 0
        if scale < 2 or large.shape != (1, height * scale, width * scale, 3):
            raise InputError(f"it does not enlarge an image: (1, {height}, {width}, 3) becomes {large.shape}")
        pooling = "as exported"
        if self.size:
            pooling = f"within {height}x{width} tiles, {approximate.fixed_overlap(self.size)} px of overlap cut off"
        self.plan = opaque_plan(scale, 1, "an export", pooling)

    @abstractmethod
    def __call__(self, images: np.ndarray) -> np.ndarray:
        """The file's own output for a batch of `dtype`."""

    def _blocks(self, image: np.ndarray, memory: int, progress: Progress, approximate_tiles: bool) -> Iterator[Block]:
        height, width, _ = image.shape
        if self.size:
            return approximate.fixed_blocks(self.one_pass, image, self.size, self.scale, progress)
        if self.max_pixels and height * width > self.max_pixels:
            if not approximate_tiles:
                raise InputError(
                    f"this export takes at most {self.max_pixels:,} pixels, and the image has {height * width:,}. "
                    "Export it with a larger --max-pixels, or pass --approximate-tiles (approximate_tiles=True)."
                )
            side = min(math.isqrt(self.max_pixels), _LARGEST_TILE)
            tile = min(height, side), min(width, side)
            return approximate.fixed_blocks(self.one_pass, image, tile, self.scale, progress)
        return super()._blocks(image, memory, progress, approximate_tiles)

    def one_pass(self, image: np.ndarray) -> np.ndarray:
        if self.dtype == np.uint8 and image.dtype != np.uint8 and (image % 1).any():
            raise InputError("this export takes 8-bit pixels, and the image is deeper. Use the model itself.")
        large = self(np.ascontiguousarray(image[None], self.dtype))[0]
        if large.dtype == np.uint8:
            return large.astype(image.dtype, copy=False)
        check_finite(large)
        return to_pixels(large) if image.dtype == np.uint8 else large.astype(np.float32)
