"""Finds a model's linear tail: convolutions and pixel shuffles in a row, with no activation between them."""

import math
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import ops

from sr_keras.graph.footprints import footprint
from sr_keras.graph.layer_graph import LayerGraph, Step

RADIUS = 2  # A folded tail reads this many input pixels on each side.
_AFFINE = ("Rescaling", "Normalization", "Identity", "Add", "Subtract", "Multiply")


class Shuffle(NamedTuple):
    block: int


class Affine(NamedTuple):
    """`value * gain + offset`, by channel."""

    gain: np.ndarray
    offset: np.ndarray


Link: TypeAlias = keras.layers.Conv2D | Shuffle | Affine


class Tail(NamedTuple):
    names: list[str]  # Its steps, with the cropping if there is one.
    links: list[Link]  # The first is a convolution.
    scale: int
    channels: int  # Of its output.
    crop: int  # Input pixels cropped from each side afterwards.


def find_tail(graph: LayerGraph) -> Tail | None:
    """The last linear run of steps that one 5x5 convolution can replace with less work."""
    links = {name: link for name, step in graph.steps.items() if (link := _as_link(graph, step)) is not None}
    for end in reversed(links):
        names = [end]
        while (source := graph.steps[names[0]].sources[0]) in links and len(graph.readers[source]) == 1:
            names.insert(0, source)
        for start in range(len(names)):
            if tail := _foldable(graph, names[start:], [links[name] for name in names[start:]]):
                return tail
    return None


def shuffle_block(graph: LayerGraph, step: Step) -> int | None:
    """The block size, if `step` is a depth-to-space. Trying it recognises a user's own layer or `Lambda` too."""
    if len(step.sources) != 1 or getattr(step.operation, "weights", None):
        return None
    source = graph.steps[step.sources[0]]
    block = math.isqrt(source.channels // step.channels) if step.channels else 0
    if block < 2 or source.channels != step.channels * block**2 or step.zoom != source.zoom * block:
        return None
    # Whole numbers that every float type holds exactly, and far enough outside 0-255 to show any clipping.
    values = 8 * np.random.default_rng(0).integers(-100, 100, (1, 6, 5, source.channels)).astype("float32")
    result = ops.convert_to_numpy(step.call(ops.convert_to_tensor(values)))
    return block if np.array_equal(result, ops.convert_to_numpy(ops.depth_to_space(values, block))) else None


def _as_link(graph: LayerGraph, step: Step) -> Link | None:
    if block := shuffle_block(graph, step):
        return Shuffle(block)
    operation = step.operation
    if len(step.sources) != 1 or not step.zoom or not type(operation).__module__.startswith("keras."):
        return None
    if footprint(graph, step) is None or getattr(operation, "activity_regularizer", None):
        return None
    if type(operation) is keras.layers.Conv2D:
        size = operation.kernel_size[0]
        settings = (operation.kernel_size, operation.strides, operation.dilation_rate, operation.groups)
        plain = settings == ((size, size), (1, 1), (1, 1), 1) and size % 2 and operation.padding == "same"
        return operation if plain and operation.activation is keras.activations.linear else None
    if type(operation).__name__ in _AFFINE:
        channels = graph.steps[step.sources[0]].channels
        zero, far = (np.ravel(step.call(ops.full((1, 1, 1, channels), value, "float32"))) for value in (0, 256))
        return Affine((far - zero) / 256, zero) if channels == step.channels else None
    return None


def _foldable(graph: LayerGraph, names: list[str], links: list[Link]) -> Tail | None:
    if not isinstance(links[0], keras.layers.Conv2D):
        return None
    zoom, work, inner_reach = 1, 0, Fraction(0)
    for index, link in enumerate(links):
        if isinstance(link, Shuffle):
            zoom *= link.block
        elif isinstance(link, keras.layers.Conv2D):
            work += zoom**2 * math.prod(link.kernel.shape)
            inner_reach += Fraction(link.kernel_size[0] // 2, zoom) if index else 0
    channels = graph.steps[names[-1]].channels
    folded_work = (2 * RADIUS + 1) ** 2 * links[0].kernel.shape[2] * channels * zoom**2
    # The zero padding inside the tail must touch only the outermost ring of input pixels.
    if zoom == 1 or links[0].kernel_size[0] > 3 or inner_reach > 1 or folded_work >= work:
        return None

    readers = graph.readers[names[-1]]
    after: Any = graph.steps[readers[0]].operation if len(readers) == 1 else None
    sides = set(np.ravel(after.cropping)) if type(after) is keras.layers.Cropping2D else set()
    if len(sides) == 1 and (cropped := int(sides.pop())) % zoom == 0:
        return Tail([*names, readers[0]], links, zoom, channels, cropped // zoom)
    return Tail(names, links, zoom, channels, 0)
