"""A model's weights by name."""

import re
from collections import Counter
from collections.abc import Mapping

import keras
import numpy as np

from sr_keras.errors import InputError


def weight_name(weight: keras.Variable) -> str:
    """`layer/weight`, without the numbers that Keras appends to unnamed layers, which differ in each copy."""
    return "/".join(re.sub(r"_\d+$", "", part) for part in weight.path.split("/")[-2:])


def named_weights(model: keras.Layer) -> dict[str, keras.Variable]:
    """Every weight under a name of its own. The second `conv/kernel` is `conv/kernel#2`, and so on."""
    seen: Counter[str] = Counter()
    named = {}
    for weight in model.weights:
        name = weight_name(weight)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}#{seen[name]}"] = weight
    return named


def weight_arrays(model: keras.Layer) -> dict[str, np.ndarray]:
    """A copy of every weight, by name."""
    return {name: np.array(weight.numpy()) for name, weight in named_weights(model).items()}


def assign_weights(model: keras.Layer, arrays: Mapping[str, np.ndarray]) -> None:
    """Sets every weight from `arrays`, which may hold more. Nothing is set unless all of them fit."""
    weights = named_weights(model)
    for name, weight in weights.items():
        if name not in arrays or np.shape(arrays[name]) != tuple(weight.shape):
            raise InputError(f"The weights do not fit the model: there is no {name} of shape {tuple(weight.shape)}.")
    for name, weight in weights.items():
        weight.assign(np.asarray(arrays[name], weight.dtype))
