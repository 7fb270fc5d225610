"""A graph with every tensor in 8 bits, for accelerators that have no floating point.

A tensor has one step size for all of its channels, whose ranges differ widely. So each channel is stored divided by
a unit of its own, which the kernels on either side absorb at no cost (cross-layer equalisation).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from sr_keras import layers
from sr_keras.export import int8_tail
from sr_keras.export.int8_tail import CONSTANT, PIXEL_OFFSET, PIXELS
from sr_keras.export.least_squares import fit_filter
from sr_keras.graph import int8
from sr_keras.graph.folding import FOLDED, PACKED, Filter
from sr_keras.graph.int8 import SCALE_FREE, Convolution, IntegerOperation, rounded
from sr_keras.graph.layer_graph import Call, LayerGraph, Step
from sr_keras.graph.linear_tail import shuffle_block
from sr_keras.layers.base import Tensor
from sr_keras.tiling.plan import IMAGE


def quantize(graph: LayerGraph, batches: Sequence[np.ndarray]) -> LayerGraph:
    """`graph` with each step rounded to 8 bits. The converter calibrates what lies within a user's own layers."""
    return _Quantizer(_without_global_skip(int8_tail.with_pixels(graph)), batches).run()


def _without_global_skip(graph: LayerGraph) -> LayerGraph:
    """If the tail reads the sum of the deep features and a linear convolution of the image, it is given the two apart.

    The quantised tail then leaves the second out, and is fitted to make up for it from the exact pixels. That
    saves two roundings where they would show the most.
    """
    tail = graph.steps.get(FOLDED)
    if not tail or PIXELS not in tail.sources:
        return graph
    skip = graph.steps[tail.sources[0]]
    linear = [own for own in int8.convolutions(graph) if own.activation is keras.activations.linear]
    heads = {own.names[-1] for own in linear if _rescales_image(graph, own.source) and len(own.kernel) <= 3}
    deep = [source for source in skip.sources if source not in heads]
    if not _is_sum(graph, skip) or (len(skip.sources), len(deep)) != (2, 1):
        return graph
    (head,) = set(skip.sources) & heads
    apart = replace(tail, call=lambda deep, _, head: tail.operation(deep + head), sources=(deep[0], PIXELS, head))
    return LayerGraph({**graph.steps, FOLDED: apart}).ending_at(graph.output)


def _rescales_image(graph: LayerGraph, name: str) -> bool:
    step = graph.steps[name]
    return type(step.operation) is keras.layers.Rescaling and step.sources == graph.steps[PIXELS].sources


def _is_sum(graph: LayerGraph, step: Step) -> bool:
    """Whether `step` adds feature maps of one shape."""
    kind = type(step.operation)
    is_add = kind.__name__ == "Add" and kind.__module__.startswith("keras.") and len(step.sources) > 1
    return is_add and bool(step.zoom) and all(graph.steps[source].shape == step.shape for source in step.sources)


class _Quantizer:
    """Goes through a graph once, and fits each convolution to what the rounded steps before it give."""

    def __init__(self, graph: LayerGraph, batches: Sequence[np.ndarray]) -> None:
        self.graph = graph
        self.convolutions = {own.names[0]: own for own in int8.convolutions(graph)}
        self.merged = {name for own in self.convolutions.values() for name in own.names[1:]}
        self.ranges = int8.calibrate(graph, batches)
        self.units = self._choose_units()
        self.tail_basis: np.ndarray | None = None
        # Each step's value for each batch, in the float network and in the quantised one.
        self.exact = {IMAGE: [tf.constant(batch) for batch in batches]}
        self.stored = dict(self.exact)

    def run(self) -> LayerGraph:
        steps = dict(self.graph.steps)
        unread = {name: len(readers) for name, readers in self.graph.readers.items()}
        for name, step in list(steps.items())[1:]:
            sources = self._stored_sources(name)
            call = self._call(name, step)
            steps[name] = Step(step.operation, call, sources, step.shape, step.dtype)
            self.exact[name] = list(map(step.call, *(self.exact[source] for source in step.sources)))
            self.stored[name] = list(map(call, *(self.stored[source] for source in sources)))
            for source in step.sources:
                unread[source] -= 1
                if not unread[source] and source != PIXELS:
                    del self.exact[source], self.stored[source]
        return LayerGraph(steps).ending_at(self.graph.output)

    def _call(self, name: str, step: Step) -> Call:
        if name in self.convolutions:
            return self._convolution(self.convolutions[name])
        if name == FOLDED:
            addends = [self.exact[source] for source in step.sources if source != PIXELS]
            features = [sum(batch) for batch in zip(*addends, strict=True)]
            inputs = list(zip(*(self.stored[source] for source in self._stored_sources(name)), strict=True))
            basis = np.diag(self._unit(step.sources[0])) if self.tail_basis is None else self.tail_basis
            return int8_tail.fit_tail(self.graph, basis, features, inputs, self._bounds(PACKED))
        if name == PACKED or name in self.merged:
            return lambda value: value
        if name == PIXELS or self._only_moves_values(step) or not step.dtype.startswith("float"):
            return step.call
        call = step.call
        if isinstance(step.operation, IntegerOperation) and step.operation.absorb_unit:
            call = partial(step.operation.absorb_unit, self._unit(step.sources[0]))
        if name not in self.ranges:
            return call
        bounds = self._bounds(name)
        return lambda *values: rounded(call(*values), *bounds)

    def _convolution(self, convolution: Convolution) -> Call:
        layer, source, end = convolution.layer, convolution.source, convolution.names[-1]
        exact = Filter(convolution.kernel / self._unit(end), convolution.bias / self._unit(end))
        if self._can_make_room(convolution):
            exact = self._with_room_for_pixels(exact, convolution)
        if self._reads_pixels(convolution.names[0]):
            start, inputs = _kernel_for_pixels(exact.kernel, self.graph.steps[source].operation), self.stored[PIXELS]
        else:
            start, inputs = exact.kernel * self._unit(source)[:, None], self.stored[source]
        fitted = fit_filter(exact, self.exact[source], start, inputs, layer.padding, layer.dilation_rate)
        bounds = self._bounds(end)

        def call(features: Tensor) -> Tensor:
            result = fitted(features, layer.padding, layer.strides, layer.dilation_rate)
            return rounded(convolution.activation(result), *bounds)

        return call

    def _can_make_room(self, convolution: Convolution) -> bool:
        end, channels = convolution.names[-1], len(convolution.bias)
        feeds_tail = self.graph.readers[end] == [FOLDED] and PIXELS in self.graph.steps[FOLDED].sources
        return feeds_tail and convolution.activation is keras.activations.linear and channels >= 32

    def _with_room_for_pixels(self, exact: Filter, convolution: Convolution) -> Filter:
        """`exact` without the four weakest principal components of its output, for the pixels to take their place.

        Runtimes pad channels to a multiple of 8 or more, so four more would make the tail a quarter slower.
        """
        batches = [tf.nn.conv2d(batch, exact.kernel, 1, "SAME") for batch in self.exact[convolution.source]]
        values = np.concatenate([np.reshape(batch, (-1, len(exact.bias))) for batch in batches])
        _, components = np.linalg.eigh(np.cov(values[::3].T))
        kept = components[:, 4:].astype(np.float32)
        projected = values @ kept
        low, high = projected.min(axis=0), projected.max(axis=0)
        steps = np.maximum(high - low, 1e-6) / 255
        self.tail_basis = (kept * steps).T * self._unit(convolution.names[-1])
        return Filter(exact.kernel @ kept / steps, -(low + high) / 2 / steps)

    def _reads_pixels(self, name: str) -> bool:
        """Whether this is a convolution of the rescaled image. Rescaling in 8 bits would round the image."""
        return name in self.convolutions and _rescales_image(self.graph, self.convolutions[name].source)

    def _stored_sources(self, name: str) -> tuple[str, ...]:
        sources = self.graph.steps[name].sources
        if name == FOLDED:
            return sources[:2]  # The features and the pixels.
        return (PIXELS,) if self._reads_pixels(name) else sources

    def _only_moves_values(self, step: Step) -> bool:
        return type(step.operation) in (layers.Mirror, keras.layers.Cropping2D) or bool(shuffle_block(self.graph, step))

    def _unit(self, name: str) -> np.ndarray:
        return self.units.get(name, np.ones(self.graph.steps[name].channels, np.float32))

    def _bounds(self, name: str) -> tuple[float, float]:
        """The least and the greatest value that a step's stored value can take."""
        if self._is_image(name):
            return 0, 255
        if self.graph.readers[name] == [FOLDED] and name in self.units:
            return -128, 127  # As the pixels that it is joined to.
        if bounds := getattr(self.graph.steps[name].operation, "bounds", None):
            return bounds
        low, high = (end / self.units.get(name, 1) for end in self.ranges[name])
        return float(low.min()), float(high.max())

    def _is_image(self, name: str) -> bool:
        """Whether nothing but moving its values about lies between this step and the output."""
        readers = self.graph.readers[name]
        return all(self._only_moves_values(self.graph.steps[own]) and self._is_image(own) for own in readers)

    def _choose_units(self) -> dict[str, np.ndarray]:
        """Values that are added to each other share their units. A step that is not known rules units out."""
        groups = {name: {name} for name in self.graph.steps}
        fixed = {IMAGE, PIXELS, FOLDED, PACKED, self.graph.output}
        for name, step in self.graph.steps.items():
            passed_on = self._passes_units_of(name, step)
            for source in passed_on:
                joined = groups[name] | groups[source]
                groups |= dict.fromkeys(joined, joined)
            convolution = self.convolutions.get(name)
            if not passed_on and not (convolution and convolution.activation in SCALE_FREE):
                fixed.add(name)
            if not (convolution or name == FOLDED or getattr(step.operation, "absorb_unit", None)):
                fixed |= set(step.sources) - set(passed_on)

        units = {}
        for name, group in groups.items():
            if not group & fixed:
                maps = [own for own in group if self.graph.steps[own].zoom and not self._is_inner(own)]
                extents = [self.ranges[own].extent() for own in maps or group]
                unit = np.max([extent / np.median(extent) for extent in extents], axis=0)
                last = [own for own in group if self.graph.readers[own] == [FOLDED]]
                units[name] = unit * (self.ranges[last[0]].extent() / unit).max() / 127 if last else unit
        return units

    def _is_inner(self, name: str) -> bool:
        """Whether this value lies within a merged convolution, and so is never stored."""
        return any(reader in self.merged for reader in self.graph.readers[name])

    def _passes_units_of(self, name: str, step: Step) -> Sequence[str]:
        """The sources whose channels may be scaled, with the same effect as scaling the result's."""
        if isinstance(step.operation, IntegerOperation):
            return [step.sources[index] for index in step.operation.linear_in]
        return step.sources if name in self.merged or _is_sum(self.graph, step) else []


def _kernel_for_pixels(kernel: np.ndarray, rescaling: Any) -> np.ndarray:
    """The kernel that makes of `PIXELS` what `kernel` makes of the rescaled image, in the padding too."""
    gain, offset = (np.broadcast_to(np.float32(value), 3)[:, None] for value in (rescaling.scale, rescaling.offset))
    for_constant = (kernel * (offset - PIXEL_OFFSET * gain)).sum(axis=2, keepdims=True) / CONSTANT
    return np.concatenate([kernel * gain, for_constant], axis=2)
