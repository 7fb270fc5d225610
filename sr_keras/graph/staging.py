"""Cuts a network at each pooling, so that tiles can share statistics, and makes the function of each part."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import keras
from keras import ops

from sr_keras import layers
from sr_keras.layers.base import Tensor
from sr_keras.layers.pooling import CELL, WINDOW_CELLS, spatial_mean
from sr_keras.models.folding import FoldedTail
from sr_keras.models.lean import Lean
from sr_keras.models.program import Call, Program, Step, plain_call
from sr_keras.tiling.plan import CORE, IMAGE, Plan, Stage

_GLOBAL = (layers.GlobalPooling, layers.CovariancePooling)
_RECOMPUTED = (
    IMAGE,
    "centre",
    "head",
    "bicubic",
)  # Cheaper to compute again than to carry from stage to stage.
_ATTENTION_VALUES = 2500  # The logits, keys and values of `NonLocal`'s bands, for each of its positions.


class Graph(NamedTuple):
    function: Callable[..., list[Tensor]]
    inputs: list[keras.KerasTensor]
    features: tuple[list[int], list[int]]  # Which inputs and outputs are carried features.


class Staged:
    def __init__(self, lean: Lean) -> None:
        self.lean, self.program = lean, Program(lean.model)
        self.call: Call = plain_call
        steps = self.program.steps
        stages = _cut(self.program)
        alignment = math.lcm(*(step.zoom.denominator for step in steps.values()))
        halo = max(_reach(self.program, stage) for stage in stages)
        local = any(isinstance(step.layer, layers.LocalVariancePooling) for step in steps.values())
        self.plan = Plan(
            scale=lean.scale,
            margin=lean.margin,
            stages=stages,
            zooms={name: float(steps[name].zoom) for stage in stages[:-1] for name in stage.outputs},
            halo=math.ceil(halo / alignment) * alignment,
            alignment=alignment,
            working_values=max(map(_working_values, steps.values())),
            pooling="local" if local else "global",
        )

    def graph(self, index: int | None, dtype: str) -> Graph:
        """Stage `index`, or with None the whole network. Images go in and come out as `dtype`."""
        steps, output = self.program.steps, self.program.output
        stage = Stage([IMAGE], [output], {}) if index is None else self.plan.stages[index]
        pooled = {name: steps[name].sources[0] for name in stage.pools}

        def function(*arrays: Tensor) -> list[Tensor]:
            given = dict(zip(stage.inputs, arrays, strict=True))
            if IMAGE in given:
                given[IMAGE] = ops.cast(given[IMAGE], "float32")
            values = self.program.run(given, [*stage.outputs, *pooled.values()], self.call)
            if stage.outputs == [output]:
                return [self.lean.finish(values[output], dtype)]
            results = [values[name] for name in stage.outputs]
            for name, source in pooled.items():
                results += _pool_core(steps[name].layer, values[source], given[CORE], steps[source].zoom)
            return results

        def specification(name: str) -> keras.KerasTensor:
            if name == CORE:
                return keras.KerasTensor((4,), "int32")
            step = steps[name]
            shape = (1, None, None, step.shape[3]) if step.zoom else step.shape
            return keras.KerasTensor(shape, dtype if name == IMAGE else step.dtype)

        def carried(names: list[str]) -> list[int]:
            return [i for i, name in enumerate(names) if name in self.plan.zooms]

        inputs = [specification(name) for name in stage.inputs]
        return Graph(function, inputs, (carried(stage.inputs), carried(stage.outputs)))


def _pool_core(layer: keras.Layer, features: Tensor, core: Tensor, zoom: Fraction) -> list[Tensor]:
    """The statistic and the mean of the tile's core. A mask, unlike a slice, keeps every shape the same."""
    _, height, width, _ = ops.shape(features)
    top, bottom, left, right = (core[i] * zoom.numerator // zoom.denominator for i in range(4))
    rows, columns = ops.arange(height, dtype="int32"), ops.arange(width, dtype="int32")
    inside = [
        ops.cast((start <= at) & (at < stop), "float32")
        for at, start, stop in ((rows, top, bottom), (columns, left, right))
    ]
    mask = ops.reshape(inside[0], (1, -1, 1, 1)) * ops.reshape(inside[1], (1, 1, -1, 1))
    features, share = ops.cast(features, "float32"), ops.mean(mask)
    mean = spatial_mean(features * mask) / share
    if layer.statistic == "max":
        return [layer(features - (1 - mask) * 1e30), mean]
    centred = features - mean if layer.statistic in ("variance", "covariance") else features
    return [layer(centred * mask) / share, mean]


def _cut(program: Program) -> list[Stage]:
    steps = program.steps
    cuts: dict[str, dict[str, str]] = {}  # The global statistics of each pooled feature.
    for name, step in steps.items():
        if isinstance(step.layer, (*_GLOBAL, layers.LocalVariancePooling)):
            cuts.setdefault(step.sources[0], {})
        if isinstance(step.layer, _GLOBAL):
            cuts[step.sources[0]][name] = step.layer.statistic

    stages, known = [], {IMAGE}
    for target, pools in [*cuts.items(), (program.output, {})]:
        computed = program.needed([target], known)
        inputs = sorted({source for name in computed for source in steps[name].sources} & known)
        known |= {*computed, *pools} - set(_RECOMPUTED)
        later = {source for name in program.needed([program.output], known) for source in steps[name].sources}
        outputs = [name for name in computed if name in later & known or name == program.output]
        stages.append(Stage([*inputs, CORE] if pools else inputs, outputs, pools))
    return stages


def _reach(program: Program, stage: Stage) -> Fraction:
    """How many input pixels from a tile's edge the stage's outputs are affected by that edge."""
    reach = dict.fromkeys(stage.inputs, Fraction(0))
    for name in program.needed(stage.outputs, stage.inputs):
        step = program.steps[name]
        before = max(reach[source] for source in step.sources)
        reach[name] = step.zoom and (math.ceil(before * step.zoom) + _radius(step.layer)) / step.zoom
    return max(reach[name] for name in stage.outputs)


def _radius(layer: Any) -> int:
    """In the layer's output pixels."""
    match layer:
        case keras.layers.Conv2D():
            return layer.kernel_size[0] // 2
        case layers.CSD():
            return 1
        case FoldedTail():
            return layer.radius
        case layers.NonLocal():
            return layer.window // 2
        case layers.BicubicEnlarge():
            return 2 * layer.scale
        case layers.LocalVariancePooling():
            return WINDOW_CELLS // 2
        case layers.SpreadCells():
            return CELL // 2
    return 0


def _working_values(step: Step) -> float:
    """Measured: a runtime keeps up to about eight tensors the size of the largest."""
    attention = _ATTENTION_VALUES if isinstance(step.layer, layers.NonLocal) else 0
    return float(step.zoom**2 * (8 * step.shape[-1] + attention))
