"""Turns a function of Keras layers into a fast function of arrays, on either backend."""

from collections.abc import Callable, Sequence
from typing import Any

import keras


def compile_function(
    function: Callable[..., Any],
    variables: Sequence[keras.Variable],
    inputs: Sequence[keras.KerasTensor],
    *,
    xla: bool = False,
) -> Callable[..., Any]:
    """`function` compiled for arguments like `inputs`. Each call reads the current values of `variables`.

    JAX always uses XLA. TensorFlow does with `xla`, which on a CPU is two to three times slower than oneDNN.
    """
    if keras.backend.backend() == "jax":
        import jax

        @jax.jit
        def stateless(values: list[Any], *arrays: Any) -> Any:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return function(*arrays)

        return lambda *arrays: stateless([variable.value for variable in variables], *arrays)

    import tensorflow as tf

    signature = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in inputs]
    return tf.function(function, input_signature=signature, autograph=False, jit_compile=xla)
