"""Rows taken a few at a time, where a whole image of floats would be large."""

import numpy as np

_ROWS = 64


def bands(height: int) -> list[slice]:
    return [slice(top, min(top + _ROWS, height)) for top in range(0, height, _ROWS)]


def with_context(image: np.ndarray, rows: slice, count: int) -> np.ndarray:
    """`image[rows]` with `count` more rows above and below, mirrored at the image's edges."""
    above, below = max(count - rows.start, 0), max(rows.stop + count - len(image), 0)
    inside = image[rows.start - count + above : rows.stop + count - below]
    return np.pad(inside, [(above, below), (0, 0), (0, 0)], "symmetric")
