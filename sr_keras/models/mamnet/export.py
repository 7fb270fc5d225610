"""MAMNet's statistics rearranged so that they stay finite on a GPU that keeps every tensor in float16."""

from typing import Any

import keras
import numpy as np
from keras import ops

from sr_keras import layers
from sr_keras.data import synthetic
from sr_keras.graph.int8 import calibrate
from sr_keras.layers.base import Tensor
from sr_keras.models.program import Call, Program

LARGEST_DEVIATION = 200  # Its square is within float16's 65,504.
SMALLEST_NORMAL = 1e-4


class HalfSafe:
    """A `Program` call that gives the same values as `inner`, up to rounding."""

    def __init__(self, program: Program, inner: Call) -> None:
        self._inner, self._steps, self._shrinks = inner, program.steps, {}
        harsh = [synthetic.checkerboard(32, 32, cell) for cell in (1, 2, 3)] + [synthetic.dead_leaves(32, 32)]
        ranges = calibrate(program, harsh)
        for step in program.steps.values():
            if isinstance(step.layer, layers.Standardize):
                low, high = ranges[program.steps[step.sources[0]].sources[0]]
                self._shrinks[step.sources[0]] = min(LARGEST_DEVIATION / max(float((high - low).max()), 1), 1.0)

    def __call__(self, layer: keras.Layer, *arguments: Any) -> Tensor:
        if self._shrinks.get(layer.name, 1) < 1:
            return layer(arguments[0] * self._shrinks[layer.name])
        if not isinstance(layer, layers.Standardize):
            return self._inner(layer, *arguments)
        # Dividing through by the largest deviation keeps the squares within 1, and the root above 0.
        shrink = self._shrinks[self._steps[layer.name].sources[0]]
        floor = max(float(np.sqrt(layer.epsilon)) * shrink**2, SMALLEST_NORMAL)
        centred = arguments[0] - ops.mean(arguments[0], axis=-1, keepdims=True)
        largest = ops.max(ops.abs(centred), axis=-1, keepdims=True) + floor
        unit, guard = centred / largest, ops.ones_like(largest) * floor / largest
        return unit * ops.rsqrt(ops.mean(unit * unit, axis=-1, keepdims=True) + guard * guard)
