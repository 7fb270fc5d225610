"""The private parts of Keras that this package uses. pyproject.toml bounds Keras's version for their sake."""

from collections.abc import Callable
from typing import Any

import keras
from keras.src.models.functional import Functional


def is_functional(model: Any) -> bool:
    """Whether running `model` is the same as running its graph of layers, with no `call` of its own."""
    if not isinstance(model, keras.Model) or "call" in vars(model) or type(model).__call__ is not keras.Layer.__call__:
        return False
    if type(model).call is keras.Sequential.call:
        return model._functional is not None
    return type(model).call is Functional.call


def walk(model: keras.Model, inputs: Any, visit: Callable[..., Any]) -> Any:
    """Runs a functional model with `visit(operation, *args, **kwargs)` in place of each call."""
    graph = model._functional if isinstance(model, keras.Sequential) else model
    outputs = graph._run_through_graph(inputs, call_fn=visit)
    return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """`layer` and every layer within it, at any depth."""
    return layer._flatten_layers()
