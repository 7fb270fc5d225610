"""Muon, the `fast` recipe's optimizer, and where an optimizer keeps its state for each weight."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from sr_keras.graph.weights import weight_name
from sr_keras.hardware import accelerators
from sr_keras.layers.base import Tensor, register

MOMENTUM, BETA_1, BETA_2 = 0.9, 0.9, 0.99
NEWTON_SCHULZ_STEPS = 5
UPDATE_RMS = 0.2  # Close to Adam's, so that one rate suits both.


class Slot(NamedTuple):
    """An optimizer keeps what it calls `name` for `weight` in `variable[index]`."""

    name: str
    weight: keras.Variable
    variable: keras.Variable
    index: Any = ...


def slots(optimizer: "Muon | keras.optimizers.Adam") -> Iterator[Slot]:
    """The slots of an optimizer that has been built."""
    if isinstance(optimizer, Muon):
        yield from optimizer.slots()
        return
    moments = zip(optimizer._trainable_variables, optimizer._momentums, optimizer._velocities, strict=True)
    for weight, first, second in moments:
        yield Slot("first_moment", weight, first)
        yield Slot("second_moment", weight, second)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Brings the singular values of tall `(n, rows, columns)` near 1, by Jordan's quintic Newton-Schulz steps."""
    x = matrices * ops.rsqrt(ops.sum(ops.square(matrices), axis=(1, 2), keepdims=True) + 1e-30)
    # A GPU rounds its matrix products to 10 bits. That error would grow over several steps on one Gram matrix.
    for steps in [1] * NEWTON_SCHULZ_STEPS if accelerators() else [NEWTON_SCHULZ_STEPS]:
        x = ops.matmul(x, _newton_schulz_factor(ops.matmul(ops.swapaxes(x, 1, 2), x), steps))
    return x


def _newton_schulz_factor(gram: Tensor, steps: int) -> Tensor:
    """What `steps` steps multiply a matrix by. Its Gram matrix is 9 times smaller than a 3x3 kernel, so cheaper."""
    identity = np.eye(gram.shape[2], dtype="float32")
    factor = 3.4445 * identity - 4.7750 * gram + 2.0315 * ops.matmul(gram, gram)
    if steps == 1:
        return factor
    next_gram = ops.matmul(factor, ops.matmul(gram, factor))
    return ops.matmul(factor, _newton_schulz_factor(next_gram, steps - 1))


@register
class Muon(keras.optimizers.Optimizer):
    """Muon for 3x3 kernels of at least 16 channels in and out, and Adam at the same rate for the rest.

    Keras's own Muon leaves convolutions to AdamW. This one also stacks kernels of one shape and joins all
    other weights into one vector, so a step is a few large operations instead of thousands of small ones.
    A step whose gradient is not finite changes nothing.

    Args:
        learning_rate: A number or a schedule.
        decay: Decoupled weight decay, for the Muon kernels only.
        max_norm: The gradient's norm is clipped to this.
        units: Factors by `layer/weight` name. Such a weight trains as if it were stored divided by its factor.
        loss_scale: The first loss scale for float16, or None. It halves on overflow and grows back slowly,
            without the branch that makes `LossScaleOptimizer` stall a GPU. Compile with `auto_scale_loss=False`.
    """

    def __init__(
        self,
        learning_rate: Any = 7e-4,
        decay: float = 0.1,
        max_norm: float = 50.0,
        units: dict[str, float] | None = None,
        loss_scale: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self._options = {"decay": decay, "max_norm": max_norm, "units": units, "loss_scale": loss_scale}
        self._decay, self._max_norm, self._units = decay, max_norm, units or {}
        self._scaling = loss_scale is not None
        self.loss_scale = self.add_variable((), keras.initializers.Constant(loss_scale or 1), name="loss_scale")
        self.dropped = self.add_variable((), name="dropped")  # Steps since the last finite gradient.

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        groups = defaultdict(list)
        for index, variable in enumerate(variables):
            shape = tuple(variable.shape)
            is_wide_kernel = len(shape) == 4 and shape[:2] == (3, 3) and min(shape[2:]) >= 16
            groups[shape if is_wide_kernel else None].append(index)
        self._rest = tuple(groups.pop(None, ()))
        self._groups = tuple(tuple(indices) for indices in groups.values())
        self._momenta = [
            self.add_variable((len(indices), 9 * shape[2], shape[3]), name=f"momentum_{i}")  # type: ignore[index]
            for i, (shape, indices) in enumerate(groups.items())
        ]
        self._sizes = tuple(int(np.prod(variables[i].shape)) for i in self._rest)
        factors = [self._units.get(weight_name(variables[i]), 1) for i in self._rest]
        self._factors = np.repeat(factors, self._sizes).astype("float32")
        self._first = self.add_variable((sum(self._sizes),), name="first_moment")
        self._second = self.add_variable((sum(self._sizes),), name="second_moment")

    def slots(self) -> Iterator[Slot]:
        weights = self._trainable_variables
        for indices, momentum in zip(self._groups, self._momenta, strict=True):
            for row, index in enumerate(indices):
                yield Slot("momentum", weights[index], momentum, row)
        for index, size, end in zip(self._rest, self._sizes, np.cumsum(self._sizes), strict=True):
            yield Slot("first_moment", weights[index], self._first, slice(end - size, end))
            yield Slot("second_moment", weights[index], self._second, slice(end - size, end))

    def scale_loss(self, loss: Tensor) -> Tensor:
        return loss * self.loss_scale if self._scaling else loss

    def _backend_update_step(self, grads: list[Tensor], variables: list[keras.Variable], rate: Tensor) -> None:
        given = {self._get_variable_index(variable): grad for grad, variable in zip(grads, variables, strict=True)}
        variables = self._trainable_variables
        grads = [given[i] if i in given else ops.zeros_like(variable) for i, variable in enumerate(variables)]
        packed = [
            ops.reshape(ops.stack([grads[i] for i in indices]), momentum.shape)
            for indices, momentum in zip(self._groups, self._momenta, strict=True)
        ]
        if self._rest:
            packed.append(ops.concatenate([ops.reshape(grads[i], (-1,)) for i in self._rest]) * self._factors)
        packed = _summed_over_replicas(packed)

        norm = ops.sqrt(sum(ops.sum(ops.square(grad)) for grad in packed)) / self.loss_scale
        finite = ops.isfinite(norm)
        factor = self._max_norm / ops.maximum(norm, self._max_norm) / self.loss_scale
        packed = [ops.where(finite, grad * factor, 0.0) for grad in packed]
        taken = ops.cast(finite, "float32")
        rate = ops.cast(rate, "float32") * taken

        for indices, momentum, grad in zip(self._groups, self._momenta, packed, strict=False):
            self._muon_step([variables[i] for i in indices], momentum, grad, rate, taken)
        if self._rest:
            self._adam_step([variables[i] for i in self._rest], packed[-1], rate, taken)
        self.assign(self.dropped, (self.dropped + 1) * (1 - taken))
        if self._scaling:
            self.assign(self.loss_scale, ops.clip(self.loss_scale * ops.where(finite, 1.0005, 0.5), 2**-10, 2**24))

    def _muon_step(
        self,
        kernels: list[keras.Variable],
        momentum: keras.Variable,
        grad: Tensor,
        rate: Tensor,
        taken: Tensor,
    ) -> None:
        velocity = momentum * (1 - taken * (1 - MOMENTUM)) + grad
        self.assign(momentum, velocity)
        update = orthogonalize(grad + MOMENTUM * velocity) * (UPDATE_RMS * max(grad.shape[1:]) ** 0.5 * rate)
        for kernel, change in zip(kernels, ops.unstack(update), strict=True):
            self.assign(kernel, kernel * (1 - rate * self._decay) - ops.reshape(change, kernel.shape))

    def _adam_step(self, weights: list[keras.Variable], grad: Tensor, rate: Tensor, taken: Tensor) -> None:
        first = self._first + (grad - self._first) * (taken * (1 - BETA_1))
        second = self._second + (ops.square(grad) - self._second) * (taken * (1 - BETA_2))
        self.assign(self._first, first)
        self.assign(self._second, second)
        step = ops.cast(self.iterations + 1, "float32")
        rate = rate * ops.sqrt(1 - ops.power(BETA_2, step)) / (1 - ops.power(BETA_1, step))
        update = first / (ops.sqrt(second) + 1e-8) * rate * self._factors
        ends = np.cumsum(self._sizes).tolist()
        for weight, size, end in zip(weights, self._sizes, ends, strict=True):
            self.assign_sub(weight, ops.reshape(update[end - size : end], weight.shape))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._options}


def _summed_over_replicas(grads: list[Tensor]) -> list[Tensor]:
    """Under `tf.distribute`, every replica then takes the same step on its own copy. JAX has summed already."""
    if keras.backend.backend() != "tensorflow":
        return grads
    import tensorflow as tf

    return tf.distribute.get_replica_context().all_reduce("SUM", grads)
