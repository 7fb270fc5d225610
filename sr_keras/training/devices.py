"""Spreads a run over the devices at hand: `tf.distribute` on TensorFlow, `keras.distribution` on JAX."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import keras
import numpy as np

from sr_keras import gpu_driver, hardware
from sr_keras.errors import RunError, UsageError

STEPS_PER_CALL = 50
_NAMES = {"tensorflow": "TensorFlow", "jax": "JAX"}
_CURES = {
    "tensorflow": 'Install its CUDA libraries with `pip install "tensorflow[and-cuda]"`, on Linux or in WSL2',
    "jax": 'Install its CUDA build with `pip install "jax[cuda12]"`',
}


class Devices:
    """Every accelerator, or every CPU device where there is none, of this process and any that it joined.

    With `device="cpu"`, accelerators are left out. Without it, a GPU that cannot be used is an error.
    """

    def __init__(self, device: str = "auto") -> None:
        self._jax = keras.backend.backend() == "jax"
        accelerators = hardware.accelerators()
        if device != "cpu" and not accelerators:
            _check_no_gpu_is_missed()
        self._avoids_accelerators = device == "cpu" and bool(accelerators)
        self.accelerated = device != "cpu" and bool(accelerators)
        self.fastest_dtype = hardware.fastest_dtype() if self.accelerated else hardware.fastest_cpu_dtype()
        self.worker, self.workers = 0, 1
        if self._avoids_accelerators:
            self.names = ["cpu:0"]
        elif self._jax:
            import jax

            self.worker, self.workers = jax.process_index(), jax.process_count()
            self.names = [f"{device.platform}:{device.id} ({device.device_kind})" for device in jax.devices()]
        else:
            self.names = accelerators or keras.distribution.list_devices("cpu")

    @property
    def is_chief(self) -> bool:
        """Whether this is the process that writes the run folder."""
        return self.worker == 0

    def check_batch(self, batch_size: int) -> None:
        if batch_size % len(self.names):
            raise UsageError(f"The batch size must be a multiple of the {len(self.names)} devices, got {batch_size}.")

    def placement(self) -> AbstractContextManager:
        """The context for all of a run's work."""
        return keras.device("cpu:0") if self._avoids_accelerators else nullcontext()

    def scope(self) -> AbstractContextManager:
        """The context in which to build, compile and fit the model."""
        if len(self.names) == 1:
            return nullcontext()
        if self._jax:
            # Each process slices its own share of a batch; Keras's sharding would double the global batch.
            return keras.distribution.DataParallel(auto_shard_dataset=False).scope()
        import tensorflow as tf

        return tf.distribute.MirroredStrategy(self.names).scope()

    @contextmanager
    def drawing_alike(self) -> Iterator[None]:
        """JAX refuses a shared weight whose first value differs between processes, even if it is replaced at once.

        Keras draws those values from Python's generator, which gets its own state back afterwards.
        """
        if self.workers == 1:
            yield
            return
        state = random.getstate()
        random.seed(0)
        try:
            yield
        finally:
            random.setstate(state)

    def compile_options(self) -> dict[str, Any]:
        """XLA and several steps per call, where they help. `MirroredStrategy` supports neither."""
        alone = self.accelerated and len(self.names) == 1
        return {"jit_compile": self._jax or alone, "steps_per_execution": STEPS_PER_CALL if alone else 1}

    def largest(self, value: float) -> float:
        """The largest `value` over the processes, so that all of them decide alike."""
        return self.largest_of_each(value)[0]

    def largest_of_each(self, *values: float) -> list[float]:
        return list(values) if self.workers == 1 else self._gather(np.array(values, "float32")).max(axis=0).tolist()

    def all_have(self, number: int) -> bool:
        """Whether every process has this same `number`."""
        return self.workers == 1 or bool((self._gather(np.array([number], "int32")) == number).all())

    def _gather(self, values: np.ndarray) -> np.ndarray:
        from jax.experimental import multihost_utils

        return multihost_utils.process_allgather(values)


def _check_no_gpu_is_missed() -> None:
    """Otherwise a GPU's owner would get the CPU's much shorter recipe, and slowly."""
    if gpu_driver.is_hidden():
        return
    report, backend = gpu_driver.report(), keras.backend.backend()
    on_cpu = "or pass --device cpu to train on the processor."
    if report.failure:
        raise RunError(f"NVIDIA's driver does not work ({report.failure}). Restart or reinstall it, {on_cpu}")
    if report.gpus:
        gpu = report.gpus[0].rpartition(",")[0] or report.gpus[0]
        reason = gpu_driver.why_unusable(backend)
        raise RunError(f"{_NAMES[backend]} cannot use this machine's {gpu}: {reason}. {_CURES[backend]}, {on_cpu}")
