"""int8 for LiteRT, where a convolution that takes 8 bits also gives 8 bits."""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

from sr_keras.graph import int8
from sr_keras.graph.folding import FOLDED, PACKED
from sr_keras.graph.int8 import Range, WideConvolution, rounded
from sr_keras.graph.layer_graph import Call, LayerGraph
from sr_keras.layers.base import Tensor

# These give the same result whether each channel is scaled before them or after.
_SCALE_FREE = (keras.activations.linear, keras.activations.relu)


def quantize(graph: LayerGraph, ranges: dict[str, Range]) -> LayerGraph:
    """`graph` with its wide convolutions in 8 bits, and its folded tail too if that gives the image."""
    convolutions = int8.wide_convolutions(graph)
    starts = {convolution.names[0] for convolution in convolutions}
    ends = {convolution.names[-1]: convolution for convolution in convolutions}

    def unit(name: str) -> np.ndarray:
        """What a value is stored divided by. Between two convolutions, their kernels absorb that at no cost."""
        between = name in ends and ends[name].activation in _SCALE_FREE and set(graph.readers[name]) <= starts
        return ranges[name].extent() if between else np.ones_like(ranges[name].low)

    def call(convolution: WideConvolution, features: Tensor) -> Tensor:
        source, end = convolution.source, convolution.names[-1]
        before, after = unit(source), unit(end)
        # A convolution on its own sits on the residual stream, whose channels differ widely in range. Evening
        # them out takes a multiplication on each side, and is worth that.
        alone = source not in ends and not set(graph.readers[end]) & starts and convolution.activation in _SCALE_FREE
        if alone:
            before, after = ranges[source].extent(), ranges[end].extent()
            features = features * (1 / before)
        if source not in ends:
            features = rounded(features, *(ranges[source] / before))
        result = rounded(convolution(features, before, after), *(ranges[end] / after))
        return result * after if alone else result

    calls = int8.variance_calls(graph)
    for convolution in convolutions:
        calls |= convolution.calls(partial(call, convolution))
    if graph.steps[graph.output].sources == (PACKED,):
        calls |= _tail_calls(graph, ranges)
    return graph.with_calls(calls)


def _tail_calls(graph: LayerGraph, ranges: dict[str, Range]) -> dict[str, Call]:
    """The tail gives whole levels from 0 to 255, with its offset added already."""
    tail = graph.steps[FOLDED].operation
    unit = ranges[graph.steps[FOLDED].sources[0]].extent() * int8.HEADROOM

    def convolve(strip: Tensor, kernel: np.ndarray, bias: np.ndarray, padding: str) -> Tensor:
        result = tf.nn.conv2d(strip, int8.rounded_kernel(kernel * unit[:, None]), 1, padding.upper())
        return rounded(tf.nn.bias_add(result, bias + tail.offset), 0, 255)

    def folded(features: Tensor) -> Tensor:
        return tail.assemble(rounded(features * (1 / unit), -1, 1), convolve)

    return {FOLDED: folded, PACKED: lambda packed: packed}
