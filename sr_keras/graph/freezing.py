"""TensorFlow graphs whose weights are constants, for other runtimes to read. This uses a private TensorFlow API."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from sr_keras.compiling import compile_function


def freeze(function: Callable[..., Any], inputs: Sequence[keras.KerasTensor]) -> Any:
    """`function` as a concrete function."""
    traced: Any = compile_function(function, (), inputs)
    return convert_variables_to_constants_v2(traced.get_concrete_function())
