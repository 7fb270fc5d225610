"""A Keras graph as a flat list of layer calls, which can be run in part or with some layers swapped."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import keras

from sr_keras.layers.base import Tensor

IMAGE = "low_res"  # The name of the input.
_PROBE = 48  # A size that every stride in both networks divides.
Call = Callable[..., Tensor]  # Takes a layer and its arguments.


class Step(NamedTuple):
    layer: keras.Layer
    arguments: Any  # The names of other steps, nested as the layer takes them.
    shape: tuple[int, ...]
    dtype: str

    @property
    def sources(self) -> list[str]:
        return keras.tree.flatten(self.arguments)

    @property
    def zoom(self) -> Fraction:
        """Pixels of this value for each input pixel along an axis, or 0 for a statistic of the whole image."""
        return Fraction(self.shape[1], _PROBE) if len(self.shape) == 4 and self.shape[1] > 1 else Fraction(0)


def plain_call(layer: keras.Layer, *arguments: Any) -> Tensor:
    return layer(*arguments)


class Program:
    def __init__(self, model: keras.Model) -> None:
        probe = keras.Input((_PROBE, _PROBE, 3), batch_size=1, dtype="float32")
        self.steps = {IMAGE: Step(None, (), probe.shape, "float32")}
        names = {id(probe): IMAGE}

        def record(layer: keras.Layer, *arguments: Any, **_: Any) -> Tensor:
            output = layer(*arguments)
            name = f"{layer.name}'" if layer.name in self.steps else layer.name  # CBAM calls one layer twice.
            names[id(output)] = name
            sources = keras.tree.map_structure(lambda tensor: names[id(tensor)], arguments)
            self.steps[name] = Step(layer, sources, output.shape, output.dtype)
            return output

        keras.models.clone_model(model, probe, clone_function=lambda layer: layer, call_function=record)
        self.output = next(reversed(self.steps))

    def needed(self, wanted: Iterable[str], known: Iterable[str]) -> list[str]:
        """The steps that lead from `known` values to `wanted` ones, in order."""
        needed, given = set(wanted), set(known)
        for name in reversed(self.steps):
            if name in needed and name not in given:
                needed.update(self.steps[name].sources)
        return [name for name in self.steps if name in needed - given]

    def run(self, known: dict[str, Tensor], wanted: Iterable[str], call: Call = plain_call) -> dict[str, Tensor]:
        """`known` with every value on the way to `wanted` added."""
        values = dict(known)
        for name in self.needed(wanted, known):
            step = self.steps[name]
            values[name] = call(step.layer, *keras.tree.map_structure(values.__getitem__, step.arguments))
        return values
