"""Overlapping tiles that share nothing, for models that cannot be tiled exactly."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from sr_keras.tiling.plan import Block, Plan, Progress
from sr_keras.tiling.spans import Span, spans

Enlarge = Callable[[np.ndarray], np.ndarray]
OVERLAP = 32  # Input pixels on each side of a tile that are computed and thrown away.
FIXED_OVERLAP = 8  # The same for a file of one size, whose tiles are small.


def blocks(enlarge: Enlarge, image: np.ndarray, plan: Plan, outer_side: int, progress: Progress) -> Iterator[Block]:
    """`enlarge` on each tile of about `outer_side`, overlap included."""
    overlap = -(-OVERLAP // plan.multiple) * plan.multiple
    side = max(outer_side - 2 * overlap, overlap)
    rows, columns = (spans(size, side, overlap, plan.multiple) for size in image.shape[:2])
    return _cores(enlarge, image, rows, columns, plan.scale, progress)


def fixed_blocks(
    enlarge: Enlarge, image: np.ndarray, size: tuple[int, int], scale: int, progress: Progress
) -> Iterator[Block]:
    """`enlarge` on tiles of exactly `size`. A smaller image is mirrored out to that, and its block is larger too.

    examples/android/Tiler.kt does the same.
    """
    padding = [(0, max(side - length, 0)) for side, length in zip(size, image.shape, strict=False)]
    if any(after for _, after in padding):
        image = np.pad(image, [*padding, (0, 0)], "symmetric")
    rows, columns = map(_fixed_spans, image.shape[:2], size, [fixed_overlap(size)] * 2)
    return _cores(enlarge, image, rows, columns, scale, progress)


def fixed_overlap(size: tuple[int, int]) -> int:
    return min(FIXED_OVERLAP, min(size) // 4)


def _fixed_spans(length: int, side: int, overlap: int) -> list[Span]:
    """The first and the last tile end where the image does, so they need no overlap there."""
    tiles, start = [], 0
    while start < length:
        outer_start = min(max(start - overlap, 0), length - side)
        outer_stop = outer_start + side
        stop = length if outer_stop == length else outer_stop - overlap
        tiles.append(Span(start, stop, outer_start, outer_stop))
        start = stop
    return tiles


def _cores(
    enlarge: Enlarge, image: np.ndarray, rows: list[Span], columns: list[Span], scale: int, progress: Progress
) -> Iterator[Block]:
    for down, across in itertools.product(rows, columns):
        large = enlarge(image[down.outer, across.outer])
        yield down.start * scale, across.start * scale, large[down.core_slice(scale), across.core_slice(scale)]
        progress(1 / (len(rows) * len(columns)))
