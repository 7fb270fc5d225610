"""A linear tail folded into one 5x5 convolution at the input's resolution, and one depth-to-space.

The zero padding inside the tail makes the outermost ring of pixels differ. So each side and each corner has a
kernel of its own, and the result is exact everywhere.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from keras import ops

from sr_keras import layers
from sr_keras.graph.layer_graph import LayerGraph, Step
from sr_keras.graph.linear_tail import RADIUS, Affine, Shuffle, Tail, find_tail
from sr_keras.layers.base import Tensor, minimum_size, take

FOLDED = "folded_tail"  # The names of the two steps before the depth-to-space.
PACKED = "folded_tail_offset"

FIRST, MIDDLE, LAST = "first", "middle", "last"  # A pixel's place along an axis.
Place = tuple[str, str]  # Down and across.
Convolve = Callable[[Tensor, Tensor, Tensor, str], Tensor]  # Takes features, a kernel, a bias and the padding.
_INSIDE = {FIRST: slice(RADIUS, None), MIDDLE: slice(None), LAST: slice(RADIUS + 1)}  # A kernel's taps in the image.


class Filter(NamedTuple):
    kernel: Tensor
    bias: Tensor


def fold(graph: LayerGraph, *, trainable: bool = False) -> LayerGraph:
    """`graph` with its linear tail folded, if it has one.

    With `trainable`, each call folds the tail's current weights, and gradients flow back to them.
    """
    tail = find_tail(graph)
    if tail is None:
        return graph
    first, last = graph.steps[tail.names[0]], graph.steps[tail.names[-1]]
    _, height, width, _ = last.shape
    packed_shape = (1, height // tail.scale, width // tail.scale, tail.channels * tail.scale**2)
    folded = FoldedTail(tail, first.dtype, trainable=trainable)
    add_offset = _AddOffset(folded.offset)
    shuffle = layers.DepthToSpace(tail.scale, dtype="float32")

    steps = {}
    for name, step in graph.steps.items():
        if name == tail.names[-1]:
            steps[FOLDED] = Step(folded, folded, first.sources, packed_shape, first.dtype)
            steps[PACKED] = Step(add_offset, add_offset, (FOLDED,), packed_shape, "float32")
            steps[name] = replace(step, operation=shuffle, call=shuffle, sources=(PACKED,), dtype="float32")
        elif name not in tail.names:
            steps[name] = step
    return LayerGraph(steps)


def folding_pays(graph: LayerGraph, pixels: int) -> bool:
    """Whether training through the folded tail saves work, on batches of so many input pixels.

    Folding runs the tail backwards on a window of about 9 pixels, for each output channel at each of 9 places.
    """
    tail = find_tail(graph)
    if tail is None:
        return False
    places = 1 if tail.crop else 9
    return pixels >= 2 * 9 * places * tail.channels * tail.scale**2


class FoldedTail:
    """Features to the tail's output less `offset`, still packed as `(b, h, w, s * s * c)`.

    The offset, such as a mean colour, is added afterwards in float32, so that half precision has less to hold.
    """

    reach = RADIUS

    def __init__(self, tail: Tail, dtype: str, *, trainable: bool) -> None:
        self.shift = -tail.crop
        self._tail = tail
        self._dtype = dtype
        # Cropping removes the outermost ring, and with it the need for its kernels.
        along = [MIDDLE] if tail.crop else [FIRST, MIDDLE, LAST]
        self._places = list(itertools.product(along, along))
        self.offset = _final_offset(tail)
        self._constants = None
        if not trainable:
            self._constants = {place: Filter(*map(ops.convert_to_numpy, own)) for place, own in self._filters().items()}

    def __call__(self, features: Tensor) -> Tensor:
        def convolve(strip: Tensor, kernel: Tensor, bias: Tensor, padding: str) -> Tensor:
            return ops.add(ops.conv(strip, ops.cast(kernel, self._dtype), padding=padding), ops.cast(bias, self._dtype))

        return self.assemble(ops.cast(features, self._dtype), convolve)

    def assemble(self, features: Tensor, convolve: Convolve) -> Tensor:
        """The output, with `convolve` for each convolution."""
        filters = self._constants or self._filters()
        if crop := self._tail.crop:
            return convolve(_framed(features, RADIUS - crop), *filters[MIDDLE, MIDDLE], "valid")

        def piece(strip: Tensor, place: Place) -> Tensor:
            if place == (MIDDLE, MIDDLE):
                return convolve(strip, *filters[place], "same")
            if MIDDLE in place:
                padding = [(RADIUS, RADIUS) if along == MIDDLE else (0, 0) for along in place]
                strip = ops.pad(strip, [(0, 0), *padding, (0, 0)])
            return convolve(strip, *filters[place], "valid")

        columns = []
        for across in (FIRST, MIDDLE, LAST):
            column = _strip(features, 2, across)
            first, middle, last = (piece(_strip(column, 1, down), (down, across)) for down in (FIRST, MIDDLE, LAST))
            columns.append(_join(first, middle, last, axis=1))
        return _join(columns[0], columns[1], columns[2], axis=2)

    def _filters(self) -> dict[Place, Filter]:
        kernels, biases = _differentiate(self._tail, self._places)
        return {
            (down, across): Filter(kernels[index][_INSIDE[down], _INSIDE[across]], biases[index] - self.offset)
            for index, (down, across) in enumerate(self._places)
        }


class _AddOffset:
    reach = 0

    def __init__(self, offset: np.ndarray) -> None:
        self._offset = offset

    def __call__(self, packed: Tensor) -> Tensor:
        return ops.cast(packed, "float32") + self._offset


def _final_offset(tail: Tail) -> np.ndarray:
    """What the tail's last affine steps make of zero."""
    offset = np.zeros(1, "float32")
    for link in tail.links:
        offset = offset * link.gain + link.offset if isinstance(link, Affine) else np.zeros(1, "float32")
    return np.tile(np.broadcast_to(offset, tail.channels), tail.scale**2).astype("float32")


def _differentiate(tail: Tail, places: list[Place]) -> tuple[Tensor, Tensor]:
    """Kernels `(places, 5, 5, inputs, outputs)` and biases `(places, outputs)`.

    A kernel is the slope of one input pixel's outputs with respect to the features around it. The slopes are
    carried back through the tail in a window that grows with each convolution.
    """
    outputs = tail.channels * tail.scale**2
    identity = np.eye(outputs, dtype="float32").reshape(outputs, tail.scale, tail.scale, tail.channels)
    slopes = ops.convert_to_tensor(np.concatenate([identity] * len(places)))
    biases = ops.zeros(len(places) * outputs, "float32")
    zoom = tail.scale
    border = 0  # The window is the pixel's own `zoom` positions, and this many more on each side.
    for link in reversed(tail.links):
        if isinstance(link, Affine):
            biases += ops.sum(slopes * link.offset.astype("float32"), axis=(1, 2, 3))
            slopes *= link.gain.astype("float32")
        elif isinstance(link, Shuffle):
            spare = -border % link.block
            slopes = ops.space_to_depth(_framed(slopes, spare), link.block)
            zoom, border = zoom // link.block, (border + spare) // link.block
        else:
            if link.use_bias:
                biases += ops.sum(ops.sum(slopes, axis=(1, 2)) * ops.cast(link.bias, "float32"), axis=1)
            slopes = ops.conv_transpose(slopes, ops.cast(link.kernel, "float32"), padding="valid")
            border += link.kernel_size[0] // 2
            slopes *= np.repeat(_inside_image(places, zoom, border), outputs, axis=0)
    side = 2 * RADIUS + 1
    kernels = ops.reshape(_framed(slopes, RADIUS - border), (len(places), outputs, side, side, -1))
    return ops.moveaxis(kernels, 1, -1), ops.reshape(biases, (len(places), outputs))


def _inside_image(places: list[Place], zoom: int, border: int) -> np.ndarray:
    """`(places, side, side, 1)`: 0 where the window is in a convolution's zero padding, and otherwise 1."""
    positions = np.arange(-border, zoom + border)
    along = {FIRST: positions >= 0, MIDDLE: np.ones(len(positions), bool), LAST: positions < zoom}
    return np.array([np.outer(along[down], along[across]) for down, across in places], "float32")[..., None]


def _framed(features: Tensor, border: int) -> Tensor:
    """With `border` zeros on each side, or cropped if it is negative."""
    if border < 0:
        return features[:, -border:border, -border:border]
    return ops.pad(features, [(0, 0), (border, border), (border, border), (0, 0)]) if border else features


def _strip(features: Tensor, axis: int, place: str) -> Tensor:
    """The three outermost rows or columns, filled up with zeros if the image has fewer."""
    if place == MIDDLE:
        return features
    size = ops.shape(features)[axis]
    count = minimum_size(size, 3)
    strip = take(features, axis, 0 if place == FIRST else size - count, count)
    if strip.shape[axis] == 3:
        return strip
    padding = [(0, 0)] * 4
    padding[axis] = (0, 3 - count) if place == FIRST else (3 - count, 0)
    shape = list(ops.shape(features))
    shape[axis] = 3
    return ops.reshape(ops.pad(strip, padding), shape)  # The TFLite converter loses track of the channels.


def _join(first: Tensor, middle: Tensor, last: Tensor, axis: int) -> Tensor:
    """`middle` with its first and last row replaced.

    In an image one pixel high, the only row is both the first and the last. It differs from a middle row by the
    sum of what those two differ by.
    """
    size = ops.shape(middle)[axis]
    if isinstance(size, int):
        inner = [take(middle, axis, 1, size - 2)] if size > 2 else []
        return first + last - middle if size == 1 else ops.concatenate([first, *inner, last], axis)
    # The same without a branch, for sizes that are not known yet.
    is_lone = ops.cast(ops.equal(size, 1), "int32")
    first = first + ops.cast(is_lone, first.dtype) * (last - take(middle, axis, 0, 1))
    inner_rows = take(middle, axis, 1, size - 2 + is_lone)
    return ops.concatenate([first, inner_rows, take(last, axis, 0, 1 - is_lone)], axis)
