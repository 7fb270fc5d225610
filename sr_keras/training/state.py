"""What a checkpoint holds beside the model's weights, by name.

| Name | Content |
|---|---|
| `optimizer/<slot>/<weight>` | A weight's momentum or moment, in the weight's shape |
| `optimizer/<variable>` | The step, the run's length and the loss scale |
| `optimizer/<optimizer>/...` | The same for each of an adversarial run's two optimizers |
| `objective/<weight>` | A weight of the loss |
| `random/<number>` | The state of a seed generator, such as dropout's |
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from sr_keras.errors import InputError
from sr_keras.graph.weights import named_weights
from sr_keras.optimizers import slots
from sr_keras.training.seeding import random_states
from sr_keras.training.trainer import Trainer


class _Entry(NamedTuple):
    name: str
    variable: keras.Variable
    shape: tuple[int, ...]
    index: Any = ...  # The part of `variable`, where several entries share one.


def read_state(trainer: Trainer) -> dict[str, np.ndarray]:
    entries = list(_entries(trainer))
    values = _values(entries)
    return {entry.name: values[id(entry.variable)][entry.index].reshape(entry.shape) for entry in entries}


def restore_state(trainer: Trainer, arrays: Mapping[str, np.ndarray]) -> None:
    """A single number that `arrays` lacks was added in a later release, and keeps its first value."""
    if "optimizer/0" in arrays:
        _restore_by_position(trainer.optimizer, arrays)
        return
    entries = [entry for entry in _entries(trainer) if entry.shape or entry.name in arrays]
    values = _values(entries)
    for entry in entries:
        value = values[id(entry.variable)]
        value[entry.index] = _stored(arrays, entry.name, entry.shape).reshape(value[entry.index].shape)
    for variable in {id(entry.variable): entry.variable for entry in entries}.values():
        variable.assign(values[id(variable)])


def _restore_by_position(optimizer: keras.Optimizer, arrays: Mapping[str, np.ndarray]) -> None:
    """For run folders of format 1."""
    for position, variable in enumerate(optimizer.variables):
        variable.assign(_stored(arrays, f"optimizer/{position}", tuple(variable.shape)))


def _stored(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    if name not in arrays or arrays[name].shape != shape:
        raise InputError(f"The checkpoint does not fit the model: it has no {name} of shape {shape}.")
    return arrays[name]


def _values(entries: list[_Entry]) -> dict[int, np.ndarray]:
    """A copy of each variable, read once."""
    variables = {id(entry.variable): entry.variable for entry in entries}
    return {key: np.array(variable.numpy()) for key, variable in variables.items()}


def _entries(trainer: Trainer) -> Iterator[_Entry]:
    of_objective = {f"objective/{name}": weight for name, weight in named_weights(trainer.objective).items()}
    states = {f"random/{number}": state for number, state in enumerate(random_states(trainer))}
    for name, variable in (of_objective | states).items():
        yield _Entry(name, variable, tuple(variable.shape))
    names = {id(weight): name for name, weight in (named_weights(trainer.network) | of_objective).items()}
    yield from _optimizer_entries(trainer.optimizer, "optimizer", names)


def _optimizer_entries(optimizer: keras.Optimizer, prefix: str, names: Mapping[int, str]) -> Iterator[_Entry]:
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        entries = list(_optimizer_entries(optimizer.inner_optimizer, prefix, names))
        prefix = f"{prefix}/loss_scaling"
    elif isinstance(optimizer, keras.optimizers.MultiOptimizer):
        entries = []
        for inner in optimizer.optimizers:
            entries += _optimizer_entries(inner, f"{prefix}/{type(inner).__name__.lower()}", names)
    else:
        entries = [
            _Entry(f"{prefix}/{slot.name}/{names[id(slot.weight)]}", slot.variable, slot.weight.shape, slot.index)
            for slot in slots(optimizer)
        ]
    yield from entries
    named = {id(entry.variable) for entry in entries}
    for variable in optimizer.variables:
        if id(variable) not in named:
            yield _Entry(f"{prefix}/{variable.name}", variable, tuple(variable.shape))
