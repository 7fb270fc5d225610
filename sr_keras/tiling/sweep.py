"""Exact tiling. Where a model pools over the whole image, overlapping tiles alone would be wrong.

The image is swept once for each stage. Every tile keeps its features with a halo around them. Before a
tile's next stage, the halo is refreshed from its neighbours, and the statistics of all tiles are merged.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import numpy as np

from sr_keras.tiling.plan import CORE, IMAGE, Block, Function, Plan, Progress, Stage
from sr_keras.tiling.spans import Span, spans
from sr_keras.tiling.statistics import Pooled, merge
from sr_keras.tiling.store import Store

Tile = tuple[int, int]  # Its row and column.


class Sweep:
    """One image through a plan's stages, in tiles of at most `side`, which must be at least twice the halo."""

    def __init__(self, plan: Plan, image: np.ndarray, side: int, room: int) -> None:
        self._plan, self._image, self._store = plan, image, Store(room)
        self._rows, self._columns = (spans(size, side, plan.halo, plan.alignment) for size in image.shape[:2])
        self._tiles = list(itertools.product(range(len(self._rows)), range(len(self._columns))))
        self._statistics: dict[str, np.ndarray] = {}

    def blocks(self, compile_stage: Callable[[int], Function], progress: Progress) -> Iterator[Block]:
        last, scale = len(self._plan.stages) - 1, self._plan.scale
        with closing(self._store):
            for index in range(last):
                self._keep(self._plan.stages[index], self._run(index, compile_stage(index), progress))
            for (row, column), (large, _) in self._run(last, compile_stage(last), progress):
                down, across = self._rows[row], self._columns[column]
                core = large[0, down.core_slice(scale), across.core_slice(scale)]
                yield down.start * scale, across.start * scale, core

    def _run(self, index: int, function: Function, progress: Progress) -> Iterator[tuple[Tile, Sequence[np.ndarray]]]:
        """A stage's results for each tile. Features are freed as soon as no tile needs them any more."""
        stages = self._plan.stages
        read_later = {name for stage in stages[index + 1 :] for name in stage.inputs}
        spent = [name for name in stages[index].inputs if name in self._plan.zooms and name not in read_later]
        lag = len(self._columns) + 1  # A tile's last reader is its neighbour below and to the right.
        for position, tile in enumerate(self._tiles):
            yield tile, function(*(self._input(name, tile) for name in stages[index].inputs))
            if position >= lag:
                self._drop(spent, [self._tiles[position - lag]])
            progress(1 / (len(stages) * len(self._tiles)))
        self._drop(spent, self._tiles[-lag:])

    def _drop(self, names: list[str], tiles: list[Tile]) -> None:
        for key in itertools.product(names, tiles):
            self._store.drop(key)

    def _keep(self, stage: Stage, results: Iterator[tuple[Tile, Sequence[np.ndarray]]]) -> None:
        """Stores each tile's features, and merges the tiles' statistics."""
        pooled = []
        for tile, arrays in results:
            features, pooling = arrays[: len(stage.outputs)], arrays[len(stage.outputs) :]
            if stage is self._plan.stages[0] and tile == (0, 0):
                self._check_room(sum(array.nbytes for array in features))
            for name, array in zip(stage.outputs, features, strict=True):
                self._store.put((name, tile), array)
            if stage.statistics:
                size, mean, *statistics = pooling
                pooled.append(Pooled(self._core_area(tile, size, stage.zoom), mean, statistics))
        for index, (name, kind) in enumerate(stage.statistics.items()):
            self._statistics[name] = merge(kind, index, pooled)

    def _core_area(self, tile: Tile, size: np.ndarray, zoom: float) -> int:
        down, across = self._rows[tile[0]], self._columns[tile[1]]
        height, width = size.tolist()
        return len(range(height)[down.core_slice(zoom)]) * len(range(width)[across.core_slice(zoom)])

    def _check_room(self, first_tile_bytes: int) -> None:
        # No later stage carries much more than twice what the first does, while two rows of tiles overlap.
        growth = 2 * (1 + min(2 / len(self._rows), 1))
        self._store.expect(math.ceil(first_tile_bytes * len(self._tiles) * growth))

    def _input(self, name: str, tile: Tile) -> np.ndarray:
        down, across = self._rows[tile[0]], self._columns[tile[1]]
        if name == IMAGE:
            return self._image[None, down.outer, across.outer]
        if name == CORE:
            return np.array([*down.core(), *across.core()], np.int32)
        if name in self._statistics:
            return self._statistics[name]
        features, zoom = self._store.get((name, tile)), self._plan.zooms[name]
        for row, column in self._neighbours(tile):
            theirs = self._store.get((name, (row, column)))
            our_rows, their_rows = _overlap(down, self._rows[row], zoom, features.shape[1])
            our_columns, their_columns = _overlap(across, self._columns[column], zoom, features.shape[2])
            features[:, our_rows, our_columns] = theirs[:, their_rows, their_columns]
        return features

    def _neighbours(self, tile: Tile) -> list[Tile]:
        row, column = tile
        rows = range(max(row - 1, 0), min(row + 2, len(self._rows)))
        columns = range(max(column - 1, 0), min(column + 2, len(self._columns)))
        return [other for other in itertools.product(rows, columns) if other != tile]


def _overlap(ours: Span, theirs: Span, zoom: float, size: int) -> tuple[slice, slice]:
    """Where their core lies within our tile, both `size` long: as a slice of our features, and of theirs."""
    our_origin, their_origin = int(ours.outer_start * zoom), int(theirs.outer_start * zoom)
    core = theirs.core_slice(zoom)
    start = max(their_origin + core.start, our_origin)
    stop = max(min(their_origin + min(core.stop, size), our_origin + size), start)
    return slice(start - our_origin, stop - our_origin), slice(start - their_origin, stop - their_origin)
