"""Where tiles lie along one axis."""

import math
from typing import NamedTuple

_BEYOND = 2**24  # A core at the image's far edge ends here, to include any padding that the model adds.


class Span(NamedTuple):
    """A tile along one axis, in input pixels. Its core is the part that it owns, and its halo is context."""

    start: int
    stop: int
    outer_start: int
    outer_stop: int

    @property
    def outer(self) -> slice:
        return slice(self.outer_start, self.outer_stop)

    def core(self) -> tuple[int, int]:
        """The core's start and stop within the tile."""
        stop = self.stop - self.outer_start if self.stop < self.outer_stop else _BEYOND
        return self.start - self.outer_start, stop

    def core_slice(self, zoom: float) -> slice:
        start, stop = self.core()
        return slice(int(start * zoom), int(stop * zoom))


def spans(size: int, side: int, halo: int, alignment: int = 1) -> list[Span]:
    """Cuts `size` into cores of about `side` at most.

    All tiles are one size, so a runtime compiles only one: at the image's ends, the halo reaches further in. That
    size leaves the same remainder by `alignment` as the image's, so strided layers pad a tile as they pad the image.
    """
    count = math.ceil(size / side)
    step = math.ceil(size / count / alignment) * alignment
    outer = min(step + 2 * halo + size % alignment, size)
    tiles = []
    for start in range(0, size, step):
        outer_start = min(max(start - halo, 0), size - outer)
        tiles.append(Span(start, min(start + step, size), outer_start, outer_start + outer))
    return tiles
