"""Copies of any Keras model, checked against the original, and in another precision if asked."""

from functools import cache
from typing import Any

import keras

from sr_keras.errors import InputError, first_line
from sr_keras.graph.contract import Contract, measure, predict
from sr_keras.graph.keras_internals import all_layers, is_functional
from sr_keras.layers.base import IMAGE_CHANNELS, Float32Layer


def copy_model(model: keras.Model, contract: Contract | None = None) -> keras.Model:
    """An uncompiled copy with weights of its own. Raises `InputError` unless it gives the same picture.

    `contract` is `measure(model)`, for callers that have it already.
    """
    contract = contract or measure(model)
    try:
        with keras.saving.custom_object_scope(_classes_and_functions(model)):
            copy = _clone(model)
        predict(copy, contract.probe)  # A subclassed model makes its weights on its first call.
        for theirs, ours in zip(model.weights, copy.weights, strict=True):
            copy_weight(theirs, ours)
    except Exception as error:  # A model's own `get_config` and `__init__` can fail in any way.
        raise InputError(
            f"The model cannot be copied ({first_line(error)}). Give its own classes a `get_config`."
        ) from error
    if not contract.matches(predict(copy, contract.probe)):
        raise InputError("A copy of the model gives another picture. Make its `get_config` hold all of its settings.")
    return copy


def copy_weight(source: keras.Variable, target: keras.Variable) -> None:
    """Its value, and how it trains."""
    target.assign(source.numpy())
    target.trainable = source.trainable
    target.regularizer = source.regularizer
    target.constraint = source.constraint


def with_policy(model: keras.Model, policy: str) -> keras.Model:
    """A copy that computes under a Keras dtype policy, such as "mixed_float16" or "float32"."""
    if hasattr(model, "rebuilt") and "dtype" in model.get_config():
        return model.rebuilt(dtype=policy)  # It knows which of its layers must stay in float32.
    copy = copy_model(model)
    _set_policy(copy, policy)
    return copy


def is_float32(model: keras.Model) -> bool:
    return all(layer.compute_dtype == "float32" for layer in all_layers(model))


def _classes_and_functions(model: keras.Model) -> dict[str, Any]:
    """The model's own classes and activations by name, so that they need not be registered to be copied."""
    parts: list[Any] = []
    for layer in all_layers(model):
        parts += [type(layer), getattr(layer, "activation", None)]
    own = [part for part in parts if hasattr(part, "__name__") and not part.__module__.startswith("keras.")]
    return {part.__name__: part for part in own}


def _clone(model: keras.Model) -> keras.Model:
    @cache  # A layer that is called twice stays one layer.
    def clone(operation: keras.Operation) -> keras.Operation:
        if not isinstance(operation, keras.Layer) or isinstance(operation, keras.layers.Lambda):
            return operation  # It has no state, so both models can use it.
        if is_functional(operation) and type(operation).__module__.startswith("keras."):
            # As a new model, since `clone_model` would compile the copy of a compiled one.
            inputs = operation.inputs[0] if isinstance(operation, keras.Sequential) else operation.input
            outputs = operation.outputs[0] if isinstance(operation, keras.Sequential) else operation.output
            copy = keras.models.clone_model(keras.Model(inputs, outputs, name=operation.name), clone_function=clone)
        else:
            copy = type(operation).from_config(operation.get_config())
        if not operation.trainable:
            copy.trainable = False
        return copy

    return clone(model)


def _set_policy(model: keras.Model, policy: str) -> None:
    if not is_functional(model):
        # Its own code may combine any two tensors, so all must have one type, as under a global policy.
        for layer in all_layers(model):
            if not isinstance(layer, Float32Layer | keras.layers.Lambda):
                layer.dtype_policy = policy
        return
    model.dtype_policy = policy
    for layer in model.layers:
        # bfloat16 has only 8 bits, too few for the image itself.
        gives_image = any(tensor.shape[-1] <= IMAGE_CHANNELS for tensor in keras.tree.flatten(layer.output))
        _set_policy(layer, "float32" if gives_image and not is_functional(layer) else policy)
