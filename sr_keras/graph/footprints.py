"""Which input pixels each step reads. Exact tiling rests on this, so what is not known is never guessed."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import keras
import numpy as np

from sr_keras.graph.layer_graph import LayerGraph, Step

_POINTWISE_LAYERS = """
    Activation Add AlphaDropout Average Dense Dropout ELU GaussianDropout GaussianNoise Identity LeakyReLU Maximum
    Minimum Multiply PReLU ReLU Rescaling SpatialDropout2D Subtract
"""
_POINTWISE_OPS = """
    Abs Absolute Add Cast Clip DepthToSpace Divide Elu Exp Gelu HardSigmoid HardSilu LeakyRelu Log Maximum Minimum
    Multiply Negative Power Relu Relu6 Round Rsqrt Selu Sigmoid Silu Softplus SpaceToDepth Sqrt Square StopGradient
    Subtract Tanh TrueDivide
"""
_POINTWISE = {*_POINTWISE_LAYERS.split(), *_POINTWISE_OPS.split()}
# These are pointwise as long as their `axis` is the channels'.
_ALONG_AN_AXIS = {
    *("BatchNormalization", "LayerNormalization", "Normalization", "RMSNormalization", "UnitNormalization"),
    *("Concatenate", "Softmax", "Split", "Mean", "Max", "Amax", "Min", "Amin", "Sum", "Var", "Std"),
}
_STATISTICS = {
    "GlobalAveragePooling2D": "mean",
    "GlobalMaxPooling2D": "max",
    "Mean": "mean",
    "Max": "max",
    "Amax": "max",
    "Var": "variance",
}
_INTERPOLATION_REACH = {"nearest": 0, "bilinear": 1, "bicubic": 2, "lanczos3": 3, "lanczos5": 5}


class Footprint(NamedTuple):
    """An output pixel reads from `before` to `after` input pixels around its own place, or a whole-image statistic."""

    before: Fraction | int = 0
    after: Fraction | int = 0
    statistic: str | None = None


def footprint(graph: LayerGraph, step: Step) -> Footprint | None:
    """None for a step that might read anything."""
    operation = step.operation
    if all(_is_statistic(graph.steps[source]) for source in step.sources):
        return Footprint()
    if step.keywords.get("training") or "call" in vars(operation):
        return None
    if _declares_reach(operation):
        reach, shift = Fraction(operation.reach), getattr(operation, "shift", 0)
        return Footprint(reach + shift, reach - shift, getattr(operation, "statistic", None))
    if type(operation).__module__.startswith("keras.") and _has_plain_options(operation):
        return _from_table(operation)
    return None


def first_unknown(graph: LayerGraph) -> str | None:
    """Names the first step whose footprint is not known."""
    for name, step in graph.steps.items():
        if footprint(graph, step) is None:
            return f"the layer {name} ({type(step.operation).__name__})"
    return None


def _is_statistic(step: Step) -> bool:
    return not step.zoom and None not in step.shape


def _declares_reach(operation: Any) -> bool:
    """A subclass with a `call` of its own does not inherit its parent's `reach`."""
    for owner in (operation, *type(operation).__mro__):
        if "reach" in vars(owner):
            return True
        if "call" in vars(owner):
            return False
    return False


def _has_plain_options(operation: Any) -> bool:
    activation = getattr(operation, "activation", keras.activations.linear)
    keras_activation = getattr(activation, "__module__", "").startswith("keras.") and not hasattr(activation, "call")
    return keras_activation and getattr(operation, "data_format", None) in (None, "channels_last")


def _from_table(operation: Any) -> Footprint | None:
    kind = type(operation).__name__
    axis = getattr(operation, "axis", None)
    axes = set() if axis is None else {int(one) % 4 for one in np.ravel(axis)}
    if kind in _POINTWISE or (kind in _ALONG_AN_AXIS and axes == {3}):
        return Footprint()
    if kind in _STATISTICS and (kind.startswith("Global") or axes == {1, 2}):
        return Footprint(statistic=_STATISTICS[kind])
    match kind:
        case "Conv2D" | "DepthwiseConv2D" | "SeparableConv2D":
            return _window(_dilated_size(operation), operation.strides, operation.padding)
        case "AveragePooling2D" | "MaxPooling2D":
            return _window(operation.pool_size, operation.strides, operation.padding)
        case "Conv2DTranspose" if _is_square(operation.strides) and _is_square(_dilated_size(operation)):
            reach = math.ceil(_dilated_size(operation)[0] / operation.strides[0])
            return Footprint(reach, reach)
        case "UpSampling2D" if _is_square(operation.size):
            reach = _INTERPOLATION_REACH[operation.interpolation]
            return Footprint(reach, reach)
        case "ZeroPadding2D" if _is_square(operation.padding):
            return Footprint(operation.padding[0][0], -operation.padding[0][0])
        case "Cropping2D" if _is_square(operation.cropping):
            return Footprint(-operation.cropping[0][0], operation.cropping[0][0])
    return None


def _is_square(pair: Sequence[Any]) -> bool:
    return pair[0] == pair[1]


def _dilated_size(convolution: Any) -> list[int]:
    return [
        (size - 1) * rate + 1 for size, rate in zip(convolution.kernel_size, convolution.dilation_rate, strict=True)
    ]


def _window(size: Sequence[int], strides: Sequence[int], padding: str) -> Footprint | None:
    side = max(size)
    if not _is_square(strides) or (padding == "valid" and not _is_square(size)):
        return None
    if padding == "valid":
        return Footprint(0, side - 1)
    # With a stride, how the padding is shared between the two sides depends on the image's size.
    return Footprint((side - 1) // 2, side // 2) if strides[0] == 1 else Footprint(side - 1, side - 1)
