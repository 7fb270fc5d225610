"""What every runtime does with an image: one pass where that fits, and tiles where it does not."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from sr_keras import resize
from sr_keras.errors import InputError
from sr_keras.tiling import approximate
from sr_keras.tiling.plan import Block, Function, Plan, Progress
from sr_keras.tiling.sweep import Sweep

# For a model whose layers cannot be seen. MAMNet at x2 needs this much; CWSR needs more, and MAMNet at x4 less.
_GUESSED_VALUES_PER_OUTPUT_PIXEL = 75


class UnsuitableError(Exception):
    """This runtime cannot run this model, or gives another picture than the model does."""


class OutOfMemoryError(MemoryError):
    """A device ran out of memory. Smaller tiles may fit."""


def opaque_plan(scale: int, multiple: int, unknown: str, pooling: str) -> Plan:
    """The plan of a model that can only be run whole."""
    return Plan(scale, multiple, _GUESSED_VALUES_PER_OUTPUT_PIXEL * scale**2, pooling, unknown)


def check_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise InputError("the model gives NaN or infinity for this image. In half precision, try --precision float32.")


class Runtime(ABC):
    """Enlarges RGB `(h, w, 3)` in 0-255: uint8 to uint8, or float32 to unclipped float32."""

    name: str
    precision: str
    plan: Plan

    @property
    def scale(self) -> int:
        return self.plan.scale

    @abstractmethod
    def one_pass(self, image: np.ndarray) -> np.ndarray:
        """The whole image at once, whatever memory that takes."""

    def blocks(
        self, image: np.ndarray, memory: int, progress: Progress, *, approximate_tiles: bool = False
    ) -> Iterator[Block]:
        """The output in parts, made within `memory` bytes. A later part may replace an earlier one."""
        height, width = image.shape[:2]
        spare_rows, spare_columns = -height % self.plan.multiple, -width % self.plan.multiple
        if spare_rows or spare_columns:
            image = np.pad(image, [(0, spare_rows), (0, spare_columns), (0, 0)], "edge")
        for top, left, block in self._blocks(image, memory, progress, approximate_tiles):
            yield top, left, block[: height * self.scale - top, : width * self.scale - left]

    def _blocks(self, image: np.ndarray, memory: int, progress: Progress, approximate_tiles: bool) -> Iterator[Block]:
        needed = image.shape[0] * image.shape[1] * self._bytes_per_pixel
        if needed <= memory:
            yield 0, 0, self.one_pass(image)
            progress(1)
        elif approximate_tiles:
            side = math.isqrt(int(max(memory, 0) / self._bytes_per_pixel))
            yield from approximate.blocks(self.one_pass, image, self.plan, side, progress)
        else:
            raise InputError(
                f"one pass needs about {needed / 2**30:.2g} GB, which is over the memory budget, and exact tiles "
                f"are not possible with {self.plan.unknown}. Raise --max-memory, or pass --approximate-tiles "
                "(approximate_tiles=True) for overlapping tiles, which may show seams."
            )

    @property
    def _bytes_per_pixel(self) -> float:
        return self.plan.working_values * (2 if self.precision in ("bfloat16", "float16") else 4)


class Bicubic(Runtime):
    name, precision = "NumPy", "rounded as MATLAB rounds"

    def __init__(self, scale: int) -> None:
        self.plan = Plan(scale, multiple=1, working_values=9 * scale**2, pooling="none")

    def one_pass(self, image: np.ndarray) -> np.ndarray:
        return resize.enlarge(image, self.scale)

    def _blocks(self, image: np.ndarray, memory: int, progress: Progress, approximate_tiles: bool) -> Iterator[Block]:
        """Overlapping tiles are exact for a filter this short."""
        return super()._blocks(image, memory, progress, approximate_tiles=True)


class StagedRuntime(Runtime):
    """Runs a model's graph: all of it at once, or stage by stage on exact tiles."""

    pass_bytes: int  # A larger pass is no faster, and on a CPU it is slower.
    tile_bytes: int

    def __init__(self, plan: Plan, precision: str) -> None:
        self.plan, self.precision = plan, precision
        self._functions: dict[tuple[int | None, str], Function] = {}

    @abstractmethod
    def _compile(self, stage: int | None, dtype: str) -> Function:
        """The function of `graph.stage_functions.stage_function`."""

    def _release(self) -> None:
        """Frees the working memory of the stages that have run."""

    def _function(self, stage: int | None, dtype: str) -> Function:
        if (stage, dtype) not in self._functions:
            self._functions[stage, dtype] = self._compile(stage, dtype)
        return self._functions[stage, dtype]

    def one_pass(self, image: np.ndarray) -> np.ndarray:
        large, total = self._function(None, image.dtype.name)(image[None])
        check_finite(total)
        return large[0]

    def _blocks(self, image: np.ndarray, memory: int, progress: Progress, approximate_tiles: bool) -> Iterator[Block]:
        if self.plan.unknown:
            yield from super()._blocks(image, memory, progress, approximate_tiles)
            return
        working_memory = self._working_memory(memory)
        while True:
            try:
                yield from self._exact_blocks(image, memory, working_memory, progress)
                return
            except OutOfMemoryError:
                if self._tile_side(working_memory) == self._tile_side(0):
                    raise
                working_memory = min(working_memory, self.pass_bytes) // 4

    def _working_memory(self, memory: int) -> int:
        """What one pass or tile may take, given the budget on the host."""
        return memory

    def _tile_side(self, working_memory: int) -> int:
        """The side of a tile's core."""
        halo, alignment = self.plan.halo, self.plan.alignment
        fastest = max(math.sqrt(self.tile_bytes / self._bytes_per_pixel), 12 * halo)  # Halos must not take over.
        affordable = math.sqrt(max(working_memory, 0) / 2 / self._bytes_per_pixel)
        side = int(min(fastest, affordable) - 2 * halo) // alignment * alignment
        return max(side, 2 * halo, 16)

    def _exact_blocks(self, image: np.ndarray, memory: int, working_memory: int, progress: Progress) -> Iterator[Block]:
        side = self._tile_side(working_memory)
        tile_pixels = (side + 2 * self.plan.halo) ** 2
        pixels = image.shape[0] * image.shape[1]
        if pixels <= tile_pixels or pixels * self._bytes_per_pixel <= min(working_memory, self.pass_bytes):
            yield 0, 0, self.one_pass(image)
            progress(1)
            return

        def stage_function(stage: int) -> Function:
            self._release()
            function = self._function(stage, image.dtype.name)
            return _checked(function) if stage == len(self.plan.stages) - 1 else function

        sweep = Sweep(self.plan, image, side, room=int(memory - tile_pixels * self._bytes_per_pixel))
        try:
            yield from sweep.blocks(stage_function, progress)
        finally:
            self._release()


def _checked(last_stage: Function) -> Function:
    def function(*arrays: np.ndarray) -> Sequence[np.ndarray]:
        large, total = last_stage(*arrays)
        check_finite(total)
        return large, total

    return function
