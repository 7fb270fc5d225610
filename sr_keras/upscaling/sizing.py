"""The size that was asked for, and the passes of a model that reach it."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

from sr_keras.errors import InputError, UsageError, check_range

MAX_SCALE = 16
MAX_OUTPUT_PIXELS = 8_000_000_000  # The largest input at x4.
_LONGEST_SIDE = 10_000_000
_MOST_PASSES = 4  # x2 reaches `MAX_SCALE` in these.


@dataclass(frozen=True)
class Size:
    """At most one of a scale, a width and a height. The aspect ratio is always kept."""

    scale: float | None = None
    width: int | None = None
    height: int | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise UsageError(f"Give only one of `scale`, `width` and `height`; got {' and '.join(given)}.")
        for name in given.keys() - {"scale"}:
            check_range(name, given[name], 1, _LONGEST_SIDE)
        if "scale" in given and not (isinstance(self.scale, Real) and 1 <= given["scale"] <= MAX_SCALE):
            raise UsageError(f"`scale` must be from 1 to {MAX_SCALE}, got {self.scale!r}.")

    @property
    def label(self) -> str:
        if self.scale:
            return f"x{self.scale:.10g}"
        return f"w{self.width}" if self.width else f"h{self.height}"

    def factor(self, height: int, width: int) -> Fraction:
        """How many times an image of this size is to grow."""
        if self.scale:
            return Fraction(str(self.scale))  # 1.1 as it was typed, not as the nearest float.
        factor = Fraction(self.width, width) if self.width else Fraction(self.height or 0, height)
        if factor > MAX_SCALE:
            raise InputError(f"{width}x{height} would grow {float(factor):.4g} times; the limit is {MAX_SCALE}")
        return factor

    def of(self, height: int, width: int, frames: int = 1) -> tuple[int, int]:
        """The output's height and width. Raises `InputError` if its frames are too large in all."""
        factor = self.factor(height, width)
        height, width = (max(math.floor(side * factor + Fraction(1, 2)), 1) for side in (height, width))
        if height * width * frames > MAX_OUTPUT_PIXELS:
            what = f"{frames:,} frames of " * (frames > 1) + f"{width}x{height}"
            raise InputError(f"an output of {what} is over the limit of {MAX_OUTPUT_PIXELS:,} pixels")
        return height, width


def passes(factor: float | Fraction, scales: Collection[int]) -> tuple[int, ...]:
    """The scales to run in turn so as to reach `factor`: as few as can, and then overshooting least.

    The smallest comes first, since a pass costs by its input's size. An image that shrinks needs none.
    """
    if factor < 1:
        return ()
    for count in range(1, _MOST_PASSES + 1):
        chains = itertools.combinations_with_replacement(sorted(scales), count)
        if enough := [chain for chain in chains if math.prod(chain) >= factor]:
            return min(enough, key=math.prod)
    raise UsageError("This model does not enlarge, so it takes no size but `scale=1`.")
