"""What runs a model: a whole image in one pass where that fits, and exact tiles where it does not."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from sr_keras import resize
from sr_keras.tiling.plan import Plan
from sr_keras.tiling.sweep import Block, Function, Progress, Sweep


class Runtime(ABC):
    scale: int
    precision: str
    pooling: str = "global"

    @abstractmethod
    def blocks(self, image: np.ndarray, memory: int, progress: Progress) -> Iterator[Block]:
        """Enlarges RGB `(h, w, 3)` in 0-255: uint8 to uint8, or float32 to unclipped float32."""


class Bicubic(Runtime):
    precision, pooling = "8 bits, as MATLAB", "none"

    def __init__(self, scale: int) -> None:
        self.scale = scale

    def blocks(self, image: np.ndarray, memory: int, progress: Progress) -> Iterator[Block]:
        yield 0, 0, resize.enlarge(image, self.scale)
        progress(1)


class StagedRuntime(Runtime):
    """Runs a network's stages, or all of it at once."""

    pass_bytes: int  # A larger pass is no faster, and on a CPU it is slower.
    tile_bytes: int

    def __init__(self, plan: Plan, precision: str) -> None:
        self.plan, self.precision, self.scale, self.pooling = plan, precision, plan.scale, plan.pooling
        self._functions: dict[tuple[int | None, str], Function] = {}

    @abstractmethod
    def _compile(self, stage: int | None, dtype: str) -> Function:
        """The function of `staging.Staged.graph`."""

    def _release(self) -> None:
        """Frees the working memory of the functions that have run."""

    def _function(self, stage: int | None, dtype: str) -> Function:
        if stage is not None:
            self._release()
        if (stage, dtype) not in self._functions:
            self._functions[stage, dtype] = self._compile(stage, dtype)
        return self._functions[stage, dtype]

    def blocks(self, image: np.ndarray, memory: int, progress: Progress) -> Iterator[Block]:
        margin = self.plan.margin
        (height, width), border = np.multiply(image.shape[:2], self.scale), margin * self.scale
        framed = np.pad(image, [(margin, margin), (margin, margin), (0, 0)], "symmetric") if margin else image
        for top, left, block in self._blocks(framed, memory, progress):
            top, left = top - border, left - border
            block = block[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
            yield max(top, 0), max(left, 0), block

    def _blocks(self, image: np.ndarray, memory: int, progress: Progress) -> Iterator[Block]:
        plan, dtype = self.plan, image.dtype.name
        per_pixel = plan.working_values * (2 if self.precision in ("bfloat16", "float16") else 4)
        pixels = image.shape[0] * image.shape[1]
        # Halos must not take most of the time, and no tile is smaller than its halo, whatever the budget.
        wanted = max(math.sqrt(self.tile_bytes / per_pixel), 12 * plan.halo)
        outer = int(min(wanted, math.sqrt(max(memory, 0) / 2 / per_pixel)))
        side = max((outer - 2 * plan.halo) // plan.alignment * plan.alignment, 2 * plan.halo, 16)
        outer = side + 2 * plan.halo
        if pixels * per_pixel <= min(memory, self.pass_bytes) or pixels <= outer**2:
            yield 0, 0, self._function(None, dtype)(image[None])[0][0]
            progress(1)
            return
        sweep = Sweep(plan, image, side, room=int(memory - outer**2 * per_pixel))
        try:
            yield from sweep.blocks(lambda stage: self._function(stage, dtype), progress)
        finally:
            self._release()
