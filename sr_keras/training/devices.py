"""Spreads a run over the devices at hand: `tf.distribute` on TensorFlow, `keras.distribution` on JAX."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import numpy as np

from sr_keras.errors import UsageError
from sr_keras.hardware import accelerators


class Devices:
    """Every accelerator, or every CPU device where there is none, of this process and any that it joined."""

    def __init__(self) -> None:
        self._jax = keras.backend.backend() == "jax"
        self.accelerated = bool(accelerators())
        self.worker, self.workers = 0, 1
        if self._jax:
            import jax

            self.worker, self.workers = jax.process_index(), jax.process_count()
            self.names = [f"{device.platform}:{device.id} ({device.device_kind})" for device in jax.devices()]
        else:
            self.names = accelerators() or keras.distribution.list_devices("cpu")

    def check_batch(self, batch_size: int) -> None:
        if batch_size % len(self.names):
            raise UsageError(f"The batch size must be a multiple of the {len(self.names)} devices, got {batch_size}.")

    def scope(self) -> AbstractContextManager:
        """The context in which to build, compile and fit the model."""
        if self._jax:
            several = len(self.names) > 1
            # Each process slices its own share of a batch; Keras's sharding would double the global batch.
            return keras.distribution.DataParallel(auto_shard_dataset=False).scope() if several else nullcontext()
        import tensorflow as tf

        return tf.distribute.MirroredStrategy(self.names).scope() if len(self.names) > 1 else nullcontext()

    def compile_options(self, steps: int | None) -> dict[str, Any]:
        """XLA and several steps per call, where they help. `MirroredStrategy` supports neither."""
        alone = self.accelerated and len(self.names) == 1
        return {
            "jit_compile": self._jax or alone,
            # A remainder would compile the step a second time.
            "steps_per_execution": math.gcd(steps or 50, 50) if alone else 1,
        }

    def agree(self, *values: float) -> list[float]:
        """The largest of each value over the processes, so that all of them decide alike."""
        if self.workers == 1:
            return list(values)
        from jax.experimental import multihost_utils

        return multihost_utils.process_allgather(np.array(values, "float32")).max(axis=0).tolist()
