"""A model as a TensorFlow graph, and what to tell its author when that or a converter fails."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from sr_keras.errors import InputError, first_line
from sr_keras.export.job import Job
from sr_keras.layers.base import Tensor


def trace(job: Job, function: Callable[[Tensor], Tensor], image: tf.TensorSpec) -> Any:
    """`function` as a concrete function, with the model's weights as constants.

    Constant kernels let a runtime fuse and lay them out once. Tracing with them in place of the variables takes a
    fraction of the time that freezing the graph afterwards would.
    """
    values = [(variable, variable.numpy()) for variable in job.model.variables]

    def with_constants(image: Tensor) -> Tensor:
        with keras.StatelessScope(values):
            return function(image)

    try:
        return tf.function(with_constants, [image], autograph=False).get_concrete_function()
    except Exception as error:  # A model's own code can fail in any way.
        cure = "Write its `call` with `keras.ops` alone, and without Python branches on a tensor's values."
        if not job.input_size:
            cure = (
                "Read sizes with `keras.ops.shape` and compute with `keras.ops`, "
                "or pass `--input-size HEIGHTxWIDTH` for a TFLite or ONNX file of one size."
            )
        raise InputError(f"The model cannot be traced ({first_line(error)}). {cure}") from error


@contextlib.contextmanager
def quiet(*logger_names: str) -> Iterator[None]:
    """Holds back what a converter prints and warns of, and what it logs to these loggers."""
    loggers = [logging.getLogger(name) for name in logger_names]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
