"""Tells whether a model has changed: its weights, or the settings of its layers."""

import hashlib
from types import FunctionType, MethodType
from typing import Any

import keras
import numpy as np

from sr_keras.graph.contract import Contract, check_is_model
from sr_keras.graph.keras_internals import all_layers

_SETTINGS = (int, float, str, tuple, FunctionType, MethodType)
_NO_SETTINGS = ("name", "build", "quantize", "built", "training", "compiled", "stop_training", "stop_predicting")


class State:
    """Quick to take and compare, within one process."""

    def __init__(self, model: Any) -> None:
        check_is_model(model)
        self._weights = [np.asarray(weight.value) for weight in model.weights]
        self._settings = [_settings(layer, identify=id) for layer in all_layers(model)]

    def frozen(self) -> "State":
        """With weights that no longer follow the model's."""
        self._weights = [array.copy() for array in self._weights]
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, State) or self._settings != other._settings:
            return False
        return len(self._weights) == len(other._weights) and all(map(np.array_equal, self._weights, other._weights))


def fingerprint(model: keras.Model, contract: Contract) -> str:
    """The same for the same model in any process. The probe's output stands in for the model's own code."""
    digest = hashlib.sha256(np.round(contract.expected).tobytes())
    for weight in model.weights:
        digest.update(weight.numpy().tobytes())
    for layer in all_layers(model):
        digest.update(repr(_settings(layer, identify=lambda function: function.__qualname__)).encode())
    return digest.hexdigest()


def _settings(layer: keras.Layer, identify: Any) -> list[Any]:
    """A layer's class, compute type and plain public attributes. Functions are given by `identify`."""
    settings: list[Any] = [type(layer).__qualname__, layer.compute_dtype]
    for name, value in vars(layer).items():
        if name.startswith("_") or name in _NO_SETTINGS or name.endswith(("_function", "_step")):
            continue
        if isinstance(value, FunctionType | MethodType):
            settings.append((name, identify(value)))
        elif isinstance(value, _SETTINGS):
            settings.append((name, value))
        elif isinstance(value, list) and all(map(np.isscalar, value)):
            settings.append((name, list(value)))
    return settings
