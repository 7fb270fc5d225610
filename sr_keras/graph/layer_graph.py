"""A functional model as a flat list of steps, which can be run in part or with some steps replaced."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import keras

from sr_keras import layers
from sr_keras.graph.keras_internals import is_functional, walk
from sr_keras.layers.base import Shape, Tensor
from sr_keras.tiling.plan import IMAGE

# Shapes are traced for an image of this size. Its two sides tell a change of scale from a change of padding.
TRACED_HEIGHT, TRACED_WIDTH = 192, 384
Call = Callable[..., Tensor]


@dataclass(frozen=True)
class Step:
    """One call of a layer or a `keras.ops` function."""

    operation: Any  # What the step is.
    call: Call  # What it does: takes the values of `sources`, in order.
    sources: tuple[str, ...]
    shape: Shape  # Of its value, for one image of the traced size.
    dtype: str
    keywords: Mapping[str, Any] = field(default_factory=dict)

    @property
    def zoom(self) -> Fraction:
        """Pixels of this value for each input pixel along an axis, or 0 for a value that has no pixels."""
        if len(self.shape) != 4 or None in self.shape:
            return Fraction(0)
        return abs(Fraction(self.shape[2] - self.shape[1], TRACED_WIDTH - TRACED_HEIGHT))

    @property
    def padding(self) -> Fraction:
        """How many pixels longer a side is than `zoom` alone would make it. Negative if it was cropped."""
        return self.shape[1] - self.zoom * TRACED_HEIGHT

    @property
    def channels(self) -> int:
        return self.shape[-1] or 0 if self.shape else 0


@dataclass(frozen=True)
class LayerGraph:
    """Steps by name, each after its sources. The first is `IMAGE`, and the last gives the output."""

    steps: Mapping[str, Step]

    @classmethod
    def of(cls, model: keras.Model) -> Self:
        """The steps of a functional model, with those of the models within it in line. They share its layers."""
        tracer = _Tracer()
        (output,) = keras.tree.flatten(walk(model, tracer.image, tracer.visit))
        return cls(tracer.steps).ending_at(tracer.names[id(output)])

    @property
    def output(self) -> str:
        return list(self.steps)[-1]

    @cached_property
    def readers(self) -> Mapping[str, list[str]]:
        """The steps that take each step's value."""
        readers = defaultdict(list)
        for name, step in self.steps.items():
            for source in step.sources:
                readers[source].append(name)
        return readers

    def ending_at(self, output: str) -> Self:
        """Only the steps that lead to `output`."""
        return type(self)({name: self.steps[name] for name in [IMAGE, *self.needed([output], [IMAGE])]})

    def with_calls(self, calls: Mapping[str, Call]) -> Self:
        """The same graph, with other ways to compute some steps."""
        return type(self)({**self.steps, **{name: replace(self.steps[name], call=calls[name]) for name in calls}})

    def needed(self, wanted: Iterable[str], known: Iterable[str]) -> list[str]:
        """The steps that lead from `known` values to `wanted` ones, in order."""
        needed, known = set(wanted), set(known)
        for name in reversed(list(self.steps)):
            if name in needed and name not in known:
                needed.update(self.steps[name].sources)
        return [name for name in self.steps if name in needed and name not in known]

    def run(self, known: Mapping[str, Tensor], wanted: Iterable[str]) -> dict[str, Tensor]:
        """`known`, with every value on the way to `wanted` added."""
        values = dict(known)
        for name in self.needed(wanted, known):
            step = self.steps[name]
            values[name] = step.call(*(values[source] for source in step.sources))
        return values

    def __call__(self, image: Tensor) -> Tensor:
        return self.run({IMAGE: image}, [self.output])[self.output]


class _Tracer:
    """Turns the calls of a walk through a model into steps. It leaves no trace on the model's layers."""

    def __init__(self) -> None:
        self.image = keras.KerasTensor((1, TRACED_HEIGHT, TRACED_WIDTH, 3), "float32")
        self.steps = {IMAGE: Step(None, lambda: None, (), self.image.shape, "float32")}
        self.names = {id(self.image): IMAGE}
        self._tensors = [self.image]  # Alive, so that no `id` is used twice.

    def visit(self, operation: Any, *args: Any, **kwargs: Any) -> Any:
        if is_functional(operation) and not kwargs.get("training"):
            return walk(operation, args[0] if args else kwargs["inputs"], self.visit)
        leaves = keras.tree.flatten((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, keras.KerasTensor)]
        if isinstance(operation, layers.SOCA) and len(tensors) == 1:
            # It would pool for itself, and tiles need the pooling as a step of its own.
            return self.visit(operation, tensors[0], self.visit(layers.CovariancePooling(), tensors[0]))

        outputs = operation.compute_output_spec(*args, **kwargs)
        sources = tuple(self.names[id(tensor)] for tensor in tensors)
        own_outputs = []
        for index, output in enumerate(keras.tree.flatten(outputs)):
            name = self._unused(operation.name)
            call = _call_of(operation, (args, kwargs), index)
            self.steps[name] = Step(operation, call, sources, tuple(output.shape), output.dtype, kwargs)
            own_outputs.append(keras.KerasTensor(output.shape, output.dtype))
            self.names[id(own_outputs[-1])] = name
        self._tensors += own_outputs
        return keras.tree.pack_sequence_as(outputs, own_outputs)

    def _unused(self, name: str) -> str:
        """A layer may be called twice, and nested models may use one name."""
        candidates = itertools.chain([name], (f"{name}#{number}" for number in itertools.count(2)))
        return next(candidate for candidate in candidates if candidate not in self.steps)


def _call_of(operation: Any, arguments: tuple[tuple, dict], output_index: int) -> Call:
    """`operation` on `arguments`, with real values in place of the symbolic tensors among them."""

    def call(*values: Tensor) -> Tensor:
        supply = iter(values)
        leaves = [
            next(supply) if isinstance(leaf, keras.KerasTensor) else leaf for leaf in keras.tree.flatten(arguments)
        ]
        args, kwargs = keras.tree.pack_sequence_as(arguments, leaves)
        return keras.tree.flatten(operation(*args, **kwargs))[output_index]

    return call
