"""Where transparency must stay exactly as it is."""

import numpy as np

from sr_keras.bands import bands, with_context
from sr_keras.resize import peak

_RIPPLE = 6 / 255


def keep_flat_areas(alpha: np.ndarray, large: np.ndarray) -> None:
    """Takes out the network's ripple, which would make the opaque see-through and the clear hazy.

    A pixel of `alpha` that equals its eight neighbours keeps exactly its value. So does an opaque or a clear one
    beside an edge, wherever the network came within a few levels of it.
    """
    opaque = peak(alpha.dtype)
    scale = len(large) // len(alpha)
    width = alpha.shape[1]
    for rows in bands(len(alpha)):
        framed = np.pad(with_context(alpha, rows, 1)[..., 0], [(0, 0), (1, 1)], "edge")
        own = framed[1:-1, 1:-1]
        is_flat = np.ones(own.shape, bool)
        for down, across in np.ndindex(3, 3):
            is_flat &= framed[down : down + len(own), across : across + width] == own
        is_extreme = (own == 0) | (own == opaque)
        target = large[rows.start * scale : rows.stop * scale, :, 0]
        for down, across in np.ndindex(scale, scale):
            sub_pixels = target[down::scale, across::scale]
            is_close = np.abs(sub_pixels - own.astype(np.float32)) <= _RIPPLE * opaque
            np.copyto(sub_pixels, own, where=is_flat | (is_extreme & is_close))
