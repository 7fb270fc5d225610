"""Rewrites of MAMNet's gate for TFLite. They go by the layers' types, so they serve any model that uses them."""

from functools import partial

import numpy as np
import tensorflow as tf
from keras import ops

from sr_keras import layers
from sr_keras.graph.int8 import Range, calibrate, rounded, rounded_kernel, wide_convolutions
from sr_keras.graph.layer_graph import Call, LayerGraph
from sr_keras.layers.base import Tensor
from sr_keras.synthetic import checkerboard, dead_leaves

LARGEST_DEVIATION = 200  # Its square is within float16's 65,504.
SMALLEST_NORMAL = 1e-4


def quantize_gates(graph: LayerGraph, ranges: dict[str, Range]) -> LayerGraph:
    """`graph` with CSD and the sigmoid in 8 bits."""
    quantized = {convolution.names[-1] for convolution in wide_convolutions(graph)}
    calls: dict[str, Call] = {}
    for name, step in graph.steps.items():
        if type(step.operation) is layers.CSD and step.sources[0] in quantized:
            kernel, bias = step.operation.get_weights()
            calls[name] = partial(_int8_csd, kernel, bias, ranges[name])
        if type(step.operation) is layers.GatedResidual and len(step.sources) in (3, 4):
            calls[name] = partial(_int8_gate, ranges[step.sources[2]])
    return graph.with_calls(calls)


def _int8_csd(kernel: np.ndarray, bias: np.ndarray, seen: Range, residual: Tensor) -> Tensor:
    by_channel = rounded_kernel(kernel.reshape(3, 3, 1, -1))
    logits = tf.nn.depthwise_conv2d(residual, tf.reshape(by_channel, kernel.shape), (1, 1, 1, 1), "SAME")
    return rounded(tf.nn.bias_add(logits, bias), *seen)


def _int8_gate(seen: Range, features: Tensor, residual: Tensor, first_map: Tensor, second_map: Tensor = None) -> Tensor:
    logits = rounded(first_map, *seen)
    if second_map is not None:
        logits = rounded(logits + second_map, -8, 8)  # The sigmoid is flat beyond, to within its rounding.
    return features + residual * rounded(tf.sigmoid(logits), 0, 255 / 256)


def fit_float16(graph: LayerGraph) -> LayerGraph:
    """`graph` with standardised variances that stay finite on a GPU that keeps every tensor in float16.

    Standardising ignores a common factor, so the features can be scaled down before their variance is taken.
    """
    standardized = {name: step for name, step in graph.steps.items() if type(step.operation) is layers.Standardize}
    if not standardized:
        return graph
    harsh_ranges = calibrate(graph, [*(checkerboard(32, 32, cell) for cell in (1, 2, 3)), dead_leaves(32, 32)])
    calls: dict[str, Call] = {}
    for name, step in standardized.items():
        (pooling,) = step.sources
        pooling_step = graph.steps[pooling]
        is_variance = getattr(pooling_step.operation, "statistic", None) == "variance"
        is_local = type(pooling_step.operation) is layers.LocalVariancePooling
        if (is_variance or is_local) and graph.readers[pooling] == [name]:
            seen = harsh_ranges[pooling_step.sources[0]]
            factor = LARGEST_DEVIATION / max(float((seen.high - seen.low).max()), LARGEST_DEVIATION)
            calls[name] = partial(_standardize, max(step.operation.epsilon**0.5 * factor**2, SMALLEST_NORMAL))
            if factor < 1:
                calls[pooling] = partial(_scaled, pooling_step.call, factor)
    return graph.with_calls(calls)


def _scaled(pool: Call, factor: float, features: Tensor) -> Tensor:
    return pool(features * factor)


def _standardize(floor: float, variances: Tensor) -> Tensor:
    """Dividing through by the largest deviation keeps the squares within 1, and the root above 0."""
    centred = variances - ops.mean(variances, axis=-1, keepdims=True)
    largest = ops.max(ops.abs(centred), axis=-1, keepdims=True) + floor
    unit = centred / largest
    guard = ops.ones_like(largest) * floor / largest
    return unit * ops.rsqrt(ops.mean(unit * unit, axis=-1, keepdims=True) + guard * guard)
