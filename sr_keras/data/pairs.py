"""A ground-truth image with its low-resolution input, if it has one, read at the files' own depth."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from sr_keras import images, resize
from sr_keras.errors import InputError
from sr_keras.images.channels import without_alpha
from sr_keras.levels import Levels


class Pair(NamedTuple):
    """Both images are uint8 or both uint16, and both `(h, w, 3)` or, if they are grey, both `(h, w, 1)`."""

    low_res: np.ndarray | None
    high_res: np.ndarray
    levels: Levels = Levels()  # One mapping for both, or the network would have to learn the difference.
    same_size: bool = False  # The input's file was as large as the ground truth, and has been shrunk.

    @property
    def is_deep(self) -> bool:
        return self.high_res.dtype == np.uint16

    @property
    def is_grey(self) -> bool:
        return self.high_res.shape[2] == 1

    @property
    def pixels(self) -> int:
        return self.high_res.shape[0] * self.high_res.shape[1]

    def describe_input(self, made: str) -> str:
        """Where the input comes from. `made` is the answer for ground truth that has no file for it."""
        if self.low_res is None:
            return made
        return "the set's same-size files, shrunk by MATLAB bicubic" if self.same_size else "the set's LR files"

    def in_colour(self) -> "Pair":
        low_res = None if self.low_res is None else as_rgb(self.low_res)
        return self._replace(low_res=low_res, high_res=as_rgb(self.high_res))


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB pixels as RGB, without a copy."""
    return pixels if pixels.shape[2] == 3 else np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def read_alone(path: Path) -> Pair:
    high_res = _read(path)
    return Pair(None, high_res, Levels.of(high_res))


def read_pair(low_path: Path, high_path: Path, scale: int) -> Pair:
    """Raises `InputError` unless the input is `scale` times smaller than its ground truth, or of the same size."""
    low_res, high_res = _read(low_path), _read(high_path)
    (low_height, low_width), (height, width) = low_res.shape[:2], high_res.shape[:2]
    mismatch = f"{high_path} ({width}x{height}) and {low_path} ({low_width}x{low_height}) are a mismatched pair"

    same_size = scale > 1 and (low_height, low_width) == (height, width) and min(height, width) >= scale
    if same_size:
        low_res = resize.shrink(low_res, scale)
    elif (low_height, low_width) != (height // scale, width // scale):
        ratio = height // low_height
        fits = ratio and (low_height, low_width) == (height // ratio, width // ratio)
        raise InputError(f"{mismatch} at x{scale}" + (f"; they fit --scale {ratio}" if fits else ""))

    if low_res.dtype != high_res.dtype:
        low_res, high_res = _as_16_bits(low_res), _as_16_bits(high_res)
        darker, brighter = sorted([low_res.mean(), high_res.mean()])
        if brighter > 2 * darker:
            raise InputError(f"{mismatch}: one has 8 bits and the other 16, on another range; save both alike")
    if low_res.shape[2] != high_res.shape[2]:
        low_res, high_res = as_rgb(low_res), as_rgb(high_res)
    # The levels come from the input, since that is all that `upscale` will see.
    return Pair(low_res, resize.crop_to_multiple(high_res, scale), Levels.of(low_res), same_size)


def _read(path: Path) -> np.ndarray:
    """The file's colour without alpha, as one channel if it is grey, however it was saved."""
    colour = without_alpha(images.read(path).pixels)
    # A few rows settle it for nearly every colour image.
    is_grey = all((rows == rows[..., :1]).all() for rows in (colour[::64], colour))
    return colour[..., :1] if is_grey else colour


def _as_16_bits(pixels: np.ndarray) -> np.ndarray:
    return pixels * np.uint16(257) if pixels.dtype == np.uint8 else pixels
