"""Exact tiling. Both networks pool over the whole image, so overlapping tiles alone would be wrong.

The image is swept once for each stage. Every tile keeps its features with a halo around them. Before a
tile's next stage, the halo is refreshed from its neighbours, and the statistics of all tiles are merged.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from sr_keras.tiling.plan import CORE, IMAGE, Plan, Stage
from sr_keras.tiling.store import Store

Function = Callable[..., Sequence[np.ndarray]]
Block = tuple[int, int, np.ndarray]  # A part of the output: its top, its left and its pixels.
Progress = Callable[[float], object]  # Takes the share of the work done since the last call.
_BEYOND = 2**24  # A core at the image's edge ends here, to include the padding that CWSR adds.


class Span(NamedTuple):
    """A tile along one axis, in input pixels: its core, and the core with its halo."""

    start: int
    stop: int
    outer_start: int
    outer_stop: int

    def core(self) -> tuple[int, int]:
        stop = self.stop - self.outer_start if self.stop < self.outer_stop else _BEYOND
        return self.start - self.outer_start, stop


def spans(size: int, side: int, plan: Plan) -> list[Span]:
    """Cuts `size` into cores of about `side` at most. Halos at the ends reach further in, to make one tile size."""
    step = math.ceil(size / math.ceil(size / side) / plan.alignment) * plan.alignment
    outer = step + 2 * plan.halo
    last = max(size - outer + plan.alignment - 1, 0) // plan.alignment * plan.alignment
    origins = {start: min(max(start - plan.halo, 0), last) for start in range(0, size, step)}
    return [Span(start, min(start + step, size), at, min(at + outer, size)) for start, at in origins.items()]


class Sweep:
    """One image through a plan's stages, in tiles of at most `side`, which must be at least the halo."""

    def __init__(self, plan: Plan, image: np.ndarray, side: int, room: int) -> None:
        self._plan, self._image, self._store = plan, image, Store(room)
        self._rows, self._columns = (spans(size, side, plan) for size in image.shape[:2])
        self._statistics: dict[str, np.ndarray] = {}

    def blocks(self, compile_stage: Callable[[int], Function], progress: Progress) -> Iterator[Block]:
        stages, scale = self._plan.stages, self._plan.scale
        tiles = list(itertools.product(range(len(self._rows)), range(len(self._columns))))
        with closing(self._store):
            for index, stage in enumerate(stages):
                function, moments, areas = compile_stage(index), [], []
                later = {name for other in stages[index + 1 :] for name in other.inputs}
                spent = [name for name in stage.inputs if name in self._plan.zooms and name not in later]
                lag = len(self._columns) + 1  # A tile's last reader is its neighbour below and to the right.
                for position, (row, column) in enumerate(tiles):
                    down, across = self._rows[row], self._columns[column]
                    results = function(*(self._input(name, row, column) for name in stage.inputs))
                    if stage is stages[-1]:
                        (top, bottom), (left, right) = (np.multiply(span.core(), scale) for span in (down, across))
                        yield down.start * scale, across.start * scale, results[0][0, top:bottom, left:right]
                    else:
                        if index == position == 0:
                            self._check_room(stage, results, down, across)
                        for name, features in zip(stage.outputs, results, strict=False):
                            self._store.put((name, row, column), features)
                        moments.append(results[len(stage.outputs) :])
                        areas.append(self._area(stage, results, down, across))
                    del results
                    for name in spent if position >= lag else ():
                        self._store.drop((name, *tiles[position - lag]))
                    progress(1 / (len(stages) * len(tiles)))
                for name, tile in itertools.product(spent, tiles[-lag:]):
                    self._store.drop((name, *tile))
                for i, (name, kind) in enumerate(stage.pools.items()):
                    values, means = (np.array([tile[2 * i + j] for tile in moments], float) for j in (0, 1))
                    self._statistics[name] = merge(kind, values, means, np.array(areas))

    def _area(self, stage: Stage, results: Sequence[np.ndarray], down: Span, across: Span) -> int:
        """The positions that the tile pooled. The pooled feature is the stage's last."""
        zoom, shape = self._plan.zooms[stage.outputs[-1]], results[len(stage.outputs) - 1].shape
        cores = (span.core() for span in (down, across))
        return math.prod(min(int(b * zoom), n) - int(a * zoom) for (a, b), n in zip(cores, shape[1:], strict=False))

    def _check_room(self, stage: Stage, results: Sequence[np.ndarray], down: Span, across: Span) -> None:
        def pixels(rows: Sequence[Span], columns: Sequence[Span]) -> int:
            return math.prod(sum(span.outer_stop - span.outer_start for span in axis) for axis in (rows, columns))

        first = sum(features.nbytes for features in results[: len(stage.outputs)])
        # No later stage carries much more than twice what the first does, while two rows of tiles overlap.
        growth = 2 * (1 + min(2 / len(self._rows), 1))
        self._store.expect(int(first * growth * pixels(self._rows, self._columns) / pixels([down], [across])))

    def _input(self, name: str, row: int, column: int) -> np.ndarray:
        down, across = self._rows[row], self._columns[column]
        if name == IMAGE:
            return self._image[None, down.outer_start : down.outer_stop, across.outer_start : across.outer_stop]
        if name == CORE:
            return np.array([*down.core(), *across.core()], np.int32)
        if name in self._statistics:
            return self._statistics[name]
        features, zoom = self._store.get((name, row, column)), self._plan.zooms[name]
        for y, x in itertools.product((row - 1, row, row + 1), (column - 1, column, column + 1)):
            if (y, x) != (row, column) and 0 <= y < len(self._rows) and 0 <= x < len(self._columns):
                theirs = self._store.get((name, y, x))
                rows = _overlap(down, self._rows[y], zoom, features.shape[1], theirs.shape[1])
                columns = _overlap(across, self._columns[x], zoom, features.shape[2], theirs.shape[2])
                features[:, rows[0], columns[0]] = theirs[:, rows[1], columns[1]]
        return features


def _overlap(ours: Span, theirs: Span, zoom: float, our_size: int, their_size: int) -> tuple[slice, slice]:
    """Where their core lies within our tile: as a slice of our features, and of theirs."""
    our_origin, their_origin = int(ours.outer_start * zoom), int(theirs.outer_start * zoom)
    start = max(int(theirs.start * zoom), our_origin)
    stop = min(their_origin + min(int(theirs.core()[1] * zoom), their_size), our_origin + our_size)
    return slice(start - our_origin, stop - our_origin), slice(start - their_origin, stop - their_origin)


def merge(kind: str, values: np.ndarray, means: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The whole image's statistic from each tile's statistic and mean, by the law of total variance."""
    if kind == "max":
        return values.max(axis=0).astype(np.float32)
    gaps = means - np.average(means, axis=0, weights=areas)
    if kind == "variance":
        values = values + gaps**2
    elif kind == "covariance":
        values = values + gaps[:, 0] * gaps[:, 0].swapaxes(2, 3)
    return np.average(values, axis=0, weights=areas).astype(np.float32)
