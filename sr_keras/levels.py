"""Maps an image's own values to the 0-255 that networks take, and back."""

import math
from typing import NamedTuple, Self

import numpy as np

_STEPS_PER_LEVEL = 257  # 65535 / 255.
_OUTLIER_SHARE = 0.002  # At each end of the range, this share of the values may be hot or dead pixels.
_FILLED_LEVELS = 208  # A stretched image spans these, which leaves room for overshoot at both ends.
_SAMPLED_PIXELS = 1_000_000


class Levels(NamedTuple):
    """A value `v` of the image is the level `(v - offset) / step` for the network.

    Many 16-bit images use a small part of their range: 12-bit sensors, dark exposures, and data with an offset.
    Their detail would lie within a level or two, where a network sees only noise, so they are stretched.
    """

    offset: float = 0.0
    step: float = 1.0

    @classmethod
    def of(cls, colour: np.ndarray) -> Self:
        """The levels for `(h, w, c)` pixels without alpha. uint8, and floats in 0-255, stay as they are."""
        if colour.dtype != np.uint16:
            return cls()
        stride = math.ceil(math.sqrt(colour.shape[0] * colour.shape[1] / _SAMPLED_PIXELS))
        sample = colour[::stride, ::stride]
        low = float(np.quantile(sample, _OUTLIER_SHARE, method="higher"))
        high = float(np.quantile(sample, 1 - _OUTLIER_SHARE, method="lower"))
        if high - low > 65535 / 2:
            return cls(0.0, _STEPS_PER_LEVEL)
        step = max((high - low) / _FILLED_LEVELS, 1.0)
        return cls((low + high) / 2 - 127.5 * step, step)

    def to_network(self, pixels: np.ndarray) -> np.ndarray:
        """float32 levels. Outliers are clipped to 0-255."""
        values = (pixels - np.float32(self.offset)) / np.float32(self.step)
        return np.clip(values, 0, 255, out=values)

    def from_network(self, values: np.ndarray) -> np.ndarray:
        """float32 on the image's own scale, neither rounded nor clipped."""
        return values * np.float32(self.step) + np.float32(self.offset)
