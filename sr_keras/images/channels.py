"""Turns grey and transparent pixels into the plain RGB that the networks take."""

import numpy as np

from sr_keras.hidden_colour import fill_hidden_colour
from sr_keras.resize import to_pixels


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """The grey or RGB channels. Colour that alpha hides is replaced."""
    return pixels if pixels.shape[2] in (1, 3) else fill_hidden_colour(pixels[..., :-1], pixels[..., -1:])


def as_rgb8(pixels: np.ndarray) -> np.ndarray:
    """Any picture's pixels as 8-bit RGB, for training and scoring."""
    colour = without_alpha(pixels)
    if colour.dtype == np.uint16:
        colour = to_pixels(colour / np.float32(257))
    return np.ascontiguousarray(np.broadcast_to(colour, (*colour.shape[:2], 3)))
