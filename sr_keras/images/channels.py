"""Turns grey and transparent pixels into the plain RGB that the networks take."""

import numpy as np

from sr_keras.resize import peak, to_pixels


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The grey or RGB channels, and alpha if there is one. Colour that alpha hides is replaced."""
    if pixels.shape[2] in (1, 3):
        return pixels, None
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    # Nearly transparent pixels count for less, since editors round their colour coarsely.
    weight = np.minimum(alpha * np.float32(16 / peak(pixels.dtype)), 1)
    if weight.min() < 1:
        colour = to_pixels(_extend(colour * weight, weight), pixels.dtype)
    return colour, alpha


def _extend(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Fills in colour from ever wider neighbourhoods wherever `weight` is under 1."""
    height, width, _ = weight.shape
    if height == width == 1:
        return weighted / np.maximum(weight, 1e-12)

    def halve(values: np.ndarray) -> np.ndarray:
        values = np.pad(values, [(0, height % 2), (0, width % 2), (0, 0)])
        return values[::2, ::2] + values[::2, 1::2] + values[1::2, ::2] + values[1::2, 1::2]

    total = halve(weight)
    excess = np.maximum(total, 1)
    coarse = _extend(halve(weighted) / excess, total / excess)
    return weighted + (1 - weight) * coarse.repeat(2, axis=0).repeat(2, axis=1)[:height, :width]


def as_rgb8(pixels: np.ndarray) -> np.ndarray:
    """Any picture's pixels as 8-bit RGB, for training and scoring."""
    colour, _ = split_alpha(pixels)
    if colour.dtype == np.uint16:
        colour = to_pixels(colour / np.float32(257))
    return np.ascontiguousarray(np.broadcast_to(colour, (*colour.shape[:2], 3)))
