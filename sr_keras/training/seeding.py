"""Makes a run's random numbers follow from its seed, and leaves the process's own generators alone."""

from collections.abc import Callable
from typing import TypeVar

import keras
import numpy as np

Model = TypeVar("Model", bound=keras.Layer)
_SEEDS = 2**30


def build_seeded(build: Callable[[], Model], seed: int) -> Model:
    """The model that `build` makes, with each weight drawn by its own initializer from a seed that `seed` gives."""
    rng = np.random.default_rng(seed)
    # In this scope, a weight has no value yet and still knows its initializer. Keras has no public name for that.
    with keras.StatelessScope():
        model = build()
        initializers = [weight._initializer for weight in model.weights]
    for weight, initializer in zip(model.weights, initializers, strict=True):
        config = initializer.get_config() if isinstance(initializer, keras.Initializer) else {}
        if "seed" in config:
            seeded = initializer.from_config(config | {"seed": int(rng.integers(_SEEDS))})
            weight.assign(seeded(weight.shape, weight.dtype))
    return model


def random_states(layer: keras.Layer) -> list[keras.Variable]:
    """The states of the seed generators in `layer`, such as dropout's."""
    weights = {id(weight) for weight in layer.weights}
    return [variable for variable in layer.variables if id(variable) not in weights]


def seed_random_layers(layer: keras.Layer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for state in random_states(layer):
        state.assign(np.array([rng.integers(_SEEDS), 0], state.dtype))
