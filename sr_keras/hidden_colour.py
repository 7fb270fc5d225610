"""The colour under transparent pixels, which a network must not see."""

from collections.abc import Callable

import numpy as np

from sr_keras.bands import bands
from sr_keras.resize import peak, to_pixels

_FULL_WEIGHT = 1 / 16  # More transparent pixels count for less, since editors round their colour coarsely.


def fill_hidden_colour(
    colour: np.ndarray, alpha: np.ndarray, allocate: Callable[..., np.ndarray] = np.empty
) -> np.ndarray:
    """`colour` with what `alpha` hides replaced by the visible colour nearby, so that it cannot bleed into view."""
    opaque_enough = _FULL_WEIGHT * peak(alpha.dtype)
    if alpha.min() >= opaque_enough:
        return colour

    def weighted(rows: slice) -> np.ndarray:
        weight = np.minimum(alpha[rows] / np.float32(opaque_enough), 1)
        return np.concatenate([colour[rows] * weight, weight], axis=2)

    height, width, channels = colour.shape
    # Two halvings at once, band by band, so that no array of floats is ever the size of the image.
    quarter = np.concatenate([_halved(_halved(weighted(rows))) for rows in bands(height)])
    quarter = _filled(quarter)
    filled = allocate((height, width, channels), colour.dtype)
    for rows in bands(height):
        own = weighted(rows)
        half = _filled(_halved(own), quarter[rows.start // 4 : -(-rows.stop // 4)])
        filled[rows] = to_pixels(_filled(own, half), colour.dtype)
    return filled


def _halved(weighted: np.ndarray) -> np.ndarray:
    """Sums 2x2 cells of colour times weight, with the weight last. No weight exceeds 1."""
    height, width, _ = weighted.shape
    padded = np.pad(weighted, [(0, height % 2), (0, width % 2), (0, 0)])
    total = padded[::2, ::2] + padded[::2, 1::2] + padded[1::2, ::2] + padded[1::2, 1::2]
    return total / np.maximum(total[..., -1:], 1)


def _filled(weighted: np.ndarray, coarse: np.ndarray | None = None) -> np.ndarray:
    """Colour with what its weight lacks made up from `coarse`, by default from ever wider neighbourhoods."""
    height, width, _ = weighted.shape
    colour, weight = weighted[..., :-1], weighted[..., -1:]
    if coarse is None:
        if height == width == 1:
            return colour / np.maximum(weight, 1e-12)
        coarse = _filled(_halved(weighted))
    return colour + (1 - weight) * coarse.repeat(2, axis=0).repeat(2, axis=1)[:height, :width]
