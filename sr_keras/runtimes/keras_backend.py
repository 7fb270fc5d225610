"""Runs a model on Keras's own backend: on GPUs, on JAX, and wherever OpenVINO cannot."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import keras
import numpy as np

from sr_keras import forking, hardware
from sr_keras.compiling import compile_function
from sr_keras.errors import InputError, first_line
from sr_keras.graph.contract import Contract, predict
from sr_keras.graph.copying import with_policy
from sr_keras.graph.footprints import first_unknown
from sr_keras.graph.inference import inference_graph
from sr_keras.graph.keras_internals import is_functional
from sr_keras.graph.layer_graph import LayerGraph
from sr_keras.graph.stage_functions import stage_function
from sr_keras.graph.staging import make_plan
from sr_keras.resize import to_pixels
from sr_keras.runtimes.probing import check_output
from sr_keras.runtimes.runtime import (
    OutOfMemoryError,
    Runtime,
    StagedRuntime,
    UnsuitableError,
    check_finite,
    opaque_plan,
)
from sr_keras.tiling.plan import Function

_REPEATS_FOR_XLA = 3


class KerasRuntime(StagedRuntime):
    """A functional model's inference graph, compiled by the backend."""

    name = "Keras"
    pass_bytes, tile_bytes = 3 * 2**30, 2**30

    def __init__(self, model: keras.Model, contract: Contract, precision: str) -> None:
        """Raises `UnsuitableError` if the graph cannot be compiled for any size, or gives another picture."""
        self._on_gpu = bool(hardware.accelerators())
        try:
            if precision == "float32":
                self._graph = inference_graph(model, contract)
            else:
                model = with_policy(model, hardware.policy(precision))
                self._graph = inference_graph(model)
            self._variables = model.variables
            super().__init__(make_plan(self._graph, contract), precision)
            large = self.one_pass(contract.probe)
        except Exception as error:  # A user's layer can fail in any way on sizes that are not known.
            raise UnsuitableError(first_line(error)) from error
        check_output(large, contract, precision)

    def _working_memory(self, memory: int) -> int:
        return memory if self._device_memory is None else min(memory, self._device_memory)

    @cached_property
    def _device_memory(self) -> int | None:
        """Half of what is free on the GPU. The rest is for the convolutions' workspace and for fragmentation."""
        free = hardware.free_accelerator_memory() if self._on_gpu else None
        return None if free is None else free // 2

    def _compile(self, stage: int | None, dtype: str) -> Function:
        own = stage_function(self._graph, self.plan, stage, dtype, gpu=self._on_gpu)
        plain = compile_function(own.function, self._variables, own.inputs)
        with_xla = compile_function(own.function, self._variables, own.inputs, xla=True)
        may_use_xla = self._on_gpu and stage is None and keras.backend.backend() == "tensorflow"
        seen = Counter[Any]()

        def call(*arrays: np.ndarray) -> list[np.ndarray]:
            function = plain
            if may_use_xla:
                # XLA takes seconds to compile each size, which pays only for a size that keeps coming.
                seen[arrays[0].shape] += 1
                function = with_xla if seen[arrays[0].shape] >= _REPEATS_FOR_XLA else plain
            with _using_backend():
                return [self._to_host(result) for result in function(*arrays)]

        return call

    def _to_host(self, result: Any) -> np.ndarray:
        if self._on_gpu and keras.backend.backend() == "jax":
            import jax

            # Through pinned memory, a large result reaches the host in half the time.
            result = jax.device_put(result, result.sharding.with_memory_kind("pinned_host"))
        return np.array(result)


class ObjectRuntime(Runtime):
    """Calls the model itself. That is right for any model, and the slowest."""

    name = "the model's own call"

    def __init__(self, model: keras.Model, contract: Contract) -> None:
        self._model, self.precision = model, model.compute_dtype
        unknown = is_functional(model) and first_unknown(LayerGraph.of(model))
        reason = unknown or f"the model's own code ({type(model).__name__})"
        self.plan = opaque_plan(contract.scale, contract.multiple, reason, "the model's own")

    def one_pass(self, image: np.ndarray) -> np.ndarray:
        with _using_backend():
            large = predict(self._model, image)
        height, width, _ = image.shape
        if large.shape != (height * self.scale, width * self.scale, 3):
            raise InputError(f"the model turns {width}x{height} pixels into the shape {large.shape}.")
        check_finite(large)
        return to_pixels(large) if image.dtype == np.uint8 else large


@contextmanager
def _using_backend() -> Iterator[None]:
    forking.guard(keras.backend.backend())
    try:
        yield
    except Exception as error:
        if hardware.is_out_of_memory(error):
            raise OutOfMemoryError from error
        raise
