"""Enlarges pixel arrays of any depth and channel count with a runtime that knows only RGB."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sr_keras import resize
from sr_keras.images.channels import split_alpha
from sr_keras.runtimes.choosing import runtime_for
from sr_keras.runtimes.runtime import Runtime
from sr_keras.tiling import memory
from sr_keras.tiling.sweep import Block, Progress

_BAND = 64  # Rows handled at a time where a whole image of floats would be large.


@dataclass(frozen=True)
class Upscaler:
    """A model with `upscale`'s options."""

    model: Any = None
    scale: int | None = None
    precision: str = "auto"
    pooling: str | None = None
    self_ensemble: bool = False
    max_memory: int | str | None = None

    def runtime(self, dtype: np.typing.DTypeLike = np.uint8) -> Runtime:
        """Half precision is good to a fraction of an 8-bit level, which is not enough for deeper pixels."""
        precision = "float32" if self.precision == "auto" and dtype != np.uint8 else self.precision
        return runtime_for(self.model, self.scale, precision, self.pooling)

    def __call__(self, pixels: np.ndarray, progress: Progress = lambda share: None) -> np.ndarray:
        """`(h, w, 1 to 4)` to the same kind: uint8, uint16, or float32 in 0-255."""
        runtime, allowance = self.runtime(pixels.dtype), memory.Allowance(memory.budget(self.max_memory))
        (height, width, channels), scale = pixels.shape, runtime.scale
        colour, alpha = split_alpha(pixels)
        unit = _unit(colour)
        if pixels.dtype != np.uint8 or self.self_ensemble:
            colour = colour / np.float32(unit)
        rgb = np.broadcast_to(colour, (height, width, 3))
        allowance.left -= pixels.nbytes + colour.nbytes
        large = allowance.zeros((height * scale, width * scale, channels), pixels.dtype)

        if self.self_ensemble:
            blocks = _ensemble(runtime, rgb, allowance, progress)
        else:
            blocks = runtime.blocks(rgb, allowance.left, progress)
        for top, left, block in blocks:
            if block.shape == large.shape and block.dtype == large.dtype == np.uint8 and block.flags.carray:
                large = block
                continue
            if colour.shape[2] == 1:
                block = (block @ np.full(3, 1 / 3, np.float32))[..., None]
            target = large[top : top + block.shape[0], left : left + block.shape[1], : colour.shape[2]]
            target[:] = block if block.dtype == np.uint8 else resize.to_pixels(block * unit, pixels.dtype)
        if alpha is not None:
            _enlarge_alpha(alpha, scale, large[..., -1:])
        return large


def _unit(colour: np.ndarray) -> float:
    """How many of the image's own steps the network takes for one of its 255 levels.

    A dark 16-bit image is brightened by a power of two, and darkened again afterwards. Its detail would otherwise
    lie within a level or two, where the network sees only noise.
    """
    return 257 / 2 ** min(16 - int(colour.max()).bit_length(), 8) if colour.dtype == np.uint16 else 1


def _ensemble(runtime: Runtime, rgb: np.ndarray, allowance: memory.Allowance, progress: Progress) -> Iterator[Block]:
    """The mean over the eight flips and turns, before rounding."""
    total = allowance.zeros((len(rgb) * runtime.scale, rgb.shape[1] * runtime.scale, 3), np.float32)
    for turn in range(8):
        view = resize.oriented(total, turn)
        for top, left, block in runtime.blocks(resize.oriented(rgb, turn), allowance.left, lambda s: progress(s / 8)):
            view[top : top + block.shape[0], left : left + block.shape[1]] += block
    for top in range(0, len(total), _BAND):
        yield top, 0, total[top : top + _BAND] / 8


def _enlarge_alpha(alpha: np.ndarray, scale: int, out: np.ndarray) -> None:
    """Bicubic, whose weights sum to 1, so that what is opaque stays opaque."""
    for top in range(0, len(alpha), _BAND):
        lead = min(top, 2)
        band = resize.enlarge(alpha[top - lead : top + _BAND + 2], scale)[lead * scale : (lead + _BAND) * scale]
        out[top * scale : (top + _BAND) * scale] = resize.to_pixels(band, out.dtype)
