"""Non-local attention over a sliding window, computed exactly on tiles of queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from sr_keras.errors import UsageError
from sr_keras.layers.base import Shape, Tensor, register, take

TILE = 11
MASKED = 1e9  # Not infinity, which would give NaN for queries in the padding.


@dataclass
class _Axis:
    """How one axis is cut: `count` tiles of `tile` queries, each with `span` tiles of keys."""

    size: Any
    tile: int
    span: int
    reach: int  # How far before its first query a tile's keys start.

    @property
    def count(self) -> Any:
        return (self.size + self.tile - 1) // self.tile

    @property
    def keys(self) -> int:
        return self.span * self.tile

    def padding(self, *, keys: bool) -> tuple[Any, Any]:
        spare = self.count * self.tile - self.size
        return (self.reach, spare + self.keys - self.tile - self.reach) if keys else (0, spare)

    def hidden(self, radius: int) -> np.ndarray:
        """`(tile, keys)`: true where a key is outside a query's window."""
        return np.abs(np.arange(self.keys) - self.reach - np.arange(self.tile)[:, None]) > radius

    def windows(self, tiles: Tensor, start: Any = 0, count: Any = None) -> Tensor:
        """The keys of `count` tiles from `start`: `(n, tiles, tile, c)` to `(n, count, keys, c)`."""
        count = self.count if count is None else count
        return ops.concatenate([take(tiles, 1, start + i, count) for i in range(self.span)], axis=2)


def _in_bands(attend: Callable[..., Tensor], queries: Tensor, context: list[Tensor], down: _Axis, bands: int) -> Tensor:
    """`attend` on `bands` groups of tile rows, without a loop. Where the size is not known, some may be empty."""
    batch, parts = ops.shape(queries)[0], []
    bands = min(bands, down.count) if isinstance(down.count, int) else bands
    for band in range(bands):
        start = band * down.count // bands
        count = (band + 1) * down.count // bands - start
        rows = [take(queries, 1, start, count), *(down.windows(tensor, start, count) for tensor in context)]
        attended = attend(*(ops.reshape(row, (batch * count, *ops.shape(row)[2:])) for row in rows))
        parts.append(ops.reshape(attended, (batch, count, *ops.shape(attended)[1:])))
    return ops.concatenate(parts, axis=1)


@register
class NonLocal(keras.layers.Layer):
    """`x + out(softmax(q . k) v)` over the `window` x `window` positions around each position.

    q, k and v have a quarter of the channels, the logits are unscaled, and positions outside the image are
    left out of the softmax. `out` starts at zero, so the layer starts as an identity.

    One row of tiles is computed at a time, and computed again in the backward pass. For runtimes without
    loops, `bands`, given here or to the call, splits the rows into that many unrolled groups instead.
    """

    def __init__(self, window: int = 45, bands: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if window < 1 or window % 2 == 0:
            raise UsageError(f"`window` must be a positive odd number, got {window!r}.")
        self.window, self.bands = window, bands

    @property
    def reach(self) -> int:
        return self.window // 2

    def build(self, shape: Shape) -> None:
        channels, self.depth = shape[-1], max(shape[-1] // 4, 1)
        self.qkv_kernel = self.add_weight((1, 1, channels, 3 * self.depth), "glorot_uniform", name="qkv_kernel")
        self.qkv_bias = self.add_weight((3 * self.depth,), "zeros", name="qkv_bias")
        self.out_kernel = self.add_weight((1, 1, self.depth, channels), "zeros", name="out_kernel")
        self.out_bias = self.add_weight((channels,), "zeros", name="out_bias")

    def call(self, features: Tensor, bands: int | None = None) -> Tensor:
        def project(part: int, extra: list[float]) -> Tensor:
            """q, k or v, with a constant channel added for each of `extra`."""
            own = slice(part * self.depth, (part + 1) * self.depth)
            kernel, bias = (
                ops.concatenate([weight[..., own], weight[..., : len(extra)]], axis=-1)
                for weight in (self.qkv_kernel, self.qkv_bias)
            )
            # Masking in float32 also keeps the constant channel's huge gradient out of half precision.
            real, constants = np.array([[1] * self.depth + [0] * len(extra), [0] * self.depth + extra], "float32")
            return ops.cast(ops.conv(features, kernel) + bias, "float32") * real + constants

        # One more channel holds MASKED in the queries, 0 in real keys and -1 in the padding around them,
        # so the product itself masks what lies outside the image.
        attended = self._attend(project(0, [MASKED]), project(1, [0]), project(2, []), bands or self.bands)
        attended = ops.cast(attended, self.compute_dtype)
        return features + (ops.conv(attended, self.out_kernel) + self.out_bias)

    def _cut(self, size: Any, bands: int | None) -> _Axis:
        span = -(-(self.window - 1) // TILE) + 1
        if bands is None and isinstance(size, int) and 1 < size <= span * TILE:
            return _Axis(size, size, 1, 0)  # A training patch has fewer keys in all than one tile would see.
        return _Axis(size, TILE, span, self.window // 2)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, bands: int | None) -> Tensor:
        batch, height, width, _ = ops.shape(queries)
        down, across = self._cut(height, bands), self._cut(width, bands)
        radius = self.window // 2
        hidden = across.hidden(radius)[:, None, :, None] | down.hidden(radius)[None, :, None, :]
        mask = ops.convert_to_tensor(hidden.reshape(across.tile * down.tile, -1) * np.float32(-MASKED))

        def tile_rows(tensor: Tensor, *, keys: bool) -> Tensor:
            """`(batch, rows of tiles, pixel rows, width * channels)`."""
            padding = [(0, 0), down.padding(keys=keys), across.padding(keys=keys), (0, 0)]
            tensor = ops.pad(tensor, padding, constant_values=-1.0)
            return ops.reshape(tensor, (batch, -1, down.tile, ops.shape(tensor)[2] * tensor.shape[3]))

        def attend(*rows: Tensor) -> Tensor:
            return self._attend_rows(rows, down, across, mask)

        queries = tile_rows(queries, keys=False)
        context = [tile_rows(tensor, keys=True) for tensor in (keys, values)]
        if bands is not None:
            attended = _in_bands(attend, queries, context, down, bands)
        elif down.span == 1:
            attended = keras.remat(attend)(*(tensor[:, 0] for tensor in (queries, *context)))
        else:
            stacked = [ops.swapaxes(tensor, 0, 1) for tensor in (queries, *map(down.windows, context))]
            attended = ops.swapaxes(ops.map(lambda row: keras.remat(attend)(*row), stacked), 0, 1)
        shape = (batch, down.count * down.tile, across.count * across.tile, self.depth)
        return ops.reshape(attended, shape)[:, :height, :width]

    def _attend_rows(self, rows: Sequence[Tensor], down: _Axis, across: _Axis, mask: Tensor) -> Tensor:
        """Attention within `(n, pixel rows, width * channels)` queries, keys and values."""
        count = ops.shape(rows[0])[0]

        def tiles(row: Tensor, depth: int, *, keys: bool) -> Tensor:
            """`(n, tiles, positions, depth)`, positions running down each column first."""
            height, length = (down.keys, across.count + across.span - 1) if keys else (down.tile, across.count)
            columns = ops.swapaxes(ops.reshape(row, (count, height, length * across.tile, depth)), 1, 2)
            grouped = ops.reshape(columns, (count, length, across.tile * height, depth))
            return across.windows(grouped) if keys else grouped

        queries, keys = tiles(rows[0], self.depth + 1, keys=False), tiles(rows[1], self.depth + 1, keys=True)
        weights = ops.softmax(ops.matmul(queries, ops.swapaxes(keys, 2, 3)) + mask)
        attended = ops.matmul(weights, tiles(rows[2], self.depth, keys=True))
        width = across.count * across.tile
        columns = ops.reshape(attended, (count, width, down.tile, self.depth))
        return ops.reshape(ops.swapaxes(columns, 1, 2), (count, down.tile, width * self.depth))

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "window": self.window, "bands": self.bands}
