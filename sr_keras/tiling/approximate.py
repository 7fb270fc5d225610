"""Overlapping tiles that share nothing, for models that cannot be tiled exactly."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from sr_keras.tiling.plan import Block, Plan, Progress
from sr_keras.tiling.spans import spans

OVERLAP = 32  # Input pixels on each side of a tile that are computed and thrown away.


def blocks(
    enlarge: Callable[[np.ndarray], np.ndarray], image: np.ndarray, plan: Plan, outer_side: int, progress: Progress
) -> Iterator[Block]:
    """`enlarge` on each tile of about `outer_side`, overlap included."""
    overlap = -(-OVERLAP // plan.multiple) * plan.multiple
    side = max(outer_side - 2 * overlap, overlap)
    rows, columns = (spans(size, side, overlap, plan.multiple) for size in image.shape[:2])
    for down, across in itertools.product(rows, columns):
        large = enlarge(image[down.outer, across.outer])
        core = large[down.core_slice(plan.scale), across.core_slice(plan.scale)]
        yield down.start * plan.scale, across.start * plan.scale, core
        progress(1 / (len(rows) * len(columns)))
