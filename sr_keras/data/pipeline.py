"""Endless (low, high) batches for `model.fit`: tf.data on TensorFlow, and a small threaded feeder on JAX."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import keras
from keras import ops

from sr_keras.data.crops import Batch, Sampler
from sr_keras.data.degradations import degrade
from sr_keras.data.pairs import Pair
from sr_keras.data.pool import high_res_side, load_pool
from sr_keras.data.sets import SetName
from sr_keras.errors import UsageError, check_positive
from sr_keras.hardware import usable_cores
from sr_keras.layers.base import Tensor
from sr_keras.layers.bicubic import enlarge


def patches(
    data: SetName | Sequence[SetName],
    scale: int = 4,
    *,
    patch_size: int = 48,
    batch_size: int = 16,
    degradation: str = "bicubic",
    seed: int = 0,
    start: int = 0,
) -> Any:
    """Endless float32 `(low_res, high_res)` batches in 0-255: a `tf.data.Dataset`, or on JAX a generator.

    Args:
        data: A folder of images, a folder with `HR/` and `LR/` or `LR_bicubic/X{scale}/`, "div2k", or a list
            of those to mix. Unusable files are named in the "sr_keras" log and skipped.
        scale: 2, 3 or 4.
        patch_size: The side of a low-resolution patch.
        batch_size: Patches per step.
        degradation: "bicubic" as MATLAB does it, or "photo" for a mix of blur, kernels, noise and JPEG.
        seed, start: Batch n depends on nothing but the data, `seed` and `start + n`.
    """
    check_positive(patch_size=patch_size, batch_size=batch_size)
    pool = load_pool(data, [scale], patch_size, degradation)
    return PatchSource(pool.pairs, [scale], patch_size, batch_size, degradation=degradation, seed=seed).stream(start)


class PatchSource:
    """Batches from a pool's `pairs`. With several scales, each batch holds all of them, its inputs enlarged already."""

    def __init__(
        self, pairs: Sequence[Pair], scales: Sequence[int], patch_size: int, batch_size: int, **sampling: Any
    ) -> None:
        if batch_size < len(scales):
            raise UsageError(f"A batch must hold each of the {len(scales)} scales, got {batch_size} patches.")
        side = high_res_side(scales, patch_size)
        counts = [len(range(i, batch_size, len(scales))) for i in range(len(scales))]
        self._samplers = [Sampler(pairs, s, side // s, n, **sampling) for s, n in zip(scales, counts, strict=True)]
        self._batch_size = batch_size

    def _draw(self, step: int, worker: int = 0, workers: int = 1) -> list[Batch]:
        first, last = (self._batch_size * i // workers for i in (worker, worker + 1))
        batches = []
        for sampler in self._samplers:
            batches.append(sampler.batch(step, slice(max(first, 0), max(last, 0))))
            first, last = first - sampler.batch_size, last - sampler.batch_size
        return batches

    def _degrade(self, batches: Sequence[dict[str, Tensor]]) -> tuple[Tensor, Tensor]:
        if len(batches) == 1:
            return degrade(batches[0], self._samplers[0].scale, self._samplers[0].size)
        lows, highs = [], []
        for batch, sampler in zip(batches, self._samplers, strict=True):
            if batch["crops"].shape[0]:
                low_res, high_res = degrade(batch, sampler.scale, sampler.size)
                lows.append(enlarge(low_res, sampler.scale))
                highs.append(high_res)
        return ops.concatenate(lows), ops.concatenate(highs)

    def stream(self, start: int = 0, worker: int = 0, workers: int = 1) -> Any:
        """The batches from step `start` on, or one of several `workers`' slices of each."""
        if keras.backend.backend() == "jax":
            return self._feed_jax(start, worker, workers)
        import tensorflow as tf

        example = self._draw(0, worker, workers)
        leaves = tf.nest.flatten(example)

        def make(step: tf.Tensor) -> tuple[Tensor, Tensor]:
            arrays = tf.numpy_function(
                lambda step: tf.nest.flatten(self._draw(int(step), worker, workers)),
                [step],
                [tf.as_dtype(leaf.dtype) for leaf in leaves],
                stateful=False,
            )
            arrays = [tf.ensure_shape(array, leaf.shape) for array, leaf in zip(arrays, leaves, strict=True)]
            return self._degrade(tf.nest.pack_sequence_as(example, arrays))

        make = tf.autograph.experimental.do_not_convert(make)
        return tf.data.Dataset.counter(start).map(make, tf.data.AUTOTUNE, deterministic=True).prefetch(2)

    def _feed_jax(self, start: int, worker: int, workers: int) -> Iterator[tuple[Tensor, Tensor]]:
        import jax

        compiled = jax.jit(self._degrade)

        def make(step: int) -> tuple[Tensor, Tensor]:
            with jax.default_matmul_precision("highest"):  # A GPU's default would break MATLAB's rounding.
                return compiled(self._draw(step, worker, workers))

        yield make(start)
        ahead = 2 if jax.default_backend() == "cpu" else 100  # Two executions of `fit` on an accelerator.
        queue: deque[Future] = deque()
        with ThreadPoolExecutor(min(usable_cores(), 6)) as threads:
            for step in itertools.count(start + 1):
                queue.append(threads.submit(make, step))
                if len(queue) > ahead:
                    yield queue.popleft().result()
