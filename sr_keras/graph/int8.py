"""Marks which tensors of a network may be 8-bit, in the form that LiteRT's and OpenVINO's converters read.

Only the wide convolutions are: they hold nearly all the work. The residual stream, the statistics and the
convolutions that touch the image stay in floating point, since rounding those is what costs the most.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from sr_keras import layers
from sr_keras.compiling import compile_function
from sr_keras.layers.base import Tensor
from sr_keras.layers.pooling import spatial_mean
from sr_keras.models.folding import FoldedTail
from sr_keras.models.network import weight_name
from sr_keras.models.program import IMAGE, Program

HEADROOM = np.float32(1.1)  # For images harsher than those that calibrated the ranges.
Range = tuple[np.ndarray, np.ndarray]  # The least and the greatest value of each channel, with 0 between them.


def calibrate(program: Program, images: Iterable[np.ndarray]) -> dict[str, Range]:
    """The range of every feature map over `images`."""
    names = [name for name, step in program.steps.items() if len(step.shape) == 4]

    def extremes(image: Tensor) -> list[Tensor]:
        values = program.run({IMAGE: image}, [program.output])
        return [
            tf.stack([reduce(values[name], (0, 1, 2)) for reduce in (tf.reduce_min, tf.reduce_max)]) for name in names
        ]

    function = compile_function(extremes, (), [keras.KerasTensor((1, None, None, 3))])
    seen = zip(*(function(image[None].astype("float32")) for image in images), strict=True)
    return {
        name: (np.min(e, (0, 1), initial=0), np.max(e, (0, 1), initial=0)) for name, e in zip(names, seen, strict=True)
    }


def rounded(values: Tensor, low: Any, high: Any) -> Tensor:
    """`values` on 256 levels from the least of `low` to the greatest of `high`."""
    return tf.quantization.fake_quant_with_min_max_vars(values, float(np.min(low)), max(float(np.max(high)), 1e-6))


def quantize_kernel(kernel: np.ndarray, top: int = 127) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers within ±`top` for `(h, w, inputs, outputs)`, and each output's step.

    The taps between two channels are rounded so that their sum is right too. Features vary slowly, so an
    error in that sum shows far more than the taps' own: in flat areas, as a pattern.
    """
    steps = np.maximum(np.abs(kernel).max(axis=(0, 1, 2)), 1e-9) / top
    exact = (kernel / steps).reshape(-1, *kernel.shape[2:]).clip(-top, top)
    below = np.floor(exact)
    ranks = np.argsort(np.argsort(below - exact, axis=0), axis=0)
    whole = below + (ranks < np.round((exact - below).sum(axis=0)))
    return whole.reshape(kernel.shape).astype(np.int8), steps


def rounded_kernel(kernel: np.ndarray, top: int = 127) -> Tensor:
    whole, steps = quantize_kernel(kernel, top)
    return tf.quantization.fake_quant_with_min_max_vars_per_channel(
        whole * steps, -127 * steps, 127 * steps, narrow_range=True
    )


def extent(span: Range) -> np.ndarray:
    """Each channel's largest magnitude. Dividing by it lets one scale serve all channels equally."""
    peak = np.maximum(-span[0], span[1])
    return np.maximum(peak, max(peak.max(), 1e-6) / 32)


class Int8Convolutions:
    """A `Program` call whose wide convolutions take 8-bit inputs and kernels, and give floats."""

    def __init__(self, program: Program, ranges: dict[str, Range], top: int = 127) -> None:
        self.steps, self.ranges, self.top = program.steps, ranges, top
        self.readers: dict[str, list[str]] = defaultdict(list)
        for name, step in program.steps.items():
            for source in step.sources:
                self.readers[source].append(name)
        # Each wide convolution, with the batch norm and ReLU after it that fold into it.
        self.chains = {name: self._chain(name) for name in self.steps if self._is_wide(name)}
        self.arrays = {
            weight_name(w): w.numpy() for step in self.steps.values() if step.layer for w in step.layer.weights
        }
        self._absorbed = {name for chain in self.chains.values() for name in chain[1:]}

    def _is_wide(self, name: str) -> bool:
        layer = self.steps[name].layer
        return isinstance(layer, keras.layers.Conv2D) and min(layer.kernel.shape[2:]) >= 8

    def _chain(self, name: str) -> list[str]:
        after = self.readers[name]
        folds = len(after) == 1 and isinstance(
            self.steps[after[0]].layer, keras.layers.BatchNormalization | keras.layers.ReLU
        )
        return [name, *(self._chain(after[0]) if folds else ())]

    def __call__(self, layer: keras.Layer, *arguments: Any) -> Tensor:
        if layer.name in self._absorbed:
            return arguments[0]
        if layer.name in self.chains:
            return self.convolution(layer.name, arguments[0])
        if isinstance(layer, layers.GlobalPooling) and layer.statistic == "variance":
            # As one operation, or OpenVINO takes the subtraction for part of a dequantisation and splits it up.
            return spatial_mean(tf.math.squared_difference(arguments[0], spatial_mean(arguments[0])))
        return layer(*arguments)

    def folded(self, name: str) -> tuple[np.ndarray, np.ndarray, Callable[[Tensor], Tensor]]:
        """The kernel, the bias and the activation of a chain."""
        conv, *rest = (self.steps[link].layer for link in self.chains[name])
        kernel, activation = self.arrays[f"{name}/kernel"], conv.activation
        bias = self.arrays.get(f"{name}/bias", np.zeros(conv.filters, "float32"))
        for layer in rest:
            if isinstance(layer, keras.layers.ReLU):
                activation = tf.nn.relu
            else:
                gamma, beta, mean, variance = (self.arrays[weight_name(weight)] for weight in layer.weights)
                gain = gamma / np.sqrt(variance + np.float32(layer.epsilon))
                kernel, bias = kernel * gain, (bias - mean) * gain + beta
        return kernel, bias, activation

    def convolve(self, features: Tensor, kernel: np.ndarray, bias: np.ndarray, padding: str = "same") -> Tensor:
        return tf.nn.bias_add(tf.nn.conv2d(features, rounded_kernel(kernel, self.top), 1, padding.upper()), bias)

    def convolution(self, name: str, features: Tensor) -> Tensor:
        kernel, bias, activation = self.folded(name)
        span = self.ranges[self.steps[name].sources[0]]
        size, low = extent(span) * HEADROOM, -128 / 127 if span[0].any() else 0
        features = features * (1 / size)
        if low:
            # The rounding clips anyway. A bound that differs by channel keeps OpenVINO from merging the scaling
            # into the rounding, which would take three passes over memory instead of one.
            features = tf.maximum(features, np.linspace(-3, -2, len(size), dtype="float32"))
        features = rounded(features, low, 1)
        return activation(self.convolve(features, kernel * size[:, None], bias))


class Int8Graph(Int8Convolutions):
    """For LiteRT, where an 8-bit convolution also gives 8 bits. MAMNet's gate and tail are 8-bit as well."""

    def __call__(self, layer: keras.Layer, *arguments: Any) -> Tensor:
        name = layer.name
        if isinstance(layer, layers.CSD) and self.steps[name].sources[0] in self.chains:
            kernel = tf.reshape(rounded_kernel(self.arrays[f"{name}/kernel"].reshape(3, 3, 1, -1)), layer.kernel.shape)
            logits = tf.nn.depthwise_conv2d(arguments[0], kernel, (1, 1, 1, 1), "SAME")
            return rounded(tf.nn.bias_add(logits, self.arrays[f"{name}/bias"]), *self.ranges[name])
        if isinstance(layer, layers.GatedResidual) and arguments[0][2:]:
            features, residual, *maps = arguments[0]
            spans = [self.ranges[source] for source in self.steps[name].sources[2:]]
            logits = rounded(maps[0], *spans[0])
            if maps[1:]:
                logits = rounded(logits + maps[1], -8, 8)  # The sigmoid is flat beyond, to within its rounding.
            return features + residual * rounded(tf.sigmoid(logits), 0, 255 / 256)
        if isinstance(layer, FoldedTail):
            return self._tail(layer, arguments[0])
        if name == "packed":
            return arguments[0]
        return super().__call__(layer, *arguments)

    def _gain(self, name: str) -> np.ndarray:
        """What a value is stored divided by. That is free between two convolutions, and pays for the body's."""
        ends = {chain[-1] for chain in self.chains.values()}
        between = name in ends and all(reader in self.chains for reader in self.readers[name])
        return extent(self.ranges[name]) if between or name == "body" else np.ones_like(self.ranges[name][0])

    def convolution(self, name: str, features: Tensor) -> Tensor:
        kernel, bias, activation = self.folded(name)
        source, end = self.steps[name].sources[0], self.chains[name][-1]
        before, after = self._gain(source), self._gain(end)
        if name == "body":
            before = extent(self.ranges[source])
            features = features * (1 / before)
        if not any(source == chain[-1] for chain in self.chains.values()):
            features = rounded(features, *(self.ranges[source] / before))
        result = activation(self.convolve(features, kernel * before[:, None] / after, bias / after))
        result = rounded(result, *(self.ranges[end] / after))
        return result * after if name == "body" else result

    def _tail(self, layer: FoldedTail, features: Tensor) -> Tensor:
        """Gives whole levels from 0 to 255, with the mean colour added already."""
        span = self.ranges[self.steps[layer.name].sources[0]]
        size = extent(span) * HEADROOM
        mean = np.array(self.steps["packed"].layer.offset, "float32")

        def convolve(strip: Tensor, kernel: np.ndarray, bias: np.ndarray, padding: str) -> Tensor:
            return rounded(self.convolve(strip, kernel * size[:, None], bias + mean, padding), 0, 255)

        return layer.assemble(rounded(features * (1 / size), -1, 1), convolve)
