"""Runs a network on Keras's own backend: on GPUs, on JAX, and on processors that OpenVINO has no build for."""

from collections import Counter
from typing import Any

import keras
import numpy as np

from sr_keras.compiling import compile_function
from sr_keras.errors import UsageError
from sr_keras.graph.staging import Staged
from sr_keras.hardware import accelerators, fastest_dtype
from sr_keras.models import Network
from sr_keras.models.lean import lean
from sr_keras.runtimes.runtime import StagedRuntime
from sr_keras.tiling.sweep import Function

_REPEATS_FOR_XLA = 3


class KerasRuntime(StagedRuntime):
    pass_bytes, tile_bytes = 3 * 2**30, 2**30

    def __init__(self, network: Network, precision: str, pooling: str | None) -> None:
        if precision == "int8":
            raise UsageError(
                "int8 needs the TensorFlow backend and OpenVINO, which runs on x86 processors. "
                "Elsewhere, export with `--quantize int8` and run that file."
            )
        precision = fastest_dtype() if precision == "auto" else precision
        self._staged = Staged(lean(network, precision, pooling))
        super().__init__(self._staged.plan, precision)

    def _compile(self, stage: int | None, dtype: str) -> Function:
        graph = self._staged.graph(stage, dtype)
        variables = self._staged.lean.model.variables
        plain, xla = (compile_function(graph.function, variables, graph.inputs, xla=xla) for xla in (False, True))
        accelerated, seen = bool(accelerators()), Counter[Any]()

        def call(*arrays: np.ndarray) -> list[np.ndarray]:
            # XLA takes seconds to compile each size, which pays only for a size that keeps coming.
            seen[arrays[0].shape] += 1
            repeated = accelerated and stage is None and seen[arrays[0].shape] >= _REPEATS_FOR_XLA
            repeated &= keras.backend.backend() == "tensorflow"
            results = (xla if repeated else plain)(*arrays)
            if accelerated and keras.backend.backend() == "jax":
                import jax

                # Through pinned memory, a large result reaches the host in half the time.
                results = [jax.device_put(r, r.sharding.with_memory_kind("pinned_host")) for r in results]
            return [np.array(result) for result in results]

        return call
