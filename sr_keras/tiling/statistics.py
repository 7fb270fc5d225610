"""The whole image's statistics from those of its tiles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Pooled(NamedTuple):
    """What one tile found in its core."""

    area: int
    mean: np.ndarray
    statistics: Sequence[np.ndarray]


def merge(kind: str, index: int, tiles: Sequence[Pooled]) -> np.ndarray:
    """The tiles' statistic number `index`, over all of them. Variances follow the law of total variance."""
    values = np.array([tile.statistics[index] for tile in tiles], float)
    if kind == "max":
        return values.max(axis=0).astype(np.float32)
    areas = [tile.area for tile in tiles]
    means = np.array([tile.mean for tile in tiles], float)
    gaps = means - np.average(means, axis=0, weights=areas)
    if kind == "variance":
        values = values + gaps**2
    elif kind == "covariance":
        rows = gaps[:, 0]
        values = values + rows * rows.swapaxes(2, 3)
    return np.average(values, axis=0, weights=areas).astype(np.float32)
